"""OpenAI's Chat Completions API, which most other servers also speak: `client.chat.completions.create`."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rsshost.formats import providers, replies, requests, streams
from rsshost.formats.parts import Json, other_keys

_NATIVES = requests.Natives("openai_chat", "file", "input_audio")
# Any other field of a reply, such as `reasoning_content`, is one that its server may want back.
_NOT_SENT_BACK = ("role", "content", "refusal", "tool_calls", "images", "audio", "function_call", "parsed")
_NOT_ON_CALLS = ("anthropic", "cache_control", "openai_responses", "custom_tool")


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


def provider(create: Callable[..., Any], **more: Any) -> providers.Provider:
    """A provider for `chat` or `achat`. Each call of `create` also gets `more`."""
    if more.get("stream"):  # A stream reports its usage only if asked.
        more = {"stream_options": {"include_usage": True}} | more
    return providers.to_provider(create, more, request, result, streams.openai_chat, "openai")


def _said(role: str, parts: list[Json]) -> Json:
    return {"role": role, "content": requests.text_or_blocks(parts, _block)}


def _block(part: Json) -> Json:
    marks: Json = part.get(_NATIVES.name, {})
    match part["type"]:
        case "text":
            return {"type": "text", "text": part["text"]} | marks
        case "image":
            detail = {"detail": part["detail"]} if "detail" in part else {}
            return {"type": "image_url", "image_url": {"url": requests.image_url(part), **detail}} | marks
    return _NATIVES.unwrapped(part)


def _reply(parts: list[Json]) -> Json:
    message = _said("assistant", [part for part in parts if part["type"] == "text" or "type" in part.get("native", ())])
    for part in parts:
        if part["type"] == "tool_call":
            message.setdefault("tool_calls", []).append(_native_call(part))
            message["content"] = message["content"] or None
        elif part["type"] == _NATIVES.name and "type" not in part["native"]:
            message |= part["native"]
    return message


def _native_call(part: Json) -> Json:
    call = replies.given(other_keys(part), *_NOT_ON_CALLS) | {"id": part["tool_call_id"]}
    if (text := requests.custom_input(part)) is not None:
        return call | {"type": "custom", "custom": {"name": part["name"], "input": text}}
    return call | {"type": "function", "function": {"name": part["name"], "arguments": part["arguments_json"]}}


def _parts(message: Json) -> list[Json]:
    if message["role"] == "tool":
        return [requests.tool_result(message["tool_call_id"], message["content"], _part)]
    fields = replies.filled(message, *_NOT_SENT_BACK) if message["role"] == "assistant" else {}
    text = message.get("content") or (message.get("audio") or {}).get("transcript")
    said = [
        part
        for each in (text, message.get("refusal"), message.get("images"))
        for part in requests.to_parts(each, _part)
    ]
    calls = [_call(replies.plain(call)) for call in message.get("tool_calls") or ()]
    return [_NATIVES.wrapped(fields)] * bool(fields) + said + calls


def _part(block: Json) -> Json:
    match block:
        case {"type": "text", "text": text} | {"type": "refusal", "refusal": text}:
            part = {"type": "text", "text": text}
        case {"type": "image_url", "image_url": image}:
            part = requests.image_at(image["url"]) | replies.given(image, "url")
        case _:
            return _NATIVES.wrapped(block)
    return _NATIVES.marked(part, replies.given(block, "type", "index", block["type"]))


def _call(call: Json) -> Json:
    others = replies.given(call, "id", "type", "function", "custom", "index")
    if call.get("type") == "custom":
        return others | requests.custom_call(call.get("id"), call["custom"])
    function = call.get("function") or {}
    arguments = function.get("arguments") or ""
    return others | {
        "type": "tool_call",
        "tool_call_id": call.get("id") or "",
        "name": function.get("name") or "",
        "arguments_json": arguments if isinstance(arguments, str) else json.dumps(arguments),  # Some send an object.
    }


def _read_reply(reply: Json) -> Json:
    choice, usage = (reply["choices"] or [{"message": {}, "finish_reason": ""}])[0], reply.get("usage") or {}
    if choice.get("error"):
        return replies.failure(choice, status=200)
    message = choice["message"] | {"role": "assistant"}
    ending = "refusal" if message.get("refusal") else choice.get("finish_reason")
    counts = {"input_tokens": usage.get("prompt_tokens"), "output_tokens": usage.get("completion_tokens")}
    return replies.success(
        _parts(message), ending, **counts, **replies.cache_counts(usage.get("prompt_tokens_details"))
    )
