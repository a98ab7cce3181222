"""All that a runner knows beyond the stored messages. Each step saves it, so any runner can take the next."""

import json
import time
from collections.abc import Callable
from typing import Any, Self, TypeVar

import attrs

from rsshost.agent.json_text import encode
from rsshost.agent.outcome import AnyOutcome, Pending, ProviderCall, Stop, ToolDispatch, Wait, from_json
from rsshost.formats.parts import Json

T = TypeVar("T")
Stored = Callable[[], list[Json]]  # Gives the messages that a policy is shown.
_LASTING = ("memory", "answered", "usage_by_model", "model", "hook_names", "hook_states", "hooks_at_ms")
_LOOK_AHEAD = 64  # A request holds the stored messages in much the same order.


@attrs.define
class Progress:
    """A step replaces fields and never changes their values in place, so a shallow copy can undo it."""

    run_number: int = 0
    settings_hash: str = ""
    turn: int = 0
    is_overtaken: bool = False  # A message came while a reply was out, so the next call is turn 0.
    retry_count: int = 0
    state: Json = attrs.Factory(dict)  # The session policy's own, for one run.
    memory: Json = attrs.Factory(dict)  # The session policy's own, for good.
    outcome: AnyOutcome | None = None
    outcome_at_ns: int = 0
    open_calls: list[Json] = attrs.Factory(list)
    verdict: Json = attrs.Factory(dict)  # The hooks', on the first of those.
    hook_names: list[str] = attrs.Factory(list)
    hook_states: dict[str, Json] = attrs.Factory(dict)
    hooks_at_ms: int = 0  # When they were last asked.
    model: str = ""  # The one that was asked last.
    withdrawals: int = 0  # The session's count of them when it was asked.
    trace: list[int] = attrs.Factory(list)  # OpenTelemetry's, of the turn under way.
    usage_by_model: dict[str, Json] = attrs.Factory(dict)
    reply_to: int = 0  # The last message in the request that is out.
    answered: int = 0  # The last message that a reply has seen.
    text: str = ""  # Of the run's last reply.
    finish_reason: str = ""

    @property
    def awaited(self) -> Pending | None:
        return None if isinstance(self.outcome, Stop) else self.outcome

    def as_of_now(self, outcome: T) -> T:
        """The standing wait counts the time that has passed."""
        if outcome is self.outcome and isinstance(outcome, Wait):
            passed_ms = max(time.time_ns() - self.outcome_at_ns, 0) // 1_000_000
            return attrs.evolve(outcome, delay_ms=max(outcome.delay_ms - passed_ms, 0))
        return outcome

    def lasting(self) -> Json:
        return {name: getattr(self, name) for name in _LASTING}

    def encoded(self, stored: Stored | None) -> str:
        """A provider's request is the whole conversation. Only a suspended run needs it, and gives `stored`."""
        outcome = self.outcome.to_json() if self.outcome else {}
        request = outcome.pop("request", None)
        if stored and isinstance(self.outcome, ProviderCall):
            outcome["saved_request"] = _shortened(request, stored())
        return encode(attrs.asdict(self, recurse=False) | {"outcome": outcome}, "the run's progress")

    @classmethod
    def decoded(cls, text: str, stored: Stored, of_runs: Callable[[], Json]) -> Self:
        fields = json.loads(text)
        started = fields.pop("started_call", None)  # Format 2 marked one call there.
        progress = cls(**fields if "usage_by_model" in fields else fields | of_runs())
        progress.mark_started(started)
        outcome = fields["outcome"]
        if "saved_request" in outcome:
            try:
                outcome["request"] = _restored(stored(), *outcome.pop("saved_request"))
            except KeyError:  # Someone else has compacted the session, so the request must be made anew.
                outcome = {"kind": "wait", "run_id": outcome["run_id"]}
        progress.outcome = from_json(outcome) if outcome else None
        if isinstance(progress.outcome, ToolDispatch):
            progress.outcome = progress.dispatch(progress.outcome.run_id)
        return progress

    def mark_started(self, call_id: str | None) -> None:
        self.open_calls = [
            call | {"started": True} if call["tool_call_id"] == call_id else call for call in self.open_calls
        ]

    def add_usage(self, usage: Json) -> None:
        totals = self.usage_by_model.get(self.model, {})
        added = {name: totals.get(name, 0) + count for name, count in usage.items()}
        self.usage_by_model = self.usage_by_model | {self.model: totals | added}

    @property
    def dispatched(self) -> list[Json]:
        return self.open_calls[:1] if self.verdict else self.open_calls

    def dispatch(self, run_id: str) -> ToolDispatch:
        asking = {name: self.verdict.get(name, "") for name in ("hook", "reason")}
        return ToolDispatch("blocked", run_id, "tool.dispatch", "tools", {"calls": _copy(self.dispatched)}, **asking)


def _shortened(request: Any, stored: list[Json]) -> tuple[Json, list[tuple[int, int]]]:
    """The request without the contents that storage has, and for each of those its index and its ordinal."""
    messages, places, start = request.get("messages"), [], 0
    if type(messages) is not list:
        return request, []
    messages = list(messages)
    for index, message in enumerate(messages):
        for at in range(start, min(start + _LOOK_AHEAD, len(stored)) if type(message) is dict else 0):
            if message.get("content") == stored[at]["content"]:
                messages[index], start = message | {"content": None}, at + 1
                places.append((index, stored[at]["ordinal"]))
                break
    return request | {"messages": messages}, places


def _restored(stored: list[Json], request: Json, places: list[tuple[int, int]]) -> Json:
    contents = {message["ordinal"]: message["content"] for message in stored}
    for index, ordinal in places:
        request["messages"][index]["content"] = _copy(contents[ordinal])
    return request


def _copy(value: Any) -> Any:
    """The embedder may change what it is given. Strings are shared, so an image costs nothing."""
    if type(value) is dict:
        return {key: member if type(member) is str else _copy(member) for key, member in value.items()}
    return [*map(_copy, value)] if type(value) is list else value
