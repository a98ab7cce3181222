"""What the Python annotations of a host function say of it in RSS. An annotation that has no counterpart says nothing.

The result is plain data, since it is part of the code cache's key.
"""

from collections import namedtuple
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from types import SimpleNamespace, UnionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # A kind of value, or "any" for `typing.Any`, with the alternatives for its members.
    Alternatives = list[tuple[str, "Alternatives"]]

# `parameters` has the name and the alternatives of each, and no alternatives stand for any value. It is None if their
# count is free.
Signature = namedtuple("Signature", ["parameters", "required", "result"])

# In this order, since a bool is an int and a string a sequence.
_KINDS = {
    type(None): "null",
    bool: "bool",
    int: "int",
    float: "float",
    str: "string",
    bytes: "bytes",
    Mapping: "map",
    Sequence: "array",
}
_MAX_DEPTH = 8  # A type can be recursive.


def signatures(functions: Mapping[str, object]) -> dict[str, Signature]:
    """Of those that have annotations."""
    return {name: found for name in sorted(functions) if callable(code := functions[name]) and (found := _read(code))}


def _read(function: Callable[..., object]) -> Signature | None:
    import inspect

    try:
        written = inspect.signature(function)
    except (ValueError, TypeError, NameError):
        return None
    annotations = [written.return_annotation, *(one.annotation for one in written.parameters.values())]
    if all(annotation is written.empty for annotation in annotations):
        return None
    inner = inspect.unwrap(function)
    inner = inspect.unwrap(inner.func) if isinstance(inner, partial) else inner
    names = getattr(inner, "__globals__", None) or getattr(inspect.getmodule(inner), "__dict__", {})
    result = [] if isinstance(inner, type) else _resolved(written.return_annotation, names)
    given = [one for one in written.parameters.values() if one.kind < one.KEYWORD_ONLY]
    # A decorator may supply arguments of its own, so a wrapped function's parameters prove nothing.
    if hasattr(function, "__wrapped__") or any(one.kind is one.VAR_POSITIONAL for one in given):
        return Signature(None, 0, result)
    # `limit: int = None` is a common way to write an optional.
    parameters = [(one.name, _resolved(one.annotation, names) if one.default is not None else []) for one in given]
    return Signature(parameters, sum(one.default is one.empty for one in given), result)


def _resolved(annotation: object, names: "dict[str, Any]") -> "Alternatives":
    from typing import get_type_hints

    with suppress(Exception):  # It is the embedder's code, and may name what only a type checker imports.
        return _alternatives(get_type_hints(SimpleNamespace(__annotations__={"it": annotation}), names)["it"], 0)
    return []


def _alternatives(annotation: "Any", depth: int) -> "Alternatives":
    from typing import Any, Literal, Union, get_args, get_origin

    origin, parts = get_origin(annotation) or annotation, get_args(annotation)
    if depth > _MAX_DEPTH or annotation is Any:
        return [] if depth else [("any", [])]
    if alias := getattr(annotation, "__supertype__", None) or getattr(annotation, "__value__", None):
        return _alternatives(alias, depth + 1)
    if origin in (Union, UnionType, Literal):
        each = [_alternatives(type(part) if origin is Literal else part, depth + 1) for part in parts]
        found = [one for some in each for one in some]
        return [one for at, one in enumerate(found) if one not in found[:at]] if all(each) else []
    origin = type(None) if origin is None else origin
    kind = next((kind for base, kind in _KINDS.items() if isinstance(origin, type) and issubclass(origin, base)), None)
    if kind == "array" and parts and parts[1:] in ((), (...,)):
        return [(kind, _alternatives(parts[0], depth + 1))]
    if kind == "map" and len(parts) == 2:
        return [(kind, _alternatives(parts[1], depth + 1))]
    return [(kind, [])] if kind else []
