"""Putting a reply together from the events of its stream. One that ends early gives a reply with no ending."""

import json
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from rsshost.formats.parts import Json
from rsshost.formats.replies import given

# Adds an event to the reply so far, and gives the text that it holds.
Fold = Callable[[Json, Json], str]

# `chat` sets it for each call, to hear a reply's text as it comes.
ON_TEXT: ContextVar[Callable[[str], object]] = ContextVar("ON_TEXT", default=len)

_SAID_ONCE = ("role", "id", "type", "name", "format", "channel")  # Some servers repeat these in every chunk.


def anthropic(reply: Json, event: Json) -> str:
    match event:
        case {"type": "message_start", "message": message}:
            reply |= message | {"content": list(message["content"])}
        case {"type": "content_block_start", "content_block": block}:
            reply["content"].append(dict(block))
            return str(block.get("text", ""))
        case {"type": "content_block_delta", "index": index, "delta": delta}:
            piece = {"citations": [delta["citation"]]} if "citation" in delta else given(delta, "type")
            _extend(reply["content"][index], piece)
            return str(delta.get("text", ""))
        case {"type": "message_delta", "delta": delta}:
            reply |= {"ending": given(delta), "usage": reply.get("usage", {}) | given(event.get("usage", {}))}
        case {"type": "message_stop"}:
            reply |= reply.pop("ending", {})
            for block in reply["content"]:
                if arguments := block.pop("partial_json", ""):
                    block["input"] = arguments  # As a text if it is broken, so that the call is not run.
                    with suppress(ValueError):
                        block["input"] = json.loads(arguments)
        case {"type": "error"}:
            reply |= event
    return ""


def openai_chat(reply: Json, chunk: Json) -> str:
    (whole,) = reply.setdefault("choices", [{"message": {}}])
    reply |= given(chunk, "choices")
    choice: Json = next((each for each in chunk.get("choices") or () if not each.get("index")), {})
    delta = given(choice.get("delta") or {})
    whole |= {key: choice[key] for key in ("finish_reason", "error") if choice.get(key)}
    if not whole.get("finish_reason"):  # Some servers give none. Their last chunk then has the usage, and no choice.
        whole["finish_reason"] = "" if chunk.get("usage") and not choice and whole["message"] else None
    _extend(whole["message"], delta)
    return "".join(part.get("text", "") for part in _as_list(delta.get("content")) + _as_list(delta.get("refusal")))


def openai_responses(reply: Json, event: Json) -> str:
    match event:
        case {"type": "response.output_text.delta" | "response.refusal.delta", "delta": str(text)}:
            return text
        case {"type": "response.output_item.done", "item": item}:
            reply.setdefault("output", []).append(item)
        case {"type": "response.completed" | "response.incomplete" | "response.failed" as kind, "response": whole}:
            reply |= given(whole) | {"output": whole.get("output") or reply.get("output", [])}
            reply["status"] = kind.removeprefix("response.")
        case {"type": "error"}:
            reply["error"] = event.get("error") or given(event, "type")
    reply.setdefault("status", "in_progress")
    return ""


def _extend(whole: Json, piece: Json) -> None:
    for key, value in given(piece).items():
        old = whole.get(key)
        if isinstance(value, list) or isinstance(old, list):
            whole[key] = items = _as_list(old)
            for item in _as_list(value):
                if (same := next((each for each in reversed(items) if _continues(each, item)), None)) is not None:
                    _extend(same, item)
                else:
                    items.append(item)
        elif isinstance(value, dict) and isinstance(old, dict):
            _extend(old, value)
        elif isinstance(value, str) and isinstance(old, str):
            whole[key] = old or value if key in _SAID_ONCE else old + value
        else:
            whole[key] = value


def _continues(old: Any, new: Any) -> bool:
    """Items are told apart by their `index`, though some servers give every call the same one, or none."""
    if not (isinstance(old, dict) and isinstance(new, dict) and ("index" in new or "function" in new)):
        return False
    is_other = any(new.get(key) and old.get(key) not in (None, "", new[key]) for key in ("id", "type"))
    return old.get("index") == new.get("index") and not is_other


def _as_list(content: Any) -> list[Any]:
    return [{"type": "text", "text": content}] if content and isinstance(content, str) else content or []
