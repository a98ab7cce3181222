"""What is proved of a value. A declared type proves nothing: only literals, checks and tests do."""

from functools import cache
from typing import Any, NamedTuple

from rsshost.runtime.limits import SMALL
from rsshost.runtime.values import ANY, MAX_INT, MIN_INT, Kinds

# A member as it lies in a collection may also be an object of the host's, until it is admitted.
RAW: Kinds = ANY | {object}
NULL = frozenset({type(None)})
BOOL, INT, FLOAT, STRING = frozenset({bool}), frozenset({int}), frozenset({float}), frozenset({str})
ARRAY: Kinds = frozenset({list})
MAP: Kinds = frozenset({dict})
SCALAR = NULL | BOOL | INT | FLOAT | STRING | {bytes}
SEQUENCE = STRING | ARRAY | {bytes}
SIZED = SEQUENCE | MAP

# No collection in memory is longer.
MAX_LENGTH = 2**40
# A bound that moves in a loop jumps to the next of these, so that the search for it ends.
_LOWS = (0, -(2**53), MIN_INT)
_HIGHS = (2**53, MAX_INT)


class Domain(NamedTuple):
    """`low` and `high` bound it if it is an int, and `members` are the kinds within if it is an array or a map."""

    kinds: Kinds
    low: int = MIN_INT
    high: int = MAX_INT
    members: Kinds = RAW
    # Its value, as the one item, if it is a known null, bool or string.
    known: tuple[Any, ...] = ()
    # If it is a string, it has at most SMALL characters.
    is_small: bool = False
    # If it is a callable, its IRFunction, its arity and the kinds of what it captures, where those are known.
    code: tuple[Any, int, tuple[Kinds, ...]] | None = None

    @property
    def is_own_map(self) -> bool:
        """A map that the script built holds its int keys bare, and has no bare 1.0 or True to be mistaken for them."""
        return self.kinds == MAP and object not in self.members

    def join(self, other: "Domain") -> "Domain":
        """What holds of a value that is one or the other."""
        if self == other or not other.kinds:
            return self
        if not self.kinds:
            return other
        ints = [domain for domain in (self, other) if int in domain.kinds] or [UNKNOWN]
        collections = [domain for domain in (self, other) if domain.kinds - SCALAR] or [UNKNOWN]
        return Domain(
            self.kinds | other.kinds,
            min(ints[0].low, ints[-1].low),
            max(ints[0].high, ints[-1].high),
            collections[0].members | collections[-1].members,
            (),
            (self.is_small or str not in self.kinds) and (other.is_small or str not in other.kinds),
            self.code if self.code == other.code else None,
        )

    def widen(self, other: "Domain") -> "Domain":
        joined = self.join(other)
        low = next((bound for bound in _LOWS if bound <= joined.low), MIN_INT)
        high = next((bound for bound in _HIGHS if bound >= joined.high), MAX_INT)
        return joined._replace(
            low=low if joined.low < self.low else joined.low, high=high if joined.high > self.high else joined.high
        )

    def only(self, kinds: Kinds) -> "Domain":
        return self if self.kinds <= kinds else Domain(self.kinds & kinds, *self[1:])


UNKNOWN = Domain(ANY)
LENGTH = Domain(INT, 0, MAX_LENGTH)
SMALL_STRING = Domain(STRING, is_small=True)


@cache
def of_kinds(kinds: Kinds) -> Domain:
    return Domain(kinds)


def domain_of(value: object) -> Domain:
    if type(value) is int:
        return Domain(INT, value, value)
    if value is None or type(value) in (bool, str):
        return Domain(frozenset({type(value)}), known=(value,), is_small=type(value) is str and len(value) <= SMALL)
    return Domain(frozenset({type(value)})) if type(value) in ANY else UNKNOWN
