"""The type arguments that a call must have meant. The language infers none, so these only go into its fix."""

import re
from collections.abc import Callable, Sequence

from rsshost.checker import shapes
from rsshost.checker.facts import ClosureValue, Fact, of_type
from rsshost.checker.inference.fitting import common_part
from rsshost.checker.shapes import FAULTY, NULL, PLAIN, UNKNOWN, Shape
from rsshost.runtime.source import Source


def meant_types(
    wanted: Sequence[Shape], arguments: Sequence[Fact], result_of: Callable[[ClosureValue, list[Fact]], Fact]
) -> dict[str, Shape]:
    """By type parameter. One on which the arguments disagree is FAULTY."""
    found: dict[str, Shape] = {}
    pairs = list(zip(wanted, arguments, strict=False))
    for shape, fact in pairs:
        if not isinstance(fact.callee, ClosureValue):
            _unify(shape, shapes.optional(fact.as_part()) if fact.optional else fact.as_part(), found)
    for shape, fact in pairs:
        if isinstance(closure := fact.callee, ClosureValue) and shape.form == "function" and shape.parts[-1].generic:
            given = [of_type(shapes.substitute(part, found), declared=True) for part in shape.parts[:-1]]
            if len(given) == len(closure.function.node.parameters):
                _unify(shape.parts[-1], result_of(closure, given).as_part(), found)
    return found


def _unify(wanted: Shape, given: Shape, found: dict[str, Shape]) -> None:
    if not wanted.generic or given in (UNKNOWN, NULL):
        return
    if wanted.form == "parameter":
        if found.setdefault(wanted.names[0], written := _writable(given)) is not written:
            found[wanted.names[0]] = FAULTY
    elif wanted.form == "optional":
        _unify(wanted.parts[0], shapes.required(given), found)
    elif wanted.form in ("list", "map") and len(wanted.parts) == 1 and given.kind == wanted.kind:
        _unify(wanted.parts[0], common_part(given), found)
    elif (wanted.form, wanted.struct, len(wanted.parts)) == (given.form, given.struct, len(given.parts)):
        for part, other in zip(wanted.parts, given.parts, strict=True):
            _unify(part, other, found)


def _writable(shape: Shape) -> Shape:
    """A literal's shape has no spelling, so it becomes the type that an author would write for it."""
    if shape.form == "record":
        return PLAIN["map"]
    if shape.form == "tuple":
        return shapes.array_of(_writable(common_part(shape)))
    return shape if shape.concrete or shape is UNKNOWN else FAULTY


def spelling(shape: Shape, source: Source) -> str | None:
    """The type as this file can write it, if it can. A struct of another file is a map here."""
    shape = _writable(shape)
    if shape.struct and not re.search(rf"\bstruct\s+{shape.struct.name}\b", source.text):
        return "map"
    text = str(shape)
    return text if re.fullmatch(r"[\w\[\]<>?, ]+", text) and "unknown" not in text and shape is not NULL else None
