"""Knows when a collection that came out of another may be changed in place.

A value is in the table while all that refers to it is known: at most one member of another collection, and variables
that compiled code can list. Whatever else comes to hold the value drops it from the table, and that also voids the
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

    value: Value
    holder: "Entry | None"
    key: Value  # at which the holder has it


AliasTable = dict[int, Entry]
# A live variable's value, the only keys at which it will be read if those are known, and keys at which it will not.
LiveReference = tuple[Value, tuple[str, ...] | None, tuple[Value, ...]]


def track(
    meter: Meter,
    table: AliasTable,
    member: Value,
    is_owned: bool,
    holder: Value,
    key: Value,
    *references: LiveReference,
) -> None:
    """Notes that `member` was stored in `holder`, which nothing else holds."""
    entry, above, kind = table.get(id(member)), table.get(id(holder)), type(member)
    if entry is None and not (
        is_owned and length_hint(member) > (UNTRACKED_TEXT if kind is str or kind is bytes else UNTRACKED)
    ):
        return
    if type(key) is not str and type(key) is not int:
        escape(table, member)
        return
    if entry is None:
        entry = _enter(meter, table, member)
    elif above and entry.holder is above and entry.key == key:
        return
    elif not (is_owned or _detach(meter, table, entry, references)):
        escape(table, member)
        return
    entry.holder, entry.key = above or _enter(meter, table, holder), key


def claim_unique(meter: Meter, table: AliasTable, value: Value, *references: LiveReference) -> bool:
    """Whether nothing else can see the value any more."""
    entry = table.get(id(value))
    if entry is None:
        return False
    for live, _, _ in references:
        if live is value:
            return False
    if not _detach(meter, table, entry, references):
        return False
    if type(value) is str or type(value) is bytes:
        del table[id(value)]  # Python appends in place only to what has a single holder.
    return True


def escape(table: AliasTable, value: Value) -> None:
    table.pop(id(value), None)


def _enter(meter: Meter, table: AliasTable, value: Value) -> Entry:
    meter.charge(ENTRY_STEPS)
    entry = table[id(value)] = Entry()
    entry.value, entry.holder = value, None
    return entry


def _detach(meter: Meter, table: AliasTable, entry: Entry, references: tuple[LiveReference, ...]) -> bool:
    """Takes the value out of its holder, unless it could still be read there."""
    inner, is_inside, held_at = entry, True, None
    while above := inner.holder:
        meter.charge(LOOKUP_STEPS + 4 * len(references))
        holder, key = above.value, inner.key
        if table.get(id(holder)) is not above:
            return False
        slot = key if type(key) is str or type(holder) is list else to_key(key)
        is_inside = is_inside and (holder[slot] if type(holder) is list else holder.get(slot)) is inner.value
        if is_inside:
            for live, read, unread in references:
                if live is holder and (read is None or key in read) and not _is_among(key, unread):
                    return False
            held_at = held_at or (holder, slot)
        inner = above
    if held_at:
        held_at[0][held_at[1]] = None
    entry.holder = None
    return True


def _is_among(key: Value, keys: tuple[Value, ...]) -> bool:
    return key in keys and (type(key) is str or type(keys[keys.index(key)]) is int)
