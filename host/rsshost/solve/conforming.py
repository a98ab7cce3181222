"""Which JSON values are of an RSS type."""

from functools import cache
from typing import Any

from rsshost.checker import shapes
from rsshost.checker.facts import run_time_kinds
from rsshost.checker.shapes import PLAIN, UNKNOWN, Shape, Struct

JSON_KINDS = (type(None), bool, int, float, str, list, dict)


def with_optional(shape: Shape, fields: set[tuple[str, object]]) -> Shape:
    """With a `?` on these fields of its structs."""
    copies: dict[Struct, Struct] = {}

    def copied(shape: Shape) -> Shape:
        if (struct := shape.struct) and struct not in copies:
            copies[struct] = Struct(struct.name, struct.parameters)
            for name, field in struct.fields.items():
                copies[struct].fields[name] = (
                    shapes.optional(copied(field)) if (struct.name, name) in fields else copied(field)
                )
        return shapes.make(shape.form, shape.kind, [*map(copied, shape.parts)], shape.names, struct and copies[struct])

    return copied(shape)


@cache
def kinds_of(shape: Shape) -> list[type]:
    """The kinds of JSON value that fit a type, the most typical first. JSON writers drop `.0`, so an int is a float."""
    allowed = run_time_kinds(shape)
    kinds = [kind for kind in (*JSON_KINDS[1:], type(None)) if kind in allowed]
    return kinds + [int] * (float in allowed and int not in allowed)


@cache
def fields_of(shape: Shape) -> dict[str, Shape]:
    return shapes.fields_of(shapes.required(shape))


def member_shape(shape: Shape, key: object) -> Shape:
    """With None for a key that is not known."""
    shape = shapes.required(shape)
    if shape.form == "map" or (shape.form == "list" and len(shape.parts) == 1):
        return shape.parts[0]
    if shape.form in ("list", "tuple"):
        return (type(key) is int and key >= 0 and shapes.item_at(shape, key)) or UNKNOWN
    return fields_of(shape).get(key, UNKNOWN) if type(key) is str else UNKNOWN


def is_required(shape: Shape, key: object) -> bool:
    return key in fields_of(shape) and member_shape(shape, key).form != "optional"


def lengths_of(shape: Shape) -> tuple[int, float]:
    """The least and the most items that an array of this type has."""
    shape = shapes.required(shape)
    if shape.form == "tuple":
        return len(shape.parts), len(shape.parts)
    return len(shape.parts) - 1 if shape.form == "list" else 0, float("inf")


def conformed(value: Any, shape: Shape, widen: bool = False, fill: bool = True, room: int = 50) -> Any:
    """What does not fit the type is replaced by the plainest that does. `widen` writes an int as the float wanted,
    and `fill` adds the required fields that are absent."""
    kind, kinds = type(value), kinds_of(shape)
    if kind not in kinds:
        kind = type(None) if type(None) in kinds or not kinds else kinds[0]
        value = kind()
    if kind not in (list, dict) or shape is UNKNOWN or shape is PLAIN.get(shape.kind) or not room:
        return float(value) if widen and kind is int and shape.kind == "float" else value
    if kind is dict:
        value = _required_fields(shape) | value if fill else value
        return {
            key: conformed(member, member_shape(shape, key), widen, fill, room - 1) for key, member in value.items()
        }
    least, most = lengths_of(shape)
    items = [*value, *[None] * (least - len(value))][: int(min(most, max(least, len(value))))]
    return [conformed(item, member_shape(shape, at), widen, fill, room - 1) for at, item in enumerate(items)]


@cache
def _required_fields(shape: Shape) -> dict[str, None]:
    return {key: None for key in fields_of(shape) if is_required(shape, key)}
