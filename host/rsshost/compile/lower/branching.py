"""Lowering `if`, `match`, `&&` and `||`."""

from collections.abc import Callable
from functools import partial

from rsshost.checker.facts import run_time_kinds
from rsshost.checker.shapes import PLAIN
from rsshost.compile import ops
from rsshost.compile.domain import BOOL, NULL
from rsshost.compile.ir import FALSE, TRUE, Atom, Block, Const, If, Var, summarise
from rsshost.compile.lower.builder import Builder, evaluate, execute
from rsshost.runtime.stack import deep
from rsshost.runtime.values import ANY
from rsshost.syntax import tree

# Python cannot compile very deep code, so a long chain is cut into runs that stand side by side.
RUN_LENGTH = 32
DEEP = 64
# A branch up to this size is repeated for each part of a condition, which keeps what each part proves.
REPEATED_SIZE = 6

# One step of a chain: how to pick between two blocks, and how to lower its own.
Case = tuple[Callable[[Block, Block], None], Callable[[], None]]


def branch(builder: Builder, condition: tree.Expr, then: Block, otherwise: Block, splits: int = 4) -> None:
    inner = tree.bare(condition)
    plain = splits and builder.nesting < DEEP and not builder.unit.probes.keys() & {condition, inner}
    if plain and isinstance(inner, tree.Binary) and inner.operator in ("&&", "||"):
        repeated = summarise(otherwise if inner.operator == "&&" else then)
        if repeated.size <= REPEATED_SIZE and not repeated.loops:
            with builder.inside([]) as rest:
                branch(builder, inner.right, then, otherwise, splits // 2)
            blocks = (rest, otherwise) if inner.operator == "&&" else (then, rest)
            branch(builder, inner.left, *blocks, splits - 1)
            return
    builder.block.append(If(_condition(builder, condition), then, otherwise, builder.site(condition)))


def _condition(builder: Builder, expr: tree.Expr) -> Atom:
    test = builder.value(expr)
    builder.check(test, BOOL, expr, "a condition")
    return test


def logical(builder: Builder, expr: tree.Binary) -> Var:
    sides: list[Callable[[], Atom]] = [partial(builder.value, expr.right), partial(Const, expr.operator == "||")]
    then, otherwise = sides if expr.operator == "&&" else reversed(sides)
    return builder.either(_condition(builder, expr.left), expr, then, otherwise, site=builder.site(expr.left))


def _chain(builder: Builder, node: tree.Node, cases: list[Case], last: Callable[[], None]) -> None:
    length = RUN_LENGTH if builder.nesting < DEEP else 1
    runs = [cases[start : start + length] for start in range(0, len(cases), length)]
    if len(runs) <= 1:
        _nest(builder, cases, last)
        return
    undecided = Var()
    builder.move(undecided, TRUE, node)
    for run in runs:
        with builder.when(undecided):
            builder.move(undecided, FALSE, node)
            _nest(builder, run, last if run is runs[-1] else partial(builder.move, undecided, TRUE, node))


@deep
def _nest(builder: Builder, cases: list[Case], last: Callable[[], None]) -> None:
    if not cases:
        last()
        return
    pick, lower = cases[0]
    with builder.inside([]) as then:
        lower()
    with builder.inside([]) as otherwise:
        _nest(builder, cases[1:], last)
    pick(then, otherwise)


@execute.register
def _if_statement(statement: tree.If, builder: Builder) -> None:
    cases: list[Case] = [
        (partial(branch, builder, each.condition), partial(builder.run, each.body)) for each in statement.branches
    ]
    _chain(builder, statement, cases, partial(builder.run, statement.otherwise or tree.Block(statement.span, [])))


@evaluate.register
def _if_expression(expr: tree.IfExpr, builder: Builder) -> Atom:
    def give(block: tree.Block) -> None:
        builder.move(result, builder.value(builder.run_to_value(block)), block)

    result = Var()
    cases: list[Case] = [(partial(branch, builder, each.condition), partial(give, each.body)) for each in expr.branches]
    _chain(builder, expr, cases, partial(give, expr.otherwise))
    return result


@evaluate.register
def _match(expr: tree.Match, builder: Builder) -> Atom:
    subject, result = builder.value(expr.subject), Var()

    def pick(pattern: tree.Pattern, then: Block, otherwise: Block) -> None:
        if isinstance(pattern, tree.LiteralPattern):
            test = builder.emit(ops.EQUAL, pattern, subject, Const(pattern.value))
        elif isinstance(pattern, tree.KindPattern):
            test = builder.emit(ops.IS, pattern, subject, Const(run_time_kinds(PLAIN[pattern.kind])))
        else:
            kinds = NULL if isinstance(pattern, tree.NonePattern) else ANY - NULL
            test = builder.emit(ops.IS, pattern, subject, Const(kinds))
        builder.block.append(If(test, then, otherwise, builder.site(pattern)))

    def give(arm: tree.Arm) -> None:
        builder.probe(arm)
        if isinstance(arm.pattern, tree.SomePattern):
            builder.bind(arm.pattern.binding, subject)
        builder.move(result, builder.value(arm.value), arm)

    cases: list[Case] = [(partial(pick, arm.pattern), partial(give, arm)) for arm in expr.arms[:-1]]
    _chain(builder, expr, cases, partial(give, expr.arms[-1]))
    return result
