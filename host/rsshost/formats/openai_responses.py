"""OpenAI's Responses API: `client.responses.create`. Each request holds the whole conversation."""

from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from typing import Any

from rsshost.formats import providers, replies, requests, streams
from rsshost.formats.parts import Json

# A text or a call keeps the rest of its item under this name: the API wants its id after a reasoning item.
# What else a text's own block has is in there too, as `block`.
_NAME = "openai_responses"
_NATIVES = requests.Natives(_NAME, "reasoning", "input_file", "input_image")


def request(request: Mapping[str, Any]) -> Json:
    """The keyword arguments of `create`, for a blocked outcome's `request`."""
    items: list[Json] = []
    custom_calls: set[str] = set()
    for role, parts in requests.conversation(request, _NATIVES):
        if role == "assistant":
            items += _output_items(parts)
            custom_calls.update(part["tool_call_id"] for part in parts if part.get("custom_tool"))
        elif role == "tool":
            for part in parts:
                kind = "custom_tool_call" if part["tool_call_id"] in custom_calls else "function_call"
                output = requests.text_or_blocks(_NATIVES.understood(part["content"]), _block)
                items.append({"type": f"{kind}_output", "call_id": part["tool_call_id"], "output": output})
        else:
            for is_item, group in groupby(parts, lambda part: "role" in part.get("native", ())):
                some = list(group)
                items += map(_NATIVES.unwrapped, some) if is_item else [_said(role, some)]
    # Unless it is told otherwise, the API rewrites a schema so that every parameter is required.
    function = {"type": "function", "strict": False}
    return requests.arguments(request, lambda tool: function | tool, instructions=request.get("system"), input=items)


def result(reply: object) -> Json:
    """What `resume` takes, for the SDK's reply, the same as a dict, or its exception."""
    return replies.to_result(reply, _read_reply)


def messages(native: Iterable[Any]) -> list[Json]:
    """What `extend` takes, for this API's `input`."""
    items = [{"role": "user", "content": native}] if isinstance(native, str) else native
    return requests.to_messages(items, lambda item: (item.get("role", "assistant"), _parts(item)))


def provider(create: Callable[..., Any], **more: Any) -> providers.Provider:
    """A provider for `chat` or `achat`. Each call of `create` also gets `more`."""
    return providers.to_provider(create, more, request, result, streams.openai_responses, "openai")


def _said(role: str, parts: list[Json]) -> Json:
    return {"type": "message", "role": role, "content": requests.text_or_blocks(parts, _block)}


def _block(part: Json) -> Json:
    marks: Json = part.get(_NAME, {}).get("block", {})
    match part["type"]:
        case "text":
            return {"type": "input_text", "text": part["text"]} | marks
        case "image":
            image = {"image_url": requests.image_url(part), "detail": part.get("detail", "auto")}
            return {"type": "input_image", **image} | marks
    return _NATIVES.unwrapped(part)


def _output_items(parts: list[Json]) -> list[Json]:
    items: list[Json] = []
    for part in parts:
        kept = replies.given(part.get(_NAME, {}), "block")
        if part["type"] == "tool_call":
            call = kept | {"call_id": part["tool_call_id"], "name": part["name"]}
            if (text := requests.custom_input(part)) is not None:
                items.append({"type": "custom_tool_call", **call, "input": text})
            else:
                items.append({"type": "function_call", **call, "arguments": part["arguments_json"]})
        elif part["type"] == "text" and ("id" in kept or "block" in part.get(_NAME, {})):
            if not items or items[-1].get("id", "") != kept.get("id"):
                items.append({"type": "message", "role": "assistant", "status": "completed", **kept, "content": []})
            items[-1]["content"].append({"annotations": []} | _block(part) | {"type": "output_text"})
        elif part["type"] == "text":
            items.append({"type": "message", "role": "assistant", **kept, "content": part["text"]})
        elif part["type"] != "image":
            items.append(_NATIVES.unwrapped(part))
    while items and items[-1]["type"] == "reasoning":  # The API refuses reasoning that leads to nothing.
        items.pop()
    return items


def _parts(item: Json) -> list[Json]:
    match item.get("type", "message"):
        case "message":
            parts, own = requests.to_parts(item["content"], _part), ["role", "content"]
            parts = [part | {"commentary": True} for part in parts] if item.get("phase") == "commentary" else parts
        case "function_call":
            call = {"tool_call_id": item.get("call_id"), "name": item.get("name"), "arguments_json": item["arguments"]}
            parts, own = [{"type": "tool_call", **call}], ["call_id", "name", "arguments", "parsed_arguments"]
        case "custom_tool_call":
            parts, own = [requests.custom_call(item.get("call_id"), item)], ["call_id", "name", "input"]
        case "function_call_output" | "custom_tool_call_output":
            return [requests.tool_result(item["call_id"], item["output"], _part)]
        case _:
            return [_NATIVES.wrapped(replies.given(item))]
    kept = replies.given(item, "type", "status", *own)
    return [_NATIVES.marked(part, kept) if part["type"] in ("text", "tool_call") else part for part in parts]


def _part(block: Json) -> Json:
    match block:
        case {"type": "input_text" | "output_text", "text": text} | {"type": "refusal", "refusal": text}:
            part = {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            part = requests.image_at(url) | (
                {} if block.get("detail") in (None, "auto") else {"detail": block["detail"]}
            )
        case _:
            return _NATIVES.wrapped(block)
    marks = replies.filled(block, "type", "text", "refusal", "image_url", "detail", "parsed", "logprobs")
    return _NATIVES.marked(part, {"block": marks or None})


def _read_reply(reply: Json) -> Json:
    status, usage = reply.get("status") or "completed", reply.get("usage") or {}
    if status == "in_progress":
        return replies.failure(replies.CLOSED_EARLY)
    if not status.startswith(("complete", "incomplete")):
        return replies.failure({"code": f"response_{status}", "message": f"The response is {status}, not complete."})
    blocks = [block for item in reply["output"] if item["type"] == "message" for block in item["content"]]
    is_filtered = (reply.get("incomplete_details") or {}).get("reason") == "content_filter"
    is_refused = is_filtered or any(block["type"] == "refusal" for block in blocks)
    ending = "refusal" if is_refused else "length" if status == "incomplete" else "stop"
    parts = [part for item in reply["output"] for part in _parts(item)]
    counts = {name: usage.get(name) for name in ("input_tokens", "output_tokens")}
    return replies.success(parts, ending, **counts, **replies.cache_counts(usage.get("input_tokens_details")))
