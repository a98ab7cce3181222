"""What a hook would have decided in the sessions of a database. The model's later replies stay as they were."""

import json
import os
from collections.abc import Iterator

from rsshost.agent import messages
from rsshost.embed.hooks import Hooks
from rsshost.embed.policy import Policy
from rsshost.formats.parts import Json
from rsshost.storage import Storage
from rsshost.tools import transcript
from rsshost.tools.inputs import UsageError
from rsshost.tools.replay import Changes, Group
from rsshost.tools.style import brief, paint

SHOWN = 5  # Examples of each kind of change.


def compare(policies: list[Policy], config: Json | None, database: str) -> tuple[Changes, int]:
    """Also gives the number of sessions. With one policy, the other side allows everything."""
    names = [os.path.basename(policy.path).removesuffix(".rss") for policy in reversed(policies)]
    changes, sessions = Changes(), 0
    with Storage(database, mode="read_only") as store:
        for session in transcript.pages(store, "session.list", "after_cursor"):
            sessions += 1
            stored = _last_config(store, session["id"])
            own = next((stored[name] for name in names if name in stored), None) if config is None else config
            sides = [_Side(Hooks({names[0]: policy}, {names[0]: own or {}})) for policy in policies]
            for ordinal, event, fields in _events(store, session):
                *old, new = (side.decide(ordinal, event, fields) for side in sides)
                changes.cases += 1
                if own is None and new and new[0] == "stop" and old == [new] and ordinal == 1:
                    raise UsageError(f"both versions stop {session['id']} at once, so give --config: {new[1]}")
                if (was := old[0] if old else ("allow", "")) and new and was != new:
                    about = " ".join(filter(None, [event, fields.get("tool")]))
                    group = changes.groups.setdefault(f"{about}: {was[0]} -> {new[0]}", Group(0, 0, []))
                    group.count += 1
                    seen = brief(fields.get("arguments", fields.get("text", "")), 100)
                    line = f"{session['id']} #{ordinal} {seen} {new[1] or was[1]}"
                    group.example += [paint(line)] * (group.count <= SHOWN)
    return changes, sessions


class _Side:
    def __init__(self, hooks: Hooks) -> None:
        self._hooks, self._states, self._prevented = hooks, dict[str, Json](), set[int]()

    def decide(self, ordinal: int, event: str, fields: Json) -> tuple[str, str] | None:
        """The kind and the reason. None for what would not have happened."""
        if ordinal in self._prevented:
            return None
        decision = self._hooks.ask(event, self._states, **fields)
        self._states = decision["states"]
        if event.startswith("before") and decision["kind"] in ("deny", "stop"):
            self._prevented.add(ordinal)
        if replaced := decision.keys() & {"text", "model"}:
            return f"another {min(replaced)}", brief(decision[min(replaced)], 100)
        return decision["kind"], decision.get("reason", "")


def _last_config(store: Storage, session_id: str) -> Json:
    config = {}
    for run in transcript.pages(store, "run.list", "after_cursor", session_id=session_id):
        match json.loads(run["input_json"]):
            case {"config": dict(given)}:
                config = given
    return config


def _events(store: Storage, session: Json) -> Iterator[tuple[int, str, Json]]:
    """Each has the ordinal of the message that it is about. Errors and summaries leave no message, and so no event."""
    labels = {
        "session_id": session["id"],
        "user_id": session["user_id"],
        "metadata": json.loads(session["metadata_json"]),
    }
    calls: dict[str, Json] = {}
    before = labels | {"now_ms": 0}
    for row in transcript.pages(store, "message.list", "after_ordinal", session_id=session["id"]):
        parts, metadata = messages.unchecked(
            row["role"], row["tool_call_id"], row["content_json"], row["metadata_json"]
        )
        now, ordinal = labels | {"now_ms": max(before["now_ms"], row["created_at_ms"])}, row["ordinal"]
        if row["role"] == "assistant":
            calls, asked = _calls(parts), {"purpose": "reply", "model": metadata.get("model", session["model"])}
            facts = messages.reply_facts(parts, row["finish_reason"]) | {"usage": metadata.get("usage", {})}
            yield ordinal, "before_model", before | asked
            yield ordinal, "after_model", now | asked | facts
        elif row["role"] == "user" and parts[0]["type"] != "tool_result" and not metadata.get("denied"):
            yield ordinal, "user_message", now | {"text": messages.text_in(parts)}
        for part in parts:
            if part["type"] == "tool_result" and (call := calls.pop(part["tool_call_id"], None)):
                if metadata.get("refused"):
                    continue
                yield ordinal, "before_tool", before | call
                if not metadata.get("denied"):
                    facts = {"text": messages.text_in(part["content"]), "is_error": part["is_error"]}
                    yield ordinal, "after_tool", now | call | facts
        before = now
    for at, call in enumerate(calls.values(), session["last_message_seq"] + 1):
        yield at, "before_tool", before | call


def _calls(parts: list[Json]) -> dict[str, Json]:
    """The tools' schemas are not stored, so every whole number is taken for an int."""
    broken = messages.broken_arguments(parts)
    return {
        part["tool_call_id"]: {
            "tool": part["name"],
            "arguments": json.loads(part["arguments_json"], parse_float=_number),
        }
        for part in parts
        if part["type"] == "tool_call" and part["tool_call_id"] not in broken
    }


def _number(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() and abs(number) < 2**53 else number
