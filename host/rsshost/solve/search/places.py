"""The shape of the context, as far as its type and the runs so far show it."""

from functools import cache
from typing import Any

from attrs import Factory, define

from rsshost.checker.shapes import UNKNOWN, Shape
from rsshost.runtime.values import Kinds
from rsshost.solve import conforming
from rsshost.solve.search.paths import Step

MAX_VALUES = 64


@define(eq=False)
class Place:
    """A field, or all the items of an array. Dicts serve as ordered sets."""

    shape: Shape = UNKNOWN
    # How many items and entries in a row lead here.
    nesting: int = 0
    children: "dict[str | Step, Place]" = Factory(dict)
    # The kinds that the policy tests for or needs here. Where it takes several alike, they are only `tolerated`.
    wanted: dict[type, None] = Factory(dict)
    tolerated: dict[type, None] = Factory(dict)
    # The script's own constants that it is compared with, by their `repr`.
    compared: dict[str, Any] = Factory(dict)
    # What the given cases have here.
    examples: dict[str, Any] = Factory(dict)

    # How often a change here has led to something new.
    successes: int = 0
    # The kinds that have been put here to see what the policy does with them.
    tried: set[type] = Factory(set)

    @property
    def is_typed(self) -> bool:
        return self.shape.kind != "unknown"

    @property
    def kinds(self) -> list[type]:
        return conforming.kinds_of(self.shape) if self.is_typed else [*(self.wanted or self.tolerated)]

    def child(self, step: str | int | Step) -> "Place":
        key = Step.ITEM if isinstance(step, int) else step
        if key not in self.children:
            shape = UNKNOWN if key is Step.DECODED else conforming.member_shape(self.shape, key)
            self.children[key] = Place(shape, self.nesting + 1 if key in (Step.ITEM, Step.ENTRY) else 0)
        return self.children[key]

    def want(self, kinds: Kinds) -> bool:
        """Whether these kinds say anything, as null alone and all but null do not."""
        useful = _telling(kinds)
        (self.tolerated if len(useful) > 1 else self.wanted).update(useful)
        return bool(useful)

    def declare(self, shape: Shape, room: int = 4) -> None:
        """Takes a `let`'s type as a hint, since nothing enforces it."""
        if shape.kind == "unknown" or self.is_typed or not room:
            return
        self.wanted |= dict.fromkeys(conforming.kinds_of(shape))
        steps = {"array": [Step.ITEM], "map": [Step.ENTRY]}.get(shape.kind, [])
        inner: list[str | Step] = [*conforming.fields_of(shape)] or [*steps]
        for step in inner:
            if (member := conforming.member_shape(shape, step)) is not UNKNOWN:
                self.child(step).declare(member, room - 1)

    def members(self) -> "dict[str, Place]":
        """Those that are declared or read."""
        declared = {name: self.child(name) for name in conforming.fields_of(self.shape)}
        return declared | {key: place for key, place in self.children.items() if isinstance(key, str)}


@cache
def _telling(kinds: Kinds) -> dict[type, None]:
    useful: dict[type, None] = dict.fromkeys(kind for kind in conforming.JSON_KINDS[1:] if kind in kinds)
    return useful if len(useful) < len(conforming.JSON_KINDS) - 1 else {}


def note(values: dict[str, Any], value: object) -> None:
    if len(values) < MAX_VALUES:
        values.setdefault(repr(value), value)
