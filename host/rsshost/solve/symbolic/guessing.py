"""Guesses at a loop's invariants: that a measure moves one way, never passes a limit, or keeps its order with another.

A measure is an int, a bool or a length that the loop changes, be it a variable or a field that the loop writes.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.members import size
from rsshost.solve.symbolic.operators import SEQUENCES
from rsshost.solve.symbolic.terms import FALSE, ONE, TRUE, ZERO, Term, and_, implies, ite, not_
from rsshost.solve.symbolic.values import Absent, Choice, Compound, Value, guard_of, payload_of

# How many levels of maps are looked into, and how many fields of each.
LEVELS, MAX_FIELDS = 2, 8

# One thing before the loop, at the start of a pass and at its end.
Change = tuple[Value, ...]
Measure = tuple[Term, ...]


class Guess(NamedTuple):
    """A condition that holds before the first pass, said of the start of a pass and of its end."""

    before: Term
    after: Term


def guesses_for(changes: list[Change], tests: list[Term], inputs: Term) -> Iterator[Guess]:
    """`tests` end the loop, and `inputs` is a part of whatever changes."""
    limits = [side for test in tests for side in _sides(test) if inputs not in t.cone([side], {})]
    fields = [field for change in changes for field in _fields(change, LEVELS)]
    for change, kinds in fields:
        held, before, after = (guard_of(value, *kinds, Absent) for value in change)
        yield Guess(implies(held, before), implies(held, after))
    # The size of a map says little once its fields are known, and is dear.
    variables = [(each, {each[1][0].kind}) for each in changes if len(each[1]) == 1 and not any(_fields(each, 1))]
    measures = [
        tuple(_measure(kind, value) for value in change)
        for places, measured in ((variables, (int, bool, dict, *SEQUENCES)), (fields, (int, bool, list)))
        for change, kinds in places
        for kind in measured
        if kind in kinds
    ]
    measures += [tuple(_flag(guard_of(value, int)) for value in change) for change, kinds in fields if int in kinds]
    for at, measure in enumerate(measures):
        is_flag = _is_flag(measure)
        fixed = dict.fromkeys([measure[0], ZERO, *([ONE] if is_flag else limits)])
        for other in [(limit,) * 3 for limit in fixed] + [each for each in measures[:at] if _is_flag(each) == is_flag]:
            for sides in (measure, other), (other, measure):
                held, before, after = map(t.at_most, *sides)
                if implies(held, before) is not TRUE:
                    yield Guess(implies(held, before), implies(held, after))


class Scan(NamedTuple):
    """What one loop needs to know of another: its variables that are ints and bools, and why it may stop."""

    counters: tuple[Measure, ...]
    flags: tuple[Measure, ...]
    stops: tuple[Term, ...]

    @classmethod
    def of(cls, changes: list[Change], stops: list[Term]) -> "Scan":
        def payloads(kind: type) -> tuple[Measure, ...]:
            plain = (change for change in changes if all([case.kind for case in each] == [kind] for each in change))
            return tuple(tuple(each[0].payload for each in change) for change in plain)

        return cls(payloads(int), payloads(bool), tuple(stops))

    def guesses_from(self, other: "Scan") -> Iterator[Guess]:
        """Where the other loop stopped at an item, this one stops by that item too, or has set a flag once past it."""
        flags = [(FALSE,) * 3, *self.flags, *(tuple(map(not_, flag)) for flag in self.flags)]
        for stop, (_, witness, _), counter, flag in product(other.stops, other.counters, self.counters, flags):
            held, before, after = (
                implies(and_(stop, t.less(witness, at)), is_set) for at, is_set in zip(counter, flag, strict=True)
            )
            yield Guess(implies(held, before), implies(held, after))


def _is_flag(measure: Measure) -> bool:
    return measure[1].low >= 0 and measure[1].high <= 1


def _fields(change: Change, levels: int) -> Iterator[tuple[Change, set[type]]]:
    """Those that a pass writes by name, with the kinds that it writes."""
    if levels and all(maps := [payload_of(value, dict) for value in change]):
        for key, kinds in [*_written(maps[-1]).items()][:MAX_FIELDS]:
            yield (field := tuple(c.member(each, key) for each in maps)), kinds
            yield from _fields(field, levels - 1)


def _measure(kind: type, value: Value) -> Term:
    """It is 0 while the value is of another kind."""
    payload: Any = payload_of(value, kind)
    if not payload:
        return ZERO
    if kind is bool:
        return _flag(and_(guard_of(value, bool), payload))
    return ite(guard_of(value, kind), payload if kind is int else size(kind, payload), ZERO)


def _flag(condition: Term) -> Term:
    return ite(condition, ONE, ZERO)


def _written(entries: Compound) -> dict[c.Key, set[type]]:
    found: dict[c.Key, set[type]] = {}
    pending, seen = [entries], set()
    while pending:
        if (each := pending.pop()) in seen:
            continue
        seen.add(each)
        if type(each) is Choice:
            pending += each.then, each.otherwise
        elif type(each) is c.Written:
            pending.append(each.entries)
            if each.key.term.is_const:
                found.setdefault(each.key, set()).update(case.kind for case in each.value)
    return found


def _sides(test: Term) -> list[Term]:
    """Of the comparisons that it is made of."""
    found, pending = [], [test]
    for each in pending:
        if each.op in ("not", "and", "ite"):
            pending += [part for part in each.args if part not in pending and len(pending) < 200]
        found += [side for side in each.args if each.op == "<" and side.sort == "Int"]
    return found
