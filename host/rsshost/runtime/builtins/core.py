"""The global builtins."""

from rsshost.runtime import collections, operators
from rsshost.runtime.builtins.registry import builtin
from rsshost.runtime.builtins.template import fill_template
from rsshost.runtime.builtins.text import STRING_BYTES, char_bytes
from rsshost.runtime.display import display, join_text
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import BYTES_PER_STEP, SCANNED_PER_STEP, SHORT, Meter
from rsshost.runtime.values import KIND_NAMES, Value, describe

Array = list[Value]
Map = dict[Value, Value]


@builtin("type")
def type_name(value: Value) -> str:
    """One of `"null"`, `"bool"`, `"int"`, `"float"`, `"string"`, `"bytes"`, `"array"`, `"map"` and `"callable"`."""
    return KIND_NAMES[type(value)]


@builtin("assert", 5, pure=True, fails=True, inline="None", when=("condition",))
def assert_true(condition: bool) -> None:
    """Fails unless the condition is true."""
    if not condition:
        raise ScriptError("assertion_failed", "the condition of `assert` is false")


@builtin("print", 250)
def print_text(meter: Meter, *rest: Value) -> Value:
    """Writes one value and returns it. Given a literal template and values, writes the text and returns that."""
    text = _write(meter, rest, "")
    return rest[0] if len(rest) == 1 else text


@builtin("println", 250)
def print_line(meter: Meter, *rest: Value) -> str:
    """Writes as `print` does, then a newline. Returns the text, newline included."""
    return _write(meter, rest, "\n")


def _write(meter: Meter, arguments: tuple[Value, ...], end: str) -> str:
    if len(arguments) > 1:
        parts = fill_template(meter, arguments[0], arguments[1:])
    else:
        parts = [display(meter, value) for value in arguments]
    text = join_text(meter, [*parts, end])
    meter.charge(0 if text.isascii() else 4 * len(text))  # Making it safe for a terminal is slow.
    meter.write(text)
    return text


def _search_steps(text: str, needle: str) -> int:
    if len(needle) == 1:
        return len(text) // SCANNED_PER_STEP
    # Python's search is linear on long texts only; on short ones it may compare the needle at every position.
    return len(text) * (4 + len(needle) if len(needle) < 250 else 254) // 12


@builtin("string_contains", 25, pure=True, inline="needle in text", when=("len(text) <= 128", "len(needle) <= 32"))
def string_contains(meter: Meter, text: str, needle: str) -> bool:
    """Whether the needle occurs in the text. An empty one does."""
    meter.charge(_search_steps(text, needle))
    return needle in text


@builtin(
    "string_replace_literal",
    100,
    pure=True,
    inline="text.replace(needle, replacement)",
    when=("len(text) <= short", "len(needle) <= 32", "needle", "len(needle) >= len(replacement)"),
)
def string_replace_literal(meter: Meter, text: str, needle: str, replacement: str) -> str:
    """Replaces every match, left to right, without overlaps. An empty needle changes nothing."""
    meter.charge(_search_steps(text, needle))
    if len(needle) == 1 and not replacement and needle in text and text.isascii():
        meter.allocate(len(text))
        return text.encode().translate(None, needle.encode()).decode()  # Several times as fast with many matches.
    matches = text.count(needle) if needle else 0
    if not matches:
        meter.allocate(len(text), char_bytes(text))  # Appending to either of the two will copy it.
        return text
    meter.charge(_search_steps(text, needle) + 2 * matches)
    length = len(text) + matches * (len(replacement) - len(needle))
    meter.allocate(length, max(char_bytes(text), char_bytes(replacement)))
    return text.replace(needle, replacement)


@builtin("string_split_literal", 70, makes=str)
def string_split_literal(meter: Meter, text: str, delimiter: str) -> Array:
    """The parts between delimiters, empty ones included. An empty delimiter gives `[text]`."""
    if len(text) <= SHORT and 0 < len(delimiter) <= 4:
        parts = text.split(delimiter)
        meter.steps -= len(parts) * (STRING_BYTES // BYTES_PER_STEP) + len(text) * (1 if text.isascii() else 3)
        if meter.steps >= 0 and len(parts) <= meter.limits.size:
            return parts
    if not delimiter:
        return [collections.pay_for(meter, text)]
    meter.charge(_search_steps(text, delimiter) + len(text) * char_bytes(text) // 2)
    meter.allocate(text.count(delimiter) + 1, STRING_BYTES)
    return text.split(delimiter)


@builtin("string_lower_ascii", 40, pure=True, inline="text.lower()", when=("len(text) <= short", "text.isascii()"))
def string_lower_ascii(meter: Meter, text: str) -> str:
    """Lowers `A` to `Z`, and no other letter."""
    meter.allocate(len(text), char_bytes(text))
    if text.isascii():
        return text.lower()
    try:
        return text.encode().lower().decode()
    except UnicodeEncodeError:
        meter.charge(10 * len(text))
        return text.translate({capital: capital + 32 for capital in range(ord("A"), ord("Z") + 1)})


@builtin("len", 20, by_name=False)
def length(collection: str | bytes | Array | Map) -> int:
    """As `collection.length`."""
    return len(collection)


@builtin("count", 20, by_name=False)
def count(collection: Array | Map) -> int:
    """As `collection.length`."""
    return len(collection)


@builtin("get", 35, by_name=False)
def get(meter: Meter, collection: str | bytes | Array | Map, key: Value) -> Value:
    """As `collection[key]`."""
    return collections.index(meter, collection, key)


@builtin("has", 35, by_name=False)
def has(meter: Meter, collection: bytes | Array | Map, key: Value) -> bool:
    """As `collection.has(key)`."""
    return collections.has(meter, collection, key)


@builtin("keys", 70, by_name=False)
def keys(meter: Meter, collection: Array | Map) -> Array:
    """As `collection.keys`."""
    return collections.keys(meter, collection)


@builtin("slice", 80, by_name=False)
def slice_of(meter: Meter, sequence: str | bytes | Array, start: int, count: int) -> str | bytes | Array:
    """Up to `count` members from `start` on. Empty if either is negative."""
    end = min(start + count, len(sequence)) if start >= 0 and count > 0 else 0
    part: str | bytes | Array = collections.cut(meter, sequence, start, end)
    return part


@builtin("concat", 50, by_name=False)
def concat(meter: Meter, left: str | bytes | Array, right: str | bytes | Array) -> str | bytes | Array:
    """Joins two strings, two bytes or two arrays."""
    if type(left) is not type(right):
        raise ScriptError("type_mismatch", f"cannot join {describe(left)} and {describe(right)}")
    joined: str | bytes | Array = operators.add(meter, left, right)
    return joined


@builtin("set", 80, by_name=False)
def with_member(meter: Meter, collection: Array | Map, key: Value, value: Value) -> Array | Map:
    """A copy, after `copy[key] = value`."""
    copy: Array | Map = collections.unshare(meter, collection)
    collections.put(meter, copy, key, value)
    return copy


@builtin("array_push", 50, by_name=False)
def array_push(meter: Meter, array: Array, value: Value) -> Array:
    """A copy with the value at its end."""
    longer: Array = operators.add(meter, array, [value])
    return longer


@builtin("array_new", 30, by_name=False)
def array_new() -> Array:
    """An empty array."""
    return []


@builtin("map_new", 35, by_name=False)
def map_new() -> Map:
    """An empty map."""
    return {}
