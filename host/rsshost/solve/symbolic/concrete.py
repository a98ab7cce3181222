"""Between symbolic values and the runtime's own, so that a builtin with known arguments is simply called."""

from contextlib import suppress
from typing import Any

from rsshost.runtime.limits import new_meter
from rsshost.runtime.values import Callable, plain_key, to_key
from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import floats
from rsshost.solve.symbolic.terms import Term, const
from rsshost.solve.symbolic.values import ABSENT, Value, scalar, single


class NotKnownError(Exception):
    """The value depends on the context."""


def lift(value: Any) -> Value:
    if type(value) is list:
        return single(list, c.items(tuple(map(lift, value))))
    if type(value) is not dict:
        return scalar(value)
    entries = c.NO_ENTRIES
    for key, member in value.items():
        [(kind, _, term)] = scalar(plain_key(new_meter(), key))
        entries = c.built(c.Written, entries, c.Key(kind, term), lift(member))
    return single(dict, entries)


def concrete(value: Value) -> Any:
    if len(value) != 1 or value == ABSENT or value[0].kind is Callable:
        raise NotKnownError
    [(kind, _, payload)] = value
    if kind is list or kind is dict:
        listed = payload if kind is list else c.keys(payload)
        members = [c.item(listed, const(at)) for at in range(_known(c.length(listed)))]
        if kind is list:
            return [*map(concrete, members)]
        return {_key(key): concrete(c.member(payload, c.Key(key[0].kind, key[0].payload))) for key in members}
    known = _known(payload)
    return (
        floats.value_of(known)
        if kind is float
        else known.encode("latin-1")
        if kind is bytes
        else known
        if kind in (bool, int, str)
        else None
    )


def is_known(value: Value) -> bool:
    with suppress(NotKnownError):
        concrete(value)
        return True
    return False


def _key(key: Value) -> Any:
    return to_key(concrete(key))


def _known(term: Term) -> Any:
    if not term.is_const:
        raise NotKnownError
    return term.value
