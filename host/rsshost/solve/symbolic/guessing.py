"""Guesses at a loop's invariants: that a measure moves one way, never passes a limit, or keeps its order with another.

A measure is an int, a bool, a length or a test of a text that the loop changes, be it a variable or a field.
"""

from collections.abc import Iterator
from itertools import combinations, permutations
from typing import Any, NamedTuple

from rsshost.runtime.walks import reached
from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.members import size
from rsshost.solve.symbolic.operators import SEQUENCES
from rsshost.solve.symbolic.terms import EMPTY, ONE, TRUE, ZERO, Term, and_, implies, ite
from rsshost.solve.symbolic.values import (
    ABSENT,
    Absent,
    Choice,
    Compound,
    Value,
    guard_of,
    handle_of,
    merge,
    payload_of,
)

# How many levels of maps are looked into, how many fields of each, and how many constants a field is compared with.
LEVELS, MAX_FIELDS, MAX_CONSTANTS = 4, 8, 6
MAX_LIMITS = 12
# Nothing is known of it, so what is proved of it holds of every key.
ANY_KEY = t.apply("any key", "String")
_ANY = c.Key(str, ANY_KEY)

# One thing before the loop, at the start of a pass and at its end.
Change = tuple[Value, ...]
# With the kinds that a pass may give it.
Field = tuple[Change, set[type]]
# What a changing map is read by, or a changing text or int compared with, if that is the same in every pass.
Partners = dict[Term, list[Term]]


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


def guesses_for(changes: list[Change], inputs: Term, goes_on: Term) -> Iterator[Guess]:
    """`inputs` is a part of whatever changes."""
    partners = _partners([goes_on, *(handle_of(change[-1]) for change in changes)], inputs)
    limits = [*dict.fromkeys(each for listed in partners.values() for each in listed if each.sort == "Int")][
        :MAX_LIMITS
    ]
    fields = [field for change in changes for field in _fields(change, partners, LEVELS)]
    texts = [_measure(str, change, as_text=True) for change, kinds in fields if str in kinds]
    variables = measures_of(changes)
    yield from (guess for each in variables for guess in (each.rises, each.falls, each.counts))
    yield from (_kept(*(guard_of(value, *kinds, Absent) for value in change)) for change, kinds in fields)
    yield from (_kept(*(_is_among(each, text) for each in text)) for text in texts)
    yield from (_kept(*map(t.equal, *pair)) for pair in combinations(texts, 2))
    measures = [*dict.fromkeys([*variables, *_measures_of_fields(fields, partners), *_tests_of(texts, partners)])]
    for at, measure in enumerate(measures):
        bounds = [] if measure.is_flag else [*limits, *_constants(measure.end)]
        fixed = [measure.first, ZERO, ONE, *bounds]
        rivals = [each for each in measures[:at] if each.is_flag == measure.is_flag]
        rivals += [Measure(*(t.minus(ONE, side) for side in each)) for each in rivals if each.is_flag]
        for other in [(limit,) * 3 for limit in dict.fromkeys(fixed)] + rivals:
            for sides in (measure, other), (other, measure):
                if (guess := _kept(*map(t.at_most, *sides))).before is not TRUE:
                    yield guess


def _measures_of_fields(fields: list[Field], partners: Partners) -> Iterator[Measure]:
    """With whether each is there, and whether it has reached what it is compared with."""
    for change, kinds in fields:
        if kinds & {int, str, dict}:
            yield Measure(*(_flag(guard_of(value, *kinds - {Absent})) for value in change))
        for kind in (each for each in (int, bool, list) if each in kinds):
            yield (measure := _measure(kind, change))
            for limit in [ZERO] * (kind is list) + _compared_with(measure.start, partners):
                yield Measure(*(_flag(t.less(limit, each)) for each in measure))
                yield Measure(*(_flag(t.at_most(limit, each)) for each in measure))


def _tests_of(texts: list[Measure], partners: Partners) -> Iterator[Measure]:
    tested = {word for words in partners.values() for word in words}
    for text in texts:
        compared = _compared_with(text.start, partners)
        for word in [each for each in _constants(text.end) if each in tested] + compared:
            yield Measure(*(_flag(t.equal(each, word)) for each in text))


def _is_among(term: Term, text: Measure) -> Term:
    """Whether it is what the text was at first, or one of the constants that a pass gives it."""
    return t.or_(*(t.equal(term, each) for each in (text.first, *_constants(text.end)) if each is not EMPTY))


def _kept(held: Term, before: Term, after: Term) -> Guess:
    return Guess(implies(held, before), implies(held, after))


def _partners(roots: list[Term], inputs: Term) -> Partners:
    changing, found = t.made_from(inputs, t.cone(roots, {})), Partners()
    for term in changing:
        if term is not inputs and (term.op in ("=", "<") or term.value == "member"):
            for one, other in permutations(term.args, 2):
                if other.sort in ("String", "Int") and other not in changing:
                    for side in filter(changing.__contains__, _choices(one)):
                        found.setdefault(side, []).append(other)
    return found


def _fields(change: Change, partners: Partners, levels: int) -> Iterator[Field]:
    """Those that a pass writes by name. Where it computes the name: any key, and those that it singles out."""
    written = _written(change) if levels else {}
    if computed := [key for key in written if not key.term.is_const]:
        kinds = {kind for key in computed for kind in written[key]}
        about = [
            getattr(payload_of(change[1], dict), "node", TRUE),
            *(side for key in computed for side in _choices(key.term)),
        ]
        named = [
            *(key for key in written if key not in computed),
            *(c.Key(str, name) for each in about for name in partners.get(each, ()) if name.sort == "String"),
        ]
        written = {key: kinds | written.get(key, set()) for key in (_ANY, *named)}
    for key, kinds in [*written.items()][:MAX_FIELDS]:
        yield (field := tuple(_member(value, key) for value in change)), kinds
        yield from _fields(field, partners, levels - 1)


def _member(value: Value, key: c.Key) -> Value:
    """An int is a position in an array."""
    if not (whole := payload_of(value, kind := list if key.kind is int else dict)):
        return ABSENT
    is_inside = t.less(key.term, c.length(whole)) if kind is list else TRUE
    return merge(and_(guard_of(value, kind), is_inside), c.member(whole, key), ABSENT)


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


def _compared_with(term: Term, partners: Partners) -> list[Term]:
    return [*dict.fromkeys(each for side in _choices(term) for each in partners.get(side, []))][:MAX_CONSTANTS]


def _constants(term: Term) -> list[Term]:
    return [each for each in _choices(term) if each.is_const][:MAX_CONSTANTS]


def _choices(term: Term) -> list[Term]:
    pending = [term]
    for each in pending:
        pending += [side for side in each.args[1:] if each.op == "ite" and side not in pending and len(pending) < 200]
    return pending


def _written(change: Change) -> dict[c.Key, set[type]]:
    found: dict[c.Key, set[type]] = {}
    for each in reached([payload_of(change[-1], kind) for kind in (dict, list)], _earlier):
        if type(each) is c.Written:
            found.setdefault(each.key if each.key.kind is str else _ANY, set()).update(case.kind for case in each.value)
        elif type(each) is c.Items:
            for at, value in enumerate(each.values):
                found.setdefault(c.Key(int, t.const(at)), set()).update(case.kind for case in value)
    return found


def _earlier(made: Compound) -> list[Compound]:
    return [made.then, made.otherwise] if type(made) is Choice else [made.entries] if type(made) is c.Written else []
