"""The record of one run: the choices made in each call, and the values that decided them.

Calls from one place share a Visit, and the passes of a loop share its Choices, so the record grows with the source
and not with the context.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from attrs import Factory, define

from rsshost.runtime.source import Span
from rsshost.tools.style import brief

SHOWN_VALUES = 6


class Function(NamedTuple):
    name: Span
    span: Span


@define(eq=False)
class Operand:
    """A test, or a part of one. Only those without `parts` are shown, and a literal has no `name`."""

    operator: str = ""
    parts: "list[Operand]" = Factory(list)
    name: str = ""
    literal: object = None

    def reasons(self, values: "Mapping[object, Any]") -> str:
        """Such as `turn = 3, max_turns = 1`. Empty where the outcome says it all."""
        whole = self
        while len(whole.parts) == 1:
            [whole] = whole.parts
        found: dict[str, str] = {}
        pending = whole._deciding_parts(values)[::-1]
        while pending and len(found) < SHOWN_VALUES:
            operand = pending.pop()
            pending += reversed(operand._deciding_parts(values))
            if operand.name:
                found[operand.name] = brief(values.get(operand), 40)
        return ", ".join(f"{name} = {value}" for name, value in found.items())

    def _deciding_parts(self, values: "Mapping[object, Any]") -> "list[Operand]":
        """One false side decides an `&&`, and one true side an `||`."""
        if self.operator in ("&&", "||") and values.get(self) is (self.operator == "||"):
            left, right = self.parts
            return [left if values.get(left, left.literal) is values[self] else right]
        return self.parts


@define(eq=False)
class Choice:
    """A condition, a named test or a `match`. Each outcome has its count, and the values that first led to it."""

    span: Span
    label: str
    counts: dict[str, int] = Factory(dict)
    reasons: dict[str, str] = Factory(dict)


@define(eq=False)
class Visit:
    """All the calls of a function from one place."""

    function: Function | None
    call: Span | None
    parent: "Visit | None"
    parts: "dict[object, Choice | Visit]" = Factory(dict)
    count: int = 0
    result: Any = ...  # Of the last call.

    def call_stack(self) -> "Iterator[Visit]":
        visit: Visit | None = self
        while visit:
            yield visit
            visit = visit.parent

    def enter(self, function: Function, call: Span | None) -> "Visit":
        visit = self.parts.get((function, call))
        if not isinstance(visit, Visit):
            recursive = (earlier for earlier in self.call_stack() if earlier.function is function)
            if (visit := next(recursive, None)) is None:
                visit = self.parts[function, call] = Visit(function, call, self)
        visit.count += 1
        return visit
