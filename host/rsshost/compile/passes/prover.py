"""Walks a function forwards with what is known of each value, and rewrites it by the rules of the `prove_*` modules.

Domains belong to values rather than to variables, so an assignment makes none of them stale. What holds only
within a branch goes in an undo log, and is undone when the branch ends.
"""

from collections.abc import Callable
from typing import Any

from attrs import define

from rsshost.compile import ops
from rsshost.compile.domain import INT, LENGTH, NULL, SCALAR, STRING, UNKNOWN, Domain, domain_of, of_kinds
from rsshost.compile.flows import growing
from rsshost.compile.ir import (
    BREAK,
    CONTINUE,
    Atom,
    Block,
    Const,
    FunctionValue,
    If,
    IRFunction,
    Jump,
    Let,
    Loop,
    Site,
    Var,
    identity,
)
from rsshost.compile.op import Op
from rsshost.runtime.stack import deep
from rsshost.runtime.values import Kinds

_UNSHAREABLE = SCALAR - STRING
_TRUTHS = domain_of(False), domain_of(True)


@define(eq=False)
class Value:
    """`location` is where to find it, as long as that variable still holds it. `op` and `args` computed it."""

    domain: Domain
    location: Atom
    op: Op | None = None
    args: "tuple[Value, ...]" = ()
    site: Site = ()


Rule = Callable[..., Value | None]
Domains = dict[Var, Domain]

# What to do for an op in place of repeating it, which is what a result of None asks for.
RULES: dict[Op, Rule] = {}
# What follows from an op's result being true or false.
IMPLICATIONS: dict[Op | None, Callable[..., None]] = {}


def registered(table: dict[Any, Any], *keys: Op) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        table.update(dict.fromkeys(keys, function))
        return function

    return register


class Prover:
    current: Let

    def __init__(self, function: IRFunction) -> None:
        self.out: Block = []
        self._held: dict[Atom, Value] = {var: Value(domain, var) for var, domain in function.parameters.items()}
        self._known: dict[tuple[object, ...], Value] = {}
        # By `identity`, and for speed by the very atom too.
        self._constants: dict[object, Value] = {}
        self._undo: list[tuple[Callable[..., None], Any, Any, Any]] = []
        # Copying one of these variables to or from another must stay as it is, or a write could not be in place.
        self._growing = growing(function.body)
        self._assumed: dict[Loop, Domains] = {}
        self._loops: list[tuple[set[Var], dict[Jump, list[Domains]]]] = []
        self._made: Value | None = None

    # For rules

    def constant(self, value: object) -> Value:
        key = identity(location := Const(value))
        if key not in self._constants:
            domain = domain_of(value)
            if isinstance(value, FunctionValue):
                domain = Domain(ops.CLOSURE.result, code=(value.function, value.arity, ()))
            self._constants[key] = Value(domain, location)
        return self._constants[key]

    def apply(self, op: Op, *args: Value) -> Value:
        rule = RULES.get(op)
        return (rule and rule(self, *args)) or self.emit(op, *args)

    def emit(self, op: Op, *args: Value, domain: Domain | None = None, site: Site | None = None) -> Value:
        current, key = self.current, (op, *args)
        shareable = op.pure and not op.fresh and not op.in_place
        # `i = i + 1` keeps its form, by which loops are counted.
        is_step = op is ops.PLUS and current.target in current.args
        if shareable and not is_step and (found := self.find(*key)):
            return found
        domain = domain or (current.op is op and current.domain) or of_kinds(op.result)
        if shareable and (folded := self._as_constant(domain)):
            return folded
        target, atoms = Var(), [arg.location for arg in args]
        if op.in_place and current.target:
            target = atoms[0] = current.target
        value = self._made = Value(domain, target, op, args, site or current.site)
        self.out.append(Let(target, op, tuple(atoms), value.site, tuple([arg.domain for arg in args]), domain))
        self._store(self._held, target, value)
        if shareable:
            self._store(self._known, key, value)
        return value

    def reachable(self, value: Value) -> bool:
        return type(value.location) is Const or self._held.get(value.location) is value

    def demand(self, value: Value, kinds: Kinds, failure: str, other: Value) -> None:
        """Fails unless the value is of one of the kinds. In the template `failure` it is `a`, and the other is `d`."""
        self.apply(ops.DEMAND, value, self.constant(kinds), self.constant(failure), other)

    def unadmitted(self, value: Value) -> Value:
        """The raw member that the value came from, if a variable still holds that. Otherwise the value."""
        return value.args[0] if value.op is ops.ADMIT and self.reachable(value.args[0]) else value

    @property
    def loop_depth(self) -> int:
        return len(self._loops)

    def recall(self, *key: object) -> Value | None:
        """The result that this op is known to have on these values, whether or not a variable still holds it."""
        return self._known.get(key)

    def find(self, *key: object) -> Value | None:
        value = self._known.get(key)
        return value and (self._as_constant(value.domain) or (value if self.reachable(value) else None))

    def is_true(self, *key: object) -> bool:
        value = self._known.get(key)
        return value is not None and value.domain.known == (True,)

    def remember(self, value: Value, *key: object) -> None:
        self._store(self._known, key, value)

    def refine(self, value: Value, domain: Domain) -> None:
        if type(value.location) is Var:
            self._set(value, "domain", domain)
            self.expect(value, domain.kinds)

    def expect(self, value: Value, kinds: Kinds) -> None:
        """How a value is used is a good guess at its kind, where the source declared none."""
        if type(value.location) is Var and value.location.guess is None and len(kinds) == 1 and kinds != NULL:
            (value.location.guess,) = kinds

    def assume(self, test: Value, truth: bool) -> None:
        self.refine(test, _TRUTHS[truth])
        if implication := IMPLICATIONS.get(test.op):
            implication(self, truth, *test.args)

    def read(self, atom: Atom) -> Value:
        if type(atom) is Const:
            return self._constants.get(atom) or self._constants.setdefault(atom, self.constant(atom.value))
        value = self._held.get(atom)
        if value is None:
            self._store(self._held, atom, value := Value(UNKNOWN, atom))
        if value.location is not atom and not self.reachable(value):
            self._set(value, "location", atom)
        return self._as_constant(value.domain) or value

    def _as_constant(self, domain: Domain) -> Value | None:
        if domain.known:
            return self.constant(domain.known[0])
        return self.constant(domain.low) if domain.low == domain.high and domain.kinds == INT else None

    # The undo log

    def _store(self, table: dict[Any, Value], key: object, value: Value) -> None:
        self._undo.append((_restore, table, key, table.get(key)))
        table[key] = value

    def _set(self, value: Value, name: str, new: object) -> None:
        self._undo.append((setattr, value, name, getattr(value, name)))
        setattr(value, name, new)

    def _undo_to(self, mark: int) -> None:
        for undo, holder, key, old in reversed(self._undo[mark:]):
            undo(holder, key, old)
        del self._undo[mark:]

    # Statements

    @deep
    def block(self, block: Block) -> bool:
        """Appends the rewritten statements to `out`, and says whether their end can be reached."""
        for statement in block:
            if isinstance(statement, Let):
                self._let(statement)
            elif isinstance(statement, Jump):
                self._arrive(statement)
                self.out.append(statement)
                return False
            elif not (self._if(statement) if isinstance(statement, If) else self._loop(statement)):
                return False
        return True

    def _let(self, let: Let) -> None:
        self.current, self._made, target = let, None, let.target
        args = [self.read(arg) for arg in let.args]
        value = args[0] if let.op is ops.MOVE else self.apply(let.op, *args)
        if target is None or value.location is target:
            return
        if value is self._made:
            made = self.out[-1]
            assert isinstance(made, Let)
            made.target = value.location = target
        else:
            self.out.append(Let(target, ops.MOVE, (value.location,), let.site, (value.domain,), value.domain))
            if (target in self._growing or value.location in self._growing) and not value.domain.kinds <= _UNSHAREABLE:
                value = Value(value.domain, target)
        self._store(self._held, target, value)

    def _if(self, statement: If) -> bool:
        test, blocks = self.read(statement.test), {True: statement.then, False: statement.otherwise}
        while test.op is ops.NOT and self.reachable(test.args[0]):
            test, blocks = test.args[0], {True: blocks[False], False: blocks[True]}
        if test.domain.known:
            return self.block(blocks[bool(test.domain.known[0])])
        location = test.location
        for truth, block in blocks.items():
            if block and isinstance(block[-1], Jump):
                # What the test implies in the other branch holds from here on.
                leaving, _ = self._branch(test, truth, block, set())
                self.out.append(If(location, *((leaving, []) if truth else ([], leaving)), statement.site))
                self.assume(test, not truth)
                return self.block(blocks[not truth])
        written = statement.summary.writes
        then, first = self._branch(test, True, blocks[True], written)
        otherwise, second = self._branch(test, False, blocks[False], written)
        self.out.append(If(location, then, otherwise, statement.site))
        return self._join([end for end in (first, second) if end is not None])

    def _branch(self, test: Value, truth: bool, block: Block, written: set[Var]) -> tuple[Block, Domains | None]:
        mark, outer, self.out = len(self._undo), self.out, []
        self.assume(test, truth)
        end = self._domains(written) if self.block(block) else None
        self._undo_to(mark)
        rewritten, self.out = self.out, outer
        return rewritten, end

    def _domains(self, variables: set[Var]) -> Domains:
        held = self._held
        return {var: held[var].domain for var in variables if var in held}

    def _join(self, ends: list[Domains]) -> bool:
        """Gives each variable that was written a new value, of which holds what does at all these ends."""
        for var in ends[0] if ends else ():
            domain = ends[0][var]
            for end in ends[1:]:
                domain = domain.join(end.get(var, UNKNOWN))
            self._store(self._held, var, Value(domain, var))
        return bool(ends)

    def _arrive(self, jump: Jump) -> None:
        written, arrivals = self._loops[-1]
        arrivals[jump].append(self._domains(written))

    def _loop(self, loop: Loop) -> bool:
        """Tries the body on assumptions about the variables that it writes, weakening them until it bears them out."""
        written, outer = loop.summary.writes, self.out
        # Remembering them keeps nested loops from taking exponential time.
        earlier, assumed = self._assumed.get(loop, {}), {}
        for var, domain in self._domains(written).items():
            assumed[var] = earlier[var].widen(domain) if var in earlier else _first_guess(domain)
        while True:
            mark, self.out = len(self._undo), []
            arrivals: dict[Jump, list[Domains]] = {BREAK: [], CONTINUE: []}
            self._loops.append((written, arrivals))
            self._join([assumed])
            if self.block(loop.body):
                self._arrive(CONTINUE)
            self._loops.pop()
            self._undo_to(mark)
            weaker = dict(assumed)
            for end in arrivals[CONTINUE]:
                weaker = {var: domain.widen(end[var]) for var, domain in weaker.items()}
            if weaker == assumed:
                break
            assumed = weaker
        self._assumed[loop] = assumed
        outer.append(Loop(self.out))
        self.out = outer
        return self._join(arrivals[BREAK])


def _first_guess(domain: Domain) -> Domain:
    """A variable that a loop writes will hardly keep its value, and an int most likely counts up."""
    return domain.widen(Domain(INT, domain.low, LENGTH.high)) if domain.kinds == INT else domain._replace(known=())


def _restore(table: dict[object, Value], key: object, old: Value | None) -> None:
    if old is None:
        del table[key]
    else:
        table[key] = old
