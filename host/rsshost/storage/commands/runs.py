"""Runs, and the moves between their statuses."""

from typing import Annotated

from rsshost.runtime.values import MAX_INT
from rsshost.storage.commands import events, messages
from rsshost.storage.database import Transaction
from rsshost.storage.envelope import Answer, Refusal, Row, count, quoted, results
from rsshost.storage.fields import Json, NewId, invalid, is_json, not_empty, one_of, require
from rsshost.storage.request import Command, Settings
from rsshost.storage.tables import EVENTS, RUNS, SESSIONS

TERMINAL = ("completed", "failed", "cancelled")
MOVES = {
    "queued": ("running", "failed", "cancelled"),
    "running": ("waiting_approval", "compacting", *TERMINAL),
    "waiting_approval": ("running", "compacting", *TERMINAL),
    "compacting": ("running", *TERMINAL),
}
MAX_EVENTS_ANSWERED = 512

is_status = one_of((*MOVES, *TERMINAL))
is_terminal = one_of(TERMINAL)

RUNS.declare_get("run_id")


def _require_status(db: Transaction, run_id: str, expected: str, missing: str = "") -> None:
    if not RUNS.lock(db, run_id):
        raise RUNS.not_found(run_id, missing)
    status = RUNS.column(db, run_id, "status", missing, likely=expected)
    if status != expected:
        raise Refusal("transition_conflict", f"run {quoted(run_id)} is {quoted(status)}, not {quoted(expected)}")


class Create(Command, op="run.create", writes=True):
    """Adds a `queued` run and answers it. An exact repeat changes nothing."""

    id: NewId
    session_id: str
    parent_run_id: str
    input_json: Json
    provider: str
    model: str
    script_hash: str
    idempotency_scope: str
    idempotency_key: str
    now_ms: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        SESSIONS.require(db, self.session_id)
        if self.parent_run_id:
            RUNS.column(db, self.parent_run_id, "id", missing="parent_not_found")
        row = self.content()
        row.update(status="queued", error_code="", error_message="", recovery_reason="")
        row.update(turn_count=0, input_tokens=0, output_tokens=0)
        row.update(created_at_ms=self.now_ms, started_at_ms=0, finished_at_ms=0, updated_at_ms=self.now_ms)
        if not RUNS.insert_new(db, row):
            RUNS.check_repeat(row := RUNS.get(db, id=self.id), self.content(), "run_id_conflict")
        return RUNS.answer(row)


class List(Command, op="run.list"):
    """A page of a session's runs, in the order in which they were added."""

    session_id: str
    after_cursor: int = 0

    def run(self, db: Transaction, settings: Settings) -> Answer:
        clauses = "WHERE session_id = ? AND rowid > ? ORDER BY rowid"
        return RUNS.page(db, settings, clauses, self.session_id, self.after_cursor, cursor="rowid")


class Transition(Command, op="run.transition", writes=True):
    """Moves a run that is in `from_status`, and adds a `run.status_changed` event. `results` counts 1."""

    run_id: str
    from_status: str
    to_status: Annotated[str, is_status]
    error_code: str
    error_message: str
    recovery_reason: str
    now_ms: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        _require_status(db, self.run_id, self.from_status, missing="transition_conflict")
        if self.to_status not in MOVES.get(self.from_status, ()):
            raise Refusal("transition_conflict", f"a run cannot go from {self.from_status} to {self.to_status}")
        times = {"updated_at_ms": self.now_ms}
        if self.to_status in TERMINAL:
            times["finished_at_ms"] = self.now_ms
        elif self.to_status == "running" and RUNS.column(db, self.run_id, "started_at_ms", likely=0) == 0:
            times["started_at_ms"] = self.now_ms
        errors = {"error_code": self.error_code, "error_message": self.error_message}
        RUNS.update(db, self.run_id, status=self.to_status, recovery_reason=self.recovery_reason, **errors, **times)
        seq = events.high_water(db, self.run_id, likely=0) + 1  # Most moves start a run.
        event_id = f"run-transition:{self.run_id}:{self.now_ms}:{self.from_status}:{self.to_status}:{seq}"
        events.add_own(db, self.run_id, event_id, "run.status_changed", "{}", self.now_ms)
        return results(1)


class Count(Command, op="run.count", writes=True):
    """Adds to a run's counts of turns and tokens. Counts 1."""

    run_id: str
    turn_count: int
    input_tokens: int
    output_tokens: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        RUNS.require(db, self.run_id)
        added = self.turn_count, self.input_tokens, self.output_tokens
        update = f"""UPDATE runs
            SET turn_count = turn_count + ?1, input_tokens = input_tokens + ?2, output_tokens = output_tokens + ?3
            WHERE id = ?4
            AND ?1 <= {MAX_INT} - turn_count AND ?2 <= {MAX_INT} - input_tokens AND ?3 <= {MAX_INT} - output_tokens"""
        if min(added) < 0 or not db.changes(update, *added, self.run_id):
            raise invalid("a count must not be negative, and its total must fit in 64 bits")
        return count(1)


class Terminal(Command, op="run.terminal", writes=True):
    """Ends a `running` run, adding the first `event_count` events (0 to 2) and, if `message_id` is not empty, the
    message. `data` is `{run, events}`, both as rows, with the last 512 events."""

    run_id: str
    to_status: Annotated[str, is_terminal]
    error_code: str
    error_message: str
    event_count: int
    event_1_id: str
    event_1_type: str
    event_1_payload: str
    event_2_id: str
    event_2_type: str
    event_2_payload: str
    message_id: str
    message_session_id: str
    message_role: str
    message_content_json: str
    message_run_id: str
    message_finish_reason: str
    now_ms: int

    def __attrs_post_init__(self) -> None:
        """The fields that are in use have rules; the others only have a type."""
        if not 0 <= self.event_count <= 2:
            raise invalid("`event_count` must be 0, 1 or 2")
        for number, (event_id, _, payload_json) in enumerate(self._events(), 1):
            require(f"event_{number}_id", event_id, not_empty)
            require(f"event_{number}_payload", payload_json, is_json)
        if self.message_id:
            require("message_role", self.message_role, messages.is_role)
            require("message_content_json", self.message_content_json, is_json)

    def store(self, db: Transaction) -> None:
        _require_status(db, self.run_id, "running")
        for event_id, event_type, payload_json in self._events():
            if not events.add(db, self.run_id, event_id, event_type, payload_json, self.now_ms):
                raise Refusal("event_id_conflict", f"the event id {quoted(event_id)} is taken")
        if self.message_id and not self._message().store(db)[1]:
            raise Refusal("message_id_conflict", f"the message id {quoted(self.message_id)} is taken")
        finish(db, self.run_id, self.to_status, self.error_code, self.error_message, "", self.now_ms)

    def run(self, db: Transaction, settings: Settings) -> Answer:
        self.store(db)
        last = EVENTS.select(db, "WHERE run_id = ? ORDER BY seq DESC LIMIT ?", self.run_id, MAX_EVENTS_ANSWERED + 1)
        answered = EVENTS.answer(*reversed(last[:MAX_EVENTS_ANSWERED]), truncated=len(last) > MAX_EVENTS_ANSWERED)
        return {"data": {"run": RUNS.answer(RUNS.find(db, id=self.run_id))["data"], "events": answered["data"]}}

    def _events(self) -> list[tuple[str, str, str]]:
        first = self.event_1_id, self.event_1_type, self.event_1_payload
        second = self.event_2_id, self.event_2_type, self.event_2_payload
        return [first, second][: self.event_count]

    def _message(self) -> messages.Append:
        names = "id", "session_id", "role", "content_json", "run_id", "finish_reason"
        own: Row = {name: getattr(self, f"message_{name}") for name in names} | {"now_ms": self.now_ms}
        return messages.Append(**messages.Append.blank | own)


def finish(db: Transaction, run_id: str, status: str, code: str, message: str, reason: str, now_ms: int) -> None:
    errors = {"error_code": code, "error_message": message, "recovery_reason": reason}
    RUNS.update(db, run_id, status=status, finished_at_ms=now_ms, updated_at_ms=now_ms, **errors)
