"""The shape of a member that is read, and of a collection after a member is written."""

from rsshost.checker import shapes
from rsshost.checker.facts import Fact
from rsshost.checker.inference.fitting import alike, common_part
from rsshost.checker.shapes import FAULTY, PLAIN, UNKNOWN, Shape, fields_of, item_at

# Each write makes a new shape, so the members of a larger collection that is written to are trusted instead.
MAX_WRITTEN_PARTS = 200


def read(shape: Shape, key: str | int | None, key_fact: Fact) -> Shape | None:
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
