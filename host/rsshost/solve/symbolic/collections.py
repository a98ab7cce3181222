"""Arrays and maps of any size. Each is the history of how it was made, and a read works back through that history."""

from collections.abc import Iterator
from functools import cache, cached_property, singledispatch
from typing import Any, NamedTuple

from rsshost.runtime.stack import deep
from rsshost.solve.symbolic import floats
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.terms import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Term,
    const,
    equal,
    ite,
    not_,
)
from rsshost.solve.symbolic.values import (
    ABSENT,
    JSON,
    ODD,
    WILD,
    Absent,
    Choice,
    Compound,
    Value,
    choose,
    guard_of,
    handle_of,
    merge,
    oddness_of,
    one_of,
    single,
)


class Key(NamedTuple):
    kind: type
    term: Term

    def equals(self, other: "Key") -> Term:
        if self.kind is not other.kind:
            return FALSE
        return equal(*(floats.number(key.term) if key.kind is float else key.term for key in (self, other)))


@cache
@deep
def member(collection: Any, key: Key) -> Value:
    """A map's may be Absent. An array's is meaningless outside its length."""
    if type(collection) is Choice:
        return merge(collection.test, member(collection.then, key), member(collection.otherwise, key))
    return collection.member(key)  # type: ignore[no-any-return]


def item(array: Compound, position: Term) -> Value:
    return member(array, Key(int, position))


def has(entries: Compound, key: Key) -> Term:
    return not_(guard_of(member(entries, key), Absent))


@cache
@deep
def length(collection: Any) -> Term:
    if type(collection) is Choice:
        return ite(collection.test, length(collection.then), length(collection.otherwise))
    return collection.length()  # type: ignore[no-any-return]


@cache
@deep
def keys(entries: Compound) -> Compound:
    """Of a map, in their order."""
    return keys_of(entries)


@singledispatch
def keys_of(entries: Any) -> Compound:
    return entries.keys()  # type: ignore[no-any-return]


keys_of.register(Choice, lambda one: choose(one.test, keys(one.then), keys(one.otherwise)))


class Built(Compound):
    """One that the script made from its `parts`: Terms, Values and other collections."""

    def parts(self) -> Iterator[Any]:
        yield from (value for name, value in vars(self).items() if name not in ("handle", "oddness"))

    @cached_property
    @deep
    def handle(self) -> Term:
        args = [
            part if type(part) is Term else handle_of(part) if type(part) is tuple else part.handle
            for part in self.parts()
        ]
        return t.apply(type(self).__name__, "Node", *args)

    @cached_property
    @deep
    def oddness(self) -> int:
        parts = [part for part in self.parts() if type(part) is not Term]
        return max((oddness_of(part) if type(part) is tuple else part.oddness for part in parts), default=JSON)


@cache
def built(kind: type[Built], *parts: Any) -> Compound:
    return kind(*parts)


class Items(Built):
    values: tuple[Value, ...]

    def parts(self) -> Iterator[Any]:
        return iter(self.values)

    def member(self, key: Key) -> Value:
        first, last = max(key.term.low, 0), min(key.term.high, len(self.values) - 1)
        return one_of((equal(key.term, const(at)), self.values[at]) for at in range(int(first), int(last) + 1))

    def length(self) -> Term:
        return const(len(self.values))


class Positions(Built):
    """The keys of an array."""

    count: Term

    def member(self, key: Key) -> Value:
        return single(int, key.term)

    def length(self) -> Term:
        return self.count


class Slice(Built):
    array: Compound
    start: Term
    count: Term

    def member(self, key: Key) -> Value:
        return item(self.array, t.plus(key.term, self.start))

    def length(self) -> Term:
        return self.count


class Joined(Built):
    left: Compound
    right: Compound

    def member(self, key: Key) -> Value:
        is_left = t.less(key.term, length(self.left))
        if is_left is TRUE:
            return member(self.left, key)
        later = item(self.right, t.minus(key.term, length(self.left)))
        return later if is_left is FALSE else merge(is_left, member(self.left, key), later)

    def length(self) -> Term:
        return t.plus(length(self.left), length(self.right))


class Placed(Built):
    """An array after a write, which may be just past its end."""

    array: Compound
    position: Term
    value: Value

    def member(self, key: Key) -> Value:
        is_here = equal(key.term, self.position)
        return self.value if is_here is TRUE else merge(is_here, self.value, member(self.array, key))

    def length(self) -> Term:
        return (
            t.most(length(self.array), t.plus(self.position, ONE))
            if self.position is not length(self.array)
            else t.plus(self.position, ONE)
        )


class NoEntries(Built):
    def member(self, key: Key) -> Value:
        return ABSENT

    def length(self) -> Term:
        return ZERO

    def keys(self) -> Compound:
        return items(())


class Written(Built):
    """A map after a write. An Absent value removes the key."""

    entries: Compound
    key: Key
    value: Value

    def parts(self) -> Iterator[Any]:
        yield from (self.entries, single(*self.key), self.value)

    @cached_property
    @deep
    def oddness(self) -> int:
        of_key = JSON if self.key.kind is str else WILD if self.key.kind in (float, bool) else ODD
        return max(self.entries.oddness, oddness_of(self.value), of_key)

    def member(self, key: Key) -> Value:
        is_here = key.equals(self.key)
        return self.value if is_here is TRUE else merge(is_here, self.value, member(self.entries, key))

    def length(self) -> Term:
        before, after = (ite(has(each, self.key), ONE, ZERO) for each in (self.entries, self))
        return t.most(t.plus(length(self.entries), t.minus(after, before)), ZERO)


NO_ENTRIES = built(NoEntries)


def items(values: tuple[Value, ...]) -> Compound:
    return built(Items, values)


def placed(array: Compound, position: Term, value: Value) -> Compound:
    if type(array) is Items and position.is_const and position.value >= 0:
        return items((*array.values[: position.value], value, *array.values[position.value + 1 :]))
    return built(Placed, array, position, value)


def sliced(array: Compound, start: Term, count: Term) -> Compound:
    if type(array) is Items and start.is_const and count.is_const:
        return items(array.values[start.value : start.value + count.value])
    return built(Slice, array, start, count)


def joined(left: Compound, right: Compound) -> Compound:
    if type(left) is Items and type(right) is Items:
        return items(left.values + right.values)
    return built(Joined, left, right)
