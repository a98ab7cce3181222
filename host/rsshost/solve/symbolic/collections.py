"""Arrays and maps of any size. Each is the history of how it was made, and a read works back through that history.

So a context takes shape as the policy reads it: a member that nobody reads is in no formula.
"""

from collections.abc import Iterator
from functools import cache, cached_property, singledispatch
from types import NoneType
from typing import Any, NamedTuple

from attrs import frozen

from rsshost.checker.facts import run_time_kinds
from rsshost.checker.shapes import PLAIN, UNKNOWN, Shape, array_of
from rsshost.runtime import values as runtime
from rsshost.runtime.stack import deep
from rsshost.solve import conforming
from rsshost.solve.symbolic import floats
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.terms import (
    FALSE,
    MAX_LENGTH,
    ONE,
    TRUE,
    ZERO,
    Term,
    and_,
    const,
    equal,
    implies,
    ite,
    not_,
    or_,
)
from rsshost.solve.symbolic.values import (
    ABSENT,
    JSON,
    KINDS,
    ODD,
    WILD,
    Absent,
    Case,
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
def member(collection: Compound, key: Key) -> Value:
    """A map's may be Absent. An array's is meaningless outside its length."""
    return _member(collection, key)


def item(array: Compound, position: Term) -> Value:
    return member(array, Key(int, position))


def has(entries: Compound, key: Key) -> Term:
    return not_(guard_of(member(entries, key), Absent))


@cache
@deep
def length(collection: Compound) -> Term:
    return _length(collection)


@cache
@deep
def keys(entries: Compound) -> Compound:
    """Of a map, in their order."""
    return _keys(entries)


@singledispatch
def _member(collection: Any, key: Key) -> Value:
    return collection.member(key)  # type: ignore[no-any-return]


@singledispatch
def _length(collection: Any) -> Term:
    return collection.length()  # type: ignore[no-any-return]


@singledispatch
def _keys(entries: Any) -> Compound:
    return entries.keys()  # type: ignore[no-any-return]


_member.register(Choice, lambda one, key: merge(one.test, member(one.then, key), member(one.otherwise, key)))
_length.register(Choice, lambda one: ite(one.test, length(one.then), length(one.otherwise)))
_keys.register(Choice, lambda one: choose(one.test, keys(one.then), keys(one.otherwise)))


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


@frozen(eq=False, slots=False)
class Items(Built):
    values: tuple[Value, ...]

    def parts(self) -> Iterator[Any]:
        return iter(self.values)

    def member(self, key: Key) -> Value:
        first, last = max(key.term.low, 0), min(key.term.high, len(self.values) - 1)
        return one_of((equal(key.term, const(at)), self.values[at]) for at in range(int(first), int(last) + 1))

    def length(self) -> Term:
        return const(len(self.values))


@frozen(eq=False, slots=False)
class Positions(Built):
    """The keys of an array."""

    count: Term

    def member(self, key: Key) -> Value:
        return single(int, key.term)

    def length(self) -> Term:
        return self.count


@frozen(eq=False, slots=False)
class Slice(Built):
    array: Compound
    start: Term
    count: Term

    def member(self, key: Key) -> Value:
        return item(self.array, t.plus(key.term, self.start))

    def length(self) -> Term:
        return self.count


@frozen(eq=False, slots=False)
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


@frozen(eq=False, slots=False)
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


@frozen(eq=False, slots=False)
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

    def keys(self) -> Compound:
        had, has_now, earlier = has(self.entries, self.key), has(self, self.key), keys(self.entries)
        kept = choose(and_(not_(had), has_now), placed(earlier, length(earlier), single(*self.key)), earlier)
        return choose(and_(had, not_(has_now)), _unknown_keys(self), kept)  # type: ignore[no-any-return]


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


# Unknown values


class Known(NamedTuple):
    """What is known of an unknown value and its members."""

    shape: Shape = UNKNOWN
    oddness: int = JSON
    # The most items in an array, then in an array inside that, and so on. The last applies to all deeper ones.
    sizes: tuple[int, ...] = (MAX_LENGTH,)

    @property
    def kinds(self) -> list[type]:
        allowed = conforming.kinds_of(self.shape) if self.oddness == JSON else run_time_kinds(self.shape)
        return [kind for kind in KINDS if kind in allowed]


def kind_of(node: Term) -> Term:
    """As an index into KINDS."""
    return t.apply("kind", "Int", node, low=0, high=len(KINDS) - 1)


def unknown(node: Term, known: Known, kinds: list[type] | None = None, facts: t.Facts = lambda _: ()) -> Value:
    """The value that a Node stands for. Each Node must always be opened in the same way."""
    kinds = known.kinds if kinds is None else kinds
    guards = [equal(kind_of(node), const(KINDS.index(kind))) for kind in kinds]
    node.facts = lambda _: [or_(*guards), *facts(node)]
    cases = zip(kinds, guards if kinds[1:] else [TRUE], strict=False)
    return tuple(Case(kind, guard, _payload(node, kind, known)) for kind, guard in cases)


def _payload(node: Term, kind: type, known: Known) -> Any:
    if kind is int:
        return t.apply("int", "Int", node, low=runtime.MIN_INT, high=runtime.MAX_INT)
    if kind is float:
        return floats.unknown("json float" if known.oddness == JSON else "float", node, is_json=known.oddness == JSON)
    if kind in (bool, str, bytes):
        return t.apply(kind.__name__, "Bool" if kind is bool else "String", node)
    return TRUE if kind in (NoneType, Absent) else _opaque(node, kind, known)


@frozen(eq=False, slots=False)
class Opaque(Compound):
    node: Term
    kind: type
    known: Known

    @cached_property
    def handle(self) -> Term:
        return t.apply(("opened", self.kind), "Node", self.node)

    @cached_property
    def oddness(self) -> int:
        return max(self.known.oddness, ODD if self.kind is runtime.Callable else JSON)

    def member(self, key: Key) -> Value:
        name = key.term.value if key.term.is_const else None
        known = self.known._replace(shape=conforming.member_shape(self.known.shape, name))
        if self.kind is list:
            inner = known._replace(sizes=known.sizes[1:] or known.sizes)
            return unknown(t.apply("item", "Node", self.node, key.term), inner)
        if key.kind is not str and known.oddness == JSON:
            return ABSENT
        node = t.apply("member" if key.kind is str else ("member", key.kind), "Node", self.node, key.term)
        return unknown(node, known, known.kinds + [Absent] * (not conforming.is_required(self.known.shape, name)))

    def length(self) -> Term:
        if self.kind is dict:
            return t.apply("size", "Int", self.node, low=0, high=MAX_LENGTH, facts=self._has_required_fields)
        least, most = conforming.lengths_of(self.known.shape)
        return t.apply("length", "Int", self.node, low=least, high=max(least, min(most, self.known.sizes[0])))

    def _has_required_fields(self, size: Term) -> Iterator[Term]:
        for name in conforming.fields_of(self.known.shape):
            yield _is_listed(t.apply("member", "Node", self.node, const(name)), size)
            self.member(Key(str, const(name)))

    def keys(self) -> Compound:
        return built(KeysOf, self) if self.known.oddness == JSON else _unknown_keys(self)


_opaque = cache(Opaque)


def _unknown_keys(entries: Compound) -> Compound:
    known = Known(array_of(PLAIN["string"]) if entries.oddness == JSON else PLAIN["array"], entries.oddness)
    [(_, _, array)] = unknown(t.apply(("keys", known), "Node", entries.handle), known)
    return built(Slice, array, ZERO, length(entries))


@frozen(eq=False, slots=False)
class KeysOf(Built):
    """Of an unknown JSON object. Each key has one place, and each place one key."""

    entries: Opaque

    def member(self, key: Key) -> Value:
        node, position = self.entries.node, key.term

        def facts(name: Term) -> Iterator[Term]:
            is_listed = and_(has(self.entries, Key(str, name)), equal(_place_of(node, name), position))
            yield implies(t.between(ZERO, position, t.minus(length(self), ONE)), is_listed)

        return single(str, t.apply("key", "String", node, position, facts=facts))

    def length(self) -> Term:
        return length(self.entries)


def _place_of(node: Term, name: Term) -> Term:
    return t.apply("place", "Int", node, name, low=0, high=MAX_LENGTH)


def _is_listed(read: Term, size: Term) -> Term:
    node, name = read.args
    place = _place_of(node, name)
    is_listed = and_(t.less(place, size), equal(t.apply("key", "String", node, place), name))
    return or_(equal(kind_of(read), const(KINDS.index(Absent))), is_listed)


def listing_facts(cone: list[Term]) -> Iterator[Term]:
    """A member that is there counts toward its map's size, and is among its keys. Few formulas need to know."""
    applied = [term for term in cone if term.op == "apply"]
    sizes = {term.args[0]: term for term in applied if term.value == "size"}
    yield from (
        _is_listed(term, sizes[term.args[0]]) for term in applied if term.value == "member" and term.args[0] in sizes
    )
