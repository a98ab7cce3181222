"""RSS values are Python's own: None, bool, int, float, str, bytes, list and dict, plus Callable.

A value in a variable is *plain*: its type is exactly one of those, and an int fits 64 bits. What a list or dict holds
may be anything that the host put there, so whoever takes a member out passes it through `admit`, and a key through
`plain_key`. Nobody changes a collection that they did not make.
"""

from functools import cache
from types import NoneType

from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Meter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeAlias

    Value: TypeAlias = Any
else:
    Value = object

MIN_INT = -(2**63)
MAX_INT = 2**63 - 1


class Callable:
    """A function as a value. `code` takes the meter, the call depth, this object and then `arity` arguments."""

    __slots__ = ("arity", "captures", "code", "name")

    def __init__(self, name: str, code: Value, arity: int, *captures: Value) -> None:
        self.name = name
        self.code = code
        self.arity = arity
        self.captures = captures

    def __repr__(self) -> str:
        return f"<{self.name}>"


# A value's kind is its Python type.
# Of what a runner stores. A request puts a few more levels around a part, and a policy's result may have 200.
MAX_PAYLOAD_NESTING = 100
KIND_NAMES: dict[type, str] = {
    NoneType: "null",
    bool: "bool",
    int: "int",
    float: "float",
    str: "string",
    bytes: "bytes",
    list: "array",
    dict: "map",
    Callable: "callable",
}
Kinds = frozenset[type]
ANY: Kinds = frozenset(KIND_NAMES)
NUMBER: Kinds = frozenset({int, float})


class Key:
    """A number or bool as a map key. Python takes 1, 1.0 and True for one key; RSS has three.

    It hashes as the bare value and equals it, so it also finds a bare key: the host's, or an int that a script stored.
    """

    __slots__ = ("value",)

    def __init__(self, value: float) -> None:
        self.value = value

    def __hash__(self) -> int:
        return hash(self.value) if self.value == self.value else 0

    def __eq__(self, other: Value) -> bool:
        mine, theirs = self.value, other.value if type(other) is Key else other
        if isinstance(theirs, type(mine)) and (type(theirs) is bool) == (type(mine) is bool):
            return mine == theirs or (mine != mine and theirs != theirs)
        return False


class Misfit:
    """Stands in a context for a value that contradicts its declared type."""

    def __init__(self, message: str) -> None:
        self.message = message


def to_key(value: Value) -> Value:
    """A plain value as a dict holds it for a key."""
    kind = type(value)
    if kind is int or kind is float or kind is bool:
        return Key(value)
    if kind is list or kind is dict or kind is Callable:
        raise ScriptError("invalid_key", f"{describe(value)} cannot be a map key")
    return value


def plain_key(meter: Meter, key: object) -> Value:
    """A dict's key as a plain value."""
    value = key.value if type(key) is Key else admit(meter, key)
    to_key(value)
    return value


def admit(meter: Meter, value: Value) -> Value:
    """A member of a collection, or a value from the host, as a plain value. Its own members stay as they are."""
    kind = type(value)
    if kind is int:
        if MIN_INT <= value <= MAX_INT:
            return value
        raise ScriptError("invalid_value", f"an integer of {value.bit_length()} bits does not fit RSS's signed 64")
    if kind in KIND_NAMES:
        return value
    meter.charge(40)
    if isinstance(value, int):
        return admit(meter, int.__int__(value))
    if isinstance(value, float):
        return float.__float__(value)
    # A scan meets one object many times, and must not pay for a copy each time.
    if not hasattr(meter, "admitted"):
        meter.admitted = {}
    if id(value) not in meter.admitted:
        meter.admitted[id(value)] = value, _plain_copy(value)
    return meter.admitted[id(value)][1]


def _plain_copy(value: object) -> Value:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return bytes.__bytes__(value)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, dict):
        return dict(value)
    if type(value) is Misfit:
        raise ScriptError("type_mismatch", value.message)
    raise ScriptError("invalid_value", f"a Python {type(value).__name__} is not an RSS value")


def wrap(number: int) -> int:
    """Two's complement wrapping to 64 bits."""
    return ((number - MIN_INT) & 0xFFFF_FFFF_FFFF_FFFF) + MIN_INT


def describe(value: Value) -> str:
    """A plain value for a message, such as `the string "a"` or `a map`."""
    import json

    kind = type(value)
    if kind is str and len(value) > 60:
        value = value[:60] + "..."
    if kind in (str, int, float, bool):
        return f"the {KIND_NAMES[kind]} {json.dumps(value, ensure_ascii=False)}"
    return name_kinds(frozenset({kind}))


@cache
def name_kinds(kinds: Kinds) -> str:
    """Such as `an int or null`."""
    articles = {"null": "", "bytes": "", "int": "an ", "array": "an "}
    names = [name for kind, name in KIND_NAMES.items() if kind in kinds]
    return " or ".join(articles.get(name, "a ") + name for name in sorted(names, key="null".__eq__))
