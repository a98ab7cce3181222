"""Models of the ops that read, make and write strings, bytes, arrays and maps."""

from collections.abc import Callable
from functools import partial
from types import NoneType
from typing import Any

from rsshost.compile import ops
from rsshost.runtime.values import Callable as Function
from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import equality
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.operators import PERIOD, SEQUENCES, TEXTS, boolean, by_kind, model, require
from rsshost.solve.symbolic.state import OUTSIDE
from rsshost.solve.symbolic.terms import ONE, ZERO, Term, and_, const, ite, not_
from rsshost.solve.symbolic.values import (
    ABSENT,
    JSON,
    NULL,
    Absent,
    Case,
    Fail,
    Value,
    each_case,
    guard_of,
    handle_of,
    merge,
    only,
    payload_of,
    single,
    without,
)


def size(kind: type, collection: Any) -> Term:
    return t.length(collection) if kind in TEXTS else c.length(collection)


@model(ops.LENGTH)
def _length(fail: Fail, collection: Value) -> Value:
    return each_case(only(collection, dict, *SEQUENCES), lambda case: single(int, size(case.kind, case.payload)))


def _by_key(fail: Fail, key: Value, work: Callable[[c.Key], Value]) -> Value:
    fail(guard_of(key, list, dict, Function), "invalid_key")
    return each_case(without(key, list, dict, Function), lambda case: work(c.Key(case.kind, case.payload)))


def _is_inside(kind: type, sequence: Any, position: Term) -> Term:
    return and_(t.at_most(ZERO, position), t.less(position, size(kind, sequence)))


def _at(kind: type, sequence: Any, position: Term) -> Value:
    if kind is list:
        return c.item(sequence, position)
    one = t.substring(sequence, t.most(position, ZERO), ite(_is_inside(kind, sequence, position), ONE, ZERO))
    if kind is str:
        return single(str, one)
    return single(int, const(ord(one.value or "\0")) if one.is_const else t.apply("byte", "Int", one, low=0, high=255))


@model(ops.HAS)
def _has(fail: Fail, collection: Value, key: Value) -> Value:
    def has(fail: Fail, kind: type, payload: Any) -> Value:
        if kind is dict:
            return _by_key(fail, key, lambda key: boolean(c.has(payload, key)))
        return each_case(require(fail, key, int), lambda at: boolean(_is_inside(kind, payload, at.payload)))

    return by_kind(fail, require(fail, collection, dict, list, bytes), has)


@model(ops.INDEX, ops.AT)
def _index(fail: Fail, collection: Value, key: Value) -> Value:
    def index(fail: Fail, kind: type, payload: Any) -> Value:
        if kind is dict:
            found = _by_key(fail, key, partial(c.member, payload))
            if is_optional := payload_of(found, Absent):
                fail(guard_of(found, Absent), ite(is_optional, const("key_not_found"), const(OUTSIDE)))
            return without(found, Absent)
        if not (position := payload_of(require(fail, key, int), int)):
            return ()
        fail(not_(_is_inside(kind, payload, position)), "index_out_of_bounds")
        return _at(kind, payload, position)

    return by_kind(fail, require(fail, collection, dict, *SEQUENCES), index)


@model(ops.PEEK, ops.GET)
def _peek(fail: Fail, collection: Value, key: Value) -> Value:
    def peek(fail: Fail, kind: type, payload: Any) -> Value:
        if kind is dict:
            found = _by_key(fail, key, partial(c.member, payload))
            return found and merge(guard_of(found, Absent), NULL, without(found, Absent))
        if kind not in (list, str) or not (position := payload_of(key, int)):
            return NULL
        return merge(and_(guard_of(key, int), _is_inside(kind, payload, position)), _at(kind, payload, position), NULL)

    return by_kind(fail, collection, peek)


@model(ops.KEYS)
def _keys(fail: Fail, collection: Value) -> Value:
    def keys(case: Case) -> Value:
        return single(list, c.keys(case.payload) if case.kind is dict else c.built(c.Positions, c.length(case.payload)))

    return each_case(require(fail, collection, dict, list), keys)


@model(ops.LOOP_KEYS)
def _loop_keys(fail: Fail, entries: Value) -> Value:
    names = c.keys(payload_of(entries, dict))
    if (count := c.length(names).high) <= equality.SHORT:
        for at in map(const, range(int(count))):
            fail(and_(t.less(at, c.length(names)), not_(guard_of(c.item(names, at), str))), "invalid_key")
    elif names.oddness != JSON or payload_of(entries, dict).oddness != JSON:
        fail(t.apply("has a key that is no string", "Bool", handle_of(entries)), "invalid_key")
    return single(list, names)


@model(ops.SLICE)
def _slice(fail: Fail, sequence: Value, *bounds: Value) -> Value:
    sequence = require(fail, sequence, *SEQUENCES)
    start, end = (payload_of(require(fail, bound, int), int) for bound in bounds)

    def cut(case: Case) -> Value:
        total = size(case.kind, case.payload)
        first = t.least(t.most(start, ZERO), total)
        last = t.within(ite(t.less(end, ZERO), t.plus(total, end), t.least(end, total)), -PERIOD, total.high)
        count = ite(t.less(start, ZERO), ZERO, t.most(t.minus(last, first), ZERO))
        if case.kind is list:
            return single(list, c.sliced(case.payload, first, count))
        return single(case.kind, t.substring(case.payload, first, count, is_rest=end.low >= total.high))

    return each_case(sequence, cut) if start and end else ()


@model(ops.BUILD_ARRAY)
def _build_array(fail: Fail, *members: Value) -> Value:
    return single(list, c.items(members))


@model(ops.BUILD_MAP)
def _build_map(fail: Fail, *keys_and_members: Value) -> Value:
    entries = single(dict, c.NO_ENTRIES)
    for key, member in zip(keys_and_members[::2], keys_and_members[1::2], strict=True):
        entries = _put(fail, entries, key, member)
    return entries


@model(ops.PUT, ops.PUT_WITHIN_SIZE)
def _put(fail: Fail, collection: Value, key: Value, member: Value) -> Value:
    def put(fail: Fail, kind: type, payload: Any) -> Value:
        if kind is dict:
            stored = merge(guard_of(member, NoneType), ABSENT, without(member, NoneType))
            return _by_key(fail, key, lambda key: single(dict, c.built(c.Written, payload, key, stored)))
        if not (position := payload_of(require(fail, key, int), int)):
            return ()
        fail(not_(t.between(ZERO, position, c.length(payload))), "index_out_of_bounds")
        return single(list, c.placed(payload, position, member))

    return by_kind(fail, require(fail, collection, dict, list), put)


@model(ops.TAKE)
def _take(fail: Fail, collection: Value, key: Value) -> Value:
    emptied = _put(lambda *_: None, collection, key, NULL)
    return merge(guard_of(collection, dict, list), emptied, without(collection, dict, list))
