"""What all formats do to a conversation on its way to a provider, and on its way in."""

import json
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from hashlib import sha256
from typing import Any

from rsshost.formats.parts import KNOWN_PARTS, Json, as_parts
from rsshost.formats.replies import filled, plain

_PLAIN_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")  # What every provider accepts.
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]")
_DATA_URL = re.compile(r"data:([^;,]+);base64,")


class Natives:
    """The parts that only one format understands. Those of a type that is not listed are wrapped in its name."""

    def __init__(self, name: str, *types: str) -> None:
        self.name, self.types = name, types

    def wrapped(self, native: Json) -> Json:
        return native if native.get("type") in self.types else {"type": self.name, "native": native}

    def unwrapped(self, part: Json) -> Json:
        return dict(part["native"] if part["type"] == self.name else part)

    def understood(self, content: Any) -> list[Json]:
        """A text, or a list of parts, as the parts that this format can send."""
        return [part for part in as_parts(content) if part["type"] in (*KNOWN_PARTS, *self.types) or self._wraps(part)]

    def marked(self, part: Json, fields: Json) -> Json:
        """The part with what else its block has, such as a cache mark, under this format's name."""
        return part | {self.name: part.get(self.name, {}) | kept} if (kept := filled(fields)) else part

    def _wraps(self, part: Json) -> bool:
        return part["type"] == self.name and isinstance(part.get("native"), dict)


def conversation(request: Mapping[str, Any], natives: Natives) -> list[tuple[str, list[Json]]]:
    """Each role with its parts. Neighbours of one role are merged, as strict chat templates need."""
    turns: list[tuple[str, list[Json]]] = []
    ids = _CallIds({tool.get("name") for tool in request.get("tools", ())})
    for message in request["messages"]:
        parts = [ids.accepted(part) for part in natives.understood(message["content"])]
        if message["content"] and not parts and message["role"] == "user":  # The model must still be asked something.
            parts = [{"type": "text", "text": f"[A {message['content'][0]['type']} that this model cannot read.]"}]
        results = [part for part in parts if part["type"] == "tool_result"]
        rest = [part for part in parts if part["type"] != "tool_result"]
        for role, some in ("tool", results), ("user" if message["role"] == "tool" else message["role"], rest):
            if turns and turns[-1][0] == role:
                turns[-1][1].extend(some)
            elif some:
                turns.append((role, some))
    return turns


class _CallIds:
    """Some providers make ids and names that others refuse, or use an id again in each turn."""

    def __init__(self, tool_names: set[object]) -> None:
        self._tool_names = tool_names
        self._uses: Counter[str] = Counter()
        self._open: defaultdict[str, deque[str]] = defaultdict(deque)

    def accepted(self, part: Json) -> Json:
        """A new id depends only on what came before it, so each request extends the last."""
        id = part.get("tool_call_id", "")
        if part["type"] == "tool_call":
            self._uses[id] += 1
            is_fine = self._uses[id] == 1 and _PLAIN_ID.fullmatch(id)
            self._open[id].append(new := id if is_fine else sha256(f"{self._uses[id]} {id}".encode()).hexdigest()[:9])
            name = part["name"] if part["name"] in self._tool_names else _NOT_IN_NAMES.sub("_", part["name"])[:64]
            return part | {"tool_call_id": new, "name": name}
        if part["type"] == "tool_result" and self._open[id]:
            return part | {"tool_call_id": self._open[id].popleft()}
        return part


def arguments(request: Mapping[str, Any], define: Callable[[Json], Json], **fields: Any) -> Json:
    """The keyword arguments of `create`, without the empty ones. A tool with a `type` is in the provider's own form."""
    no_parameters = {"parameters": {"type": "object", "properties": {}}}
    tools = [tool if "type" in tool else define(no_parameters | tool) for tool in request.get("tools", ())]
    return {"model": request["model"]} | {name: value for name, value in (fields | {"tools": tools}).items() if value}


def text_or_blocks(parts: list[Json], to_block: Callable[[Json], Json]) -> str | list[Json]:
    """Many servers take a list only where there is more than plain text."""
    blocks = [*map(to_block, parts)]
    is_plain = all(block.keys() == {"type", "text"} for block in blocks)
    return "\n\n".join(part["text"] for part in parts if part["type"] == "text") if is_plain else blocks


def image_url(image: Json) -> str:
    return image.get("url") or f"data:{image['media_type']};base64,{image['data']}"


def image_at(url: str) -> Json:
    if inline := _DATA_URL.match(url):
        return {"type": "image", "media_type": inline[1], "data": url[inline.end() :]}
    return {"type": "image", "url": url}


def to_parts(content: Any, to_part: Callable[[Json], Json]) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return [to_part(plain(block)) for block in content or ()]


def custom_call(id: str | None, call: Json) -> Json:
    """A custom tool takes one free text, which becomes its argument `input`."""
    arguments = json.dumps({"input": call["input"]}, ensure_ascii=False)
    return {
        "type": "tool_call",
        "tool_call_id": id,
        "name": call["name"],
        "arguments_json": arguments,
        "custom_tool": True,
    }


def custom_input(call: Json) -> str | None:
    return str(json.loads(call["arguments_json"]).get("input", "")) if call.get("custom_tool") else None


def tool_result(id: str, content: Any, to_part: Callable[[Json], Json], is_error: bool = False) -> Json:
    content = content if isinstance(content, str) else to_parts(content, to_part) or ""
    return {"type": "tool_result", "tool_call_id": id, "content": content, "is_error": is_error}


def to_messages(native: Iterable[Any], read: Callable[[Json], tuple[str, list[Json]]]) -> list[Json]:
    """`read` gives the role and the parts of one native message. Each tool result becomes a message of its own."""
    messages: list[Json] = []
    for index, item in enumerate(native):
        try:
            role, parts = read(plain(item))
        except (AttributeError, LookupError, TypeError) as error:
            raise ValueError(f"native[{index}] is not a message of that format: {error!r}") from None
        messages += [{"role": "tool", "content": [part]} for part in parts if part["type"] == "tool_result"]
        rest = [part for part in parts if part["type"] != "tool_result"]
        if role == "assistant" and messages and messages[-1]["role"] == role:
            messages[-1]["content"] += rest
        elif rest:
            messages.append({"role": "system" if role == "developer" else role, "content": rest})
    return messages
