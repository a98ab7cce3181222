"""Turning what the embedder hands in into messages. All is checked here, before any of it is stored."""

import json
import math
from typing import Any
from uuid import uuid4

import attrs

from rsshost.agent.outcome import Json, Rejection
from rsshost.storage.sizes import MAX_JSON_FIELD


@attrs.frozen
class Message:
    """The fields of `message.append` that say what a message holds."""

    role: str
    content_json: str
    metadata_json: str = "{}"
    tool_call_id: str = ""


def encode(value: object, what: str) -> str:
    """JSON text that storage will accept."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        size = len(text.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise Rejection("invalid_payload", f"{what} is not JSON data: {error}") from None
    if size > MAX_JSON_FIELD:
        raise Rejection("payload_too_large", f"{what} takes {size:,} bytes, and storage allows {MAX_JSON_FIELD:,}")
    return text


def message(role: str, parts: list[Json], what: str, **metadata: object) -> Message:
    call_id = parts[0].get("tool_call_id", "") if role == "tool" and parts else ""
    return Message(role, encode(parts, what), encode(metadata, what), call_id)


def user_message(text: object) -> Message:
    if not isinstance(text, str) or not text.strip():
        raise Rejection("invalid_message", "a message must be a string that is not blank")
    return message("user", [{"type": "text", "text": text}], "the message")


def provider_result(result: object) -> Json:
    if not isinstance(result, dict) or not isinstance(result.get("ok"), bool):
        raise Rejection("invalid_result", "provider.call awaits {ok: true, response} or {ok: false, error}")
    encode(result, "the provider's result")
    if result["ok"]:
        _check_types(_typed(result.get("response"), dict, {}), text=str)
        return result
    _check_types(result, error=dict)
    error = result.get("error") or {}
    if isinstance(delay_ms := error.get("retry_after_ms"), float):
        error = error | {"retry_after_ms": math.ceil(delay_ms)}
    _check_types(error, status=int, retry_after_ms=int, should_retry=bool)
    return result | {"error": error}


def _check_types(fields: Json, **kinds: type) -> None:
    """A policy takes a mistyped field for an absent one, which would lose a reply or a retry in silence."""
    for name, kind in kinds.items():
        if not isinstance(value := fields.get(name), kind | None):
            raise Rejection("invalid_result", f"`{name}` must be of type {kind.__name__}, not {type(value).__name__}")


def reply(result: Json, reply_to: int) -> tuple[Message, str, list[Json]]:
    """The message for a response to the messages up to ordinal `reply_to`, with its text and its tool calls."""
    response = _typed(result.get("response"), dict, {})
    text = _typed(response.get("text"), str, "")
    calls = [_call(call) for call in _typed(response.get("tool_calls"), (list, tuple), [])]
    taken = {""}
    for call in calls:
        # Results find their calls by id, so each call of a reply needs its own.
        if call["tool_call_id"] in taken:
            call["tool_call_id"] = uuid4().hex[:9]
        taken.add(call["tool_call_id"])
    parts = [{"type": "text", "text": text}] if text or not calls else []
    return message("assistant", parts + calls, "the reply", reply_to=reply_to), text, calls


def tool_results(results: object, open_calls: list[Json]) -> tuple[list[Message], list[Json]]:
    """A message for each result, and the calls that still have none."""
    if not isinstance(results, (list, tuple)) or not results:
        raise Rejection("invalid_result", "tool.dispatch awaits a list of {tool_call_id, content, is_error}")
    messages = []
    still_open = {call["tool_call_id"]: call for call in open_calls}
    for result in results:
        messages.append(_result(result))
        if not still_open.pop(result["tool_call_id"], None):
            raise Rejection("invalid_result", f"no open call has the id {result['tool_call_id'][:80]!r}")
    return messages, list(still_open.values())


def _call(call: object) -> Json:
    match {"tool_call_id": ""} | _given(call):
        case {"tool_call_id": str(call_id), "name": str(name), "arguments_json": str(arguments)}:
            return {"type": "tool_call", "tool_call_id": call_id, "name": name, "arguments_json": arguments}
    raise Rejection(
        "invalid_result", "each tool call needs the strings name and arguments_json, and may have a string tool_call_id"
    )


def _result(result: object) -> Message:
    match {"is_error": False, "files_touched": []} | _given(result):
        case {
            "tool_call_id": str(call_id),
            "content": str(content),
            "is_error": bool(failed),
            "files_touched": [*files],
        } if all(isinstance(file, str) for file in files):
            part = {"type": "tool_result", "tool_call_id": call_id, "content": content, "is_error": failed}
            metadata = {"files_touched": files} if files else {}
            return message("tool", [part], f"the result of {call_id[:80]!r}", **metadata)
    raise Rejection(
        "invalid_result",
        "each tool result needs the strings tool_call_id and content, and may have a bool is_error "
        "and a list of strings files_touched",
    )


def _given(fields: object) -> Json:
    """Null is how other languages leave a field out."""
    return {name: value for name, value in _typed(fields, dict, {}).items() if value is not None}


def _typed(value: object, kind: type | tuple[type, ...], default: object) -> Any:
    return value if isinstance(value, kind) else default
