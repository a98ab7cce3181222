"""Anthropic's Messages API: `client.messages.create`."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rsshost.formats import providers, replies, requests, streams
from rsshost.formats.parts import Json

MAX_TOKENS = 8192  # The API has no default, and the SDK refuses much more without streaming.

_NATIVES = requests.Natives("anthropic", "thinking", "redacted_thinking", "document", "search_result")
# The optional keys of the SDK's block types.
_KEYS = ("cache_control", "citations", "caller", "toolset_name", "transformations")


def request(request: Mapping[str, Any]) -> Json:
    """The keyword arguments of `create`, for a blocked outcome's `request`."""
    sent: list[Json] = []
    for role, parts in requests.conversation(request, _NATIVES):
        role, blocks = "assistant" if role == "assistant" else "user", _blocks(parts)
        if all(block.get("type") in ("thinking", "redacted_thinking") for block in blocks):
            continue  # It would say nothing.
        if sent and sent[-1]["role"] == role:
            sent[-1]["content"] += blocks
            sent[-1]["content"].sort(key=lambda block: block["type"] != "tool_result")
        else:
            sent.append({"role": role, "content": blocks})
    return requests.arguments(request, _tool, max_tokens=MAX_TOKENS, system=request.get("system"), messages=sent)


def result(reply: object) -> Json:
    """What `resume` takes, for the SDK's reply, the same as a dict, or its exception."""
    return replies.to_result(reply, _read_reply)


def messages(native: Iterable[Any]) -> list[Json]:
    """What `extend` takes, for a list of this API's messages."""
    return requests.to_messages(native, lambda item: (item["role"], requests.to_parts(item["content"], _part)))


def provider(create: Callable[..., Any], **more: Any) -> providers.Provider:
    """A provider for `chat` or `achat`. Each call of `create` also gets `more`."""
    return providers.to_provider(create, more, request, result, streams.anthropic, "anthropic")


def _tool(tool: Json) -> Json:
    return {"input_schema": tool["parameters"]} | replies.given(tool, "parameters")


def _blocks(parts: list[Json]) -> list[Json]:
    return [_block(part) for part in parts if part["type"] != "text" or part["text"].strip()]


def _block(part: Json) -> Json:
    block: Json
    match part["type"]:
        case "text":
            block = {"type": "text", "text": part["text"]}
        case "image" if "url" in part:
            block = {"type": "image", "source": {"type": "url", "url": part["url"]}}
        case "image":
            source = {"type": "base64", "media_type": part["media_type"], "data": part["data"]}
            block = {"type": "image", "source": source}
        case "tool_call":
            arguments = json.loads(part["arguments_json"] or "{}")
            block = {"type": "tool_use", "id": part["tool_call_id"], "name": part["name"], "input": arguments}
        case "tool_result":
            content, is_error = part["content"], part.get("is_error", False)
            content = content if isinstance(content, str) else _blocks(_NATIVES.understood(content))
            content = content or ("The tool failed." if is_error else "")  # The API refuses an empty error.
            block = {"type": "tool_result", "tool_use_id": part["tool_call_id"], "content": content}
            block["is_error"] = is_error
        case _:
            return _NATIVES.unwrapped(part)
    return block | _optional(part)


def _part(block: Json) -> Json:
    part: Json
    match block:
        case {"type": "text"}:
            part = {"type": "text", "text": block["text"]}
        case {"type": "image", "source": {"type": "url" | "base64"} as source}:
            part = source | {"type": "image"}
        case {"type": "tool_use"}:
            part = {"type": "tool_call", "tool_call_id": block["id"], "name": block["name"]}
            part["arguments_json"] = (
                arguments if isinstance(arguments := block["input"], str) else json.dumps(arguments, ensure_ascii=False)
            )
        case {"type": "tool_result"}:
            part = requests.tool_result(block["tool_use_id"], block.get("content"), _part, bool(block.get("is_error")))
        case _:
            return _NATIVES.wrapped(replies.given(block))
    return _NATIVES.marked(part, _optional(block))


def _optional(fields: Json) -> Json:
    """They may be on a part, or under this format's name, which hides them from the others."""
    return {key: fields[key] for key in _KEYS if fields.get(key) is not None} | dict(fields.get("anthropic", {}))


def _read_reply(reply: Json) -> Json:
    usage = replies.given(reply.get("usage") or {})
    cache = {
        "cached_tokens": usage.get("cache_read_input_tokens"),
        "cache_write_tokens": usage.get("cache_creation_input_tokens"),
    }
    # Its `input_tokens` leaves out what was read from the cache or written to it.
    read = usage.get("input_tokens", 0) + sum(replies.given(cache).values()) if usage else None
    parts, ending = [*map(_part, reply["content"])], reply.get("stop_reason")
    return replies.success(parts, ending, input_tokens=read, output_tokens=usage.get("output_tokens"), **cache)
