"""What the runner tells the embedder."""

from typing import Any, Literal

import attrs

Json = dict[str, Any]
Kind = Literal["blocked", "wait", "turn.ended", "completed", "failed", "rejected"]

_FIELDS = {
    "blocked": ("capability", "purpose", "request"),
    "wait": ("delay_ms",),
    "turn.ended": ("text",),
    "completed": ("text", "max_turns_reached"),
    "failed": ("code", "message", "error"),
    "rejected": ("code", "message"),
}


@attrs.frozen
class Outcome:
    """Where a run stands. Each kind uses a few of the fields, and leaves the rest empty."""

    kind: Kind
    run_id: str = ""
    capability: str = ""
    purpose: str = ""
    request: Json = attrs.Factory(dict)
    delay_ms: int = 0
    text: str = ""
    max_turns_reached: bool = False
    code: str = ""
    message: str = ""
    error: Json = attrs.Factory(dict)

    def to_json(self) -> Json:
        return {name: getattr(self, name) for name in ("kind", "run_id", *_FIELDS[self.kind])}


class RunnerError(Exception):
    """The session cannot be opened, or its storage has failed."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class Rejection(RunnerError):
    """The embedder's input cannot be taken. Raised only while nothing has changed, and reported as `rejected`."""
