"""A session's hooks: asking them, and storing their state with the step."""

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import attrs

from rsshost.agent import messages, settings
from rsshost.agent.log import DecisionLog
from rsshost.agent.messages import Message
from rsshost.agent.outcome import Rejection
from rsshost.agent.session import Session, now_ms
from rsshost.embed.hooks import BadHook, Hooks
from rsshost.embed.policy import Policy
from rsshost.formats.parts import Json

_ALLOWED: Json = {"kind": "allow", "events": []}


class Stopped(Exception):
    """A hook has stopped the run, or has failed. The step stores what it has done so far, and fails the run."""

    def __init__(self, decision: Json) -> None:
        self.code: str = decision["code"]
        self.error = {"code": self.code, "message": decision["reason"], "hook": decision["hook"]}


def enforced(decision: Json) -> Json:
    if decision["kind"] == "stop":
        raise Stopped(decision)
    return decision


def loaded(hooks: object, config: Json) -> dict[str, Policy] | None:
    if hooks is None:
        return None
    if not isinstance(hooks, Mapping):
        raise settings.wrong("hooks", "a dict of names to paths or policies", hooks)
    for name in hooks:
        settings.mapping(f"config[{name!r}]", config.get(settings.text("a hook's name", name), {}))
    return {
        name: hook if isinstance(hook, Policy) else settings.policy(f"hooks[{name!r}]", hook or 0, "")
        for name, hook in hooks.items()
    }


class Gate:
    def __init__(
        self, session: Session, row: Json, hooks: dict[str, Policy] | None, config: Json, log: DecisionLog | None
    ) -> None:
        self.names = None if hooks is None else list(hooks)
        self.digests = {name: policy.digest for name, policy in (hooks or {}).items()}
        self._session, self._log = session, log
        self._hooks = Hooks(hooks, config, call=self._call) if hooks else None
        metadata = json.loads(row["metadata_json"]) if hooks else {}
        self._labels = {"session_id": session.id, "user_id": row["user_id"], "metadata": metadata}

    @property
    def is_missing(self) -> bool:
        return self.names is None and bool(self._session.progress.hook_names)

    def remember_names(self) -> None:
        if self.names is not None and self.names != self._session.progress.hook_names:
            self._session.step(lambda: setattr(self._session.progress, "hook_names", self.names))

    def check_present(self) -> None:
        if self.is_missing:
            names = ", ".join(self._session.progress.hook_names)
            raise Rejection("hooks_missing", f"this session has hooks ({names}): give `hooks`, or {{}} to remove them")

    def ask(self, event: str, **fields: Any) -> Json:
        """Its events are left for the caller to record if there is no run yet."""
        if not self._hooks:
            return _ALLOWED
        run = self._session.progress
        run.hooks_at_ms = max(run.hooks_at_ms, now_ms())
        decision = self._hooks.ask(event, run.hook_states, now_ms=run.hooks_at_ms, **self._labels, **fields)
        run.hook_states = decision["states"]
        if decision["events"] and self._session.run_id:
            self._session.record(decision["events"])
        return decision

    def on_message(self, message: Message) -> tuple[Message, Json]:
        decision = self.ask("user_message", text=messages.text_in(message.content)) if self._hooks else _ALLOWED
        if "text" in decision:
            # A repeat of the message must still be known for the same one.
            parts, metadata = messages.with_text(message.content, decision["text"]), {"digest": digest(message.content)}
            replaced = messages.message("user", parts, "the hook's text", **metadata)
            message = attrs.evolve(replaced, id=message.id, before_json=message.before_json)
        return message, decision

    def on_result(self, call: Json, result: Message) -> tuple[Message, Json]:
        if not self._hooks:
            return result, _ALLOWED
        (part,) = result.content
        facts = {"tool": call["name"], "arguments": json.loads(call["arguments_json"]), "is_error": part["is_error"]}
        decision = self.ask("after_tool", text=messages.text_in(part["content"]), **facts)
        if "text" in decision:
            content = (
                decision["text"]
                if isinstance(part["content"], str)
                else messages.with_text(part["content"], decision["text"])
            )
            result = messages.message("tool", [part | {"content": content}], "the hook's text", **result.metadata)
        return result, decision

    def _call(self, name: str, policy: Policy, context: Json) -> Any:
        about = f"{self._session.id}/{name}/{context['event']}" if self._log else ""
        decision = self._log.call(about, policy, context) if self._log else policy.run(context)
        is_message = context["event"] == "user_message" and context["text"]
        if is_message and type(decision) is dict and not str(decision.get("text", "?")).strip():
            raise BadHook("it left the message blank")
        return decision


def digest(content: list[Json]) -> str:
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
