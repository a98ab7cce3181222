"""Small changes to a policy, and one build that can run as any of them."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from attrs import frozen

from rsshost.checker.branches import conditions_of
from rsshost.checker.declarations import HostFunction
from rsshost.checker.program import Program
from rsshost.compile import ops
from rsshost.compile.domain import BOOL
from rsshost.compile.ir import TRUE, Atom, Const, Var
from rsshost.compile.lower.builder import Builder, evaluate
from rsshost.compile.lower.calls import call_outside
from rsshost.compile.lower.expressions import operate, unary
from rsshost.compile.lower.program import Lowered
from rsshost.compile.op import Op
from rsshost.runtime.builtins.registry import Builtin, find
from rsshost.runtime.values import MAX_INT, MIN_INT
from rsshost.solve.budget import Budget
from rsshost.solve.rationed import SECONDS_PER_CALL, Rationed
from rsshost.solve.subject import Input, Outcome, Subject
from rsshost.syntax import tree

_SWAPS = {
    **{"<": ("<=", ">"), "<=": ("<", ">="), ">": (">=", "<"), ">=": (">", "<="), "==": ("!=",), "!=": ("==",)},
    **{"+": ("-",), "-": ("+",), "*": ("/",), "/": ("*",), "%": ("/",), "&&": ("||",), "||": ("&&",)},
    **{"math::min": ("math::max",), "math::max": ("math::min",)},
}
SLOWDOWN = 20
SECONDS_PER_SWITCHED_STEP = 30e-9
IS_ON = Op("is_on MUTANT", "t = is_on(a)", 1, BOOL, aliases="nothing")


@frozen(eq=False)
class Mutant:
    node: tree.Expr
    # What stands in the node's place.
    text: str
    # Its new operator or builtin, which is "" for a `!` or `-` that is left out. With None, it becomes the `constant`.
    operator: str | None = None
    constant: object = None


def mutants_of(program: Program, nodes: Iterable[tree.Node]) -> list[Mutant]:
    found: dict[tuple[tree.Node, str], Mutant] = {}
    spared: set[tree.Node] = set()
    for node in nodes:
        spared.update(_spared_by(node, program))
        if node not in spared:
            found |= {
                (each.node, each.text): each for each in _changes(node, program) if each.text != each.node.span.text
            }
    order = {module.source: at for at, module in enumerate(reversed(program.modules))}
    return sorted(found.values(), key=lambda each: (order[each.node.span.source], each.node.span.start))


def _spared_by(node: tree.Node, program: Program) -> Iterable[tree.Node]:
    """No case can pin what is printed or given to the host. A key that is written out is a name, not a constant."""
    callee = program.meanings[node.callee] if isinstance(node, tree.Call) else None
    if isinstance(callee, HostFunction) or callee in (find("print"), find("println")):
        return tree.walk(node)
    is_named = isinstance(node, tree.Index | tree.Put | tree.Entry) and isinstance(node.key, tree.Literal)
    return [node.key] if is_named and (type(node.key.value) is str or node in program.takes) else []  # type: ignore[attr-defined]


def _changes(node: tree.Node, program: Program) -> Iterator[Mutant]:
    for condition in map(tree.bare, conditions_of(node)):
        for truth in (False,) if isinstance(node, tree.While) else (True, False):
            yield Mutant(condition, json.dumps(truth), constant=truth)
    match node:
        case tree.Literal(value=value):
            yield from (
                Mutant(node, json.dumps(other, ensure_ascii=False), constant=other) for other in _neighbours(value)
            )
        case tree.Unary(operator="!" | "-"):
            yield Mutant(node, node.operand.span.text, "")
        case tree.Binary() if node.operator != "+" or program.facts[node].kind in ("int", "float", "number"):
            yield from (
                Mutant(node, f"{node.left.span.text} {other} {node.right.span.text}", other)
                for other in _SWAPS[node.operator]
            )
        case tree.Call() if isinstance(callee := program.meanings[node.callee], Builtin):
            arguments = node.span.text.removeprefix(node.callee.span.text)
            yield from (Mutant(node, other + arguments, other) for other in _SWAPS.get(callee.name, ()))


def _neighbours(value: object) -> list[object]:
    if isinstance(value, bool | str):
        return [not value if isinstance(value, bool) else value + "x"]
    if isinstance(value, int):
        return [other for other in (value + 1, value - 1) if MIN_INT <= other <= MAX_INT]
    return (
        [other for other in (value * 2 or 1.0, value / 2 or -1.0) if abs(other) < 1e308]
        if isinstance(value, float)
        else []
    )


def lowered_with(
    subject: Subject, mutants: list[Mutant], is_on: Callable[[Mutant, Builder], Atom] = lambda *_: TRUE
) -> Lowered:
    by_node: dict[tree.Expr, list[Mutant]] = {}
    for mutant in mutants:
        by_node.setdefault(mutant.node, []).append(mutant)
    logical = [node for node in by_node if isinstance(node, tree.Binary) and node.operator in ("&&", "||")]
    return subject.lowered(logical, {node: partial(_lower, its, is_on) for node, its in by_node.items()})


def _lower(mutants: list[Mutant], is_on: Callable[[Mutant, Builder], Atom], node: tree.Expr, builder: Builder) -> Atom:
    """Its operands are lowered once, however many mutants it has."""

    def switch(among: list[Mutant], changed: Callable[[Mutant], Atom], unchanged: Callable[[], Atom]) -> Atom:
        if not among:
            return unchanged()
        first, *others = among
        sides = partial(changed, first), partial(switch, others, changed, unchanged)
        return builder.either(is_on(first, builder), node, *sides)

    def with_operator() -> Atom:
        swaps = [each for each in mutants if each.operator is not None]
        if not swaps:
            return evaluate(node, builder)
        if isinstance(node, tree.Binary) and node.operator in ("&&", "||"):
            return _logical(
                builder,
                node,
                switch(swaps, lambda each: Const(each.operator == "&&"), lambda: Const(node.operator == "&&")),
            )
        parts = node.arguments if isinstance(node, tree.Call) else tree.children(node)
        apply = partial(_apply, builder, node, [*zip(builder.values(parts), parts, strict=True)])  # type: ignore[arg-type]
        own = builder.program.meanings[node.callee].name if isinstance(node, tree.Call) else node.operator  # type: ignore[attr-defined, union-attr]
        return switch(swaps, lambda each: apply(each.operator), lambda: apply(own))

    return switch([each for each in mutants if each.operator is None], lambda each: Const(each.constant), with_operator)


def _apply(builder: Builder, node: tree.Expr, operands: list[tuple[Atom, tree.Node]], operator: Any) -> Atom:
    if isinstance(node, tree.Call):
        return call_outside(builder, find(operator), node, operands)
    if isinstance(node, tree.Binary):
        return operate(builder, node, operator, *operands)
    return unary(builder, node, operator, operands[0][0])  # type: ignore[arg-type]


def _logical(builder: Builder, node: tree.Binary, is_and: Atom) -> Atom:
    builder.move(result := Var(), builder.value(node.left), node)
    builder.check(result, BOOL, node.left, "a condition")
    with builder.when(builder.emit(ops.EQUAL, node, result, is_and)):
        builder.move(result, builder.value(node.right), node)
    return result


class Baseline(NamedTuple):
    """What the policy itself does on an input."""

    input: Input
    outcome: Outcome
    steps: int
    # The mutants whose place it gets to. No other can make a difference.
    reached: set[Mutant]


class Switchable:
    """Runs as the policy itself, or as any one of its mutants."""

    def __init__(self, subject: Subject, mutants: list[Mutant]) -> None:
        def is_on(mutant: Mutant, builder: Builder) -> Atom:
            return builder.emit(IS_ON, mutant.node, Const(numbers[mutant]))

        numbers = {mutant: at for at, mutant in enumerate(mutants)}
        self._mutants, self._reached = mutants, set[Mutant]()
        self._on: Mutant | None = None
        names = {"is_on": self._is_on, "observe": lambda *_: None, "nodes": mutants}
        self._build = Rationed(subject, lowered_with(subject, mutants, is_on), (), **names)

    def _is_on(self, number: int) -> bool:
        self._reached.add(mutant := self._mutants[number])
        self._build.touch()
        return mutant is self._on

    def baseline(self, given: Input, budget: Budget, extra: int = 0) -> Baseline:
        self._reached = set()
        outcome, steps = self._run(None, given, budget, extra)
        reached, self._reached = self._reached, set()
        return Baseline(given, outcome, steps, reached)

    def outcome(self, mutant: Mutant, baseline: Baseline, budget: Budget) -> Outcome:
        """One that takes far longer than the policy is taken never to end."""
        return self._run(mutant, baseline.input, budget, SLOWDOWN * baseline.steps)[0]

    def _run(self, mutant: Mutant | None, given: Input, budget: Budget, extra: int) -> tuple[Outcome, int]:
        self._on, self._build.extra = mutant, extra
        outcome, steps = self._build.outcome(given), self._build.take_steps()
        budget.spend(SECONDS_PER_CALL + SECONDS_PER_SWITCHED_STEP * steps)
        return outcome, steps
