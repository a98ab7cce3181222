"""Follows the parts of an input through a run, and notes what the script does with each. The search and `rss explain`
both stand on this. `instrumenting` makes the build that reports here.

A variable has an Origin beside it, which says what part it holds. That is lost inside the script's own collections, so
a part is also known by its identity, unless Python shares such values, as it does small ints.
"""

import marshal
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from attrs import Factory, define

from rsshost.checker.shapes import Shape
from rsshost.runtime.errors import LimitError
from rsshost.runtime.source import Span
from rsshost.runtime.values import KIND_NAMES, NUMBER, Key, Kinds
from rsshost.solve.search import paths
from rsshost.solve.search.paths import ABSENT, Path, Step
from rsshost.solve.search.places import Place, note

# The name of a method of the tracer, and its first arguments. Then it gets some values, each followed by its origin.
Event = tuple[Any, ...]
# Of each comparison, in one run.
MAX_OPERANDS = 12
_KINDS_BY_NAME = {name: frozenset({kind}) for kind, name in KIND_NAMES.items() if name != "null"}


@define(eq=False)
class Part:
    """One value in the input, or one that the script looked for. What all runs show of such parts goes to `place`."""

    path: Path
    place: Place
    value: Any
    parent: "Part | None" = None
    is_absent: bool = False  # Its value is then None.
    members: "dict[Any, Part]" = Factory(dict)
    # The members that the script looked for by their keys, each with the first place where it did.
    lookups: dict[Any, Span] = Factory(dict)
    # The kinds that the script asked about.
    tested: Kinds = frozenset()
    # The first demand that it failed, and the types that were declared for it.
    unmet: tuple[Kinds, Span] | None = None
    declared: dict[Shape, Span] = Factory(dict)

    def member(self, key: Any, step: Step | None = None) -> "Part":
        """`step` leads to its place, if the key does not."""
        if key not in self.members:
            value = paths.child(self.value, key)
            part = Part((*self.path, key), self.place.child(step or key), value, self)
            if value is ABSENT:
                part.value, part.is_absent = None, True
            self.members[key] = part
        return self.members[key]

    def require(self, kinds: Kinds, site: Span) -> None:
        kinds = kinds | NUMBER if float in kinds else kinds  # An int is read as the float that is wanted.
        if self.value is not None and type(self.value) not in kinds:
            self.unmet = self.unmet or (kinds, site)


class Origin(NamedTuple):
    """Of a value that is a part, or the name of a part's kind, or what stands in for an absent part."""

    part: Part | None = None
    kind_of: Part | None = None
    default_for: Part | None = None
    # Where it was made, and in which call, if a tracer keeps track of that.
    made: tuple[Span, Any] | None = None


class Comparison(NamedTuple):
    site: Span
    # "==", "<", or the name of a builtin that takes two strings.
    how: str
    left: Any
    right: Any
    # How many parts had been read.
    time: int
    # The parts that the two are, if that is known.
    parts: tuple[Part | None, Part | None]


@define
class Trace:
    context: Part
    # The parts that were asked for, whether or not they are there.
    reads: dict[Path, Part] = Factory(dict)
    comparisons: list[Comparison] = Factory(list)
    # What variables were given and calls gave, with how many parts had been read.
    results: list[tuple[int, Any]] = Factory(list)
    events: int = 0


class Tracer:
    # A search needs only the start of a long run, and the top of a large input.
    max_events, max_depth, max_items = 10_000, 12, 96

    def __init__(self, root: Place, constants: Collection[str] = ()) -> None:
        """`constants` has the `repr` of each in the script."""
        self._root, self._constants = root, constants
        self._parts: dict[int, tuple[Part, object]] = {}  # With the value, so that nothing else gets its id.
        self.start({})

    def names_for(self, events: list[Event]) -> dict[str, object]:
        """Those that an instrumented build needs."""

        def tell(handler: Callable[..., Origin | None], *values: object) -> Origin | None:
            self.trace.events += 1
            if self.trace.events > self.max_events:
                raise LimitError("step_limit", "the trace is long enough")
            return handler(*values)

        handlers = [partial(tell, getattr(self, name), *first) for name, *first in events]
        return {"events": handlers, "parts": self._parts, "id": id, "passed": []}

    def start(self, given: dict[str, Any]) -> dict[str, Any]:
        """Gives a copy to run, whose parts are objects of their own."""
        with suppress(ValueError):  # It holds an object of the host's.
            given = marshal.loads(marshal.dumps(given, 2))  # The last version that shares nothing.
        self._input = Part((), self._root, given)
        self.trace = Trace(self._input.member("context"))
        self._parts.clear()
        self._operands: dict[Span, set[object]] = {}
        self._changing: Part | None = None
        self._follow(self.trace.context, self.trace.context.value)
        return given

    def part_of(self, value: object, origin: Origin | None = None) -> Part | None:
        if origin and origin.part and origin.part.value is value:
            return origin.part
        return found[0] if (found := self._parts.get(id(value))) else None

    def _follow(self, part: Part, value: Any) -> None:
        is_shared = value is None or type(value) is bool or (type(value) is int and -5 <= value <= 256)
        is_shared |= type(value) in (str, bytes) and len(value) < 2
        if not is_shared and len(part.path) < self.max_depth and id(value) not in self._parts:
            self._parts[id(value)] = part, value
            if type(value) is list and value is part.value:  # The script may go on to a slice or a join.
                for at, item in enumerate(value[: self.max_items]):
                    self._follow(part.member(at), item)

    def _reached(self, part: Part) -> Origin | None:
        self.trace.reads.setdefault(part.path, part)
        self._follow(part, part.value)
        return Origin(part) if len(part.path) < self.max_depth else None

    # The events

    def read(self, site: Span | None, collection: Any, origin: Origin | None, key: Any, _: object) -> Origin | None:
        """There is no site where a loop reads every member."""
        if not (part := self.part_of(collection, origin)) or type(key) not in (str, int):
            return None
        kind = dict if type(key) is str else list
        if kind is dict or type(collection) not in (str, bytes):
            self.test(frozenset({kind}), collection, origin)
        if type(collection) is not kind or (kind is dict and key in collection and key not in part.value):
            return None  # It is of another kind, or the script put the member there itself.
        if site:
            part.lookups.setdefault(key, site)
        return self._reached(
            part.member(key, Step.ENTRY if kind is dict and repr(key) not in self._constants else None)
        )

    def look_up(self, site: Span, key: object, origin: Origin | None, table: object, _: object) -> None:
        """Finding a key in a table of the script's is like comparing it with each of the table's keys."""
        if type(table) is dict and not self.part_of(table):
            for other in islice(table, MAX_OPERANDS * 4):
                self.compare(site, "in", True, key, origin, other.value if type(other) is Key else other, None)

    def declare(self, shape: Shape, site: Span, value: object, origin: Origin | None) -> None:
        if part := self.part_of(value, origin):
            part.place.declare(shape)
            if part.value is value:
                part.declared.setdefault(shape, site)

    def test(self, kinds: Kinds, value: object, origin: Origin | None) -> None:
        if (part := self.part_of(value, origin)) and part.place.want(kinds):
            part.tested |= kinds

    def demand(self, kinds: Kinds, site: Span, value: object, origin: Origin | None) -> None:
        if part := self.part_of(value, origin):
            part.place.want(kinds)
            part.require(kinds, site)

    def add(self, left: Any, left_origin: Origin | None, right: Any, right_origin: Origin | None) -> None:
        sides = [(self.part_of(left, left_origin), left), (self.part_of(right, right_origin), right)]
        for (part, one), (other_part, other) in sides, sides[::-1]:
            if part and (not other_part or type(one) is type(other) is list):
                part.place.want(NUMBER if type(other) in NUMBER else frozenset({type(other)}))

    def name_kind(self, value: object, origin: Origin | None) -> Origin:
        return Origin(kind_of=self.part_of(value, origin))

    def list_keys(self, entries: object, origin: Origin | None) -> None:
        if part := self.part_of(entries, origin):
            part.place.tolerated[dict] = None
            part.place.child(Step.ENTRY)

    def compare(
        self, site: Span, how: str, has_literal: bool, left: Any, left_origin: Any, right: Any, right_origin: Any
    ) -> None:
        """`how` is "in" for a key of a table. That is an `==` which says nothing of the kind that is expected."""
        parts = self.part_of(left, left_origin), self.part_of(right, right_origin)
        if how in ("==", "in", "<"):
            for origin, other in (left_origin, right), (right_origin, left):
                if origin and origin.kind_of and type(other) is str and other in _KINDS_BY_NAME:
                    self.test(_KINDS_BY_NAME[other], origin.kind_of.value, Origin(origin.kind_of))
            if parts[0]:
                self._compared(parts[0], site, how, right, has_literal, is_part=bool(parts[1]))
            if parts[1]:
                self._compared(parts[1], site, how, left, has_literal, is_part=bool(parts[0]))
        if type(left) not in (int, float, str) or type(right) not in (int, float, str):
            return
        if any(parts) or left not in KIND_NAMES.values() or right not in KIND_NAMES.values():
            seen = self._operands.setdefault(site, set())
            if (left, right) not in seen and len(seen) < MAX_OPERANDS * (4 if type(left) is str else 1):
                seen.add((left, right))
                how = "==" if how == "in" else how
                self.trace.comparisons.append(Comparison(site, how, left, right, len(self.trace.reads), parts))

    def _compared(self, part: Part, site: Span, how: str, other: Any, has_literal: bool, is_part: bool) -> None:
        is_constant = type(other) in (bool, int, float, str) and not is_part and repr(other) in self._constants
        if how == "<":
            self.demand(NUMBER, site, part.value, Origin(part))
        elif is_constant:
            part.place.want(frozenset({type(other)}))
        if how == "==" and other is not None:
            part.tested |= {type(other)}
        if is_constant and (has_literal or type(other) is str or other not in range(-5, 257)):
            note(part.place.compared, other)

    def change(self, collection: object, _: object) -> None:
        self._changing = self.part_of(collection)

    def changed(self, copy: object, _: object) -> None:
        if self._changing:
            self._follow(self._changing, copy)

    def decoded(self, text: object, origin: Origin | None, result: object, _: object) -> None:
        if part := self.part_of(text, origin):
            self._follow(Part((*part.path, Step.DECODED), part.place.child(Step.DECODED), result), result)

    def host_gave(self, name: str, result: object, _: object) -> Origin | None:
        results = self._input.member("functions").member(name)
        part = results.member(len(results.members))
        part.value = result
        return self._reached(part)

    def result(self, value: object, _: object) -> None:
        if type(value) in (bool, int, float, str) or (type(value) in (list, dict) and not value):
            self.trace.results.append((len(self.trace.reads), type(value)(value)))  # type: ignore[call-arg]
