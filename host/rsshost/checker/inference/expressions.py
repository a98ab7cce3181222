"""The rules for literals, operators and members."""

from rsshost.checker import shapes
from rsshost.checker.facts import (
    ANYTHING,
    BOOL,
    PYTHON_TYPES,
    Fact,
    addition,
    arithmetic,
    as_member,
    common_member,
    may_be_unwrapped,
)
from rsshost.checker.forms import literal_key, null_test
from rsshost.checker.inference import members
from rsshost.checker.inference.checks import (
    EQUALITY,
    SEQUENCES,
    accepts,
    accepts_key,
    check_operand,
    report_not_optional,
)
from rsshost.checker.inference.fitting import common_part
from rsshost.checker.inference.help import annotate_help
from rsshost.checker.inference.joins import combine, compatible
from rsshost.checker.inference.state import Walk
from rsshost.checker.shapes import PLAIN, Shape
from rsshost.checker.visitor import chain
from rsshost.syntax import tree
from rsshost.syntax.fixes import quote

LITERALS = {PYTHON_TYPES[name]: Fact(shape.kind, shape) for name, shape in shapes.SCALARS.items() if name != "number"}
COLLECTIONS = (*SEQUENCES, "map")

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


# Members


def on_index(walk: Walk, node: tree.Index) -> Fact:
    subject, key = walk.visit(node.subject), walk.visit(node.key)
    if subject.kind == "faulty":
        return ANYTHING
    shape = subject.shape
    if node.optional:
        if not subject.declared:
            message = "`?.` needs a value whose type is written down"
            return walk.error("undeclared-optional", message, node.subject, annotate_help(node.subject, "map"))
        check_operand(walk, key, node.key, "?.[]")
        shape = shape and shapes.required(shape)
    elif subject.optional:
        return walk.error("optional-use", "this may be null", node.subject, "read its members with `?.`")
    else:
        kinds = SEQUENCES if key.kind == "int" else ()
        what = "to read a member it must be"
        if subject.kind not in COLLECTIONS and not accepts(walk, subject, node.subject, ("map", *kinds), what):
            return ANYTHING
        if not accepts_key(walk, subject, key, node.key):
            return ANYTHING
        shape = shape and (shapes.required(shape) if subject.imprecise else shape)

    part = shape and members.read(shape, literal_key(node.key), key)
    if part:
        shape = shapes.required(part) if node.optional else part
        return Fact(part.kind, shape, node.optional, subject.declared, None, None, subject.imprecise)
    checked = shape and (subject.declared or shape.form == "parameter") and not subject.imprecise
    if shape and checked and (shape.kind != "unknown" or subject.kind == "unknown"):
        return _report_no_member(walk, node, shape)
    scalar = PLAIN.get({"string": "string", "bytes": "int"}.get(subject.kind) or subject.member or "")
    return Fact(
        scalar.kind if scalar else "unknown", None, node.optional, subject.declared, imprecise=subject.imprecise
    )


def _report_no_member(walk: Walk, node: tree.Index, shape: Shape) -> Fact:
    key = literal_key(node.key)
    if shape.form == "optional":
        return walk.error("optional-use", "this may be null", node.subject, "read its members with `?.`")
    if shape is shapes.UNKNOWN:
        message = f"`{quote(node.subject.span)}` has no known type, so it has no members to read"
        return walk.error("dynamic-value", message, node.subject, annotate_help(node.subject, "map?"))
    if shape.kind == "map" and isinstance(key, str):
        fields = shapes.fields_of(shape)
        help = walk.suggest(key, fields, node.key) or f"its fields are {', '.join([*fields][:20]) or 'none'}"
        return walk.error("unknown-field", f"`{shape}` has no field `{key}`", node.key, help)
    if shape.form == "parameter":
        message = f"`{shape}` may be any type, so it has no members to read"
        return walk.error("type-mismatch", message, node.subject, annotate_help(node.subject, "map"))
    return walk.error("type-mismatch", f"a value of type `{shape}` has no member with this key", node.key)


def on_slice(walk: Walk, node: tree.Slice) -> Fact:
    subject = walk.visit(node.subject)
    declared = subject.declared
    for bound in (node.start, node.end):
        if bound:
            fact = walk.visit(bound)
            declared |= fact.declared
            accepts(walk, fact, bound, ("int",), "the bound of a slice must be")
    if subject.optional:
        return check_operand(walk, subject, node.subject, "[:]")
    if not accepts(walk, subject, node.subject, SEQUENCES, "to be sliced it must be"):
        return ANYTHING
    shape = subject.shape if subject.shape and subject.shape.form != "optional" else None
    if shape and shape.kind == "array":
        shape = shapes.array_of(common_part(shape))
    shape = shape if shape and shape.kind in SEQUENCES else None
    return Fact(subject.kind, shape, False, declared, subject.member, None, subject.imprecise)


def on_method(walk: Walk, node: tree.Method) -> Fact:
    subject, name = walk.visit(node.subject), node.name.text
    argument = walk.visit(node.argument) if node.argument else ANYTHING
    if name == "copy":
        return subject._replace(callee=None) if subject.callee else subject
    if name == "length":
        accepts(walk, subject, node.subject, ("string", "bytes", "map", "array"), "`.length` needs")
        return Fact("int", None, False, subject.declared)
    if name == "keys":
        if not accepts(walk, subject, node.subject, ("array", "map"), "`.keys` needs"):
            return ANYTHING
        member = "int" if subject.kind == "array" else None
        return Fact("array", None, False, subject.declared, member, None, subject.kind == "unknown")
    if name == "has" and node.argument:
        if accepts(walk, subject, node.subject, ("bytes", "array", "map"), "`.has` needs"):
            accepts_key(walk, subject, argument, node.argument)
        return BOOL
    return _unwrap(walk, node, subject, node.argument, argument) if node.argument else ANYTHING


def _unwrap(walk: Walk, node: tree.Method, subject: Fact, fallback_node: tree.Expr, fallback: Fact) -> Fact:
    if not may_be_unwrapped(subject):
        return report_not_optional(walk, node.subject, "`.unwrap_or`")
    if "faulty" in (subject.kind, check_operand(walk, fallback, fallback_node, ".unwrap_or()").kind):
        return ANYTHING
    if not compatible(walk, subject, fallback):
        if subject.kind == "unknown":
            message = f"`{quote(node.subject.span)}` has no known type, so it cannot have a typed default"
            return walk.error("dynamic-value", message, node.subject, annotate_help(node.subject, f"{fallback}?"))
        message = f"the default is {fallback.described()}, but the optional holds `{subject.as_part()}`"
        return walk.error("type-mismatch", message, fallback_node)
    inner = subject._replace(shape=shapes.required(subject.shape) if subject.shape else None)
    return combine(inner, fallback)._replace(declared=subject.declared, imprecise=subject.imprecise)
