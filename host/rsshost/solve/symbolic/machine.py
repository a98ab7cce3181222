"""Runs lowered statements on symbolic values, down both sides of each `if`."""

from collections import Counter
from collections.abc import Hashable
from functools import cache, cached_property
from typing import Any, NamedTuple

from attrs import Factory, define

from rsshost.compile import ops
from rsshost.compile.ir import BREAK, Atom, Block, Const, FunctionValue, If, IRFunction, Let, Loop, Var
from rsshost.runtime.stack import deep
from rsshost.runtime.values import Callable
from rsshost.solve.budget import Budget
from rsshost.solve.symbolic import builtins, fingerprints, loops  # noqa: F401 (builtins registers itself)
from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.concrete import lift
from rsshost.solve.symbolic.deferring import SCALARS, Deferred, InexactError, Signature
from rsshost.solve.symbolic.operators import MODELS, require
from rsshost.solve.symbolic.state import LIMIT, Effects, Exits, State, join
from rsshost.solve.symbolic.terms import EMPTY, ONE, TRUE, ZERO, Term, and_, const, not_
from rsshost.solve.symbolic.unknowns import Known, unknown
from rsshost.solve.symbolic.values import (
    CODE,
    KINDS,
    NULL,
    WILD,
    Choice,
    Compound,
    UnsupportedError,
    Value,
    handle_of,
    looked_into,
    merge,
    oddness_of,
    one_of,
    payload_of,
    single,
)

SECONDS_PER_STATEMENT = 15e-6
SECONDS_PER_TERM = 12e-6
# Within bounds, a function may be active this many times at once.
MAX_RECURSION = 3
# Recursion on known values needs no bound but this.
MAX_KNOWN_RECURSION = 64
_SHARING = (
    ops.GET_STATIC,
    ops.POLL_STATIC,
    ops.SET_STATIC,
    ops.LOAD,
    ops.BORROW,
    ops.BORROW_MUT,
    ops.STORE,
    ops.CALL_HOST,
)
_IGNORED = {ops.COST, ops.CHECK_DEPTH}


class Closure(Compound):
    function: IRFunction
    arity: int
    captures: tuple[Value, ...]

    @cached_property
    def handle(self) -> Term:
        return t.apply("closure", "Node", fingerprints.of_function(self.function).name, *map(handle_of, self.captures))

    @cached_property
    def oddness(self) -> int:
        return CODE


_closure = cache(Closure)


class Summary(NamedTuple):
    """What a call does, whatever the path to it."""

    result: Value
    shared: dict[Hashable, Value]
    effects: Effects
    is_exact: bool = True


@define
class Machine:
    budget: Budget
    # The most passes of one loop. Without a bound, loops and recursion are summarised.
    passes: int | None
    # The array of results that each host function gives.
    results: dict[str, Compound]
    defers: bool = True
    inductions: dict[Term, loops.Induction] = Factory(dict)
    # By the Node of its result, and by the Bool of its failure.
    deferred: dict[Term, Deferred] = Factory(dict)
    # The bounds that some path has met, in words.
    cuts: dict[str, None] = Factory(dict)
    _summaries: dict[Hashable, Summary] = Factory(dict)
    _active: Counter[IRFunction] = Factory(Counter)
    # How many cells were made and recursive calls met. A call that adds to it has no summary that could be used again.
    _unrepeatable: int = 0
    _terms: int = 0
    # Whether a call is under way that can be deferred, and how often something was not run exactly.
    _is_on_trial: bool = False
    _inexact: int = 0
    _entry: IRFunction | None = None

    def start(self, top_level: IRFunction, entry: IRFunction, *arguments: Value) -> tuple[Value, Effects, Value]:
        """As a host does it: the top level, and then a `pub fn`. The last result stands for its calls to the host."""
        state, effects = State({}, {("calls", name): single(int, ZERO) for name in self.results}), Effects()
        state.shared |= {"log": single(str, EMPTY)} if self.results else {}
        self._unrepeatable, self._terms = 0, t.count()
        is_loaded = self._enter(state, effects, top_level, ())
        self._entry = entry
        return is_loaded and self._enter(state, effects, entry, arguments), effects, state.shared.get("log", NULL)

    def call_alone(self, function: IRFunction) -> tuple[Value, Effects]:
        """On any arguments of the kinds that it takes."""
        if fingerprints.of_function(function).uses(*_SHARING):
            raise UnsupportedError("it depends on more than its arguments")
        arguments = [single(int, ZERO)]  # The depth.
        for at, domain in [*enumerate(function.parameters.values())][1:]:
            kinds = [kind for kind in KINDS if kind in domain.kinds]
            arguments.append(unknown(t.apply(("argument", at, *kinds), "Node"), Known(oddness=WILD), kinds))
        result, effects = self._run_body(function, tuple(arguments))
        looked_into(result)
        return result, effects

    def call_on_any(self, signature: Signature) -> Effects:
        nodes = (form.unknown(t.apply(("argument", at, form), "Node")) for at, form in enumerate(signature.forms))
        return self._run_body(signature.function, (single(int, ZERO), *nodes))[1]

    def note_inexact(self) -> None:
        self._inexact += 1
        if self._is_on_trial:
            raise InexactError

    def _run_body(self, function: IRFunction, arguments: tuple[Value, ...]) -> tuple[Value, Effects]:
        self._terms, effects = t.count(), Effects()
        return self._enter(State({}, {}), effects, function, arguments), effects

    @deep
    def run(self, block: Block, state: State, effects: Effects, exits: Exits) -> State | None:
        """The state at the end of the block, unless no path gets there. It uses `state` up."""
        made, self._terms = t.count() - self._terms, t.count()
        self.budget.spend(SECONDS_PER_STATEMENT * len(block) + SECONDS_PER_TERM * made)
        if not self.budget:
            raise UnsupportedError("it is too hard for the time given")
        after: State | None = state
        for statement in block:
            if isinstance(statement, Let):
                after = state if statement.op in _IGNORED or self._let(statement, state, effects) else None
            elif isinstance(statement, If):
                after = self._branch(statement, state, effects, exits)
            elif isinstance(statement, Loop):
                after = loops.run(self, statement, state, effects)
            else:
                (exits.breaks if statement is BREAK else exits.continues).append(state)
                after = None
            if not after:
                return None
            state = after
        return after

    def _branch(self, branch: If, state: State, effects: Effects, exits: Exits) -> State | None:
        written = payload_of(self._read(branch.test, state), bool)
        if BREAK in (*branch.then[:1], *branch.otherwise[:1]) and branch.site:
            exits.tests.append(written)
        if (test := state.decide(written)).is_const:
            return self.run(branch.then if test is TRUE else branch.otherwise, state, effects, exits)
        then = self.run(branch.then, state.assuming(test), effects, exits)
        otherwise = self.run(branch.otherwise, state.assuming(not_(test)), effects, exits)
        if not then or not otherwise:
            return then or otherwise
        return join(
            test,
            then,
            otherwise,
            t.or_(then.guard, otherwise.guard) if branch.summary.jumps else state.guard,
            state.known,
        )

    def _read(self, atom: Atom, state: State) -> Any:
        if isinstance(atom, Var):
            return state.read(atom)
        if isinstance(value := atom.value, FunctionValue):
            return single(Callable, _closure(value.function, value.arity, ()))
        return lift(value) if value is None or isinstance(value, int | float | str | bytes) else value

    def _let(self, let: Let, state: State, effects: Effects) -> bool:
        """False if it fails on every path."""

        def fail(condition: Term, code: str | Term) -> None:
            effects.fail(and_(state.guard, state.decide(condition)), code)

        operands = [self._read(arg, state) for arg in let.args]
        if let.op in MODELS:
            result = MODELS[let.op](fail, *operands)
        else:
            result = self._stateful(let, operands, state, effects, fail)
        # A check narrows the variable that it looks at.
        target = let.args[0] if let.op in (ops.CHECK, ops.DEFINED) else let.target
        if isinstance(target, Var):
            state.locals[target] = result
        return bool(result)

    def _stateful(self, let: Let, operands: list[Any], state: State, effects: Effects, fail: Any) -> Value:
        shared = state.shared
        match let.op, operands:
            case ops.PLUS, [depth, _]:  # Depth is a limit, and so is not counted.
                return depth  # type: ignore[no-any-return]
            case ops.PROBE, [node, value]:
                effects.probe(node[0].payload.value, value, state)
            case ops.CALL, [function, *arguments]:
                return self._call(state, effects, function, tuple(arguments))
            case ops.CALL_VALUE, [callee, _, _, depth, *arguments]:
                callables = payload_of(require(fail, callee, Callable, code="not_callable"), Callable)
                return self._call_value(state, effects, callables, depth, tuple(arguments)) if callables else ()
            case ops.CALL_HOST, [name, *arguments]:
                for argument in arguments:
                    MODELS[ops.EXPORT](fail, argument)
                results, [(_, _, calls)] = (
                    self.results[name[0].payload.value],
                    shared[key := ("calls", name[0].payload.value)],
                )
                shared[key] = single(int, t.plus(calls, ONE))
                shared["log"] = single(str, t.apply(key, "String", *map(handle_of, [shared["log"], *arguments])))
                return c.item(results, t.least(calls, t.minus(c.length(results), ONE)))
            case ops.CLOSURE, [_, function, arity, *captures]:
                return single(Callable, _closure(function, arity[0].payload.value, tuple(captures)))
            case ops.CAPTURE, [closure, position]:
                return _captured(payload_of(closure, Callable), position[0].payload.value)
            case ops.GET_STATIC | ops.POLL_STATIC, [static]:
                return shared.get(("static", static.index), NULL)
            case ops.SET_STATIC, [static, value]:
                shared["static", static.index] = value
            case ops.START_CELLS, [cells]:  # An entry starts with the cells that the top level left.
                shared |= {const(cell): NULL for cell in range(len(cells)) if isinstance(let.args[0], Const)}
            case ops.NEW_CELL, [value]:
                self._unrepeatable += 1
                shared[cell := const(-self._unrepeatable)] = value
                return single(int, cell)
            case ops.LOAD | ops.BORROW | ops.BORROW_MUT, [cell]:
                return one_of((is_it, shared[each]) for each, is_it in _cells(cell))
            case ops.STORE | ops.END_BORROW_MUT, [cell, value]:
                shared |= {each: merge(is_it, value, shared[each]) for each, is_it in _cells(cell)}
            case op, _ if op is not ops.ALL_CELLS:
                raise UnsupportedError(f"the op `{op.name}` has no model")
        return NULL

    def _call_value(
        self, state: State, effects: Effects, callee: Compound, depth: Value, arguments: tuple[Value, ...]
    ) -> Value:
        if type(callee) is Choice:
            sides = state.assuming(callee.test), state.assuming(not_(callee.test))
            then, otherwise = (
                self._call_value(side, effects, each, depth, arguments)
                for side, each in zip(sides, (callee.then, callee.otherwise), strict=True)
            )
            state.shared = join(callee.test, *sides, state.guard, state.known).shared
            return merge(callee.test, then, otherwise)
        if type(callee) is not Closure:
            raise UnsupportedError("it calls a function that a loop or a recursion chose")
        if callee.arity != len(arguments):
            effects.fail(state.guard, "argument_count")
            return ()
        return self._call(state, effects, callee.function, (depth, single(Callable, callee), *arguments))

    def _call(self, state: State, effects: Effects, function: IRFunction, arguments: tuple[Value, ...]) -> Value:
        is_the_whole = self._active.total() == 1 and self._entry in +self._active  # An entry only wraps its `pub fn`.
        if (
            not self.defers
            or self._is_on_trial
            or is_the_whole
            or not _can_be_deferred(function)
            or CODE in map(oddness_of, arguments)
        ):
            return self._enter(state, effects, function, arguments)
        deferred = Deferred(function, arguments, self._run_body)
        if deferred.node not in self.deferred:
            self._is_on_trial = True
            try:
                return self._enter(state, effects, function, arguments)
            except InexactError:
                self.deferred |= {deferred.node: deferred, deferred.fails: deferred}
            finally:
                self._is_on_trial = False
        self.note_inexact()
        effects.include(deferred.effects(), state.guard)
        return deferred.form.unknown(deferred.node)

    def _enter(self, state: State, effects: Effects, function: IRFunction, arguments: tuple[Value, ...]) -> Value:
        key = fingerprints.of_function(function).name, arguments, *state.shared.items()
        if not (summary := self._summaries.get(key)):
            unrepeatable, inexact = self._unrepeatable, self._inexact
            summary = self._summarise(function, arguments, state.shared)._replace(is_exact=self._inexact == inexact)
            if self._unrepeatable == unrepeatable:
                self._summaries[key] = summary
        if not summary.is_exact:
            self.note_inexact()
        effects.include(summary.effects, state.guard)
        state.shared = {**summary.shared}
        return summary.result

    def _summarise(self, function: IRFunction, arguments: tuple[Value, ...], shared: dict[Hashable, Value]) -> Summary:
        effects = Effects()
        if depth := self._active[function]:
            self._unrepeatable += 1
            is_known = all(len(each) == 1 and getattr(each[0].payload, "is_const", False) for each in arguments[1:])
            if depth >= (MAX_KNOWN_RECURSION if is_known else MAX_RECURSION if self.passes else 1):
                return self._cut_off(function, arguments, shared)
        self._active[function] += 1
        try:
            state = State(dict(zip(function.parameters, arguments, strict=True)), {**shared})
            end = self.run(function.body, state, effects, Exits())
        finally:
            self._active[function] -= 1
        return Summary(end.read(function.result), end.shared, effects) if end else Summary((), shared, effects)

    def _cut_off(self, function: IRFunction, arguments: tuple[Value, ...], shared: dict[Hashable, Value]) -> Summary:
        """A recursive call that is not followed. Without bounds, it may do anything that its type allows."""
        effects = Effects()
        self.note_inexact()
        if self.passes:
            self.cuts[f"a function active up to {MAX_RECURSION} times at once"] = None
            effects.fail(TRUE, LIMIT)
            return Summary((), shared, effects)
        if any(not (isinstance(key, tuple) and key[0] == "static") for key in shared):
            raise UnsupportedError("it mixes recursion with host functions or shared variables")
        looked_into(*arguments, *shared.values())
        code = fingerprints.of_function(function)
        if code.has_function_values:
            raise UnsupportedError("it mixes recursion with functions as values")
        call = t.apply((code.name, *shared), "Node", *map(handle_of, [*arguments, *shared.values()]))
        effects.reached = (
            {(None, None): TRUE} if code.uses(ops.CALL_VALUE) else {(probe, None): TRUE for probe in code.probes}
        )
        effects.fail(t.apply("call fails", "Bool", call), t.apply("call's error", "String", call))
        kinds = [kind for kind in KINDS if kind in function.domain.kinds]
        return Summary(unknown(t.apply(("result", *kinds), "Node", call), Known(oddness=WILD), kinds), shared, effects)


@cache
def _can_be_deferred(function: IRFunction) -> bool:
    kinds = function.domain.kinds
    return bool(kinds) and kinds <= SCALARS and not fingerprints.of_function(function).uses(*_SHARING, ops.PROBE)


@deep
def _captured(closure: Compound, position: int) -> Value:
    if type(closure) is Choice:
        return merge(closure.test, _captured(closure.then, position), _captured(closure.otherwise, position))
    if type(closure) is not Closure:
        raise UnsupportedError("it calls a function that a loop or a recursion chose")
    return closure.captures[position]


def _cells(pointer: Value) -> list[tuple[Term, Term]]:
    """Each cell that it may name, with the condition for that."""
    cell = payload_of(pointer, int)
    if not cell or not (cells := t.constants(cell)):
        raise UnsupportedError("a loop makes closures that share variables")
    return [(each, t.equal(cell, each)) for each in cells]
