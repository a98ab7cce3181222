"""The rules for members, slices and methods, and the shape of a collection after a member is written."""

from rsshost.checker import shapes
from rsshost.checker.facts import ANYTHING, BOOL, Fact, may_be_unwrapped
from rsshost.checker.forms import literal_key
from rsshost.checker.inference.checks import SEQUENCES, accepts, accepts_key, check_operand, report_not_optional
from rsshost.checker.inference.fitting import alike, common_part
from rsshost.checker.inference.help import annotate_help
from rsshost.checker.inference.joins import combine, compatible
from rsshost.checker.inference.state import Walk
from rsshost.checker.shapes import FAULTY, PLAIN, UNKNOWN, Shape, fields_of, item_at
from rsshost.syntax import tree
from rsshost.syntax.fixes import quote

COLLECTIONS = (*SEQUENCES, "map")
# Each write makes a new shape, so the members of a larger collection that is written to are trusted instead.
MAX_WRITTEN_PARTS = 200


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

    part = shape and _read(shape, literal_key(node.key), key)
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


def _read(shape: Shape, key: str | int | None, key_fact: Fact) -> Shape | None:
    """None if such a value has no such member."""
    free = key_fact.kind in ("unknown", "faulty") or key_fact.optional
    if shape.form == "map":
        return shape.parts[0]
    if shape.form in ("record", "struct"):
        if isinstance(key, str):
            return fields_of(shape).get(key)
        return common_part(shape) if free or key_fact.kind == "string" else None
    if shape is FAULTY or shape.form == "optional" or not (free or key_fact.kind == "int"):
        return FAULTY if shape is FAULTY else None
    if shape.kind == "array":
        return (item_at(shape, key) or UNKNOWN) if isinstance(key, int) and key >= 0 else common_part(shape)
    return {"string": PLAIN["string"], "bytes": PLAIN["int"]}.get(shape.kind)


def written(collection: Fact, key: str | int | None, value: Shape) -> Shape:
    shape, wrap = collection.shape, shapes.array_of if collection.kind == "array" else shapes.map_of
    if shape is None:
        if isinstance(key, str):
            return shapes.record({key: value})
        return wrap(UNKNOWN if key is None else value)
    if len(shape.parts) > MAX_WRITTEN_PARTS:
        return wrap(FAULTY)
    if shape.form == "record":
        return shapes.record({**shape.fields, key: value}) if isinstance(key, str) else shapes.map_of(value)
    if shape.form not in ("map", "list", "tuple"):
        return shape
    parts = list(shape.parts)
    index = key if isinstance(key, int) and key >= 0 else None
    if shape.form != "tuple":
        index = len(parts) - 1 if index is None else min(index, len(parts) - 1)
    elif index is None:
        return shapes.array_of(_widened(common_part(shape), value))
    elif index > len(parts):
        return PLAIN["array"]
    elif index == len(parts):
        parts.append(UNKNOWN)
    parts[index] = _widened(parts[index], value)
    return shapes.make(shape.form, shape.kind, parts)


def _widened(held: Shape, value: Shape) -> Shape:
    return value if held is UNKNOWN or value is FAULTY else held if held is FAULTY or alike(held, value) else UNKNOWN
