"""Values as RSS source."""

import math
import re
from collections.abc import Iterator

from rsshost.runtime.display import float_text
from rsshost.runtime.values import Value
from rsshost.syntax import tables

# A longer literal would take noticeable time to compile, and a deeper one might pass the limit on nesting.
MAX_LITERAL = 2000
MAX_LITERAL_BRACKETS = 100

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(0x20), *range(0x7F, 0xA0))}
_ESCAPES |= {ord("\n"): r"\n", ord("\r"): r"\r", ord("\t"): r"\t", ord("\\"): r"\\", ord('"'): r"\""}
_BYTE_ESCAPES = _ESCAPES | {code: f"\\x{code:02x}" for code in range(0xA0, 0x100)}


def written(value: Value) -> str:
    if isinstance(value, dict):
        entries = ", ".join(f"{_key(key)}: {written(member)}" for key, member in value.items())
        return f"{{ {entries} }}" if entries else "{}"
    if isinstance(value, list):
        return f"[{', '.join([written(item) for item in value])}]"
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPES)}"'
    if isinstance(value, bytes):
        return f'b"{value.decode("latin-1").translate(_BYTE_ESCAPES)}"'
    if isinstance(value, float):
        return float_text(value) + ".0" * value.is_integer()
    return "null" if value is None else str(value).lower() if isinstance(value, int) else repr(value)


def _key(key: Value) -> str:
    text = (
        key if isinstance(key, str) and _NAME.fullmatch(key) and key not in tables.load().fixed_types else written(key)
    )
    return f"[{text}]" if text.startswith("-") else text


def literal(value: Value) -> str | None:
    """Short source that gives exactly this value, if there is any."""
    for count, part in enumerate(parts(value)):
        drops_a_key = isinstance(part, dict) and None in part.values()
        if drops_a_key or count > MAX_LITERAL or (isinstance(part, float) and not math.isfinite(part)):
            return None
    text = written(value)
    return text if len(text) <= MAX_LITERAL and text.count("[") + text.count("{") <= MAX_LITERAL_BRACKETS else None


def parts(value: Value) -> Iterator[Value]:
    """The value and all in it."""
    pending = [value]
    while pending:
        yield (part := pending.pop())
        pending += [*part, *part.values()] if isinstance(part, dict) else part if isinstance(part, list) else ()
