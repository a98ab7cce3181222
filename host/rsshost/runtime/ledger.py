"""Knows when a collection that came out of another may be changed in place.

A value is in the ledger while all that refers to it is known: at most one member of another collection, and variables
that compiled code can list. Whatever else comes to hold the value drops it from the ledger, and that also voids the
entries of all that is inside it. Python's reference counts play no part, since tracers and versions change them.
"""

from operator import length_hint

from rsshost.runtime.limits import Meter
from rsshost.runtime.values import Value, to_key

# It is cheaper to copy a collection or a text of up to this length than to keep track of it.
UNTRACKED = 16
UNTRACKED_TEXT = 256
ENTRY_STEPS = 200  # An entry also keeps its value alive.
LOOKUP_STEPS = 40


class Entry:
    __slots__ = ("holder", "key", "value")

    def __init__(self, value: Value) -> None:
        self.value = value
        self.holder: Entry | None = None
        self.key: Value = None


Ledger = dict[int, Entry]
# A live variable's value, the only keys at which it will be read if those are known, and keys at which it will not.
Watcher = tuple[Value, tuple[str, ...] | None, tuple[Value, ...]]


def lodge(
    meter: Meter, ledger: Ledger, member: Value, is_owned: bool, holder: Value, key: Value, *watchers: Watcher
) -> None:
    """Notes that `member` was stored in `holder`, which nothing else holds."""
    entry, above = ledger.get(id(member)), ledger.get(id(holder))
    untracked = UNTRACKED_TEXT if type(member) in (str, bytes) else UNTRACKED
    if entry is None and not (is_owned and length_hint(member) > untracked):
        return
    if type(key) is not str and type(key) is not int:
        forget(ledger, member)
        return
    if entry is None:
        entry = _enter(meter, ledger, member)
    elif above and entry.holder is above and entry.key == key:
        return
    elif not (is_owned or _detach(meter, ledger, entry, watchers)):
        forget(ledger, member)
        return
    entry.holder, entry.key = above or _enter(meter, ledger, holder), key


def reclaim(meter: Meter, ledger: Ledger, value: Value, *watchers: Watcher) -> bool:
    """Whether nothing else can see the value any more."""
    entry = ledger.get(id(value))
    if entry is None:
        return False
    for watched, _, _ in watchers:
        if watched is value:
            return False
    if not _detach(meter, ledger, entry, watchers):
        return False
    if type(value) is str or type(value) is bytes:
        del ledger[id(value)]  # Python appends in place only to what has a single holder.
    return True


def forget(ledger: Ledger, value: Value) -> None:
    ledger.pop(id(value), None)


def _enter(meter: Meter, ledger: Ledger, value: Value) -> Entry:
    meter.charge(ENTRY_STEPS)
    entry = ledger[id(value)] = Entry(value)
    return entry


def _detach(meter: Meter, ledger: Ledger, entry: Entry, watchers: tuple[Watcher, ...]) -> bool:
    """Takes the value out of its holder, unless it could still be read there."""
    inner, is_inside, held_at = entry, True, None
    while above := inner.holder:
        meter.charge(LOOKUP_STEPS + 4 * len(watchers))
        holder, key = above.value, inner.key
        if ledger.get(id(holder)) is not above:
            return False
        slot = key if type(key) is str or type(holder) is list else to_key(key)
        is_inside = is_inside and (holder[slot] if type(holder) is list else holder.get(slot)) is inner.value
        if is_inside:
            for watched, read, unread in watchers:
                if watched is holder and (read is None or key in read) and not _is_among(key, unread):
                    return False
            held_at = held_at or (holder, slot)
        inner = above
    if held_at:
        held_at[0][held_at[1]] = None
    entry.holder = None
    return True


def _is_among(key: Value, keys: tuple[Value, ...]) -> bool:
    return key in keys and (type(key) is str or type(keys[keys.index(key)]) is int)
