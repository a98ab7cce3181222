"""The rules that strict JSON adds to Python's decoder: finite numbers, no repeated key, and a limit on nesting.

Each fault has its own class of error, so that a caller can word it for its own users.
"""

import json
from collections.abc import Callable
from math import inf

from rsshost.runtime.limits import MAX_VALUE_NESTING
from rsshost.runtime.stack import afresh

Decode = Callable[[str], object]


class NotFiniteError(ValueError):
    def __init__(self, text: str) -> None:
        super().__init__(f"{text[:40]} is not a finite number")
        self.text = text


class RepeatedKeyError(ValueError):
    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key


class TooDeepError(ValueError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"nested more than {limit} levels deep")


def finite_float(text: str) -> float:
    number = float(text)
    if -inf < number < inf:
        return number
    raise NotFiniteError(text)


def decoder(
    *, parse_int: Decode = int, parse_float: Decode = finite_float, allow_repeated_keys: bool = False
) -> Decode:
    """`NaN` and `Infinity` are always refused."""
    return json.JSONDecoder(
        object_pairs_hook=None if allow_repeated_keys else _with_unique_keys,
        parse_constant=finite_float,
        parse_float=parse_float,
        parse_int=parse_int,
    ).decode


def _with_unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        for key, _ in pairs:
            if key not in entries:
                raise RepeatedKeyError(key)
            del entries[key]
    return entries


def decode_shallow(decode: Decode, text: str, limit: int = MAX_VALUE_NESTING) -> object:
    """The limit on nesting does not depend on how much of Python's stack is left."""
    try:
        value = _with_room(decode, text)
    except RecursionError:
        raise TooDeepError(limit) from None
    if text.count("[") + text.count("{") > limit and _depth(value) > limit:
        raise TooDeepError(limit)
    return value


def _with_room(decode: Decode, text: str) -> object:
    try:
        return decode(text)
    except RecursionError:
        return afresh(lambda: decode(text))


def _depth(value: object) -> int:
    depth = 0
    level = [value]
    while containers := [item for item in level if isinstance(item, (dict, list))]:
        depth += 1
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    return depth
