"""Where things are in a JSON text that is known to be valid."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

_GAP = re.compile(r"[ \t\r\n,:]*")
_read = json.JSONDecoder().raw_decode


class Member(NamedTuple):
    """Of an object or an array. In an array there is no key, and `key_start` is `start`."""

    key: str | None
    key_start: int
    start: int
    end: int


def skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def members(text: str, opening: int) -> Iterator[Member]:
    position = opening + 1
    while text[key_start := skip_gap(text, position)] not in "]}":
        key, key_end = _read(text, key_start) if text[opening] == "{" else (None, key_start)
        start = skip_gap(text, key_end)
        _, position = _read(text, start)
        yield Member(key, key_start, start, position)
