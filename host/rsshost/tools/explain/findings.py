"""What is worth saying about the context: likely mistakes, absent fields, and fields that were never read."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from attrs import define

from rsshost.checker.facts import run_time_kinds
from rsshost.runtime.source import Span
from rsshost.runtime.values import KIND_NAMES, Kinds, name_kinds
from rsshost.solve import conforming
from rsshost.solve.search.tracing import Part
from rsshost.tools.explain.watching import Watcher
from rsshost.tools.style import brief, member_path

SIMILARITY = 0.75
WORD_SIMILARITY = 0.6
MAX_COMPARED = 200  # A map with more keys than this is data, and not a record with names to misspell.


@define
class Finding:
    """Stands for the same finding in every element of an array."""

    path: str  # Of the first.
    pattern: str  # With `[*]` for each index.
    note: str
    site: Span | None  # The lookup, the call of the reader that made it, or a declaration of its type.
    given: Any  # What that reader returned, or `...`.
    count: int = 0


class Findings:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._names = frozenset(name for name in watcher.names if len(name) <= 60)
        self._found: dict[tuple[str, str, str], Finding] = {}
        self._explained: set[Part] = set()  # Unread, but named in a mistake.
        collections = [*_collections(watcher.trace.context)]
        for holder in collections:
            for key in holder.lookups | {key: None for key, part in holder.members.items() if part.unmet}:
                self._examine(holder, holder.member(key))
        for holder in filter(self._was_reached, collections):
            self._examine_unread(holder)
        self.mistakes, self.absent, unread = (
            [finding for (section, _, _), finding in self._found.items() if section == wanted]
            for wanted in ("mistake", "absent", "unread")
        )
        read = {_path(holder.member(key), any_index=True) for holder in collections for key in holder.lookups}
        self.unread = [finding for finding in unread if finding.pattern not in read]
        self.unread.sort(key=lambda finding: (finding.pattern.count("."), finding.pattern))

    def _add(self, section: str, part: Part, note: str, kind: str = "", site: Span | None = None) -> None:
        """Findings of one `kind` are alike, though their notes differ."""
        given = ... if site else self._watcher.given.get(part, ...)
        site = site or (part.parent.lookups.get(part.path[-1]) if part.parent else None)
        finding = Finding(_path(part), _path(part, any_index=True), note, site, given)
        self._found.setdefault((section, finding.pattern, kind or note), finding).count += 1

    def _examine(self, holder: Part, part: Part) -> None:
        key = part.path[-1]
        if mismatch := self._mismatch(part):
            self._add("mistake", part, _wrong_type(part.value, mismatch[0]), type(part.value).__name__, mismatch[1])
        elif not part.is_absent or type(key) is not str:
            if part.value is None and not part.is_absent:
                self._add("absent", part, "is null")
        elif meant := self._near_match(holder, key):
            self._explained.add(meant)
            if meant.parent is holder:
                note = f"is absent, but {brief(meant.path[-1])} is there: did you mean {brief(key)}?"
                self._add("mistake", part, note)
            else:
                note = f"is absent, but {_path(meant)} is there, unread: is it in the wrong map?"
                self._add("mistake", part, note, "misplaced")
        elif misplaced := [name for name in self._watcher.sought_in.get(part, ()) if _is_unseen(holder, name)]:
            self._explained.update(map(holder.member, misplaced))
            note = f"is absent, but {brief(misplaced)[1:-1]} is there, unread: did you mean it to go inside?"
            self._add("mistake", part, note)
        else:
            self._add("absent", part, "is absent")

    def _mismatch(self, part: Part) -> tuple[Kinds, Span | None] | None:
        """A field is no mistake if the policy also tests for the kind that it has."""
        if part.value is None or type(part.value) in part.tested:
            return None
        return part.unmet or ((part.tested, None) if part.tested and part not in self._watcher.used else None)

    def _examine_unread(self, holder: Part) -> None:
        known = self._known_in(holder)
        for key in _unseen_keys(holder):
            if (part := holder.member(key)) in self._explained or part.unmet:
                continue
            meant = None if key in known or len(holder.value) > MAX_COMPARED else _closest(key, known, 0.85)
            if meant and meant not in holder.value:
                self._add("mistake", part, f"is a name that the policy never uses: did you mean {brief(meant)}?")
            elif not self._is_used(holder):
                self._add("unread", part, "")

    def _known_in(self, holder: Part) -> frozenset[str]:
        """The names that the policy's source could look for, on any path."""
        return self._names.union(*map(conforming.fields_of, holder.declared)) if holder.declared else self._names

    def _is_used(self, part: Part | None) -> bool:
        while part and part not in self._watcher.used:
            part = part.parent
        return part is not None

    def _was_reached(self, part: Part) -> bool:
        """A map under a field that was never read needs no mention of its own."""
        while part.parent and type(part.path[-1]) is int:
            part = part.parent
        is_read = part.parent and part.path[-1] in part.parent.lookups
        return part is self._watcher.trace.context or bool(is_read and not self._mismatch(part))

    def _near_match(self, holder: Part, key: str) -> Part | None:
        """A field that the policy did not look at, and that may have been meant for this absent one."""
        if len(holder.value) > MAX_COMPARED:
            return None
        known = self._known_in(holder)
        candidates = frozenset(
            name for name in _unseen_keys(holder) if name not in known or _words(name) == _words(key)
        )
        if written := _closest(key, candidates, SIMILARITY):
            return holder.member(written)
        for other in [holder.parent if holder.path[1:] else None, *map(holder.member, holder.value)]:
            if other and _is_unseen(other, key) and not self._is_used(other):
                return other.member(key)
        return None


def _collections(context: Part) -> Iterator[Part]:
    """Those that the policy got to, in the order of the context. On the way, each is held to its declared types."""
    pending = [context]
    while pending:
        part = pending.pop()
        keys = part.value if type(part.value) is dict else range(len(part.value)) if type(part.value) is list else ()
        for shape, site in part.declared.items():
            part.require(kinds := run_time_kinds(shape), site)
            for key in keys if type(part.value) in kinds else ():
                if (inner := conforming.member_shape(shape, key)).kind != "unknown":
                    part.member(key).declared.setdefault(inner, site)
        if type(part.value) in (dict, list):
            yield part
            pending += reversed([part.members[key] for key in keys if key in part.members])


def _path(part: Part, *, any_index: bool = False) -> str:
    return member_path(part.path[1:], any_index=any_index)


def _is_unseen(holder: Part, key: object) -> bool:
    return type(holder.value) is dict and key in holder.value and key not in holder.lookups


def _unseen_keys(holder: Part) -> list[str]:
    return [key for key in holder.value if type(key) is str and _is_unseen(holder, key)]


def _wrong_type(value: Any, wanted: Kinds) -> str:
    kind = type(value)
    found = name_kinds(frozenset({kind})) if kind in (dict, list) else f"the {KIND_NAMES[kind]} {brief(value, 40)}"
    return f"is {found}, not {name_kinds(wanted - {type(None)})}"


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
