"""One session in storage: its live messages, its runs and its compactions."""

import json
import time
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any
from uuid import uuid4

import attrs

from rsshost.agent.messages import Message, encode
from rsshost.agent.outcome import Json, RunnerError
from rsshost.runtime.values import MAX_INT
from rsshost.storage import Envelope, PlanOutcome, Storage, records

UNLIMITED = MAX_INT
Event = tuple[str, str]  # Its type, and its JSON text.


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def event(payload: Json) -> Event:
    return payload["type"], encode(payload, f"the {payload['type']} event")


def checked(result: Envelope) -> Envelope:
    if not result["ok"]:
        raise RunnerError(result["code"], result["message"])
    return result


class Session:
    """Its holder must be the only runner of this session."""

    def __init__(self, storage: Storage, session_id: str, model: str | None, system_prompt: str | None) -> None:
        self.id = session_id
        self._storage = storage
        self._history: Json = {}
        row = self._row("session.get", session_id=session_id) or self._create(model or "", system_prompt or "")
        if system_prompt not in (None, row["system_prompt"]):
            raise RunnerError(
                "system_prompt_conflict",
                f"the session {session_id!r} has another system prompt: leave it out, or use a new session",
            )
        self.system_prompt: str = row["system_prompt"]
        self.model: str = row["model"] if model is None else model

    def history(self) -> Json:
        """The generation, the checkpoint in force and the live messages. Only what has changed is read again."""
        row = self._row("session.get", session_id=self.id)
        if row["generation"] != self._history.get("generation"):
            self._history = {"generation": row["generation"], "messages": [], **self._compactions()}
        more = row["last_message_seq"] > self.last_ordinal
        while more:
            page = self._execute("message.live", session_id=self.id, after_ordinal=self.last_ordinal)
            self._history["messages"] += map(_decoded, records(page))
            more = page["truncated"]
        return self._history

    @property
    def last_ordinal(self) -> int:
        """That of the last message which `history` gave."""
        return self._history["messages"][-1]["ordinal"] if self._history["messages"] else 0

    def append(self, run_id: str, messages: Iterable[Message]) -> None:
        for message in messages:
            unused = {"name": "", "parent_message_id": "", "token_estimate": 0, "finish_reason": ""}
            fields = attrs.asdict(message) | unused
            self._execute("message.append", id=uuid4().hex, session_id=self.id, run_id=run_id, **fields)

    def record(self, run_id: str, events: Iterable[Event]) -> None:
        for kind, payload in events:
            fields = {"event_type": kind, "payload_json": payload, "max_events": UNLIMITED}
            self._execute("event.append", run_id=run_id, event_id=uuid4().hex, **fields)

    def compact(self, run_id: str, plan: Json) -> PlanOutcome:
        self._move(run_id, "running", "compacting")
        outcome = self._storage.compact(plan)
        self._move(run_id, "compacting", "running")
        return outcome

    def recover(self) -> int:
        """Fails what an earlier runner left unfinished here, and gives the number of runs so far."""
        self._history = {}
        checked(self._storage.recover(now_ms(), session_id=self.id))
        return self._count_runs()

    def start_run(self, number: int, script_hash: str, settings: Json) -> str:
        run_id = self._run_id(number)
        unused = dict.fromkeys(("parent_run_id", "provider", "idempotency_scope", "idempotency_key"), "")
        fields = {"input_json": json.dumps(settings), "model": self.model, "script_hash": script_hash}
        self._execute("run.create", id=run_id, session_id=self.id, **fields, **unused)
        self._move(run_id, "queued", "running")
        return run_id

    def end_run(self, run_id: str, status: str, details: Json) -> None:
        """Stores the status and its event together, unless the run has ended already."""
        kind, payload = event({"type": f"run.{status}", "status": status, **details})
        present = self._row("run.get", run_id=run_id)["status"]
        if present in ("completed", "failed", "cancelled"):
            return
        if present != "running":
            self._move(run_id, present, "running")
        unused = ["event_2_id", "event_2_type", "event_2_payload", "message_id", "message_session_id", "message_role"]
        unused += ["message_content_json", "message_run_id", "message_finish_reason"]
        self._execute(
            "run.terminal",
            run_id=run_id,
            to_status=status,
            error_code=details.get("error_code", ""),
            error_message=details.get("error_message", ""),
            event_count=1,
            event_1_id=uuid4().hex,
            event_1_type=kind,
            event_1_payload=payload,
            **dict.fromkeys(unused, ""),
        )

    def _create(self, model: str, system_prompt: str) -> Json:
        unused = dict.fromkeys(("account_id", "thread_id", "user_id", "provider", "toolset_hash", "title"), "")
        identity = {"id": self.id, "profile": "default", "platform": "runner", "chat_id": self.id}
        fields = {"generation": 1, "system_prompt": system_prompt, "model": model, "metadata_json": "{}"}
        return self._row("session.create", end_reason="", **identity, **fields, **unused)

    def _run_id(self, number: int) -> str:
        return f"{self.id}/run-{number}"

    def _count_runs(self) -> int:
        """Ours are numbered from 1 with no gap, so a search spares reading a long past."""

        def is_free(number: int) -> bool:
            return not self._row("run.get", run_id=self._run_id(number))

        free = 1
        while not is_free(free):
            free *= 2
        return bisect_left(range(1, free), True, key=is_free)

    def _compactions(self) -> Json:
        found = {}
        for row in reversed(self._latest_compactions()):
            if row["state"] == "committed":
                found["checkpoint"] = json.loads(row["summary_json"])
            else:
                found["failed_compaction_id"] = row["id"]
        return found

    def _latest_compactions(self) -> list[Json]:
        """Only the newest can be uncommitted, so two always include the one in force."""
        result = self._storage.execute("compaction.latest", {"session_id": self.id}, max_rows=2, max_bytes=UNLIMITED)
        return records(checked(result))

    def _move(self, run_id: str, from_status: str, to_status: str) -> None:
        unused = dict.fromkeys(("error_code", "error_message", "recovery_reason"), "")
        self._execute("run.transition", run_id=run_id, from_status=from_status, to_status=to_status, **unused)

    def _row(self, op: str, **payload: Any) -> Json:
        return next(iter(records(self._execute(op, **payload))), {})

    def _execute(self, op: str, **payload: Any) -> Envelope:
        return checked(self._storage.execute(op, payload | {"now_ms": now_ms()}))


def _decoded(row: Json) -> Json:
    content, metadata = json.loads(row["content_json"]), json.loads(row["metadata_json"])
    fields = {name: row[name] for name in ("ordinal", "role", "tool_call_id")}
    return fields | {"content": content, "metadata": metadata}
