"""From whatever a call to a provider ended in to the result that the runner takes."""

import inspect
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from rsshost.formats.parts import Json

Provider = Callable[[Mapping[str, Any]], Any]

# Words in the names of the exceptions of both SDKs, of their HTTP client and of Python itself.
_LOST = {"Timeout": "timeout_error", "Connection": "connection_error", "Transport": "connection_error"}


def plain(value: Any) -> Any:
    """An SDK's object as the JSON that it was made from."""
    return value.to_dict(mode="json", warnings=False) if hasattr(value, "to_dict") else value


def given(fields: Mapping[str, Any], *but: str) -> Json:
    """The fields that are not null, except those named."""
    return {key: value for key, value in fields.items() if value is not None and key not in but}


def to_result(reply: object, read: Callable[[Json], Json]) -> Json:
    if isinstance(reply, BaseException):
        return _from_exception(reply)
    body = plain(reply)
    if isinstance(body, dict) and body.get("error"):
        return failure(body)
    try:
        return read(body)
    except (AttributeError, LookupError, TypeError):
        return failure({"code": "malformed_payload", "message": f"this is not a reply of that format: {body!r:.200}"})


def success(parts: list[Json], ending: str | None, input_tokens: int | None, output_tokens: int | None) -> Json:
    """`ending` is "length", "refusal", or None for a reply that came to its end."""
    has_calls = any(part["type"] == "tool_call" for part in parts)
    response: Json = {"parts": parts, "finish_reason": ending or ("tool_calls" if has_calls else "stop")}
    if input_tokens is not None:
        response["usage"] = {"input_tokens": input_tokens, "output_tokens": output_tokens or 0}
    return {"ok": True, "response": response}


def failure(body: Any, **more: Any) -> Json:
    details = body.get("error") or body if isinstance(body, dict) else body
    if not isinstance(details, dict):
        details = {"message": str(details)[:2000]}
    error = {key: details[key] for key in ("type", "code", "message", "param") if type(details.get(key)) in (str, int)}
    # Where an error comes with a 200, or in the middle of a stream, its real status may be its code.
    if more.get("status", 200) == 200 and str(error.get("code")) in map(str, range(400, 600)):
        more["status"] = int(error["code"])
    return {"ok": False, "error": error | more}


def http_failure(body: Any, status: int | None, headers: Mapping[str, str]) -> Json:
    headers = {name.lower(): value for name, value in headers.items()}
    facts = {
        "status": status,
        "request_id": headers.get("request-id") or headers.get("x-request-id"),
        "retry_after_ms": _retry_after_ms(headers),
        "should_retry": {"true": True, "false": False}.get(headers.get("x-should-retry", "")),
    }
    return failure(body, **given(facts))


def _from_exception(error: BaseException) -> Json:
    response = getattr(error, "response", None)
    lineage = " ".join(kind.__name__ for kind in type(error).__mro__)
    kind = next((kind for word, kind in _LOST.items() if word in lineage), type(error).__name__)
    body = getattr(error, "body", None) or {"type": kind}
    result = http_failure(body, getattr(response, "status_code", None), getattr(response, "headers", None) or {})
    result["error"].setdefault("message", str(error))
    return result


def _retry_after_ms(headers: Mapping[str, str]) -> int | None:
    for name, unit_ms in ("retry-after-ms", 1), ("retry-after", 1000):
        with suppress(KeyError, ValueError, OverflowError):
            return max(0, min(math.ceil(float(headers[name]) * unit_ms), 2**53))
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0, math.ceil((mktime_tz(date) - time.time()) * 1000))
    return None


def to_provider(
    create: Callable[..., Any], more: Json, request: Callable[[Any], Json], result: Callable[[object], Json]
) -> Provider:
    if not callable(create):
        raise TypeError(f"create must be the SDK's function, such as client.messages.create, not {create!r:.80}")

    async def awaited(reply: Awaitable[object]) -> Json:
        try:
            return result(await reply)
        except Exception as error:
            return result(error)

    def call(asked: Mapping[str, Any]) -> Any:
        try:
            reply = create(**request(asked) | more)
        except Exception as error:
            return result(error)
        return awaited(reply) if inspect.isawaitable(reply) else result(reply)

    async def acall(asked: Mapping[str, Any]) -> Any:
        answer = call(asked)
        return await answer if inspect.isawaitable(answer) else answer

    # The SDKs wrap their async functions in plain ones.
    return acall if inspect.iscoroutinefunction(inspect.unwrap(create)) else call
