"""OpenAI's Chat Completions API, which most other servers also speak: `client.chat.completions.create`."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rsshost.formats import replies, requests
from rsshost.formats.parts import Json, other_keys

_NATIVES = requests.Natives("openai_chat", "file", "input_audio")
# Any other field of a reply, such as `reasoning_content`, is one that its server may want back.
_NOT_SENT_BACK = ("role", "content", "refusal", "tool_calls", "annotations", "audio", "function_call", "parsed")
_OTHER_FORMATS_KEYS = ("anthropic", "cache_control", "openai_responses")
_ENDINGS = {"length": "length", "content_filter": "refusal"}


def request(request: Mapping[str, Any]) -> Json:
    """The keyword arguments of `create`, for a blocked outcome's `request`."""
    sent: list[Json] = [{"role": "system", "content": request["system"]}] if request.get("system") else []
    carried: list[Json] = []  # A tool's message holds only text, so the rest follows as the user's.
    for role, parts in requests.conversation(request, _NATIVES):
        if carried and role != "user":
            sent.append(_said("user", carried))
            carried = []
        if role == "tool":
            for part in parts:
                content = _NATIVES.understood(part["content"])
                sent.append(_said("tool", [each for each in content if each["type"] == "text"]))
                sent[-1]["tool_call_id"] = part["tool_call_id"]
                carried += [each for each in content if each["type"] != "text"]
        else:
            sent.append(_reply(parts) if role == "assistant" else _said(role, carried + parts))
            carried = []
    sent += [_said("user", carried)] if carried else []
    return requests.arguments(request, lambda tool: {"type": "function", "function": tool}, messages=sent)


def result(reply: object) -> Json:
    """What `resume` takes, for the SDK's reply, the same as a dict, or its exception."""
    return replies.to_result(reply, _read_reply)


def messages(native: Iterable[Any]) -> list[Json]:
    """What `extend` takes, for a list of this API's messages."""
    return requests.to_messages(native, lambda message: (message["role"], _parts(message)))


def provider(create: Callable[..., Any], **more: Any) -> replies.Provider:
    """A provider for `chat` or `achat`. Each call of `create` also gets `more`."""
    return replies.to_provider(create, more, request, result)


def _said(role: str, parts: list[Json]) -> Json:
    return {"role": role, "content": requests.text_or_blocks(parts, _block)}


def _block(part: Json) -> Json:
    match part["type"]:
        case "text":
            return {"type": "text", "text": part["text"]}
        case "image":
            detail = {"detail": part["detail"]} if "detail" in part else {}
            return {"type": "image_url", "image_url": {"url": requests.image_url(part), **detail}}
    return _NATIVES.unwrapped(part)


def _reply(parts: list[Json]) -> Json:
    message: Json = {"role": "assistant", "content": requests.joined_text(parts)}
    for part in parts:
        if part["type"] == "tool_call":
            function = {"name": part["name"], "arguments": part["arguments_json"]}
            call = {"id": part["tool_call_id"], "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(replies.given(other_keys(part), *_OTHER_FORMATS_KEYS) | call)
            message["content"] = message["content"] or None
        elif part["type"] == _NATIVES.name and "type" not in part["native"]:
            message |= part["native"]
    return message


def _parts(message: Json) -> list[Json]:
    if message["role"] == "tool":
        return [requests.tool_result(message["tool_call_id"], message["content"], _part)]
    fields = replies.given(message, *_NOT_SENT_BACK) if message["role"] == "assistant" else {}
    said = requests.to_parts(message.get("content"), _part) + requests.to_parts(message.get("refusal"), _part)
    calls = [_call(replies.plain(call)) for call in message.get("tool_calls") or ()]
    return [_NATIVES.wrapped(fields)] * bool(fields) + said + calls


def _part(block: Json) -> Json:
    match block:
        case {"type": "text", "text": text} | {"type": "refusal", "refusal": text}:
            return {"type": "text", "text": text}
        case {"type": "image_url", "image_url": image}:
            return requests.image_at(image["url"]) | replies.given(image, "url")
    return _NATIVES.wrapped(block)


def _call(call: Json) -> Json:
    function = call.get("function") or {}
    arguments = function.get("arguments") or ""
    return replies.given(call, "id", "type", "function", "index") | {
        "type": "tool_call",
        "tool_call_id": call.get("id") or "",
        "name": function.get("name") or "",
        "arguments_json": arguments if isinstance(arguments, str) else json.dumps(arguments),  # Some send an object.
    }


def _read_reply(reply: Json) -> Json:
    choice, usage = (reply["choices"] or [{"message": {}}])[0], reply.get("usage") or {}
    if choice.get("error") or choice.get("finish_reason") == "error":
        return replies.failure(choice.get("error") or {"type": "server_error", "message": "The reply broke off."})
    message = choice["message"] | {"role": "assistant"}
    ending = "refusal" if message.get("refusal") else _ENDINGS.get(choice.get("finish_reason"))
    return replies.success(_parts(message), ending, usage.get("prompt_tokens"), usage.get("completion_tokens"))
