"""Messages: what their parts must hold, and how a stored one is shown to a policy."""

import json
from contextlib import suppress
from typing import Any, get_origin, get_type_hints

import attrs

from rsshost.agent import json_text
from rsshost.agent.outcome import Rejection
from rsshost.formats.parts import KNOWN_PARTS, Json
from rsshost.storage.sizes import utf8_size

MAX_MESSAGE = 32 * 2**20
_AROUND_THE_TEXT = 1024  # So that a text of exactly that size is taken.


def _fields(part: Any) -> list[tuple[str, Any, bool]]:
    """The name and type of each field, and whether it is required."""
    hints = {name: hint for name, hint in get_type_hints(part).items() if name != "type"}
    kinds = {name: (str, list) if get_origin(hint) else hint for name, hint in hints.items()}
    return [(name, kind, name in part.__required_keys__) for name, kind in kinds.items()]


_FIELDS = {kind: _fields(part) for kind, part in KNOWN_PARTS.items()}
MARKS = {
    "interjected": bool,
    "paused": bool,
    "denied": bool,
    "files_touched": list,
}  # Metadata that a copy of a message keeps.
_BARRED = {"assistant": ("tool_result",), "content": ("tool_call", "tool_result")}


@attrs.frozen
class Message:
    role: str
    content: list[Json]
    content_json: str
    metadata: Json = attrs.Factory(dict)
    finish_reason: str = ""
    id: str = ""
    before_json: str = ""

    @property
    def tool_call_id(self) -> str:
        call_id = self.content[0].get("tool_call_id") if self.role == "tool" and self.content else ""
        return call_id if isinstance(call_id, str) else ""


def message(role: str, parts: list[Json], what: str, **metadata: object) -> Message:
    text = json_text.encode(parts, what)
    size = utf8_size(text)
    # An escape counts as the one character that it stands for.
    if size > MAX_MESSAGE and (size := size - text.count("\\") + text.count("\\\\")) > MAX_MESSAGE + _AROUND_THE_TEXT:
        raise Rejection("payload_too_large", f"{what} takes {size:,} bytes, and a message may take {MAX_MESSAGE:,}")
    return Message(role, parts, text, metadata)


def stored_id(session_id: str, id: str) -> str:
    """Ids of messages are unique across sessions, and the embedder's need not be."""
    return json_text.encode([session_id, id], "id")


def id_prefix(session_id: str) -> str:
    """What each `stored_id` of the session starts with."""
    return stored_id(session_id, "").removesuffix('"]')


def given_id(session_id: str, stored: str) -> str:
    """The embedder's id for a stored message, or ""."""
    with suppress(ValueError):
        if stored.startswith(id_prefix(session_id)):
            return str(json.loads(stored)[1])
    return ""


def last_seen(metadata: Json, ordinal: int) -> int:
    """The last message that the reply at this ordinal had been shown."""
    seen = metadata.get("reply_to")
    return seen if type(seen) is int and 0 <= seen < ordinal else ordinal - 1


def answer(parts: list[Json]) -> str:
    texts = [part for part in parts if part["type"] == "text"]
    return "".join(part["text"] for part in [each for each in texts if not each.get("commentary")] or texts)


def reply_facts(parts: list[Json], finish_reason: str) -> Json:
    """What a hook is told of a reply. Its text includes any commentary."""
    text = "".join(part["text"] for part in parts if part["type"] == "text")
    calls = sum(part["type"] == "tool_call" for part in parts)
    return {"text": text, "tool_calls": calls, "finish_reason": finish_reason}


def text_in(content: str | list[Json]) -> str:
    return (
        content if isinstance(content, str) else "\n".join(part["text"] for part in content if part["type"] == "text")
    )


def with_text(parts: list[Json], text: str) -> list[Json]:
    """One text in place of all that there are."""
    return [{"type": "text", "text": text}, *(part for part in parts if part["type"] != "text")]


def fault_in(parts: object, place: str) -> str:
    """What is wrong with a list of parts, or "". `place` is a role, or "content" where only content may stand."""
    if type(parts) is not list:
        return "must be a string or a list of parts"
    barred = _BARRED.get(place, ("tool_call",))
    for index, part in enumerate(parts):
        if type(part) is not dict or type(part.get("type")) is not str:
            return f"has a part {index} that is not a dict with a string `type`"
        if fault := "cannot stand there" if part["type"] in barred else _fault_in_part(part):
            return f"has a `{part['type']}` part that {fault}"
    return ""


def _fault_in_part(part: Json) -> str:
    for name, kind, required in _FIELDS.get(part["type"], ()):
        if not isinstance(part.get(name), kind) and (required or name in part):
            return f"needs `{name}` to be {'a bool' if kind is bool else 'a string'}"
    if part["type"] == "image" and not (part.get("url") or (part.get("data") and part.get("media_type"))):
        return "needs `media_type` and `data`, or `url`"
    if part["type"] == "tool_result" and type(part["content"]) is list:
        return fault_in(part["content"], "content")
    return ""


def broken_arguments(parts: list[Json]) -> dict[str, str]:
    """For each call whose arguments are no JSON object, why not. A script could not find that out as fast."""
    broken = {}
    for part in parts:
        if part["type"] == "tool_call" and (fault := json_text.fault_in_arguments(part["arguments_json"])):
            broken[part["tool_call_id"]] = fault
    return broken


def for_policy(ordinal: int, role: str, run_id: str, call_id: str, content: list[Json], metadata: Json) -> Json:
    shown = {
        "ordinal": ordinal,
        "role": role,
        "run_id": run_id,
        "tool_call_id": call_id,
        "content": content,
        "metadata": metadata,
    }
    if role == "assistant" and (broken := broken_arguments(content)):
        shown["broken_arguments"] = broken
    return shown


def from_rows(rows: list[Any]) -> list[Json]:
    """Rows that the runner wrote are known to be sound, and are decoded all at once."""
    pairs = [f"[{content},{metadata}]" for *_, content, metadata, checked in rows if checked]
    sound = iter(json.loads(f"[{','.join(pairs)}]"))
    return [
        for_policy(
            ordinal, role, run, call_id, *(next(sound) if checked else unchecked(role, call_id, content, metadata))
        )
        for ordinal, role, run, call_id, content, metadata, checked in rows
    ]


def unchecked(role: str, tool_call_id: str, content_json: str, metadata_json: str) -> tuple[list[Json], Json]:
    try:
        metadata = json_text.decode(metadata_json)
    except ValueError:
        metadata = {}
    return _stored_parts(role, tool_call_id, content_json), metadata if type(metadata) is dict else {}


def _stored_parts(role: str, tool_call_id: str, content_json: str) -> list[Json]:
    """`message.append` takes any JSON. What is not a list of parts is read as a text, so that none of it is lost."""
    try:
        content = json_text.decode(content_json)
    except ValueError:
        content = content_json
    parts = completed([content] if type(content) is dict else content)
    if fault_in(parts, role) or (not parts and role != "assistant"):
        parts = [{"type": "text", "text": content if type(content) is str else content_json}]
    if role == "tool" and tool_call_id and not any(part["type"] == "tool_result" for part in parts):
        said = parts[0]["text"] if len(parts) == 1 and parts[0]["type"] == "text" else parts
        return [{"type": "tool_result", "tool_call_id": tool_call_id, "content": said, "is_error": False}]
    return parts  # type: ignore[no-any-return]


def completed(parts: Any) -> Any:
    """Fills in the `is_error` that a result may leave out."""
    for part in parts if type(parts) is list else ():
        if type(part) is dict and part.get("type") == "tool_result" and part.get("is_error") is None:
            part["is_error"] = False
    return parts
