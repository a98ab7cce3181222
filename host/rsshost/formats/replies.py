"""From whatever a call to a provider ended in to the result that the runner takes."""

import json
import math
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from rsshost.formats.parts import Json

CLOSED_EARLY = {"type": "connection_error", "message": "The stream ended before the reply did."}

# Words in the names of the exceptions of both SDKs, of their HTTP client and of Python itself.
_LOST = {"Timeout": "timeout_error", "Connection": "connection_error", "Transport": "connection_error"}
# Each server has its own words for how a reply ended. With none of these in them, it counts as cut off.
_ENDINGS = {
    "length": ("incomplete", "exceed"),
    "refusal": ("refusal", "filter", "safety", "guardrail", "prohibit", "block", "recitation"),
    "paused": ("pause", "compaction"),
    "discarded": ("error", "fail", "abort", "cancel", "timeout", "insufficient", "malformed"),
    "stop": ("stop", "end", "eos", "complete", "finish", "done", "tool", "function"),
}


def plain(value: Any) -> Any:
    """An SDK's object as the JSON that it was made from."""
    return value.to_dict(mode="json", warnings=False) if hasattr(value, "to_dict") else value


def given(fields: Mapping[str, Any], *but: str) -> Json:
    """The fields that are not null, except those named."""
    return {key: value for key, value in fields.items() if value is not None and key not in but}


def filled(fields: Mapping[str, Any], *but: str) -> Json:
    """As `given`, and without empty lists, which servers put in every reply."""
    return {key: value for key, value in given(fields, *but).items() if value != []}


def to_result(reply: object, read: Callable[[Json], Json]) -> Json:
    if isinstance(reply, BaseException):
        # OpenAI's helpers raise on a reply that is cut off or filtered, and hand it over with the exception.
        if getattr(reply, "completion", None) is None:
            return _from_exception(reply)
        reply = reply.completion  # type: ignore[attr-defined]
    body = plain(reply)
    if isinstance(body, dict) and body.get("error"):
        return failure(body, status=200)
    try:
        return read(body)
    except (AttributeError, LookupError, TypeError):
        return failure({"code": "malformed_payload", "message": f"this is not a reply of that format: {body!r:.200}"})


def success(parts: list[Json], stop_reason: str | None, **usage: int | None) -> Json:
    """A reply is finished only if the provider has given a `stop_reason`."""
    if stop_reason is None:
        return failure(CLOSED_EARLY)
    said = stop_reason.lower() or "stop"  # Snowflake's whole replies have an empty one.
    ending = next((name for name, words in _ENDINGS.items() if any(word in said for word in words)), "length")
    if ending == "discarded":
        return failure({"type": "server_error", "code": stop_reason, "message": "The provider discarded its reply."})
    if ending in ("stop", "paused") and any(part["type"] == "tool_call" for part in parts):
        ending = "tool_calls"
    response: Json = {"parts": parts} | ({"paused": True} if ending == "paused" else {"finish_reason": ending})
    if usage["input_tokens"] is not None:
        response["usage"] = {"output_tokens": 0} | given(usage)
    return {"ok": True, "response": response}


def cache_counts(details: Json | None) -> Json:
    return {name: (details or {}).get(name) for name in ("cached_tokens", "cache_write_tokens")}


def failure(body: Any, **more: Any) -> Json:
    details = body.get("error") or body if isinstance(body, dict) else body
    if not isinstance(details, dict):
        details = {"message": str(details)[:2000]}
    error = {key: details[key] for key in ("type", "code", "message", "param") if type(details.get(key)) in (str, int)}
    # Where an error comes with a 200, or in the middle of a stream, its real status may be its code.
    if more.get("status", 200) == 200 and str(error.get("code")) in map(str, range(400, 600)):
        more["status"] = int(error["code"])
    return {"ok": False, "error": _with_cause(error, details.get("metadata")) | more}


def _with_cause(error: Json, metadata: object) -> Json:
    """A router says only that the provider failed, and puts that provider's own answer in `metadata.raw`."""
    if not (isinstance(metadata, dict) and (raw := metadata.get("raw"))):
        return error
    with suppress(TypeError, ValueError):
        raw = json.loads(raw)
    cause: Json = failure(raw)["error"]
    return error | cause | {"message": f"{error.get('message', '')}: {cause.get('message', raw)}"}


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
    if isinstance(error, AssertionError | RuntimeError) and _raised_in(error).partition(".")[2].startswith(
        "lib.streaming"
    ):
        kind = "connection_error"  # That is how the SDKs' helpers say that a stream's last event never came.
    body = getattr(error, "body", None)
    status = getattr(response, "status_code", 200 if body else None)  # With only a body, it came in a stream.
    result = http_failure(body or {"type": kind}, status, getattr(response, "headers", None) or {})
    result["error"].setdefault("message", str(error))
    return result


def _raised_in(error: BaseException) -> str:
    return ["", *(frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))][-1]


def _retry_after_ms(headers: Mapping[str, str]) -> int | None:
    for name, unit_ms in ("retry-after-ms", 1), ("retry-after", 1000):
        with suppress(KeyError, ValueError, OverflowError):
            return max(0, min(math.ceil(float(headers[name]) * unit_ms), 2**53))
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0, math.ceil((mktime_tz(date) - time.time()) * 1000))
    return None
