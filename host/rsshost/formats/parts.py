"""The shapes of requests, messages and their parts, as the runner and every format know them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]
FinishReason = Literal["stop", "tool_calls", "length", "refusal"]
Content = str | Sequence[Mapping[str, Any]]  # What the embedder hands in: a text, or parts of any type.


class Text(TypedDict):
    type: Literal["text"]
    text: str


class Image(TypedDict):
    """Either `media_type` and base64 `data`, or `url`."""

    type: Literal["image"]
    media_type: NotRequired[str]
    data: NotRequired[str]
    url: NotRequired[str]


class ToolCall(TypedDict):
    type: Literal["tool_call"]
    tool_call_id: str
    name: str
    arguments_json: str
    started: NotRequired[bool]  # Only on a call that is open.


class ToolResult(TypedDict):
    type: Literal["tool_result"]
    tool_call_id: str
    content: str | list[Text | Image]
    is_error: bool


Part = Text | Image | ToolCall | ToolResult  # A message may also hold parts of other types, and these other keys.


class Message(TypedDict):
    role: Literal["user", "assistant", "tool", "system"]
    content: list[Part]


class PastMessage(Message):
    id: NotRequired[str]
    withdrawn: NotRequired[bool]
    unseen: NotRequired[int]
    interjected: NotRequired[bool]
    paused: NotRequired[bool]
    denied: NotRequired[bool]
    files_touched: NotRequired[list[str]]


class ProviderRequest(TypedDict):
    model: str
    system: str
    tools: list[Json]
    messages: list[Message]
    purpose: NotRequired[Literal["summary"]]


class ToolRequest(TypedDict):
    calls: list[ToolCall]


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int


class ModelUsage(Usage):
    """The two more counts are parts of `input_tokens`."""

    cached_tokens: NotRequired[int]
    cache_write_tokens: NotRequired[int]


KNOWN_PARTS = {"text": Text, "image": Image, "tool_call": ToolCall, "tool_result": ToolResult}


def as_parts(content: Any) -> Any:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def other_keys(part: Json) -> Json:
    """What a part of a known type holds besides its own fields, such as a signature."""
    known = KNOWN_PARTS[part["type"]].__annotations__
    return {key: value for key, value in part.items() if key not in known}
