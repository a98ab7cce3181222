"""Changes to an input. Each touches only what its run read, and many aim at turning one of its comparisons."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from attrs import define

from rsshost.runtime.values import NUMBER
from rsshost.solve.search import paths
from rsshost.solve.search.inventing import EDGES, FLOATS, MAX_TEXT, Inventor
from rsshost.solve.search.paths import ABSENT, Path, Step
from rsshost.solve.search.places import Place
from rsshost.solve.search.tracing import Comparison, Part, Trace
from rsshost.solve.subject import Input

MAX_ITEMS = 5000
ENDINGS = ("2", "2", "/", "/a", ".a", " a")


@define(eq=False, slots=False)
class Entry:
    """An input that did something new."""

    input: Input
    trace: Trace
    # What one run of it takes.
    seconds: float

    @cached_property
    def parts(self) -> list[Part]:
        return [*self.trace.reads.values()]

    @cached_property
    def by_place(self) -> list[list[Part]]:
        """So that a long array does not draw every change."""
        grouped: dict[Place, list[Part]] = {}
        for part in self.parts:
            grouped.setdefault(part.place, []).append(part)
        return [*grouped.values()]

    @cached_property
    def scalars(self) -> list[Any]:
        return [value for part in self.parts if type(value := paths.get(self.input, part.path)) in (int, float, str)]


class Variation:
    def __init__(self, inventor: Inventor, corpus: list[Entry]) -> None:
        self._invent, self._random, self._corpus = inventor, inventor.random, corpus
        changes = {self._renew: 30, self._adjust: 25, self._turn: 25, self._copy: 8, self._borrow: 8, self._remove: 4}
        changes[self._extreme] = 6
        # Those that the last variation changed.
        self.changed: list[Place] = []
        self._changes: list[Callable[[Entry, Input, Part], Any]] = [
            each for each, weight in changes.items() for _ in range(weight)
        ]

    def of(self, entry: Entry) -> Input:
        given, self.changed = entry.input, []
        for _ in range(self._random.choice((1, 1, 1, 2, 2, 3, 5))):
            given = self._random.choice(self._changes)(entry, given, self._pick(entry))
        return given

    def _pick(self, entry: Entry) -> Part:
        if not entry.parts or self._invent.chance(0.02):
            return entry.trace.context
        groups = entry.by_place
        # What was read last is what the run stopped at.
        parts = [
            self._random.choice(group)
            for group in self._random.choices(groups[-6:] if self._invent.chance(0.15) else groups, k=4)
        ]
        [part] = self._random.choices(
            parts, [(1 + part.place.successes) * (3 if list in part.place.wanted else 1) for part in parts]
        )
        self.changed.append(part.place)
        return part

    def _extreme(self, entry: Entry, given: Input, part: Part) -> Any:
        numeric = [
            each for each in (part, *(self._pick(entry) for _ in range(3))) if not NUMBER.isdisjoint(each.place.kinds)
        ]
        part = (numeric or [part])[0]
        kind = self._random.choice([kind for kind in part.place.kinds if kind in NUMBER] or [int])
        return paths.put(given, part.path, self._random.choice(EDGES if kind is int else FLOATS))

    def _renew(self, entry: Entry, given: Input, part: Part) -> Any:
        return paths.put(given, part.path, self._invent.value(part.place))

    def _remove(self, entry: Entry, given: Input, part: Part) -> Any:
        return paths.put(given, part.path, ABSENT) if part.path[1:] else given

    def _borrow(self, entry: Entry, given: Input, part: Part) -> Any:
        path = part.path[: self._random.randint(min(2, len(part.path)), len(part.path))]
        others = (paths.get(each.input, path) for each in self._random.choices(self._corpus, k=4))
        other = next((other for other in others if other is not ABSENT), ABSENT)
        if type(other) is list and type(own := paths.get(given, path)) is list and self._invent.chance(0.8):
            at = self._random.choice((len(own), self._random.randint(0, len(own))))
            other = (own[:at] + other[self._random.choice((0, -1, -2)) :] + own[at:])[:MAX_ITEMS]
        return self._renew(entry, given, part) if other is ABSENT else paths.put(given, path, other)

    def _copy(self, entry: Entry, given: Input, part: Part) -> Any:
        """Ids, counts and paths often matter by how they relate to one another."""
        kinds = part.place.kinds
        fitting = [value for value in entry.scalars if type(value) in kinds or not kinds]
        if not fitting:
            return self._renew(entry, given, part)
        value = self._random.choice(fitting)
        if type(value) is str and self._invent.chance(0.3):  # A prefix is often taken for the whole.
            return paths.put(given, part.path, value + self._random.choice(ENDINGS))
        return paths.put(given, part.path, self._adjusted(value, part.place) if self._invent.chance(0.3) else value)

    def _adjust(self, entry: Entry, given: Input, part: Part) -> Any:
        value = paths.get(given, part.path)
        return (
            self._renew(entry, given, part)
            if value is ABSENT
            else paths.put(given, part.path, self._adjusted(value, part.place))
        )

    def _adjusted(self, value: Any, place: Place) -> Any:
        invent, random = self._invent, self._random
        if type(value) in (int, float):
            step = random.choice((1, 1, invent.size(10_000), abs(value) / 2, value))
            return invent.fitted(
                value + random.choice((1, -1)) * (step if type(value) is float else int(step)), type(value)
            )
        if type(value) is str:
            at, piece = random.choice((0, len(value), len(value), random.randint(0, len(value)))), invent.text()
            changes = (
                value[:at] + piece + value[at:],
                value + random.choice(ENDINGS),
                value[:at],
                value[at:],
                value * 2,
                value.upper(),
            )
            return random.choice(changes[:1] + changes)[:MAX_TEXT]
        if type(value) is list:
            return self._adjusted_items([*value], place.child(Step.ITEM))
        return not value if type(value) is bool else invent.value(place)

    def _adjusted_items(self, items: list[Any], place: Place) -> list[Any]:
        random, pick = self._random, self._random.random()
        at = random.choice((len(items), random.randint(0, len(items))))
        if pick < 0.45 or not items:
            items.insert(at, self._invent.value(place, 1))
        elif pick < 0.6:
            items.insert(at, random.choice(items))
        elif pick < 0.7:
            items.insert(at, items.pop(random.randrange(len(items))))
        elif pick < 0.8:
            del items[random.randrange(len(items))]
        elif pick < 0.88:
            items = (items * (1 + self._invent.size(8 if pick < 0.87 else 200)))[:MAX_ITEMS]
        if pick > 0.84 and (names := [name for name, member in place.members().items() if int in member.kinds]):
            name = random.choice(names)  # Rows are often numbered.
            items = [{**item, name: number} if type(item) is dict else item for number, item in enumerate(items, 1)]
        return items

    # Turning a comparison

    def _turn(self, entry: Entry, given: Input, part: Part) -> Any:
        comparisons = entry.trace.comparisons
        return self.turned(entry, given, self._random.choice(comparisons)) if comparisons else given

    def turned(self, entry: Entry, given: Input, comparison: Comparison) -> Any:
        side = self._random.randrange(2)
        if not comparison.parts[side] and (comparison.parts[1 - side] or self._invent.chance(0.7)):
            side = 1 if comparison.parts[1] or comparison.how.startswith("re::") else 0
        mine, theirs = (comparison.left, comparison.right)[:: -1 if side else 1]
        if type(mine) is not str and type(theirs) is not str:
            path, value = self._source(entry, given, comparison, side, (int, float, str, list))
            return paths.put(given, path, self._moved(value, mine, theirs))
        path, value = self._source(entry, given, comparison, side, (str,))
        return paths.put(given, path, self._reworded(value, comparison.how, mine, theirs))

    def _source(
        self, entry: Entry, given: Input, comparison: Comparison, side: int, kinds: tuple[type, ...]
    ) -> tuple[Path, Any]:
        """A part that one side may have come from, with its value or a plain one."""
        mine = comparison.right if side else comparison.left
        part = comparison.parts[side]
        if not part or self._invent.chance(0.1):
            earlier = [
                each
                for each in entry.parts[: comparison.time][-200:]
                if not set(each.place.kinds or kinds).isdisjoint(kinds)
            ]
            related = [each for each in earlier if _is_related(paths.get(given, each.path), mine)]
            pool = (
                related
                if related and self._invent.chance(0.6)
                else earlier[-4:]
                if self._invent.chance(0.5)
                else earlier
            )
            part = self._random.choice(pool) if pool else self._pick(entry)
        value = paths.get(given, part.path)
        if type(value) not in kinds:
            kind = next((kind for kind in part.place.kinds if kind in kinds), kinds[0])
            value = self._invent.fitted(mine, kind) if kind in (int, float) else kind()
        return part.path, value

    def _moved(self, value: Any, mine: float, theirs: float) -> Any:
        """By about the gap, since the side is often the value plus something, or its length."""
        invent, random = self._invent, self._random
        gap = theirs - mine + random.choice((0, 0, 1, -1))
        if not math.isfinite(gap):
            return value
        if invent.chance(0.4):
            gap = invent.fitted(gap * random.choice((-1, -1, 0.25, 0.5, 2, 4, -2, -4, 3, 100, -0.5)), type(gap))
        if type(value) is str and value and 0 < gap < 1000 and invent.chance(0.3):  # It may count some part.
            return (value * (1 + int(gap)))[:MAX_TEXT]
        if type(value) is str:
            return (
                (value + invent.filler(int(gap)))[:MAX_TEXT]
                if 0 < gap < MAX_TEXT
                else value[: max(len(value) + int(gap), 0)]
            )
        if type(value) is list:
            size = int(max(len(value) + gap, 0)) if len(value) + gap <= MAX_ITEMS else len(value) + 1
            return value[:size] + (value[-1:] or [{}]) * (size - len(value))
        if mine and invent.chance(0.2):
            return invent.fitted(value * (theirs / mine), type(value))
        if type(value) is float and invent.chance(0.2):
            return invent.fitted(math.nextafter(theirs, random.choice((math.inf, -math.inf))), float)
        return invent.fitted(value + gap, type(value))

    def _reworded(self, value: str, how: str, mine: Any, theirs: Any) -> Any:
        if type(theirs) is not str or type(mine) is not str:
            return theirs
        if how.startswith("re::"):
            theirs = self._invent.matching(theirs)
        if how != "==" and self._invent.chance(0.8):
            at = self._random.choice((0, len(value), self._random.randint(0, len(value))))
            return (value[:at] + theirs + value[at:] if self._invent.chance(0.8) else theirs)[:MAX_TEXT]
        if mine and mine != value and (at := value.lower().find(mine.lower())) >= 0:
            return value[:at] + theirs + value[at + len(mine) :]
        longer = theirs + self._random.choice(ENDINGS)  # The side may be only the start of the value.
        return self._random.choice((theirs, theirs, theirs, longer, theirs + value, value + theirs))[:MAX_TEXT]


def stretches(value: Any, sizes: list[int]) -> Iterator[Any]:
    """Its last member repeated, up to each size."""
    for size in sizes if type(value) in (str, list, dict) and value else ():
        if type(value) is dict:
            yield value | dict.fromkeys(map(str, range(size - len(value))), [*value.values()][-1])
        else:
            yield (value + value[-1:] * size)[:size]


def _is_related(value: Any, operand: Any) -> bool:
    if type(operand) is str:
        return (
            type(value) is str
            and bool(value and operand)
            and (operand.lower() in value.lower() or value.lower() in operand.lower())
        )
    return bool(value == operand or (type(value) in (str, list) and len(value) == operand))
