"""Types, written or inferred. Equal shapes are one object, so comparing costs the same at any size."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Literal
from weakref import WeakValueDictionary

from attrs import Factory, define

from rsshost.runtime.stack import deep

# A type as a set of run-time kinds, or "unknown", or "faulty": see FAULTY.
Kind = Literal[
    "null", "bool", "int", "float", "number", "string", "bytes", "array", "map", "callable", "unknown", "faulty"
]
# list: `parts` are the fixed positions and then the type of the rest. function: the parameters and then the result.
Form = Literal["scalar", "tuple", "list", "map", "record", "struct", "function", "optional", "parameter", "faulty"]

# `a = [a]` nests a shape once more on every line. Past this, the inner part is forgotten.
MAX_SHAPE_DEPTH = 200
MAX_LABEL = 120


@define(eq=False)
class Struct:
    name: str
    parameters: tuple[str, ...]
    fields: "dict[str, Shape]" = Factory(dict)


class Shape:
    """`names` are those of a record's `parts`, or the one of a type parameter."""

    __slots__ = ("__weakref__", "concrete", "depth", "fields", "form", "generic", "kind", "names", "parts", "struct")

    def __init__(
        self, form: Form, kind: Kind, parts: "tuple[Shape, ...]", names: tuple[str, ...], struct: Struct | None
    ) -> None:
        self.form = form
        self.kind = kind
        self.parts = parts
        self.names = names
        self.struct = struct
        self.fields = dict(zip(names, parts, strict=True)) if form == "record" else {}
        self.depth: int = 1 + max([part.depth for part in parts], default=0)
        self.generic: bool = form == "parameter" or any(part.generic for part in parts)
        plain = form in ("list", "map") and len(parts) == 1 and parts[0] is UNKNOWN
        # No part is unknown, other than the member of a plain `array` or `map`.
        self.concrete: bool = plain or (kind != "unknown" if form == "scalar" else all(p.concrete for p in parts))

    def __str__(self) -> str:
        return _label(self, MAX_LABEL)

    def __reduce__(self) -> tuple[object, ...]:
        return make, (self.form, self.kind, self.parts, self.names, self.struct)


_made: "WeakValueDictionary[object, Shape]" = WeakValueDictionary()
_making = Lock()


def make(
    form: Form, kind: Kind, parts: Sequence[Shape] = (), names: tuple[str, ...] = (), struct: Struct | None = None
) -> Shape:
    key = (form, kind, tuple(parts), names, struct)
    shape = _made.get(key)
    if shape is None:
        with _making:
            shape = _made.setdefault(key, Shape(*key))
    return shape if shape.depth <= MAX_SHAPE_DEPTH else PLAIN.get(kind, FAULTY)


_SCALAR_KINDS: tuple[Kind, ...] = ("null", "bool", "int", "float", "number", "string", "bytes")
SCALARS: dict[str, Shape] = {kind: make("scalar", kind) for kind in _SCALAR_KINDS}
NULL = SCALARS["null"]
UNKNOWN = make("scalar", "unknown")
# Stands for a type that was reported as wrong. It fits everything, so that one mistake gives one error.
FAULTY = make("faulty", "faulty")
# All that a kind alone says.
PLAIN: dict[str, Shape] = {**SCALARS, "array": make("list", "array", [UNKNOWN]), "map": make("map", "map", [UNKNOWN])}


def array_of(item: Shape) -> Shape:
    return make("list", "array", [item])


def map_of(value: Shape) -> Shape:
    return make("map", "map", [value])


def record(fields: Mapping[str, Shape]) -> Shape:
    names = tuple(sorted(fields))
    return make("record", "map", [fields[name] for name in names], names)


def function(parameters: Sequence[Shape], result: Shape) -> Shape:
    return make("function", "callable", [*parameters, result])


def optional(inner: Shape) -> Shape:
    return inner if inner.form in ("optional", "faulty") else make("optional", inner.kind, [inner])


def required(shape: Shape) -> Shape:
    """Without its `?`."""
    return shape.parts[0] if shape.form == "optional" else shape


@deep
def substitute(shape: Shape, arguments: Mapping[str, Shape]) -> Shape:
    """Replaces type parameters in a written type."""
    if not shape.generic:
        return shape
    if shape.form == "parameter":
        return arguments.get(shape.names[0], shape)
    parts = [substitute(part, arguments) for part in shape.parts]
    return optional(parts[0]) if shape.form == "optional" else make(shape.form, shape.kind, parts, (), shape.struct)


def fields_of(shape: Shape) -> dict[str, Shape]:
    """Of a record or struct."""
    if not shape.struct:
        return shape.fields
    if not shape.parts:
        return shape.struct.fields
    arguments = dict(zip(shape.struct.parameters, shape.parts, strict=True))
    return {name: substitute(field, arguments) for name, field in shape.struct.fields.items()}


def item_at(shape: Shape, index: int) -> Shape | None:
    """Of a tuple or list."""
    return shape.parts[index] if index < len(shape.parts) else shape.parts[-1] if shape.form == "list" else None


def _label(shape: Shape, room: int) -> str:
    labels = []
    for part in shape.parts:
        if room <= 0:
            labels.append("...")
            break
        labels.append(_label(part, room - 8))
        room -= len(labels[-1]) + 2
    listed = ", ".join(labels)
    match shape.form:
        case "list" | "map" if shape is PLAIN[shape.kind]:
            return shape.kind
        case "list" | "tuple":
            return f"[{listed}...]" if shape.form == "list" and len(labels) > 1 else f"[{listed}]"
        case "map":
            return f"map<{listed}>"
        case "record":
            return "{" + ", ".join(f"{name}: {label}" for name, label in zip(shape.names, labels, strict=False)) + "}"
        case "struct" if shape.struct:
            return f"{shape.struct.name}<{listed}>" if labels else shape.struct.name
        case "function":
            return f"fn({', '.join(labels[:-1])}) -> {labels[-1]}"
        case "optional":
            return f"{listed}?"
        case "parameter":
            return shape.names[0]
        case "faulty":
            return "unknown"
    return shape.kind
