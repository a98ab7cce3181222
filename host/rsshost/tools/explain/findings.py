"""What is worth saying about the context: likely mistakes, absent fields, and fields that were never read."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import lru_cache

from attrs import define

from rsshost.runtime.values import KIND_NAMES, name_kinds
from rsshost.tools.explain.fields import Context, Field, Place
from rsshost.tools.style import brief

SIMILARITY = 0.75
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
    blamed: set[tuple[Place, str]] = set()

    def add(found: dict[tuple[str, str], Finding], place: Place, key: str | int, note: str, kind: str = "") -> None:
        pattern = place.path(key, any_index=True)
        if finding := found.get((pattern, kind or note)):
            finding.count += 1
        else:
            found[pattern, kind or note] = Finding(place.path(key), pattern, note, place.fields.get(key))

    for place in context.places:
        for key, field in place.fields.items():
            if field.mistyped:
                add(mistakes, place, key, _wrong_type(field), KIND_NAMES[type(field.value)])
            elif field.present:
                if field.value is None and field.wanted:
                    add(absent, place, key, "is null")
            elif suspect := _suspect(context, place, str(key), known):
                blamed.add(suspect)
                home, written = suspect
                if home is place:
                    add(mistakes, place, key, f"is absent, but {brief(written)} is there: did you mean {brief(key)}?")
                else:
                    note = f"is absent, but {home.path(written)} is there, unread: is it in the wrong map?"
                    add(mistakes, place, key, note, "misplaced")
            else:
                add(absent, place, key, "is absent")
    for place in filter(_was_reached, context.places):
        for key in place.unseen_keys():
            if (place, key) in blamed:
                continue
            meant = None if key in known or len(place.value) > MAX_COMPARED else _closest(key, known, 0.85)
            if meant and meant not in place.value:
                add(mistakes, place, key, f"is a name that the policy never uses: did you mean {brief(meant)}?")
            elif not place.used_whole:
                add(unread, place, key, "")
    shapes = {(_shape(place), key): place for place in context.places for key in place.fields if type(key) is str}
    read_somewhere = {place.path(key, any_index=True) for (_, key), place in shapes.items()}
    never_read = [finding for finding in unread.values() if finding.pattern not in read_somewhere]
    never_read.sort(key=lambda finding: (finding.pattern.count("."), finding.pattern))
    return Findings(list(mistakes.values()), list(absent.values()), never_read)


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


def _suspect(context: Context, place: Place, key: str, known: frozenset[str]) -> tuple[Place, str] | None:
    """A field that the policy did not look at, and that may have been meant for this absent one."""
    if len(place.value) > MAX_COMPARED:
        return None
    unseen = place.unseen_keys()
    candidates = frozenset(name for name in unseen if name not in known or _plain(name) == _plain(key))
    if written := _closest(key, candidates, SIMILARITY):
        return place, written
    for other in _neighbours(context, place):
        if type(other.value) is dict and key in other.value and key not in other.fields and not other.used_whole:
            return other, key
    return None


def _neighbours(context: Context, place: Place) -> Iterator[Place]:
    nearby: Iterable[Place | None] = [place.parent, *map(context.place_of, place.value.values())]
    return filter(None, nearby)


def _plain(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").strip()


@lru_cache(maxsize=4096)
def _closest(name: str, candidates: frozenset[str], similarity: float) -> str | None:
    if len(name) > 60:
        return None
    by_plain = {_plain(candidate): candidate for candidate in sorted(candidates)}
    return next((by_plain[match] for match in get_close_matches(_plain(name), by_plain, 1, similarity)), None)
