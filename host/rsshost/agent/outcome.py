"""What the runner tells the embedder. Each kind has a class, so that a type checker can narrow by `kind`."""

from typing import Any, Literal

import attrs

from rsshost.formats.parts import FinishReason, Json, ProviderRequest, ToolRequest

_FIELDS = {
    "blocked": ("capability", "purpose", "request", "hook", "reason"),
    "wait": ("delay_ms",),
    "turn.ended": ("text", "finish_reason"),
    "completed": ("text", "finish_reason", "max_turns_reached"),
    "cancelled": (),
    "failed": ("code", "message", "error", "finish_reason"),
    "rejected": ("code", "message", "hook"),
}


@attrs.frozen(slots=False)
class Outcome:
    """Where a run stands. Each kind uses a few of the fields, and leaves the rest empty."""

    kind: Literal["blocked", "wait", "turn.ended", "completed", "cancelled", "failed", "rejected"]
    run_id: str = ""
    capability: Literal["provider.call", "tool.dispatch", ""] = ""
    purpose: Literal["reply", "summary", "tools", ""] = ""
    request: Any = attrs.Factory(dict)
    delay_ms: int = attrs.field(default=0, eq=False)  # What is left of the wait, which stays the same one.
    text: str = ""
    max_turns_reached: bool = False
    code: str = ""
    message: str = ""
    error: Json = attrs.Factory(dict)
    finish_reason: FinishReason | Literal[""] = ""
    hook: str = ""
    reason: str = ""

    def to_json(self) -> Json:
        """The fields of its kind. `finish_reason`, `hook` and `reason` are there only if they have a value."""
        fields = {name: getattr(self, name) for name in ("kind", "run_id", *_FIELDS[self.kind])}
        return {
            name: value for name, value in fields.items() if value or name not in ("finish_reason", "hook", "reason")
        }


class ProviderCall(Outcome):
    kind: Literal["blocked"]
    capability: Literal["provider.call"]
    purpose: Literal["reply", "summary"]
    request: ProviderRequest


class ToolDispatch(Outcome):
    kind: Literal["blocked"]
    capability: Literal["tool.dispatch"]
    purpose: Literal["tools"]
    request: ToolRequest


class Wait(Outcome):
    kind: Literal["wait"]
    capability: Literal[""]
    purpose: Literal[""]


class Stop(Outcome):
    """Nothing is awaited, or the input was not taken."""

    kind: Literal["turn.ended", "completed", "cancelled", "failed", "rejected"]
    capability: Literal[""]
    purpose: Literal[""]


Pending = ProviderCall | ToolDispatch | Wait
AnyOutcome = Pending | Stop


def from_json(fields: Json) -> AnyOutcome:
    if fields["kind"] == "blocked":
        return ProviderCall(**fields) if fields["capability"] == "provider.call" else ToolDispatch(**fields)
    return Wait(**fields) if fields["kind"] == "wait" else Stop(**fields)


@attrs.frozen
class Interrupted:
    """What `chat` hands in for a tool that it had started before. The session policy supplies the result."""

    call_id: str


@attrs.frozen
class Note:
    """What `chat` hands in for a call that gave no result. notes.rss words it."""

    call_id: str
    cause: str
    detail: str = ""


@attrs.frozen
class Past:
    """The outcome of an earlier message, which says nothing of how the session now stands."""

    outcome: Stop


class RunnerError(Exception):
    """The session cannot be opened, its storage has failed, or a method that gives no outcome was called wrongly."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Rejection(RunnerError):
    """The embedder's input cannot be taken. The step that raises it stores nothing, and reports `rejected`."""
