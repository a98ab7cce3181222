"""OpenAI's Responses API: `client.responses.create`. Each request holds the whole conversation."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rsshost.formats import replies, requests
from rsshost.formats.parts import Json

# A text or a call keeps the rest of its item under this name: the API wants its id after a reasoning item.
_NAME = "openai_responses"
_NATIVES = requests.Natives(_NAME, "reasoning", "input_file", "input_image")


def request(request: Mapping[str, Any]) -> Json:
    """The keyword arguments of `create`, for a blocked outcome's `request`."""
    items: list[Json] = []
    for role, parts in requests.conversation(request, _NATIVES):
        if role == "assistant":
            items += _output_items(parts)
        elif role == "tool":
            for part in parts:
                output = requests.text_or_blocks(_NATIVES.understood(part["content"]), _block)
                items.append({"type": "function_call_output", "call_id": part["tool_call_id"], "output": output})
        else:
            items.append({"type": "message", "role": role, "content": requests.text_or_blocks(parts, _block)})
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


def provider(create: Callable[..., Any], **more: Any) -> replies.Provider:
    """A provider for `chat` or `achat`. Each call of `create` also gets `more`."""
    return replies.to_provider(create, more, request, result)


def _block(part: Json) -> Json:
    match part["type"]:
        case "text":
            return {"type": "input_text", "text": part["text"]}
        case "image":
            return {"type": "input_image", "image_url": requests.image_url(part), "detail": part.get("detail", "auto")}
    return _NATIVES.unwrapped(part)


def _output_items(parts: list[Json]) -> list[Json]:
    items: list[Json] = []
    for part in parts:
        kept = part.get(_NAME, {})
        if part["type"] == "tool_call":
            call = {"call_id": part["tool_call_id"], "name": part["name"], "arguments": part["arguments_json"]}
            items.append({"type": "function_call", **kept, **call})
        elif part["type"] == "text" and "id" in kept:
            if not items or items[-1].get("id") != kept["id"]:
                items.append({"type": "message", "role": "assistant", "status": "completed", **kept, "content": []})
            items[-1]["content"].append({"type": "output_text", "text": part["text"], "annotations": []})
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
        case "function_call":
            call = {"tool_call_id": item.get("call_id"), "name": item.get("name"), "arguments_json": item["arguments"]}
            parts, own = [{"type": "tool_call", **call}], ["call_id", "name", "arguments", "parsed_arguments"]
        case "function_call_output":
            return [requests.tool_result(item["call_id"], item["output"], _part)]
        case _:
            return [_NATIVES.wrapped(replies.given(item))]
    kept = replies.given(item, "type", "status", *own)
    return [part | {_NAME: kept} if kept and part["type"] in ("text", "tool_call") else part for part in parts]


def _part(block: Json) -> Json:
    match block:
        case {"type": "input_text" | "output_text", "text": text} | {"type": "refusal", "refusal": text}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url)}:
            return requests.image_at(url) | (
                {} if block.get("detail") in (None, "auto") else {"detail": block["detail"]}
            )
    return _NATIVES.wrapped(block)


def _read_reply(reply: Json) -> Json:
    status, usage, output = reply.get("status") or "completed", reply.get("usage") or {}, reply["output"]
    if status not in ("completed", "incomplete"):
        return replies.failure({"code": f"response_{status}", "message": f"The response is {status}, not complete."})
    blocks = [block for item in output if item["type"] == "message" for block in item["content"]]
    is_filtered = (reply.get("incomplete_details") or {}).get("reason") == "content_filter"
    is_refused = is_filtered or any(block["type"] == "refusal" for block in blocks)
    ending = "refusal" if is_refused else "length" if status == "incomplete" else None
    parts = [part for item in output for part in _parts(item)]
    return replies.success(parts, ending, usage.get("input_tokens"), usage.get("output_tokens"))
