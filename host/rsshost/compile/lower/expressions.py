"""Lowering literals, operators and reads."""

from collections.abc import Callable
from functools import partial

from rsshost.checker.forms import literal_kind
from rsshost.compile import ops
from rsshost.compile.domain import BOOL, NULL, SIZED, STRING
from rsshost.compile.ir import ZERO, Atom, Const, Var
from rsshost.compile.lower.branching import logical
from rsshost.compile.lower.builder import Builder, evaluate
from rsshost.runtime.values import MAX_INT
from rsshost.syntax import tree

OPERATORS = {
    **{"+": ops.ADD, "-": ops.SUBTRACT, "*": ops.MULTIPLY, "/": ops.DIVIDE, "%": ops.REMAINDER},
    **{"<": ops.LESS, "<=": ops.AT_MOST, ">": ops.GREATER, ">=": ops.AT_LEAST, "==": ops.EQUAL, "!=": ops.EQUAL},
}
JOIN_COST = 12
# The cost of storing a literal covers this many members; each further one pays for its own room.
COVERED_MEMBERS = 5
MEMBER_COST = 20


@evaluate.register
def _literal(expr: tree.Literal, builder: Builder) -> Atom:
    return Const(expr.value)


@evaluate.register
def _group(expr: tree.Group, builder: Builder) -> Atom:
    return builder.value(expr.inner)


@evaluate.register
def _array(expr: tree.Array, builder: Builder) -> Atom:
    items = builder.values(expr.items)
    _pay_for_members(builder, expr, expr.items)
    return builder.emit(ops.BUILD_ARRAY, expr, *items)


@evaluate.register
def _map(expr: tree.Map, builder: Builder) -> Atom:
    positions = iter(range(len(expr.entries)))
    pairs = [(entry.key or tree.Literal(entry.span, next(positions)), entry.value) for entry in expr.entries]
    keys_and_values = builder.values([part for pair in pairs for part in pair])
    _pay_for_members(builder, expr, [entry.value for entry in expr.entries])
    return builder.emit(ops.BUILD_MAP, expr, *keys_and_values)


def _pay_for_members(builder: Builder, expr: tree.Expr, members: list[tree.Expr]) -> None:
    builder.cost(sum(map(builder.storage_cost, members)) + MEMBER_COST * len(members[COVERED_MEMBERS:]), expr)


@evaluate.register
def _unary(expr: tree.Unary, builder: Builder) -> Atom:
    return unary(builder, expr, expr.operator, builder.value(expr.operand))


def unary(builder: Builder, expr: tree.Unary, operator: str, operand: Atom) -> Atom:
    if operator == "!":
        builder.check(operand, BOOL, expr.operand, "the operand of `!`")
        return builder.emit(ops.NOT, expr, operand)
    if operator == "-":
        return builder.emit(ops.NEGATE, expr, _demand(builder, expr, "-", operand, expr.operand))
    return operand


@evaluate.register
def _binary(expr: tree.Binary, builder: Builder) -> Atom:
    if expr.operator in ("&&", "||"):
        return logical(builder, expr)
    left, right = builder.values([expr.left, expr.right])
    if expr.operator == "+" and builder.program.kinds.get(expr) not in (int, float):
        builder.cost(JOIN_COST, expr)
        if str in [literal_kind(side, builder.literal_kinds) for side in (expr.left, expr.right)]:
            return _join_as_text(builder, expr, left, right)
    return operate(builder, expr, expr.operator, (left, expr.left), (right, expr.right))


def _join_as_text(builder: Builder, expr: tree.Binary, left: Atom, right: Atom) -> Var:
    def join(text: Atom) -> Var:
        return operate(builder, expr, "+", (text, expr.left), (builder.emit(ops.NUMBER_TEXT, expr, right), expr.right))

    def converted() -> Var:
        return join(builder.emit(ops.NUMBER_TEXT, expr, left))

    if not isinstance(tree.bare(expr.left), tree.Name):
        return converted()
    # A variable that holds a string is joined as it is, so that it can be extended in place.
    return builder.either(builder.emit(ops.IS, expr, left, Const(STRING)), expr, lambda: join(left), converted)


def operate(builder: Builder, node: tree.Node, operator: str, *operands: tuple[Atom, tree.Node]) -> Var:
    values = [_demand(builder, node, operator, operand, source) for operand, source in operands]
    result = builder.emit(OPERATORS[operator], node, *values)
    return builder.emit(ops.NOT, node, result) if operator == "!=" else result


def _demand(builder: Builder, node: tree.Node, operator: str, operand: Atom, source: tree.Node) -> Atom:
    if node in builder.unit.float_divisions:
        return builder.emit(ops.WIDEN, source, operand)
    kind = builder.program.demands.get(node)
    if not kind or isinstance(source, tree.Literal):
        return operand
    return builder.conform(operand, frozenset({kind}), source, f"by its declared type, this operand of `{operator}`")


def _read_from(builder: Builder, subject: tree.Expr, others: list[tree.Expr], read: Callable[..., Var]) -> Var:
    """Reading part of a shared variable's collection must not make its next write copy it."""
    name = tree.bare(subject)
    while isinstance(name, tree.Unary) and name.operator.startswith("&"):
        name = tree.bare(name.operand)
    meaning = builder.program.meanings.get(name) if isinstance(name, tree.Name) else None
    if meaning in builder.unit.cells and subject not in builder.unit.probes and builder.unit.assign_nothing(others):
        operands, cell = builder.values(others), builder.local(builder.variable(name))
        return builder.emit(ops.END_BORROW, subject, read(builder.emit(ops.BORROW, subject, cell), *operands))
    return read(*builder.values([subject, *others]))


@evaluate.register
def _index(expr: tree.Index, builder: Builder) -> Atom:
    def read(subject: Atom, key: Atom) -> Var:
        return builder.emit(ops.ADMIT, expr, builder.emit(ops.PEEK if expr.optional else ops.INDEX, expr, subject, key))

    member = _read_from(builder, expr.subject, [expr.key], read)
    if expr in builder.program.takes:
        builder.change(builder.variable(expr.subject), ops.TAKE, expr, evaluate(expr.key, builder))
    return member


@evaluate.register
def _slice(expr: tree.Slice, builder: Builder) -> Atom:
    def read(subject: Atom, *bounds: Atom) -> Var:
        start, end = bounds[0] if expr.start else ZERO, bounds[-1] if expr.end else Const(MAX_INT)
        return builder.emit(ops.SLICE, expr, subject, start, end)

    return _read_from(builder, expr.subject, [bound for bound in (expr.start, expr.end) if bound], read)


@evaluate.register
def _method(expr: tree.Method, builder: Builder) -> Atom:
    def read(subject: Atom, *key: Atom) -> Var:
        if expr.name.text == "length":
            builder.check(subject, SIZED, expr.subject, "to have a length, this")
        return builder.emit(
            {"length": ops.LENGTH, "keys": ops.KEYS, "has": ops.HAS}[expr.name.text], expr, subject, *key
        )

    if expr.name.text == "copy":
        return builder.value(expr.subject)
    if expr.name.text != "unwrap_or":
        return _read_from(builder, expr.subject, [expr.argument] if expr.argument else [], read)
    assert expr.argument
    is_null = builder.emit(ops.IS, expr, subject := builder.value(expr.subject), Const(NULL))
    default = partial(builder.value, expr.argument)
    return builder.either(is_null, expr, default, lambda: subject, site=builder.site(expr))
