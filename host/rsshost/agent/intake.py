"""Checking what the embedder hands in. A field that would be passed over in silence is refused, by its name."""

import math
from collections.abc import Callable, Collection
from difflib import get_close_matches
from hashlib import sha256
from typing import Any, get_args

import attrs

from rsshost.agent import messages, returned
from rsshost.agent.json_text import copied
from rsshost.agent.messages import Message
from rsshost.agent.outcome import Rejection
from rsshost.formats.parts import FinishReason, Json, ModelUsage, ToolCall, Usage, as_parts
from rsshost.formats.replies import given as not_null

_MAX_TOKENS = 2**40  # Far above any request, and low enough to add up.
_RESPONSE_KEYS = ("text", "tool_calls", "parts", "finish_reason", "paused", "usage")
_TOOL_RESULT_KEYS = ("tool_call_id", "content", "is_error", "files_touched")


def user_message(content: object) -> Message:
    parts = as_parts(copied(content, "the message") if isinstance(content, (str, list, tuple)) else None)
    fault = messages.fault_in(parts, "content")
    if fault or all(part["type"] == "text" and not part["text"].strip() for part in parts):
        raise Rejection("invalid_message", f"the message's content {fault or 'is blank'}")
    return messages.message("user", parts, "the message")


def history(given: object) -> list[Message]:
    if not isinstance(given, (list, tuple)):
        raise Rejection("invalid_message", f"messages must be a list of {{role, content}}, not {type(given).__name__}")
    return [_past_message(copied(each, f"messages[{at}]"), f"messages[{at}]") for at, each in enumerate(given)]


def _past_message(fields: Any, what: str) -> Message:
    if type(fields) is not dict or fields.get("role") not in ("user", "assistant", "tool", "system"):
        raise Rejection("invalid_message", f"{what} must have the `role` user, assistant, tool or system")
    kinds = messages.MARKS | {"id": str, "withdrawn": bool, "unseen": int}
    _check_keys(fields := not_null(fields), ("role", "content", *kinds), what, "invalid_message")
    _check_types(fields, "invalid_message", **kinds)
    parts = messages.completed(as_parts(fields.get("content")))
    fault = messages.fault_in(parts, fields["role"])
    if fault or not (parts or fields["role"] == "assistant"):
        raise Rejection("invalid_message", f"the `content` of {what} {fault or 'is empty'}")
    return messages.message(fields["role"], parts, what, **{name: fields[name] for name in kinds if fields.get(name)})


def provider_result(given: object, is_used: Callable[[str], bool], seed: str) -> tuple[Json, Message | None]:
    """The result as the policies read it, and the reply in it. A response with no shape at all is left to them.

    A call whose id `is_used` gets another, made from `seed`.
    """
    if not isinstance(given, dict) or not isinstance(given.get("ok"), bool):
        raise _invalid("provider.call awaits {ok: true, response} or {ok: false, error}")
    result = not_null(copied(given, "the provider's result", mend=True))
    _check_keys(result, ("ok", "response" if result["ok"] else "error"), "the result")
    if not result["ok"]:
        _check_types(result, error=dict)
        return result | {"error": _error(result.get("error", {}))}, None
    if type(result.get("response")) is not dict:
        return result, None
    response = not_null(result["response"])
    _check_keys(response, _RESPONSE_KEYS, "the response")
    _check_types(response, text=str, parts=list, paused=bool, usage=dict)
    if type(response.get("tool_calls", [])) is not list:
        return result, None
    if "finish_reason" in response and response["finish_reason"] not in get_args(FinishReason):
        known = ", ".join(get_args(FinishReason))
        raise _invalid(f"`finish_reason` must be one of {known}, not {response['finish_reason']!r:.80}")
    if "usage" in response:
        response["usage"] = _usage(not_null(response["usage"]))
    parts = _reply_parts(response, is_used, seed)
    response |= {"parts": parts, "text": messages.answer(parts)}
    response["tool_calls"] = [part for part in parts if part["type"] == "tool_call"]
    response["broken_arguments"] = messages.broken_arguments(parts)
    reply = messages.message("assistant", parts, "the reply", **({"paused": True} if response.get("paused") else {}))
    return {"ok": True, "response": response}, attrs.evolve(reply, finish_reason=response.get("finish_reason", ""))


def fit_calls(response: Json, fitted: Callable[[Json], Json]) -> None:
    """Gives each call its arguments as all are to see them, or notes why they are wrong. The reply stays as it is."""
    broken, calls = response["broken_arguments"], response["tool_calls"]
    for index, call in enumerate(calls):
        calls[index] = call = {name: value for name, value in call.items() if name != "started"}
        try:
            calls[index] = call if call["tool_call_id"] in broken else fitted(call)
        except ValueError as error:
            broken[call["tool_call_id"]] = str(error)[:500].encode(errors="replace").decode()


def _error(error: Json) -> Json:
    if isinstance(delay_ms := error.get("retry_after_ms"), float):
        error["retry_after_ms"] = max(0, min(math.ceil(delay_ms), 2**53))
    _check_types(error, status=int, retry_after_ms=int, should_retry=bool)
    return error


def _usage(usage: Json) -> Json:
    _check_keys(usage, ModelUsage.__annotations__, "`usage`")
    for name, count in usage.items():
        if type(count) not in (int, float) or count != int(count) or not 0 <= count <= _MAX_TOKENS:
            raise _invalid(f"`{name}` must be a count of tokens, not {count!r:.80}")
    return dict.fromkeys(Usage.__annotations__, 0) | {name: int(count) for name, count in usage.items()}


def _reply_parts(response: Json, is_used: Callable[[str], bool], seed: str) -> list[Json]:
    text, calls = response.get("text"), response.get("tool_calls", [])
    if "parts" in response and (text or calls):
        raise _invalid("`parts` is the whole reply, so `text` and `tool_calls` must be left out")
    if any(type(call) is not dict for call in calls):
        raise _invalid("each of `tool_calls` must be a dict")
    said = [{"type": "text", "text": text}] if text else []
    parts: list[Any] = response.get("parts") or said + [call | {"type": "tool_call"} for call in calls]
    taken = {""}
    for part in parts:
        if type(part) is dict and part.get("type") == "tool_call":
            _complete_call(part, lambda id: id in taken or is_used(id), f"{seed} {len(taken)}")
            taken.add(str(part["tool_call_id"]))
    if fault := messages.fault_in(parts, "assistant"):
        raise _invalid(f"the reply {fault}")
    return parts


def _complete_call(call: Json, is_used: Callable[[str], bool], seed: str) -> None:
    """Results find their calls by id, so each call of a session needs its own."""
    for name in ("tool_call_id", "name"):
        call[name] = "" if call.get(name) is None else call[name]
    if isinstance(arguments := call.get("arguments_json"), str) and not arguments.strip():
        call["arguments_json"] = "{}"
    while isinstance(call["tool_call_id"], str) and is_used(call["tool_call_id"]):
        # Nine letters and digits are what the strictest servers take.
        call["tool_call_id"] = sha256(f"{seed} {call['tool_call_id']}".encode()).hexdigest()[:9]


def tool_results(given: object, open_calls: list[Json]) -> list[Message]:
    if not isinstance(given, (list, tuple)) or not given or not all(isinstance(each, dict) for each in given):
        raise _invalid("tool.dispatch awaits a list of {tool_call_id, content, is_error}")
    still_open = {call["tool_call_id"]: call for call in open_calls}
    results = []
    for fields in map(not_null, given):
        call_id = fields.get("tool_call_id")
        call = still_open.pop(call_id, None) if isinstance(call_id, str) else None
        _check_keys(fields, (*_TOOL_RESULT_KEYS, *ToolCall.__annotations__, *(call or ())), "a tool's result")
        if call is None:
            raise _invalid(f"no open call has the `tool_call_id` {call_id!r:.80}")
        results.append(_tool_result(fields, f"the result of {call_id!r:.80}"))
    return results


def _tool_result(fields: Json, what: str) -> Message:
    files = fields.get("files_touched", [])
    if not isinstance(files, (list, tuple)) or not all(isinstance(file, str) for file in files):
        raise _invalid(f"the `files_touched` of {what} must be a list of strings")
    if isinstance(content := fields.get("content"), list):
        content = returned.as_parts(content) or content
    part = {"type": "tool_result", "tool_call_id": fields["tool_call_id"], "content": content}
    parts, files = copied([[part | {"is_error": fields.get("is_error", False)}], files], what, mend=True)
    if fault := messages.fault_in(parts, "tool"):
        raise _invalid(f"{what} {fault}")
    return messages.message("tool", parts, what, **({"files_touched": files} if files else {}))


def _check_keys(fields: Json, known: Collection[str], what: str, code: str = "invalid_result") -> None:
    for key in fields:
        if key not in known:
            (nearest,) = get_close_matches((name := str(key)[:80]).lower(), known, 1, 0)
            raise Rejection(code, f"{what} cannot have the key `{name}`; the nearest that it can is `{nearest}`")


def _check_types(fields: Json, code: str = "invalid_result", /, **kinds: type) -> None:
    for name, kind in kinds.items():
        if (value := fields.get(name)) is not None and type(value) is not kind:
            raise Rejection(code, f"`{name}` must be of type {kind.__name__}, not {type(value).__name__}")


def _invalid(message: str) -> Rejection:
    return Rejection("invalid_result", message)
