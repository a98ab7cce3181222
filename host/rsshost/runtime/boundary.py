"""Values on their way out to the host, and calls to the host's functions."""

from collections.abc import Callable as PythonCallable

from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import MAX_NESTING, Meter, too_nested
from rsshost.runtime.stack import retried
from rsshost.runtime.values import Callable, Value, admit, plain_key

COLLECTION_STEPS = 50
MEMBER_STEPS = 16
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
    if nesting == MAX_NESTING:
        raise too_nested()
    meter.steps -= COLLECTION_STEPS + MEMBER_STEPS * len(value)
    if meter.steps < 0:
        meter.exhausted()
    copy, key, has_names = value.copy(), -1, True
    for member in value:
        if kind is list:
            key += 1
        else:
            key, member = member, value[member]
            has_names = has_names and type(key) is str
        member_kind = type(member)
        if member_kind not in _AS_THEY_ARE and (member_kind is not int or member.bit_length() > 63):
            if nesting == RETRIED_FROM:
                copy[key] = retried(meter, export, meter, member, nesting + 1)
            else:
                copy[key] = export(meter, member, nesting + 1)
    return copy if has_names else _with_plain_keys(meter, copy)


def _with_plain_keys(meter: Meter, entries: dict[Value, Value]) -> dict[Value, Value]:
    meter.charge(COLLECTION_STEPS * len(entries))
    plain = {plain_key(meter, key): member for key, member in entries.items()}
    if len(plain) < len(entries):
        raise ScriptError("invalid_value", "the map has keys that Python takes for one, as it does 1, 1.0 and true")
    return plain


def call_host(meter: Meter, name: str, function: PythonCallable[..., object], cost: int, *arguments: Value) -> Value:
    meter.charge(cost)
    exported = [export(meter, argument) for argument in arguments]
    try:
        result = function(*exported)
    except Exception as error:
        raise ScriptError("host_error", f"`{name}` raised {type(error).__name__}: {error}") from error
    return admit(meter, retried(meter, _snapshot, meter, result, 0))


def _snapshot(meter: Meter, value: object, nesting: int) -> object:
    """The host may change later what it returned. Like a context, the copy is checked where the script looks."""
    if not isinstance(value, (dict, list, tuple)):
        return value
    if nesting == MAX_NESTING:
        raise too_nested()
    meter.charge(COLLECTION_STEPS + 2 * MEMBER_STEPS * len(value))
    if isinstance(value, dict):
        return {key: _snapshot(meter, member, nesting + 1) for key, member in value.items()}
    return [_snapshot(meter, member, nesting + 1) for member in value]
