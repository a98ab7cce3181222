"""Lowering `if`, `match`, `&&` and `||`."""

from collections.abc import Callable
from functools import partial

from rsshost.checker.facts import run_time_kinds
from rsshost.checker.shapes import PLAIN
from rsshost.compile import ops
from rsshost.compile.facts import BOOL, NULL
from rsshost.compile.ir import FALSE, TRUE, Atom, Block, Const, If, Var, summarise
from rsshost.compile.lower.body import Body, evaluate, execute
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


def branch(body: Body, condition: tree.Expr, then: Block, otherwise: Block, splits: int = 4) -> None:
    inner = tree.bare(condition)
    plain = splits and body.nesting < DEEP and not body.linker.probes.keys() & {condition, inner}
    if plain and isinstance(inner, tree.Binary) and inner.operator in ("&&", "||"):
        repeated = summarise(otherwise if inner.operator == "&&" else then)
        if repeated.size <= REPEATED_SIZE and not repeated.loops:
            with body.inside([]) as rest:
                branch(body, inner.right, then, otherwise, splits // 2)
            blocks = (rest, otherwise) if inner.operator == "&&" else (then, rest)
            branch(body, inner.left, *blocks, splits - 1)
            return
    body.block.append(If(_condition(body, condition), then, otherwise, body.site(condition)))


def _condition(body: Body, expr: tree.Expr) -> Atom:
    test = body.value(expr)
    body.check(test, BOOL, expr, "a condition")
    return test


def logical(body: Body, expr: tree.Binary) -> Var:
    """`a && b && c` is lowered as `a && (b && c)`, so that each part keeps what those before it proved."""
    result, first, rest = Var(bool), expr.left, [expr.right]
    while isinstance(first, tree.Binary) and first.operator == expr.operator and first not in body.linker.probes:
        if body.nesting + len(rest) >= DEEP // 4:
            break
        rest.insert(0, first.right)
        first = first.left

    def lower(part: tree.Expr, later: list[tree.Expr]) -> None:
        if not later:
            body.move(result, body.value(part), expr)
            return
        test = _condition(body, part)
        with body.inside([]) as undecided:
            lower(later[0], later[1:])
        with body.inside([]) as settled:
            body.move(result, Const(expr.operator == "||"), expr)
        then, otherwise = (undecided, settled) if expr.operator == "&&" else (settled, undecided)
        body.block.append(If(test, then, otherwise, body.site(part)))

    lower(first, rest)
    return result


def _chain(body: Body, node: tree.Node, cases: list[Case], last: Callable[[], None]) -> None:
    length = RUN_LENGTH if body.nesting < DEEP else 1
    runs = [cases[start : start + length] for start in range(0, len(cases), length)]
    if len(runs) <= 1:
        _nest(body, cases, last)
        return
    undecided = Var()
    body.move(undecided, TRUE, node)
    for run in runs:
        with body.when(undecided):
            body.move(undecided, FALSE, node)
            _nest(body, run, last if run is runs[-1] else partial(body.move, undecided, TRUE, node))


@deep
def _nest(body: Body, cases: list[Case], last: Callable[[], None]) -> None:
    if not cases:
        last()
        return
    pick, lower = cases[0]
    with body.inside([]) as then:
        lower()
    with body.inside([]) as otherwise:
        _nest(body, cases[1:], last)
    pick(then, otherwise)


@execute.register
def _if_statement(statement: tree.If, body: Body) -> None:
    cases: list[Case] = [
        (partial(branch, body, each.condition), partial(body.run, each.body)) for each in statement.branches
    ]
    _chain(body, statement, cases, partial(body.run, statement.otherwise or tree.Block(statement.span, [])))


@evaluate.register
def _if_expression(expr: tree.IfExpr, body: Body) -> Atom:
    _choose(body, expr, result := Var())
    return result


@deep
def _choose(body: Body, expr: tree.IfExpr, result: Var) -> None:
    def give(block: tree.Block) -> None:
        value = body.run_to_value(block)
        if isinstance(value, tree.IfExpr) and value not in body.linker.probes:
            _choose(body, value, result)
        else:
            body.move(result, body.value(value), block)

    cases: list[Case] = [(partial(branch, body, each.condition), partial(give, each.body)) for each in expr.branches]
    _chain(body, expr, cases, partial(give, expr.otherwise))


@evaluate.register
def _match(expr: tree.Match, body: Body) -> Atom:
    subject, result = body.value(expr.subject), Var()

    def pick(pattern: tree.Pattern, then: Block, otherwise: Block) -> None:
        if isinstance(pattern, tree.LiteralPattern):
            test = body.emit(ops.EQUAL, pattern, subject, Const(pattern.value))
        elif isinstance(pattern, tree.KindPattern):
            test = body.emit(ops.IS, pattern, subject, Const(run_time_kinds(PLAIN[pattern.kind])))
        else:
            kinds = NULL if isinstance(pattern, tree.NonePattern) else ANY - NULL
            test = body.emit(ops.IS, pattern, subject, Const(kinds))
        body.block.append(If(test, then, otherwise, body.site(pattern)))

    def give(arm: tree.Arm) -> None:
        body.probe(arm)
        if isinstance(arm.pattern, tree.SomePattern):
            body.bind(arm.pattern.binding, subject)
        body.move(result, body.value(arm.value), arm)

    cases: list[Case] = [(partial(pick, arm.pattern), partial(give, arm)) for arm in expr.arms[:-1]]
    _chain(body, expr, cases, partial(give, expr.arms[-1]))
    return result
