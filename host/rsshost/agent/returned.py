"""What a tool returns, as the content of its result."""

import json
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import attrs

from rsshost.formats.parts import Json

MAX_ITEMS = 1_000_000  # Of a generator, which may never end. No more would fit in a message.


def as_result(value: object) -> Json:
    """`content` and `is_error`. Raises an exception if JSON cannot show the value."""
    if isinstance(value, str):
        return {"content": value}
    data = _as_data(value)
    match data:
        case {"content": [], "structuredContent": dict(structured)}:
            return {"content": json.dumps(structured, ensure_ascii=False), "is_error": data.get("isError") is True}
        case {"content": list(blocks)} if data.keys() <= _MCP_RESULT and (parts := as_parts(blocks)):
            return {"content": parts, "is_error": data.get("isError") is True}
    return {"content": as_parts(data if isinstance(data, list) else [data]) or json.dumps(data, ensure_ascii=False)}


_MCP_RESULT = {"content", "structuredContent", "isError", "resultType", "_meta"}


def as_parts(blocks: list[Any]) -> list[Json] | None:
    """Our parts, or MCP's as ours. None for a tool's records that only happen to have a `type`."""
    parts: list[Json] = []
    for block in blocks:
        match block:
            case {"type": "image", "data": str(data), "mimeType": str(kind)}:
                parts.append({"type": "image", "media_type": kind, "data": data})
            case {"type": "resource", "resource": {"text": str(text), "uri": _}}:
                parts.append({"type": "text", "text": text})
            case {"type": "resource", "resource": {"uri": _} as link} | ({"type": "resource_link", "uri": _} as link):
                parts.append({"type": "text", "text": json.dumps({key: link.get(key) for key in ("uri", "mimeType")})})
            case {"type": "audio", "data": str(), "mimeType": str()} | {"type": "text", "text": str()}:
                parts.append({key: member for key, member in block.items() if member is not None})
            case {"type": "image", "data": str(), "media_type": str()} | {"type": "image", "url": str()}:
                parts.append(block)
            case _:
                return None
    return parts


def listed(items: Iterable[object]) -> list[object]:
    return list(islice(items, MAX_ITEMS + 1))


def _as_data(value: object) -> Any:
    try:
        text = json.dumps(value)
    except TypeError:  # Only then is Pydantic worth its import.
        from pydantic_core import to_jsonable_python

        try:
            text = json.dumps(to_jsonable_python(value, by_alias=True, fallback=_nearest))
        except UnicodeDecodeError:
            text = json.dumps(to_jsonable_python(value, by_alias=True, fallback=_nearest, bytes_mode="base64"))
    data = json.loads(text, parse_constant=str)
    if isinstance(data, list) and len(data) > MAX_ITEMS:
        raise ValueError(f"it has over {MAX_ITEMS:,} items")
    return data


def _nearest(value: Any) -> object:
    """For what Pydantic does not know: database rows, arrays, tables and the like. Never a `repr`."""
    for method in "_asdict", "tolist", "to_dict":
        if hasattr(value, method):
            return getattr(value, method)()
    if attrs.has(type(value)):
        return attrs.asdict(value, recurse=False)
    if isinstance(value, Iterable):
        with suppress(AttributeError):
            return {key: value[key] for key in value.keys()}  # type: ignore[attr-defined,index]  # noqa: SIM118
        return listed(value)
    if not any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]) or isinstance(value, BaseException):
        return f"({type(value).__name__})"
    return str(value)
