"""Whether two values are equal. With `nan`, NaN equals itself, as it does between two decisions but not under `==`."""

from functools import cache, partial
from typing import Any

from rsshost.runtime.stack import deep
from rsshost.runtime.values import Callable
from rsshost.solve.symbolic import floats
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.collections import NO_ENTRIES, Key, Written, has, item, length, member
from rsshost.solve.symbolic.terms import FALSE, TRUE, ZERO, Term, and_, const, implies, ite, or_
from rsshost.solve.symbolic.values import CODE, JSON, Absent, Choice, Compound, UnsupportedError, Value

# Arrays that cannot be longer are compared item by item.
SHORT = 64
# A context can nest arrays for ever, so only this many levels of them are looked into.
UNKNOWN_LEVELS = 2


def equal(left: Value, right: Value, nan: bool = False, room: int = UNKNOWN_LEVELS) -> Term:
    return or_(
        *(
            and_(one.guard, other.guard, _same(one.kind, nan, room, one.payload, other.payload))
            for one in left
            for other in right
            if one.kind is other.kind
        )
    )


@cache
@deep
def _same(kind: type, nan: bool, room: int, left: Any, right: Any) -> Term:
    if kind is float:
        return t.equal(floats.number(left), floats.number(right)) if nan else floats.compare(t.equal, left, right)
    if type(left) is Term:
        return TRUE if kind is Absent else t.equal(left, right)
    if CODE in (left.oddness, right.oddness) and JSON not in (left.oddness, right.oddness):
        raise UnsupportedError("it compares functions")
    is_reflexive = nan or JSON in (left.oddness, right.oddness)
    if left is right and is_reflexive:
        return TRUE
    if kind is Callable:
        return _unknown(left, right, nan, is_reflexive)
    same = partial(_same, kind, nan, room)
    if type(left) is Choice and type(right) is Choice and left.test is right.test:
        return ite(left.test, same(left.then, right.then), same(left.otherwise, right.otherwise))
    if kind is list and room and (count := min(length(left).high, length(right).high)) <= SHORT:
        room -= not (length(left).is_const or length(right).is_const)
        positions = map(const, range(int(count)))
        items = [
            implies(t.less(at, length(left)), equal(item(left, at), item(right, at), nan, room)) for at in positions
        ]
        return and_(t.equal(length(left), length(right)), *items)
    for one, other in (left, right), (right, left):
        if type(one) is Choice:
            return ite(one.test, same(one.then, other), same(one.otherwise, other))
    if kind is dict and (decided := _same_entries(left, right, nan)):
        return decided
    is_empty = t.equal(length(left), ZERO)
    return and_(t.equal(length(left), length(right)), or_(is_empty, _unknown(left, right, nan, is_reflexive)))


def _unknown(left: Compound, right: Compound, nan: bool, is_reflexive: bool) -> Term:
    is_identical = t.equal(left.handle, right.handle) if is_reflexive else FALSE
    return or_(is_identical, t.apply(("equal", nan), "Bool", left.handle, right.handle))


def _same_entries(left: Compound, right: Compound, nan: bool) -> Term | None:
    """Exact if both were written on the same map, or one on the empty map."""
    (left_base, left_keys), (right_base, right_keys) = _writes(left), _writes(right)
    if left_base is right_base and (nan or left_base.oddness == JSON):
        written = left_keys + right_keys
        return and_(*(equal(member(left, key), member(right, key), nan) for key in written))
    if NO_ENTRIES not in (left_base, right_base):
        return None
    whole, written = (left, left_keys) if left_base is NO_ENTRIES else (right, right_keys)
    same = [implies(has(whole, key), equal(member(left, key), member(right, key), nan)) for key in written]
    return and_(*same, t.equal(length(left), length(right)))


def _writes(entries: Compound) -> tuple[Compound, list[Key]]:
    written = []
    while type(entries) is Written:
        written.append(entries.key)
        entries = entries.entries
    return entries, written
