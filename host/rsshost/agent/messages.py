"""Turning what the embedder hands in into messages. All is checked here, before any of it is stored."""

import json
from typing import Any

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
    return result


def reply(result: Json, reply_to: int) -> tuple[Message, str, list[Json]]:
    """The message for a response to the messages up to ordinal `reply_to`, with its text and its tool calls."""
    response = _typed(result.get("response"), dict, {})
    text = _typed(response.get("text"), str, "")
    calls = [_call(call) for call in _typed(response.get("tool_calls"), (list, tuple), [])]
    parts = [{"type": "text", "text": text}] if text or not calls else []
    return message("assistant", parts + calls, "the reply", reply_to=reply_to), text, calls


def tool_results(results: object, open_calls: list[Json]) -> tuple[list[Message], list[Json]]:
    """A message for each result, and the calls that still have none."""
    if not isinstance(results, (list, tuple)) or not results:
        raise Rejection("invalid_result", "tool.dispatch awaits a list of {tool_call_id, content, is_error}")
    messages = []
    still_open = list(open_calls)
    for result in results:
        messages.append(_result(result))
        call = next((call for call in still_open if call["tool_call_id"] == result["tool_call_id"]), None)
        if call is None:
            raise Rejection("invalid_result", f"no open call has the id {result['tool_call_id'][:80]!r}")
        still_open.remove(call)
    return messages, still_open


def _call(call: object) -> Json:
    match call:
        case {"tool_call_id": str(call_id), "name": str(name), "arguments_json": str(arguments)}:
            return {"type": "tool_call", "tool_call_id": call_id, "name": name, "arguments_json": arguments}
    raise Rejection("invalid_result", "each tool call needs the strings tool_call_id, name and arguments_json")


def _result(result: object) -> Message:
    match {"is_error": False, "files_touched": []} | _typed(result, dict, {}):
        case {
            "tool_call_id": str(call_id),
            "content": str(content),
            "is_error": bool(failed),
            "files_touched": [*files],
        }:
            part = {"type": "tool_result", "tool_call_id": call_id, "content": content, "is_error": failed}
            metadata = {"files_touched": files} if files else {}
            return message("tool", [part], f"the result of {call_id[:80]!r}", **metadata)
    raise Rejection(
        "invalid_result",
        "each tool result needs the strings tool_call_id and content, and may have a bool is_error "
        "and a list files_touched",
    )


def _typed(value: object, kind: type | tuple[type, ...], default: object) -> Any:
    return value if isinstance(value, kind) else default
