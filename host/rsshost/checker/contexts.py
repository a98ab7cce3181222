"""What the type of `run`'s parameter asks of a context."""

from rsshost.checker import shapes
from rsshost.checker.branches import reachable
from rsshost.checker.facts import run_time_kinds
from rsshost.checker.program import Program
from rsshost.checker.shapes import PLAIN, UNKNOWN, Shape
from rsshost.runtime.declared import Row
from rsshost.runtime.values import KIND_NAMES
from rsshost.syntax import tree

# A generic struct can nest ever larger types.
MAX_TYPES = 1000


def optional_fields(program: Program) -> set[tuple[str, object]]:
    """By the names of their structs and their own. A field that is read with `?.` may be absent or null."""
    reads = [node for node in reachable(program) if isinstance(node, tree.Index) and node.optional]
    holders = [(program.facts[read.subject].shape, tree.bare(read.key)) for read in reads]
    return {
        (struct.name, key.value)
        for shape, key in holders
        if shape and (struct := shapes.required(shape).struct) and isinstance(key, tree.Literal)
    }


def context_table(program: Program) -> list[Row]:
    """The context's type and then those inside it. It is empty if the type says nothing of any member."""
    run = program.modules[-1].exports.get("run")
    written = run.parameters[0].type if run and len(run.parameters) == 1 else None
    if not written or (root := shapes.required(program.shapes[written])) in (UNKNOWN, *PLAIN.values()):
        return []
    found, optional = {root: 0}, optional_fields(program)

    def place(shape: Shape) -> int:
        return found.setdefault(shape if len(found) < MAX_TYPES or shape in found else UNKNOWN, len(found))

    def row(shape: Shape) -> Row:
        inner = shapes.required(shape)
        fields = {
            name: place(shapes.optional(field) if inner.struct and (inner.struct.name, name) in optional else field)
            for name, field in shapes.fields_of(inner).items()
        }
        has_parts = inner.form in ("list", "tuple", "map") and inner not in PLAIN.values()
        kinds = sorted(KIND_NAMES[kind] for kind in run_time_kinds(shape))
        return str(shape), kinds, fields, [*map(place, inner.parts)] if has_parts else [], inner.form == "tuple"

    rows: list[Row] = []
    while len(rows) < len(found):
        rows += map(row, [*found][len(rows) :])
    return rows if rows[0][2] or rows[0][3] else []


def is_json(shape: Shape) -> bool:
    """Whether no part of the type asks for bytes or a function."""
    found = [shape]
    for each in found:
        inside = (*each.parts, *shapes.fields_of(each).values())
        found += [part for part in inside if part not in found and len(found) < MAX_TYPES]
    return not any(each.kind in ("bytes", "callable") for each in found)
