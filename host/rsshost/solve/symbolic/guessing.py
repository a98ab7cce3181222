"""Guesses at a loop's invariants: that a measure moves one way, never passes a limit, or keeps its order with another.

A measure is an int, a bool, a length or a test of a text that the loop changes, be it a variable or a field.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.members import size
from rsshost.solve.symbolic.operators import SEQUENCES
from rsshost.solve.symbolic.terms import EMPTY, ONE, TRUE, ZERO, Term, and_, implies, ite
from rsshost.solve.symbolic.values import Absent, Choice, Compound, Value, guard_of, handle_of, payload_of

# How many levels of maps are looked into, how many fields of each, and how many texts that a field is given.
LEVELS, MAX_FIELDS, MAX_TEXTS = 4, 8, 4
# Nothing is known of it, so what is proved of it holds of every key.
ANY_KEY = t.apply("any key", "String")

# One thing before the loop, at the start of a pass and at its end.
Change = tuple[Value, ...]
# With the kinds that a pass may give it.
Field = tuple[Change, set[type]]


class Guess(NamedTuple):
    """A condition that holds before the first pass, said of the start of a pass and of its end."""

    before: Term
    after: Term


class Measure(NamedTuple):
    first: Term
    start: Term
    end: Term

    @property
    def rises(self) -> Guess:
        return Guess(TRUE, t.at_most(self.start, self.end))

    @property
    def falls(self) -> Guess:
        return Guess(TRUE, t.at_most(self.end, self.start))

    @property
    def counts(self) -> Guess:
        return Guess(TRUE, t.equal(self.end, t.plus(self.start, ONE)))

    @property
    def is_flag(self) -> bool:
        return self.start.low >= 0 and self.start.high <= 1


def measures_of(changes: list[Change]) -> list[Measure]:
    """Of the variables. The size of a map says little once its fields are known, and is dear."""
    return [
        _measure(kind, change)
        for change in changes
        for kind, _, _ in change[1]
        if len(change[1]) == 1 and (kind in (int, bool, *SEQUENCES) or (kind is dict and not _written(change)))
    ]


def guesses_for(changes: list[Change], tests: list[Term], inputs: Term, goes_on: Term) -> Iterator[Guess]:
    """`tests` end the loop, and `inputs` is a part of whatever changes."""
    limits = [side for test in tests for side in _sides(test) if inputs not in t.cone([side], {})]
    reads = _fixed_reads([goes_on, *(handle_of(change[-1]) for change in changes)], inputs)
    fields = [field for change in changes for field in _fields(change, reads, LEVELS)]
    for change, kinds in fields:
        yield _kept(*(guard_of(value, *kinds, Absent) for value in change))
    measures = measures_of(changes)
    yield from (guess for each in measures for guess in (each.rises, each.falls, each.counts))
    measures += [_measure(kind, change) for change, kinds in fields for kind in (int, bool, list) if kind in kinds]
    measures += [
        Measure(*(_flag(guard_of(value, *kinds)) for value in change))
        for change, kinds in fields
        if kinds & {int, str, dict}
    ]
    texts = [_measure(str, change, as_text=True) for change, kinds in fields if str in kinds]
    yield from (_kept(*map(t.equal, *pair)) for pair in combinations(texts, 2))
    measures += [Measure(*(_flag(t.equal(each, word)) for each in text)) for text in texts for word in _words(text.end)]
    for at, measure in enumerate(measures := [*dict.fromkeys(measures)]):
        fixed = dict.fromkeys([measure.first, ZERO, *([ONE] if measure.is_flag else limits)])
        for other in [(limit,) * 3 for limit in fixed] + [
            each for each in measures[:at] if each.is_flag == measure.is_flag
        ]:
            for sides in (measure, other), (other, measure):
                if (guess := _kept(*map(t.at_most, *sides))).before is not TRUE:
                    yield guess


def _kept(held: Term, before: Term, after: Term) -> Guess:
    return Guess(implies(held, before), implies(held, after))


def _fixed_reads(roots: list[Term], inputs: Term) -> dict[Term, list[c.Key]]:
    """For the handle of each changing map, the keys that every pass reads alike."""
    changing, found = {inputs}, dict[Term, list[c.Key]]()
    for term in t.cone(roots, {}):
        if not changing.isdisjoint(term.args):
            changing.add(term)
            if term.op == "apply" and term.value == "member" and term.args[1] not in changing:
                found.setdefault(term.args[0], []).append(c.Key(str, term.args[1]))
    return found


def _fields(change: Change, reads: dict[Term, list[c.Key]], levels: int) -> Iterator[Field]:
    """Those that a pass writes by name. Where it computes the name: any key, and those that it reads by name."""
    written = _written(change) if levels else {}
    if computed := {kind for key, kinds in written.items() if not key.term.is_const for kind in kinds}:
        read = reads.get(getattr(payload_of(change[1], dict), "node", TRUE), [])
        named = [key for key in written if key.term.is_const]
        written = {key: computed | written.get(key, set()) for key in (c.Key(str, ANY_KEY), *named, *read)}
    for key, kinds in [*written.items()][:MAX_FIELDS]:
        yield (field := tuple(c.member(payload_of(value, dict) or c.NO_ENTRIES, key) for value in change)), kinds
        yield from _fields(field, reads, levels - 1)


def _measure(kind: type, change: Change, as_text: bool = False) -> Measure:
    """It is 0, or empty, while the value is of another kind."""

    def of(value: Value) -> Term:
        payload: Any = payload_of(value, kind)
        if not payload:
            return EMPTY if as_text else ZERO
        if kind is bool:
            return _flag(and_(guard_of(value, bool), payload))
        if as_text:
            return ite(guard_of(value, str), payload, EMPTY)
        return ite(guard_of(value, kind), payload if kind is int else size(kind, payload), ZERO)

    return Measure(*map(of, change))


def _flag(condition: Term) -> Term:
    return ite(condition, ONE, ZERO)


def _words(text: Term) -> list[Term]:
    """The constants among its choices."""
    pending = [text]
    for each in pending:
        pending += [side for side in each.args[1:] if each.op == "ite" and side not in pending and len(pending) < 200]
    return [each for each in pending if each.is_const][:MAX_TEXTS]


def _written(change: Change) -> dict[c.Key, set[type]]:
    found: dict[c.Key, set[type]] = {}
    pending: list[Compound] = [payload_of(change[-1], dict)]
    seen = set()
    while pending:
        if (each := pending.pop()) in seen:
            continue
        seen.add(each)
        if type(each) is Choice:
            pending += each.then, each.otherwise
        elif type(each) is c.Written:
            pending.append(each.entries)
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
