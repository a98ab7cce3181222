"""The kinds of field that a payload can have, and how an attrs class of them is read from plain data."""

from collections.abc import Callable, Collection
from typing import Annotated, Any, Generic, TypeVar, get_args

import attrs

from rsshost.runtime.strict_json import NotFiniteError, decode_shallow, decoder
from rsshost.runtime.values import MAX_INT, MIN_INT
from rsshost.storage.envelope import Refusal, quoted

Rule = Callable[[str], object]  # Raises a ValueError that says what is wrong with a string.
T = TypeVar("T")


def invalid(message: str) -> Refusal:
    return Refusal("invalid_payload", message)


def not_empty(text: str) -> None:
    if not text:
        raise ValueError("must not be empty")


def one_of(choices: Collection[str]) -> Rule:
    def rule(text: str) -> None:
        if text not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}, not {quoted(text)}")

    return rule


_decode = decoder(allow_repeated_keys=True, parse_float=float)


def is_json(text: str) -> None:
    try:
        decode_shallow(_decode, text)
    except NotFiniteError as error:
        raise ValueError(f"must be JSON text: {error.text} is not a JSON value") from None
    except ValueError as error:
        raise ValueError(f"must be JSON text: {error}") from None


NewId = Annotated[str, not_empty]
Json = Annotated[str, is_json]


def require(name: str, text: str, rule: Rule) -> None:
    try:
        rule(text)
    except ValueError as error:
        raise invalid(f"`{name}` {error}") from None


class Reader(Generic[T]):
    """Builds an attrs class from a dict, checking each field. A null is a missing field, as in RSS."""

    def __init__(self, cls: type[T]) -> None:
        self._cls = cls
        self.fields = []
        for field in attrs.fields(cls):  # type: ignore[arg-type]
            kind, rule = get_args(field.type) or (field.type, None)
            self.fields.append((field.name, kind, rule, field.default))
        self.names = [name for name, *_ in self.fields]

    def __call__(self, data: dict[Any, Any]) -> T:
        values = []
        for name, kind, rule, default in self.fields:
            value: Any = data.get(name)
            if type(value) is not kind:
                value = default if value is None and default is not attrs.NOTHING else _plain(name, kind, value)
            if kind is int:
                if not MIN_INT <= value <= MAX_INT:
                    raise invalid(f"`{name}` must fit in 64 bits")
            elif not value.isascii():
                require(name, value, _is_unicode)
            if rule:
                require(name, value, rule)
            values.append(value)
        return self._cls(*values)


def _plain(name: str, kind: type, value: object) -> str | int:
    """The plain value of a subclass, such as an enum's member."""
    if value is None:
        raise invalid(f"`{name}` is missing")
    if kind is str and isinstance(value, str):
        return str.__str__(value)
    if kind is int and isinstance(value, int) and not isinstance(value, bool):
        return int.__int__(value)
    raise invalid(f"`{name}` must be {'an int' if kind is int else 'a string'}, not {type(value).__name__}")


def _is_unicode(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ValueError(f"holds a lone surrogate at character {error.start}") from None
