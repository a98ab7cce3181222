"""What is worth saying about the context: likely mistakes, absent fields, and fields that were never read."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from attrs import define

from rsshost.checker import shapes
from rsshost.runtime.values import KIND_NAMES, name_kinds
from rsshost.tools.explain.fields import Context, Field, Place
from rsshost.tools.style import brief

SIMILARITY = 0.75
WORD_SIMILARITY = 0.6
MAX_COMPARED = 200  # A map with more keys than this is data, and not a record with names to misspell.


@define
class Finding:
    """Stands for the same finding in every element of an array."""

    path: str  # Of the first.
    pattern: str  # With `[*]` for each index.
    note: str
    field: Field | None
    count: int = 1


@define
class Findings:
    mistakes: list[Finding]
    absent: list[Finding]
    unread: list[Finding]


def examine(context: Context, names: set[str]) -> Findings:
    """`names` are those that the policy's source could look for, on any path."""
    known = frozenset(name for name in names if len(name) <= 60)
    mistakes: dict[tuple[str, str], Finding] = {}
    absent: dict[tuple[str, str], Finding] = {}
    unread: dict[tuple[str, str], Finding] = {}
    reported: set[tuple[Place, str]] = set()

    def add(found: dict[tuple[str, str], Finding], place: Place, key: str | int, note: str, kind: str = "") -> None:
        pattern = place.path(key, any_index=True)
        if finding := found.get((pattern, kind or note)):
            finding.count += 1
        else:
            found[pattern, kind or note] = Finding(place.path(key), pattern, note, _field(place, key))

    for place in context.places:
        for key in place.fields | place.mismatches:
            field = _field(place, key)
            assert field
            if field.mistyped:
                add(mistakes, place, key, _wrong_type(field), KIND_NAMES[type(field.value)])
            elif field.present:
                if field.value is None:
                    add(absent, place, key, "is null")
            elif candidate := _near_match(context, place, str(key), _known_in(place, known)):
                reported.add(candidate)
                found_in, written = candidate
                if found_in is place:
                    add(mistakes, place, key, f"is absent, but {brief(written)} is there: did you mean {brief(key)}?")
                else:
                    note = f"is absent, but {found_in.path(written)} is there, unread: is it in the wrong map?"
                    add(mistakes, place, key, note, "misplaced")
            elif misplaced := [
                name for name in field.nested_lookups if name in place.value and name not in place.fields
            ]:
                reported.update((place, name) for name in misplaced)
                note = f"is absent, but {brief(misplaced)[1:-1]} is there, unread: did you mean it to go inside?"
                add(mistakes, place, key, note)
            else:
                add(absent, place, key, "is absent")
    for place in filter(_was_reached, context.places):
        here = _known_in(place, known)
        for key in place.unseen_keys():
            if (place, key) in reported or key in place.mismatches:
                continue
            meant = None if key in here or len(place.value) > MAX_COMPARED else _closest(key, here, 0.85)
            if meant and meant not in place.value:
                add(mistakes, place, key, f"is a name that the policy never uses: did you mean {brief(meant)}?")
            elif not place.used_whole:
                add(unread, place, key, "")
    shapes = {(_shape(place), key): place for place in context.places for key in place.fields if type(key) is str}
    read_somewhere = {place.path(key, any_index=True) for (_, key), place in shapes.items()}
    never_read = [finding for finding in unread.values() if finding.pattern not in read_somewhere]
    never_read.sort(key=lambda finding: (finding.pattern.count("."), finding.pattern))
    return Findings(list(mistakes.values()), list(absent.values()), never_read)


def _known_in(place: Place, known: frozenset[str]) -> frozenset[str]:
    return known.union(*map(shapes.fields_of, place.declared)) if place.declared else known


def _field(place: Place, key: str | int) -> Field | None:
    """A field that breaks a declaration is a mistake, unless the policy also tests for the type that it has."""
    field, mismatch = place.fields.get(key), place.mismatches.get(key)
    return field if not mismatch or (field and KIND_NAMES[type(field.value)] in field.wanted) else mismatch


def _shape(place: Place) -> tuple[object, ...]:
    return (*_shape(place.parent), type(place.key) is str and place.key) if place.parent else ()


def _was_reached(place: Place) -> bool:
    """A map under a field that was never read needs no mention of its own."""
    holder = place
    while holder.parent and type(holder.key) is int:
        holder = holder.parent
    if holder.parent is None:
        return True
    field = holder.parent.fields.get(holder.key)
    return field is not None and not field.mistyped


def _wrong_type(field: Field) -> str:
    wanted = name_kinds(frozenset(kind for kind, name in KIND_NAMES.items() if name in field.wanted))
    kind = type(field.value)
    found = (
        name_kinds(frozenset({kind})) if kind in (dict, list) else f"the {KIND_NAMES[kind]} {brief(field.value, 40)}"
    )
    return f"is {found}, not {wanted}"


def _near_match(context: Context, place: Place, key: str, known: frozenset[str]) -> tuple[Place, str] | None:
    """A field that the policy did not look at, and that may have been meant for this absent one."""
    if len(place.value) > MAX_COMPARED:
        return None
    unseen = place.unseen_keys()
    candidates = frozenset(name for name in unseen if name not in known or _words(name) == _words(key))
    if written := _closest(key, candidates, SIMILARITY):
        return place, written
    for other in _neighbours(context, place):
        if type(other.value) is dict and key in other.value and key not in other.fields and not other.used_whole:
            return other, key
    return None


def _neighbours(context: Context, place: Place) -> Iterator[Place]:
    nearby: Iterable[Place | None] = [place.parent, *map(context.place_of, place.value.values())]
    return filter(None, nearby)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


@lru_cache(maxsize=4096)
def _closest(name: str, candidates: frozenset[str], similarity: float) -> str | None:
    scores = {other: _similarity(name, other) for other in sorted(candidates) if max(len(name), len(other)) <= 60}
    return max((other for other in scores if scores[other] >= similarity), key=scores.__getitem__, default=None)


def _similarity(one: str, other: str) -> float:
    """From 0 to 1. Names that differ in a whole word, as `min_tokens` and `max_tokens` do, are of different things."""
    if len(set(one.lower()) ^ set(other.lower())) > 5:  # Most pairs end here, at a fraction of the cost.
        return 0
    ours, theirs = _words(one), _words(other)
    if "".join(ours) == "".join(theirs) or sorted(ours) == sorted(theirs):
        return 1
    only_ours = [word for word in ours if word not in theirs]
    only_theirs = [word for word in theirs if word not in ours]
    if only_ours and only_theirs and _ratio("".join(only_ours), "".join(only_theirs)) < WORD_SIMILARITY:
        return 0
    return _ratio("".join(ours), "".join(theirs))


def _ratio(one: str, other: str) -> float:
    """difflib makes too much of two letters that changed places in a short name."""
    swapped = any(one[:at] + one[at + 1] + one[at] + one[at + 2 :] == other for at in range(len(one) - 1))
    return 0.9 if swapped else SequenceMatcher(None, one, other).ratio()
