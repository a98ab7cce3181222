"""Values on their way out to the host, and calls to the host's functions."""

from collections.abc import Callable as PythonCallable

from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import BYTES_PER_STEP, MAX_VALUE_NESTING, Meter, too_nested
from rsshost.runtime.stack import retried
from rsshost.runtime.values import Callable, Value, admit, plain_key

COLLECTION_STEPS = 50
MEMBER_STEPS = 16
TEXT_STEPS = 25  # For the room that a string takes beyond its characters.
STORED_TEXT_FACTOR = 4  # Text on its way to storage is checked, encoded and written.
# Few results are nested this deep, so few pay for being ready to start again.
RETRIED_FROM = 4
_AS_THEY_ARE = frozenset({str, bool, float, type(None), bytes})


class ExportedCallable:
    """Marks where a result held an RSS function. The function itself lives only inside its call."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, *arguments: object) -> None:
        raise TypeError(f"the RSS function {self!r} cannot be called from Python; call a `pub fn` by its name")

    def __repr__(self) -> str:
        return f"<{self.name}>"


def export(meter: Meter, value: Value, nesting: int = 0) -> Value:
    """A checked copy in plain Python data, which shares no collection with anything."""
    kind = type(value)
    if kind is not dict and kind is not list:
        value = admit(meter, value)
        kind = type(value)
        if kind is not dict and kind is not list:
            return ExportedCallable(value.name) if kind is Callable else value
    if nesting == MAX_VALUE_NESTING:
        raise too_nested()
    meter.steps -= COLLECTION_STEPS + MEMBER_STEPS * len(value)
    if meter.steps < 0:
        meter.exhausted()
    copy, has_names = value.copy(), True
    deeper = _export_afresh if nesting == RETRIED_FROM else export
    if kind is dict:
        for key, member in value.items():
            if type(key) is not str:
                has_names = False
            kind = type(member)
            if kind is not str and (member.bit_length() > 63 if kind is int else kind not in _AS_THEY_ARE):
                copy[key] = deeper(meter, member, nesting + 1)
    else:
        key = -1
        for member in value:
            key += 1
            kind = type(member)
            if kind is not str and (member.bit_length() > 63 if kind is int else kind not in _AS_THEY_ARE):
                copy[key] = deeper(meter, member, nesting + 1)
    return copy if has_names else _with_plain_keys(meter, copy)


def _export_afresh(meter: Meter, value: Value, nesting: int) -> Value:
    return retried(meter, export, meter, value, nesting)


def _with_plain_keys(meter: Meter, entries: dict[Value, Value]) -> dict[Value, Value]:
    meter.charge(COLLECTION_STEPS * len(entries))
    plain = {plain_key(meter, key): member for key, member in entries.items()}
    if len(plain) < len(entries):
        raise ScriptError("invalid_value", "the map has keys that Python takes for one, as it does 1, 1.0 and true")
    return plain


def call_host(
    meter: Meter, name: str, function: PythonCallable[..., object], cost: int, reads_all: bool, *arguments: Value
) -> Value:
    """With `reads_all`, the function's work and the room that it takes grow with the text in its arguments."""
    meter.charge(cost)
    exported = [export(meter, argument) for argument in arguments]
    if reads_all:
        exported = retried(meter, _snapshot, meter, exported, -1, STORED_TEXT_FACTOR)
    try:
        result = function(*exported)
    except Exception as error:
        raise ScriptError("host_error", f"`{name}` raised {type(error).__name__}: {error}") from error
    return admit(meter, retried(meter, _snapshot, meter, result, 0, 1))


def _snapshot(meter: Meter, value: Value, nesting: int, text_factor: int) -> Value:
    """A copy that is paid for by its whole size, since the host may have just made it, and may change it later.

    Like a context, it is checked where the script looks.
    """
    if isinstance(value, (str, bytes)):
        width = 1 if isinstance(value, bytes) or value.isascii() else 4
        meter.charge(TEXT_STEPS + len(value) * width * text_factor // BYTES_PER_STEP)
    if not isinstance(value, (dict, list, tuple)):
        return value
    if nesting == MAX_VALUE_NESTING:
        raise too_nested()
    meter.charge(2 * (COLLECTION_STEPS + MEMBER_STEPS * len(value)))
    nesting += 1
    if isinstance(value, dict):
        meter.charge(sum([TEXT_STEPS + 2 * len(key) for key in value if isinstance(key, (str, bytes))]))
        return {key: _snapshot(meter, member, nesting, text_factor) for key, member in value.items()}
    return [_snapshot(meter, member, nesting, text_factor) for member in value]
