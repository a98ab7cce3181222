"""Values that the script did not make: the context, and what a loose model gives.

One takes shape as the policy reads it. A member that nobody reads is in no formula.
"""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from types import NoneType
from typing import Any, NamedTuple

from rsshost.checker.facts import run_time_kinds
from rsshost.checker.shapes import PLAIN, UNKNOWN, Shape, array_of
from rsshost.runtime import values as runtime
from rsshost.solve import conforming
from rsshost.solve.symbolic import floats
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.collections import (
    Built,
    Key,
    Slice,
    Written,
    built,
    has,
    item,
    keys,
    keys_of,
    length,
    placed,
)
from rsshost.solve.symbolic.terms import (
    MAX_LENGTH,
    ONE,
    TRUE,
    ZERO,
    Term,
    and_,
    const,
    equal,
    implies,
    not_,
    or_,
)
from rsshost.solve.symbolic.values import (
    ABSENT,
    JSON,
    KINDS,
    ODD,
    REQUIRED,
    Absent,
    Case,
    Compound,
    UnsupportedError,
    Value,
    choose,
    oddness_of,
    single,
)


class Known(NamedTuple):
    """What is known of an unknown value and its members."""

    shape: Shape = UNKNOWN
    oddness: int = JSON
    # The most items in an array, then in an array inside that, and so on. The last applies to all deeper ones.
    sizes: tuple[int, ...] = (MAX_LENGTH,)

    @property
    def kinds(self) -> list[type]:
        allowed = {*conforming.kinds_of(self.shape), *(() if self.oddness == JSON else run_time_kinds(self.shape))}
        return [kind for kind in KINDS if kind in allowed]


def kind_of(node: Term) -> Term:
    """As an index into KINDS."""
    return t.apply("kind", "Int", node, low=0, high=len(KINDS) - 1)


def unknown(node: Term, known: Known, kinds: list[type] | None = None) -> Value:
    """The value that a Node stands for. Each Node must always be opened in the same way."""
    kinds = known.kinds if kinds is None else kinds
    if not kinds:
        raise UnsupportedError(f"a value of type `{known.shape}` has no model")
    guards = [equal(kind_of(node), const(KINDS.index(kind))) for kind in kinds]
    node.facts = lambda _: [or_(*guards)]
    cases = zip(kinds, guards if kinds[1:] else [TRUE], strict=False)
    return tuple(Case(kind, guard, _payload(node, kind, known)) for kind, guard in cases)


class Form(NamedTuple):
    """What a value may be."""

    kinds: tuple[type, ...]
    oddness: int
    # Of the items, if it is an array of one kind.
    shape: Shape = UNKNOWN

    def unknown(self, node: Term) -> Value:
        return unknown(node, Known(self.shape, self.oddness), [*self.kinds])


def form_of(*values: Value) -> Form:
    kinds = {case.kind for value in values for case in value}
    oddness = max(map(oddness_of, values))
    return Form(
        tuple(kind for kind in KINDS if kind in kinds), oddness, _shape_of(values) if kinds == {list} else UNKNOWN
    )


def _shape_of(values: Iterable[Value], levels: int = 2) -> Shape:
    cases = [case for value in values for case in value]
    kinds = {case.kind for case in cases}
    if kinds == {list} and levels:
        return array_of(_shape_of([item(case.payload, _ANY_POSITION) for case in cases], levels - 1))
    return PLAIN[runtime.KIND_NAMES[kinds.pop()]] if len(kinds) == 1 and kinds <= {bool, int, str, dict} else UNKNOWN


_ANY_POSITION = t.apply("any position", "Int", low=0, high=MAX_LENGTH)


def _payload(node: Term, kind: type, known: Known) -> Any:
    if kind is int:
        return t.apply("int", "Int", node, low=runtime.MIN_INT, high=runtime.MAX_INT)
    if kind is float:
        return floats.unknown("json float" if known.oddness == JSON else "float", node, is_json=known.oddness == JSON)
    if kind in (bool, str, bytes):
        return t.apply(kind.__name__, "Bool" if kind is bool else "String", node)
    return TRUE if kind in (NoneType, Absent) else _opaque(node, kind, known)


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
        *present, absent = unknown(node, known, [*known.kinds, Absent])
        is_required = conforming.is_required(self.known.shape, name)
        return (*present, absent._replace(payload=REQUIRED) if is_required else absent)

    def length(self) -> Term:
        if self.kind is dict:
            return t.apply("size", "Int", self.node, low=0, high=MAX_LENGTH)
        least, most = conforming.lengths_of(self.known.shape)
        return t.apply("length", "Int", self.node, low=least, high=max(least, min(most, self.known.sizes[0])))

    def keys(self) -> Compound:
        return built(KeysOf, self) if self.known.oddness == JSON else _unknown_keys(self)


_opaque = cache(Opaque)


@keys_of.register
def _after_a_write(written: Written) -> Compound:
    """Once a key is removed, the order of the rest is not followed."""
    had, has_now, earlier = has(written.entries, written.key), has(written, written.key), keys(written.entries)
    kept = choose(and_(not_(had), has_now), placed(earlier, length(earlier), single(*written.key)), earlier)
    return choose(and_(had, not_(has_now)), _unknown_keys(written), kept)  # type: ignore[no-any-return]


def _unknown_keys(entries: Compound) -> Compound:
    known = Known(array_of(PLAIN["string"]) if entries.oddness == JSON else PLAIN["array"], entries.oddness)
    [(_, _, array)] = unknown(t.apply(("keys", known), "Node", entries.handle), known)
    return built(Slice, array, ZERO, length(entries))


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
