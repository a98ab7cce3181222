"""Asking the two policies, and reading their decisions."""

import json
import secrets
from hashlib import sha256
from typing import Any

import attrs

from rsshost.agent import intake, settings
from rsshost.agent.json_text import encode
from rsshost.agent.log import DecisionLog
from rsshost.agent.messages import Message
from rsshost.agent.outcome import Note, Rejection
from rsshost.agent.session import Session, now_ms
from rsshost.embed import hooks
from rsshost.embed.policy import Policy
from rsshost.formats.parts import Json


class BadDecision(Exception):
    """A policy answered outside its contract."""

    def __init__(self, policy: Policy, decision: object) -> None:
        super().__init__(f"{policy.path} gave a decision that the runner cannot follow here: {decision!r:.300}")


@attrs.frozen
class Policies:
    loop: Policy
    session: Policy
    loop_settings: Json
    session_settings: Json
    log: DecisionLog | None

    @property
    def script_hash(self) -> str:
        return f"{self.loop.digest}:{self.session.digest}"

    def settings(self) -> Json:
        """What a run records. Tool definitions are long and seldom change, so their hash stands for them."""
        given = self.loop_settings | self.session_settings
        return given | {"tools": sha256(json.dumps(given["tools"]).encode()).hexdigest()}

    def ask_loop(self, session: Session, phase: str, **more: object) -> Json:
        context = {"phase": phase, "turn": session.progress.turn, "retry_count": session.progress.retry_count}
        if phase == "provider_result":
            context["seed"] = secrets.randbits(53)
        decision = self._ask(self.loop, f"{session.id}/{phase}", context | self.loop_settings | more)
        if "events" not in decision and decision.get("kind") != "rejected":
            raise BadDecision(self.loop, decision)
        return decision

    def ask_session(self, session: Session, command: str, **more: object) -> Json:
        context = {"command": command, "session_id": session.id, "run_id": session.run_id, "now_ms": now_ms()}
        context |= {"state": session.progress.state, "memory": session.progress.memory, "answered": session.answered()}
        context |= self.session_settings | session.history() | more
        return self._ask(self.session, f"{session.id}/{command}", context)

    def note(self, session: Session, note: Note) -> list[Json]:
        """The result that stands in for a tool's own."""
        context = {"cause": note.cause, "detail": note.detail}
        worded = self._ask(settings.policy("", None, "agent/notes.rss"), f"{session.id}/{note.cause}", context)
        return [{"tool_call_id": note.call_id, **worded}]

    def messages(self, decision: Json, key: str) -> list[Message]:
        try:
            return intake.history(decision.get(key, []))
        except Rejection:
            raise BadDecision(self.session, decision) from None

    def _ask(self, policy: Policy, about: str, context: Json) -> Json:
        decision = self.log.call(about, policy, context) if self.log else policy.run(context)
        if not (isinstance(decision, dict) and _can_be_stored(decision)):
            raise BadDecision(policy, decision)
        return decision


def _can_be_stored(decision: Json) -> bool:
    maps: list[Any] = [decision.get(key, {}) for key in ("state", "memory", "error")]
    events, ordinals = decision.get("events", []), decision.get("withdraw", [])
    if [*map(type, maps), type(events), type(ordinals)] != [dict, dict, dict, list, list]:
        return False
    try:
        hooks.check_events(events)
        hooks.check_data(maps)
        encode(events, "")
    except (hooks.BadHook, Rejection):
        return False
    return all(type(ordinal) is int for ordinal in ordinals)
