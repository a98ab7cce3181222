"""All that a runner knows beyond the stored messages. Each step saves it, so any runner can take the next."""

import json
from typing import Self

import attrs

from rsshost.agent.json_text import encode
from rsshost.agent.outcome import AnyOutcome, Pending, ProviderCall, Stop, ToolDispatch, from_json
from rsshost.formats.parts import Json


@attrs.define
class Progress:
    """A step replaces fields and never changes their values in place, so a shallow copy can undo it."""

    run_number: int = 0
    settings_hash: str = ""
    turn: int = 0
    retry_count: int = 0
    state: Json = attrs.Factory(dict)  # The session policy's own, for one run.
    memory: Json = attrs.Factory(dict)  # The session policy's own, for good.
    outcome: AnyOutcome | None = None
    outcome_at_ns: int = 0
    open_calls: list[Json] = attrs.Factory(list)
    reply_to: int = 0  # The last message in the request that is out.
    answered: int = 0  # The last message that a reply has seen.
    text: str = ""  # Of the run's last reply.
    finish_reason: str = ""

    @property
    def awaited(self) -> Pending | None:
        return None if isinstance(self.outcome, Stop) else self.outcome

    def encoded(self, with_request: bool) -> str:
        """A provider's request is the whole conversation, and only a suspended run needs it again."""
        outcome = self.outcome.to_json() if self.outcome else {}
        if not (with_request and isinstance(self.outcome, ProviderCall)):
            outcome.pop("request", None)
        return encode(attrs.asdict(self, recurse=False) | {"outcome": outcome}, "the run's progress")

    @classmethod
    def decoded(cls, text: str) -> Self:
        progress = cls(**(fields := json.loads(text)))
        progress.outcome = from_json(fields["outcome"]) if fields["outcome"] else None
        if isinstance(progress.outcome, ToolDispatch):
            progress.outcome = progress.dispatch(progress.outcome.run_id)
        return progress

    def dispatch(self, run_id: str) -> ToolDispatch:
        calls = json.loads(json.dumps(self.open_calls))
        return ToolDispatch("blocked", run_id, "tool.dispatch", "tools", {"calls": calls})
