"""The rules for literals and operators."""

from rsshost.checker import shapes
from rsshost.checker.facts import ANYTHING, BOOL, PYTHON_TYPES, Fact, addition, arithmetic, as_member, common_member
from rsshost.checker.forms import literal_key, null_test
from rsshost.checker.inference import members
from rsshost.checker.inference.checks import EQUALITY, check_operand
from rsshost.checker.inference.help import annotate_help
from rsshost.checker.inference.state import Walk
from rsshost.checker.shapes import PLAIN, Shape
from rsshost.checker.visitor import chain
from rsshost.syntax import tree

LITERALS = {PYTHON_TYPES[name]: Fact(shape.kind, shape) for name, shape in shapes.SCALARS.items() if name != "number"}

# The operators that fail on values of another kind when both operands have this static kind.
_ON_NUMBERS = ("+", "-", "*", "/", "%", "<", "<=", ">", ">=", *EQUALITY)
_DEMANDING = {"int": _ON_NUMBERS, "float": _ON_NUMBERS, "string": ("+", *EQUALITY), "bool": EQUALITY, "bytes": ("+",)}


def on_literal(walk: Walk, node: tree.Literal) -> Fact:
    return LITERALS[type(node.value)]


def on_invalid(walk: Walk, node: tree.Invalid) -> Fact:
    return ANYTHING


def on_misuse(walk: Walk, node: tree.Misuse) -> Fact:
    walk.visit(node.subject)
    return ANYTHING


def on_group(walk: Walk, node: tree.Group) -> Fact:
    return walk.visit(node.inner)


def on_array(walk: Walk, node: tree.Array) -> Fact:
    items = [walk.visit(item) for item in node.items]
    member: str | None = "empty"
    for item in items:
        member = common_member(member, as_member(item))
    shape = shapes.make("tuple", "array", [item.as_part() for item in items]) if items else PLAIN["array"]
    return Fact("array", shape, member=member)


def on_map(walk: Walk, node: tree.Map) -> Fact:
    fields: dict[str, Shape] = {}
    shape: Shape | None = None  # Set once a key is no string, which ends the record.
    member: str | None = "empty"
    for entry in node.entries:
        if entry.key:
            walk.visit(entry.key)
        key, value = literal_key(entry.key), walk.visit(entry.value)
        member = common_member(member, as_member(value))
        if shape or not isinstance(key, str):
            shape = members.written(Fact("map", shape or PLAIN["map"]), None, value.as_part())
        else:
            fields[key] = value.as_part()
    return Fact("map", shape or shapes.record(fields), member=member)


# Operators


def on_unary(walk: Walk, node: tree.Unary) -> Fact:
    fact = walk.visit(node.operand)
    if node.operator[0] == "&":
        return fact._replace(callee=None) if fact.callee else fact
    fact = check_operand(walk, fact, node.operand, node.operator)
    return BOOL if node.operator == "!" else apply_operator(walk, node, "-", fact, fact)


def on_binary(walk: Walk, node: tree.Binary) -> Fact:
    links = chain(node)
    fact = walk.visit(links[0].left)
    for link in links:
        left, right = fact, walk.visit(link.right)
        if (left.optional or right.optional) and not (link.operator in EQUALITY and null_test(link)):
            left = check_operand(walk, left, link.left, link.operator)
            right = check_operand(walk, right, link.right, link.operator)
        fact = walk.facts[link] = apply_operator(walk, link, link.operator, left, right)
    return fact


def apply_operator(walk: Walk, node: tree.Node, operator: str, left: Fact, right: Fact) -> Fact:
    imprecise = left.imprecise or right.imprecise
    if walk.mode.demands:
        demanded = left.kind == right.kind and not imprecise and operator in _DEMANDING.get(left.kind, ())
        demand = PYTHON_TYPES[left.kind] if demanded else None
        if walk.shared.demands.setdefault(node, demand) is not demand:
            walk.shared.demands[node] = None
    if operator not in "+-*/%":
        return BOOL
    kind = (addition if operator == "+" else arithmetic)(left.kind, right.kind)
    if kind == "unknown" and operator == "+" and walk.mode.typed_sums and isinstance(node, tree.Binary):
        message = f"cannot tell what adding {left.described()} and {right.described()} gives"
        culprit, known = (node.left, right) if left.kind == "unknown" else (node.right, left)
        help = annotate_help(culprit, known.kind if known.kind != "unknown" else "int")
        return walk.error("dynamic-value", message, node, help if "unknown" in (left.kind, right.kind) else None)
    member = common_member(left.member, right.member) if kind == "array" else None
    return ANYTHING if kind == "faulty" else Fact(kind, None, False, False, member, None, imprecise)
