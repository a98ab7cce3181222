"""The rules for reading, making and writing collections."""

from collections.abc import Iterable

from rsshost.compile import ops
from rsshost.compile.domain import ARRAY, INT, LENGTH, MAP, NULL, RAW, SMALL_STRING, STRING, Domain
from rsshost.compile.passes.prover import RULES, Prover, Value, registered
from rsshost.runtime.limits import SMALL
from rsshost.runtime.values import Kinds

_SEQUENCES = (ARRAY, STRING, frozenset({bytes}))


def _by_key(collection: Value, key: Value) -> bool:
    return (collection.domain.kinds == MAP and key.domain.kinds == STRING) or (
        collection.domain.is_own_map and key.domain.kinds == INT
    )


def _by_position(collection: Value, key: Value) -> bool:
    return collection.domain.kinds in _SEQUENCES and key.domain.kinds == INT


def _member(collection: Value, or_else: Kinds = frozenset()) -> Domain:
    kinds = collection.domain.kinds
    if kinds == STRING:
        return SMALL_STRING._replace(kinds=STRING | or_else)
    if kinds == {bytes}:
        return Domain(INT | or_else, 0, 255)
    return Domain((RAW if kinds - ARRAY - MAP else collection.domain.members) | or_else)


def _kinds(values: Iterable[Value]) -> Kinds:
    return frozenset().union(*(value.domain.kinds for value in values))


def _is_present(p: Prover, collection: Value, key: Value) -> bool:
    if collection.domain.kinds == MAP:
        return p.is_true(ops.HAS_KEY, collection, key)
    return _is_below_length(p, collection, key) or p.is_true(ops.HAS_POSITION, collection, key)


def _is_below_length(p: Prover, collection: Value, key: Value) -> bool:
    return key.domain.low >= 0 and p.is_true(ops.BELOW, key, p.recall(ops.LENGTH, collection))


@registered(RULES, ops.PAY_FOR_KEY)
def _pay_for_key(p: Prover, key: Value) -> Value:
    """Once for all the lookups by it that one pass of a loop, or one call, makes."""
    if key.domain.kinds == STRING and not key.domain.is_small and not p.recall(ops.PAY_FOR_KEY, key, p.loop_depth):
        p.remember(p.emit(ops.PAY_FOR_KEY, key), ops.PAY_FOR_KEY, key, p.loop_depth)
    return key


@registered(RULES, ops.LENGTH)
def _length(p: Prover, collection: Value) -> Value:
    return p.emit(ops.LENGTH, collection, domain=LENGTH)


@registered(RULES, ops.HAS, ops.HAS_KEY, ops.HAS_POSITION)
def _has(p: Prover, collection: Value, key: Value) -> Value | None:
    if _by_key(collection, key) or (_by_position(collection, key) and collection.domain.kinds != STRING):
        if _is_present(p, collection, key):
            return p.constant(True)
        op = ops.HAS_KEY if collection.domain.kinds == MAP else ops.HAS_POSITION
        return p.emit(op, collection, _pay_for_key(p, key))
    if key.domain.kinds != STRING:
        return None
    p.demand(collection, MAP, "has(meter, a, d)", key)
    return p.emit(ops.HAS_KEY, collection, _pay_for_key(p, key))


@registered(RULES, ops.INDEX, ops.INDEX_BELOW, ops.FIELD)
def _index(p: Prover, collection: Value, key: Value) -> Value:
    if key.domain.kinds == STRING:
        p.demand(collection, MAP, "index(meter, a, d)", key)
    if (_by_key(collection, key) or _by_position(collection, key)) and _is_present(p, collection, key):
        return p.apply(ops.AT, collection, key)
    if earlier := p.find(ops.INDEX, collection, key):
        return earlier
    if _by_key(collection, key):
        member = p.emit(ops.FIELD, collection, _pay_for_key(p, key), domain=_member(collection))
        p.remember(member, ops.AT, collection, key)
        p.remember(p.constant(True), ops.HAS_KEY, collection, key)
    else:
        op = ops.INDEX_BELOW if _is_below_length(p, collection, key) else p.current.op
        member = p.emit(op, collection, key, domain=_member(collection))
    p.remember(member, ops.INDEX, collection, key)
    return member


@registered(RULES, ops.PEEK)
def _peek(p: Prover, collection: Value, key: Value) -> Value:
    if key.domain.kinds == STRING:
        p.expect(collection, MAP)
    if _by_key(collection, key):
        return p.apply(ops.GET, collection, key)
    if collection.domain.kinds == NULL:
        return p.constant(None)
    return p.emit(ops.PEEK, collection, key, domain=_member(collection, NULL))


@registered(RULES, ops.GET)
def _get(p: Prover, collection: Value, key: Value) -> Value:
    if _is_present(p, collection, key):
        return p.apply(ops.AT, collection, key)
    return p.emit(ops.GET, collection, _pay_for_key(p, key), domain=_member(collection, NULL))


@registered(RULES, ops.AT)
def _at(p: Prover, collection: Value, key: Value) -> Value:
    if member := p.find(ops.GET, collection, key):
        p.refine(member, member.domain.only(_member(collection).kinds))
        return member
    return p.emit(ops.AT, collection, _pay_for_key(p, key), domain=_member(collection))


@registered(RULES, ops.SLICE, ops.CUT)
def _slice(p: Prover, collection: Value, start: Value, end: Value) -> Value:
    is_small = collection.domain.is_small or 0 <= end.domain.low <= end.domain.high <= start.domain.low + SMALL
    domain = Domain(collection.domain.kinds & ops.SLICE.result, members=collection.domain.members, is_small=is_small)
    direct = _by_position(collection, start) and start.domain.low >= 0 and end.domain.kinds == INT
    return p.emit(ops.CUT if direct else ops.SLICE, collection, start, end, domain=domain)


@registered(RULES, ops.BUILD_ARRAY)
def _build_array(p: Prover, *items: Value) -> Value:
    return p.emit(ops.BUILD_ARRAY, *items, domain=Domain(ARRAY, members=_kinds(items)))


@registered(RULES, ops.BUILD_MAP, ops.RECORD, ops.SPARSE_RECORD)
def _build_map(p: Prover, *parts: Value) -> Value:
    keys, members = parts[::2], _kinds(parts[1::2])
    op = ops.SPARSE_RECORD if members & NULL else ops.RECORD
    if len(set(keys)) < len(keys) or not all(key.domain.known and key.domain.kinds == STRING for key in keys):
        op = ops.BUILD_MAP
    return p.emit(op, *parts, domain=Domain(MAP, members=members - NULL))


def _with(collection: Value, members: Kinds) -> Domain:
    return Domain(collection.domain.kinds, members=collection.domain.members | members)


@registered(RULES, ops.PUT, ops.SET_KEY)
def _put(p: Prover, collection: Value, key: Value, value: Value) -> Value:
    domain = _with(collection, value.domain.kinds)
    if collection.domain.kinds == ARRAY and key is p.recall(ops.LENGTH, collection):
        return p.emit(ops.APPEND, collection, value, domain=domain)
    if _by_key(collection, key) and not value.domain.kinds & NULL:
        return p.emit(ops.SET_KEY, collection, _pay_for_key(p, key), value, domain=domain)
    return p.emit(ops.PUT, collection, key, value, domain=domain.only(ARRAY | MAP))


@registered(RULES, ops.APPEND)
def _append(p: Prover, collection: Value, value: Value) -> Value:
    return p.emit(ops.APPEND, collection, value, domain=_with(collection, value.domain.kinds))
