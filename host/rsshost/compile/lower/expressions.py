"""Lowering literals, operators and reads."""

from collections.abc import Callable

from rsshost.checker.forms import literal_kind
from rsshost.compile import ops
from rsshost.compile.facts import BOOL, NULL, SIZED, STRING
from rsshost.compile.ir import ZERO, Atom, Const, If, Var
from rsshost.compile.lower.body import Body, evaluate
from rsshost.compile.lower.branching import logical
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
def _literal(expr: tree.Literal, body: Body) -> Atom:
    return Const(expr.value)


@evaluate.register
def _group(expr: tree.Group, body: Body) -> Atom:
    return body.value(expr.inner)


@evaluate.register
def _array(expr: tree.Array, body: Body) -> Atom:
    items = body.values(expr.items)
    _pay_for_members(body, expr, expr.items)
    return body.emit(ops.BUILD_ARRAY, expr, *items)


@evaluate.register
def _map(expr: tree.Map, body: Body) -> Atom:
    positions = iter(range(len(expr.entries)))
    pairs = [(entry.key or tree.Literal(entry.span, next(positions)), entry.value) for entry in expr.entries]
    keys_and_values = body.values([part for pair in pairs for part in pair])
    _pay_for_members(body, expr, [entry.value for entry in expr.entries])
    return body.emit(ops.BUILD_MAP, expr, *keys_and_values)


def _pay_for_members(body: Body, expr: tree.Expr, members: list[tree.Expr]) -> None:
    body.cost(sum(map(body.storage_cost, members)) + MEMBER_COST * len(members[COVERED_MEMBERS:]), expr)


@evaluate.register
def _unary(expr: tree.Unary, body: Body) -> Atom:
    operand = body.value(expr.operand)
    if expr.operator == "!":
        body.check(operand, BOOL, expr.operand, "the operand of `!`")
        return body.emit(ops.NOT, expr, operand)
    if expr.operator == "-":
        return body.emit(ops.NEGATE, expr, _demand(body, expr, "-", operand, expr.operand))
    return operand


@evaluate.register
def _binary(expr: tree.Binary, body: Body) -> Atom:
    if expr.operator in ("&&", "||"):
        return logical(body, expr)
    left, right = body.values([expr.left, expr.right])
    if expr.operator == "+" and body.program.kinds.get(expr) not in (int, float):
        body.cost(JOIN_COST, expr)
        if str in [literal_kind(side, body.literal_kinds) for side in (expr.left, expr.right)]:
            return _join_as_text(body, expr, left, right)
    return operate(body, expr, expr.operator, (left, expr.left), (right, expr.right))


def _join_as_text(body: Body, expr: tree.Binary, left: Atom, right: Atom) -> Var:
    def join(text: Atom) -> Var:
        return operate(body, expr, "+", (text, expr.left), (body.emit(ops.NUMBER_TEXT, expr, right), expr.right))

    if not isinstance(tree.bare(expr.left), tree.Name):
        return join(body.emit(ops.NUMBER_TEXT, expr, left))
    # A variable that holds a string is joined as it is, so that it can be extended in place.
    result = Var(str)
    with body.inside([]) as direct:
        body.move(result, join(left), expr)
    with body.inside([]) as converted:
        body.move(result, join(body.emit(ops.NUMBER_TEXT, expr, left)), expr)
    body.block.append(If(body.emit(ops.IS, expr, left, Const(STRING)), direct, converted))
    return result


def operate(body: Body, node: tree.Node, operator: str, *operands: tuple[Atom, tree.Node]) -> Var:
    values = [_demand(body, node, operator, operand, source) for operand, source in operands]
    result = body.emit(OPERATORS[operator], node, *values)
    return body.emit(ops.NOT, node, result) if operator == "!=" else result


def _demand(body: Body, node: tree.Node, operator: str, operand: Atom, source: tree.Node) -> Atom:
    if node in body.linker.float_divisions:
        return body.emit(ops.WIDEN, source, operand)
    kind = body.program.demands.get(node)
    if not kind or isinstance(source, tree.Literal):
        return operand
    return body.conform(operand, frozenset({kind}), source, f"by its declared type, this operand of `{operator}`")


def _read_from(body: Body, subject: tree.Expr, others: list[tree.Expr], read: Callable[..., Var]) -> Var:
    """Reading part of a shared variable's collection must not make its next write copy it."""
    name = tree.bare(subject)
    while isinstance(name, tree.Unary) and name.operator.startswith("&"):
        name = tree.bare(name.operand)
    meaning = body.program.meanings.get(name) if isinstance(name, tree.Name) else None
    if meaning in body.linker.cells and subject not in body.linker.probes and body.linker.are_quiet(others):
        operands, cell = body.values(others), body.local(body.variable(name))
        return body.emit(ops.SETTLE, subject, read(body.emit(ops.BORROW, subject, cell), *operands))
    return read(*body.values([subject, *others]))


@evaluate.register
def _index(expr: tree.Index, body: Body) -> Atom:
    def read(subject: Atom, key: Atom) -> Var:
        return body.emit(ops.ADMIT, expr, body.emit(ops.PEEK if expr.optional else ops.INDEX, expr, subject, key))

    member = _read_from(body, expr.subject, [expr.key], read)
    if expr in body.program.takes:
        body.change(body.variable(expr.subject), ops.TAKE, expr, evaluate(expr.key, body))
    return member


@evaluate.register
def _slice(expr: tree.Slice, body: Body) -> Atom:
    def read(subject: Atom, *bounds: Atom) -> Var:
        start, end = bounds[0] if expr.start else ZERO, bounds[-1] if expr.end else Const(MAX_INT)
        return body.emit(ops.SLICE, expr, subject, start, end)

    return _read_from(body, expr.subject, [bound for bound in (expr.start, expr.end) if bound], read)


@evaluate.register
def _method(expr: tree.Method, body: Body) -> Atom:
    def read(subject: Atom, *key: Atom) -> Var:
        if expr.name.text == "length":
            body.check(subject, SIZED, expr.subject, "to have a length, this")
        return body.emit({"length": ops.LENGTH, "keys": ops.KEYS, "has": ops.HAS}[expr.name.text], expr, subject, *key)

    if expr.name.text == "copy":
        return body.value(expr.subject)
    if expr.name.text != "unwrap_or":
        return _read_from(body, expr.subject, [expr.argument] if expr.argument else [], read)
    assert expr.argument
    subject, result = body.value(expr.subject), Var()
    with body.inside([]) as absent:
        body.move(result, body.value(expr.argument), expr)
    with body.inside([]) as present:
        body.move(result, subject, expr)
    body.block.append(If(body.emit(ops.IS, expr, subject, Const(NULL)), absent, present, body.site(expr)))
    return result
