"""Decoding JSON within a limit on nesting that does not depend on how much of Python's stack is left."""

from collections.abc import Callable

from rsshost.runtime.limits import MAX_NESTING
from rsshost.runtime.stack import afresh


class TooDeepError(ValueError):
    def __init__(self, limit: int = MAX_NESTING) -> None:
        super().__init__(f"nested more than {limit} levels deep")


def decode_shallow(decode: Callable[[str], object], text: str, limit: int = MAX_NESTING) -> object:
    try:
        value = _with_room(decode, text)
    except RecursionError:
        raise TooDeepError(limit) from None
    if text.count("[") + text.count("{") > limit and _depth(value) > limit:
        raise TooDeepError(limit)
    return value


def _with_room(decode: Callable[[str], object], text: str) -> object:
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
