"""The search's tracer, with the further events that an explanation needs: calls, choices, defaults and uses."""

import sys
from typing import TYPE_CHECKING, Any

from rsshost.checker.shapes import Shape
from rsshost.runtime.limits import Limits
from rsshost.runtime.source import Span
from rsshost.solve.search.places import Place
from rsshost.solve.search.tracing import Event, Origin, Part, Tracer
from rsshost.tools.explain.record import Choice, Function, Operand, Visit
from rsshost.tools.style import brief, one_line

if TYPE_CHECKING:
    from rsshost.checker.program import Program
    from rsshost.compile.lower.program import Lowered

Notes = tuple[list[Event], set[str]]
_UNKNOWN = Origin()


class Watcher(Tracer):
    """Give it to `load_probed`, and run the policy on what `start` gives."""

    max_events = max_depth = max_items = sys.maxsize

    def __init__(self, entry: str) -> None:
        self._entry, self.key = entry, f"explain {entry}"
        super().__init__(Place())

    def instrument(self, program: "Program", limits: Limits) -> "tuple[Lowered, Notes]":
        from rsshost.tools.explain.probing import instrument

        return instrument(program, limits, self._entry)

    def connect(self, notes: Notes) -> dict[str, object]:
        events, self.names = notes
        return self.names_for(events)

    def start(self, given: dict[str, Any]) -> dict[str, Any]:
        self.root = self.visit = Visit(None, None, None)
        self.decision: Origin | None = None
        # The parts that have counted as a whole, whatever their kinds: encoded, compared, printed or returned.
        self.used: set[Part] = set()
        # What the reader that looked for a part gave.
        self.given: dict[Part, Any] = {}
        # For an absent part, the keys that were looked for in what stood in for it.
        self.sought_in: dict[Part, dict[str, None]] = {}
        self._values: dict[object, Any] = {}  # Of the running call.
        self._callers: list[tuple[Visit, dict[object, Any]]] = []
        self._calling: Span | None = None
        self._reader: Span | None = None
        self._read: list[Part] = []  # By that reader.
        self._merged: dict[str, Part] = {}
        return super().start(given)

    def made(self, site: Span, origin: Origin | None = None) -> Origin:
        part, kind_of, default_for, _ = origin or _UNKNOWN
        return Origin(part, kind_of, default_for, (site, self.visit))

    # Fields

    def read(self, site: Span | None, collection: Any, origin: Origin | None, key: Any, _: object) -> Origin | None:
        holder = self.part_of(collection, origin)
        merged = not holder and type(collection) is dict and type(key) is str and self._merged.get(key)
        if merged and merged.parent and collection.get(key) is merged.value:
            collection = merged.parent.value
        found = super().read(site and (self._reader or site), collection, origin, key, None)
        if not site:
            self.used.update(filter(None, [holder]))
        elif found and found.part:
            self._read += [found.part] if self._reader else []
        elif type(key) is str and not collection and (absent := holder or (origin and origin.default_for)):
            self.sought_in.setdefault(absent, {})[key] = None
            found = Origin(default_for=absent)
        return self.made(site, found) if site else found

    def put(self, key: object, _: object, value: object, origin: Origin | None) -> None:
        """A member that goes into another map under its own name, as in a merge with defaults, is read from there."""
        if (part := self.part_of(value, origin)) and part.parent and type(key) is str and key == part.path[-1]:
            self._merged[key] = part
            self.used.add(part.parent)
            if not part.tested:
                part.parent.lookups.pop(key, None)

    def use(self, value: Any, origin: Origin | None) -> None:
        self.used.update(filter(None, [self.part_of(value, origin)]))
        pending, met = [value], set()
        while pending:
            if type(value := pending.pop()) in (dict, list) and id(value) not in met:
                met.add(id(value))
                if part := self.part_of(value):
                    self.used.add(part)
                if not part or part.value is not value:
                    pending += value.values() if type(value) is dict else value

    def compare(
        self, site: Span, how: str, has_literal: bool, left: Any, left_origin: Any, right: Any, right_origin: Any
    ) -> None:
        super().compare(site, how, has_literal, left, left_origin, right, right_origin)
        if type(left) is type(right) and type(left) in (dict, list):
            self.use([left, right], None)

    def export(self, value: object, origin: Origin | None) -> None:
        self.use([value], None)
        self.decision = origin

    # Defaults

    def enter_reader(self, call: Span, *_: object) -> None:
        self._reader, self._read = call, []

    def leave_reader(self, call: Span, value: object, origin: Origin | None) -> Origin:
        self._reader = None
        for part in self._read:
            self._gave(part, call, value)
        absent = next((part for part in reversed(self._read) if part.value is None), None)
        return self.made(call, origin)._replace(default_for=absent)

    def keep_absent(self, method: Span, value: object, origin: Origin | None) -> None:
        self._values[method] = origin if value is None else None

    def default(self, method: Span, value: object, origin: Origin | None) -> Origin | None:
        if not (absent := self._values[method]):
            return origin
        if absent.part:
            self._gave(absent.part, method, value)
        return self.made(method, Origin(default_for=absent.part or absent.default_for))

    def _gave(self, part: Part, site: Span, value: object) -> None:
        if part.parent and type(self.given.get(part, False)) is bool:  # A default says more than a test does.
            part.parent.lookups[part.path[-1]], self.given[part] = site, value

    # Calls and choices

    def call(self, call: Span, *_: object) -> None:
        self._calling = call

    def enter(self, function: Function, first: Shape, parameter: Span | None, *_: object) -> None:
        call = self._calling if parameter and self._callers else None
        if parameter and not self._callers:
            self.declare(first, parameter, self.trace.context.value, None)
        self._callers.append((self.visit, self._values))
        self.visit, self._values = self.visit.enter(function, call), {}

    def leave(self, site: Span, value: object, origin: Origin | None) -> Origin:
        origin = origin if origin and origin.made else self.made(site, origin)
        self.visit.result = value
        self.visit, self._values = self._callers.pop()
        return origin

    def keep(self, key: object, value: object, _: object) -> None:
        self._values[key] = value

    def choose(self, test: Span, prefix: str, operand: Operand, value: object, _: object) -> None:
        outcome = "yes" if value is True else "no" if value is False else "not a bool"
        if outcome not in (reasons := self._count(test, prefix, outcome)):
            reasons[outcome] = operand.reasons(self._values)

    def match(self, subject: Span, pattern: str, is_evident: bool, *_: object) -> None:
        if pattern not in (reasons := self._count(subject, "match ", pattern)):
            reasons[pattern] = "" if is_evident else brief(self._values[subject], 40)

    def _count(self, test: Span, prefix: str, outcome: str) -> dict[str, str]:
        if not isinstance(choice := self.visit.parts.get(test), Choice):
            choice = self.visit.parts[test] = Choice(test, prefix + one_line(test))
        choice.counts[outcome] = choice.counts.get(outcome, 0) + 1
        return choice.reasons
