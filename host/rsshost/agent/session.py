"""One session in storage, as a step sees and changes it.

A step's writes wait until it ends, and are then made in one transaction. So a step is stored whole or not at all, and
holds the write lock only for a moment. They skip the size limits that protect storage from scripts.

Others seldom write to a session that a runner holds. So a step goes by what the runner remembers, and its transaction
checks that. If the check fails, the runner catches up and takes the step again.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import attrs

from rsshost.agent import messages
from rsshost.agent.json_text import encode
from rsshost.agent.messages import Message
from rsshost.agent.outcome import Pending, Rejection, RunnerError
from rsshost.agent.progress import Progress
from rsshost.formats.parts import Json
from rsshost.runtime.values import MAX_INT
from rsshost.storage import Envelope, PlanOutcome, Storage
from rsshost.storage.commands.maintenance import RecoverOwn
from rsshost.storage.commands.messages import CheckedAppend, is_answered, live, pinned
from rsshost.storage.commands.progress import STANDING, Standing, skip, standing
from rsshost.storage.commands.runs import MOVES
from rsshost.storage.database import Query, Transaction, Values
from rsshost.storage.envelope import NoDatabase, Refusal
from rsshost.storage.request import COMMANDS, Command
from rsshost.storage.tables import COMPACTIONS, MESSAGES, PROGRESS, RUNS, SESSIONS

_STORED_AS_THEY_ARE = "role", "content_json", "tool_call_id", "finish_reason", "before_json"

T = TypeVar("T")
State = tuple[Progress, str, bool]  # A session's `progress`, `run_id` and `suspended`.


class _Unconfirmed(NamedTuple):
    """A step that raised while it was being stored. Its commit may have been made, and only the answer lost."""

    request: tuple[object, str]
    result: Any
    revision: int
    state: State


class _Stale(Exception):
    """Someone else has changed the session since this runner last looked."""


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def checked(result: Envelope) -> Envelope:
    if not result["ok"]:
        raise RunnerError(result["code"], result["message"])
    return result


@contextmanager
def as_runner_errors() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise RunnerError(refusal.code, refusal.message) from None


class Session:
    """Its holder must be the only runner of this session. `may_repeat`: no one can tell if a step runs twice."""

    def __init__(self, storage: Storage, session_id: str, may_repeat: bool) -> None:
        self.id, self._may_repeat = session_id, may_repeat
        self.progress = Progress()
        self.run_id = ""  # Of the run that is under way, if one is.
        self.suspended = False
        self.found_suspended = ""  # The run that was suspended when this runner came.
        self.last_ordinal = self.withdrawals = 0
        self.storage = storage
        self._revision = -1  # That of `progress`.
        self._generation = 0
        self._history: Json = {}
        self._history_through = 0
        self._writes: list[Command] = []
        self._transaction = ExitStack()
        self._db: Transaction | None = None
        self._assumed: Values = ()  # The `Standing` that the step under way goes by, until that is checked.
        self._unconfirmed: _Unconfirmed | None = None

    @property
    def pending(self) -> Pending | None:
        """What the run under way awaits. `progress` also remembers what a killed run awaited."""
        return self.progress.awaited if self.run_id else None

    @property
    def reads(self) -> tuple[Query, ...]:
        own = SESSIONS.query("WHERE id = ?", self.id), PROGRESS.query("WHERE session_id = ?", self.id)
        return *own, (STANDING, (self.id,)), *_past(self.id)

    def open(self, given: Json, found: list[list[Values]]) -> Json:
        """Creates the session, or replaces the fields that are given. Gives its row. `found` may answer `reads`."""
        with self._atomically():
            if not (row := self._read_anew(found)):
                identity = {"id": self.id, "profile": "default", "platform": "runner", "chat_id": self.id}
                self._write("session.create", generation=1, **identity, **given)
                self.flush()
                self._revision, self._generation = 0, 1
                return COMMANDS["session.create"].blank | given
            if not given.items() <= row.items():
                fields = {name: row[name] for name in ("system_prompt", "model", "user_id", "metadata_json")}
                self._write("session.update", session_id=self.id, **fields | given)
            return row | given

    @property
    def may_be_running(self) -> bool:
        return bool(self._unconfirmed or (self.run_id and not self.suspended))

    def step(self, action: Callable[[], T], request: tuple[object, ...] = (), is_last: bool = False) -> T:
        """If it raises, `progress` is as it was, and the step is stored whole or not at all.

        `request` is a method and its arguments. If they are those of a step that raised and was stored, the result is
        that step's. After a step that `is_last`, the runner must write no more.
        """
        if self._may_repeat and not self._unconfirmed:
            known = self._generation, self.last_ordinal, self.withdrawals, self._revision
            with suppress(_Stale):
                return self._attempt(action, request, is_last, (*known, self.run_id, int(self.suspended)))
        self.refresh()
        if request and (unconfirmed := self._unconfirmed) and unconfirmed.request == _frozen(request):
            self._unconfirmed = None
            return unconfirmed.result  # type: ignore[no-any-return]
        return self._attempt(action, request, is_last, ())

    def _attempt(self, action: Callable[[], T], request: tuple[object, ...], is_last: bool, assumed: Values) -> T:
        before, revision, is_saving = self._state(), self._revision + 1, False
        counts = self._generation, self.last_ordinal, self.withdrawals
        try:
            with self._atomically(assumed, is_last):
                result = action()
                if self._writes or self._db or before != (self.progress, self.run_id, self.suspended):
                    saved = self.progress.encoded(self.sendable if self.suspended else None)
                    fields = {"run_id": self.run_id, "suspended": int(self.suspended), "progress_json": saved}
                    self._write("progress.save", session_id=self.id, revision=revision, **fields)
                    is_saving = True
            if is_saving:
                self._revision, self._unconfirmed = revision, None
        except BaseException as error:
            if is_saving and not isinstance(error, _Stale):
                self._unconfirmed = _Unconfirmed(_frozen(request), result, revision, self._state())
            self.progress, self.run_id, self.suspended = before
            self._history, (self._generation, self.last_ordinal, self.withdrawals) = {}, counts
            raise
        return result

    def confirm(self) -> None:
        """Finds out whether the step that raised was stored, and if so goes on from there."""
        if (step := self._unconfirmed) and step.revision != self._revision:
            # Writing waits for a commit that has reached the server.
            with as_runner_errors(), self.storage.transaction(writes=True) as db:
                if (revision := standing(db, self.id).revision) < step.revision:
                    skip(db, self.id, step.revision)
            if revision == step.revision:
                self._revision, (self.progress, self.run_id, self.suspended) = revision, step.state
            else:
                self._revision, self._unconfirmed = step.revision + 1, None

    def refresh(self) -> None:
        self.confirm()
        with as_runner_errors():
            with self.reading() as db:
                now = standing(db, self.id)
            if now.revision != self._revision or (self.run_id and not now.run_id):
                # Someone else has been here. If it was a runner, this raises `session_lost`.
                with self.storage.transaction(writes=True):
                    pass
            if now.revision == self._revision:
                self._catch_up(now)
            elif not self._read_anew([]):
                raise SESSIONS.not_found(self.id)

    def _catch_up(self, now: Standing) -> None:
        if (now.generation, now.withdrawals) != (self._generation, self.withdrawals):
            self._history = {}
        self.run_id = now.run_id and self.run_id
        self.suspended = bool(self.run_id and now.suspended)
        self._generation, self.last_ordinal, self.withdrawals = now.generation, now.last_ordinal, now.withdrawals

    def _read_anew(self, found: list[list[Values]]) -> Json | None:
        """Gives the session's row. A run that is under way, and is not suspended, has died."""
        with self.reading() as db:
            row, saved, stands, *past = found or db.read_all(*self.reads)
        if not row:
            return None
        if not (now := Standing(*stands[0])).suspended:
            self._recover()
        self.run_id = self.found_suspended = now.run_id if now.suspended else ""
        self._catch_up(now)
        self._remember(*past)
        self._load(PROGRESS.named(saved)[0] if saved else None)
        self._revision = now.revision
        return SESSIONS.named(row)[0]

    def look(self) -> Json:
        """For one who does not hold the session: reads how it stands, and recovers nothing. Gives its row."""
        with as_runner_errors(), suppress(NoDatabase), self.storage.transaction(writes=False) as db:
            if not (row := SESSIONS.find(db, id=self.id)):
                raise SESSIONS.not_found(self.id)
            saved = PROGRESS.find(db, session_id=self.id) if db.version > 1 else None
            run = RUNS.find(db, id=saved["run_id"]) if saved else None
            self.run_id = run["id"] if run and run["status"] in MOVES else ""
            self._generation, self.last_ordinal, self._history = row["generation"], row["last_message_seq"], {}
            self._load(saved)
            return row
        raise RunnerError("session_not_found", "there is no such database, and so no session")

    def known(self) -> Json:
        """What a copy of the session needs beyond its messages and summaries."""
        return self.progress.lasting() | {"generation": self._generation}

    def named(self, message: Message, id: str) -> Message:
        """A fork can start before a message with an id, so the message keeps what is known now."""
        return attrs.evolve(message, id=id, before_json=encode(self.known(), "the run's progress")) if id else message

    def history(self) -> Json:
        """The generation, the checkpoint in force and the messages to send. Only what has changed is read again."""
        if not self._history:
            with self.reading() as db:
                self._remember(*db.read_all(*_past(self.id)))
        elif self._history_through < self.last_ordinal:
            with self.reading() as db:
                self._history["messages"] += self._decoded(*db.read_all(live(self.id, self._history_through)))
            self._history_through = self.last_ordinal
        return self._history

    def _remember(self, compactions: list[Values], rows: list[Values]) -> None:
        history: Json = {"generation": self._generation, "pinned": [], "messages": self._decoded(rows)}
        for row in reversed(COMPACTIONS.named(compactions)):
            if row["state"] == "committed":
                history["checkpoint"] = json.loads(row["summary_json"])
            else:
                history["failed_compaction_id"] = row["id"]
        if ordinals := _pinned(history.get("checkpoint")):
            with self.reading() as db:
                found = db.read_all(*(pinned(self.id, ordinal) for ordinal in ordinals))
            history["pinned"] = self._decoded([row for rows in found for row in rows])
        self._history, self._history_through = history, self.last_ordinal

    def answered(self) -> int:
        """The last message that a reply has seen, be that a runner's reply or one that was stored by other means."""
        for message in reversed(self.history()["messages"]):
            if message["role"] == "assistant":
                return max(self.progress.answered, messages.last_seen(message["metadata"], message["ordinal"]))
        return self.progress.answered

    def find_message(self, message_id: str) -> Json | None:
        with self.reading() as db:
            return MESSAGES.find(db, id=message_id)

    def has_call(self, call_id: str) -> bool:
        """A call that is no longer among the live messages has had its result."""
        replies = (message["content"] for message in self.sendable() if message["role"] == "assistant")
        if any(part.get("tool_call_id") == call_id for parts in replies for part in parts):
            return True
        with self.reading() as db:
            return self._generation > 1 and is_answered(db, self.id, call_id)

    def append(self, added: Iterable[Message]) -> None:
        known = self.history()["messages"]
        for message in added:
            fields = {name: getattr(message, name) for name in _STORED_AS_THEY_ARE}
            fields |= {"id": message.id or uuid4().hex, "metadata_json": encode(message.metadata, "the metadata")}
            self._history_through = self.last_ordinal = fields["likely_ordinal"] = self.last_ordinal + 1
            self._write("message.append", CheckedAppend, session_id=self.id, run_id=self.run_id, **fields)
            shown = message.role, self.run_id, message.tool_call_id, message.content, message.metadata
            known.append(messages.for_policy(self.last_ordinal, *shown))

    def withdraw(self, ordinals: set[int]) -> None:
        history = self.history()
        for key in "pinned", "messages":
            history[key] = [message for message in history[key] if message["ordinal"] not in ordinals]
        self.withdrawals += len(ordinals)
        for ordinal in sorted(ordinals):
            self._write("message.withdraw", session_id=self.id, ordinal=ordinal)

    def sendable(self) -> list[Json]:
        history = self.history()
        return history["pinned"] + history["messages"]  # type: ignore[no-any-return]

    def record(self, events: Iterable[Json]) -> None:
        for event in events:
            fields = {"event_type": event["type"], "payload_json": encode(event, f"the {event['type']} event")}
            self._write("event.append", run_id=self.run_id, event_id=uuid4().hex, max_events=MAX_INT, **fields)

    def count(self, turn_count: int = 0, input_tokens: int = 0, output_tokens: int = 0, **_: int) -> None:
        counts = {"turn_count": turn_count, "input_tokens": input_tokens, "output_tokens": output_tokens}
        self._write("run.count", run_id=self.run_id, **counts)

    def compact(self, plan: Json) -> PlanOutcome:
        """A plan's effect can only be read back, so this starts the step's transaction early."""
        self._move("running", "compacting")
        self.flush()
        outcome = self.storage.compact(plan)
        if outcome.code == "storage_unavailable":
            raise RunnerError(outcome.code, outcome.message)
        self._move("compacting", "running")
        self._generation, self.last_ordinal, *_ = standing(self.flush(), self.id)
        self._history = {}
        return outcome

    def start_run(self, model: str, script_hash: str, input_json: str) -> None:
        with self.reading() as db:
            self.progress.run_number += 1
            while RUNS.find(db, id=(run_id := f"{self.id}/run-{self.progress.run_number}")):
                self.progress.run_number += 1
        self.run_id = run_id
        fields = {"input_json": input_json, "model": model, "script_hash": script_hash}
        self._write("run.create", id=run_id, session_id=self.id, **fields)
        self._move("queued", "running")

    def end_run(self, status: str, details: Json) -> None:
        payload = encode({"type": f"run.{status}", "status": status, **details}, "the run's error")
        event = {"event_count": 1, "event_1_id": uuid4().hex, "event_1_type": f"run.{status}"}
        errors = {name: details.get(name, "") for name in ("error_code", "error_message")}
        self._write("run.terminal", run_id=self.run_id, to_status=status, event_1_payload=payload, **event, **errors)
        self.run_id, self.suspended = "", False

    def _recover(self) -> None:
        command = RecoverOwn("gateway_restart", "{}", now_ms(), MAX_INT, 0, MAX_INT, self.id)
        with self.reading() as db:
            if not command.has_work(db):
                return
        with self.storage.transaction(writes=True) as db:
            command.store(db)

    def _load(self, saved: Json | None) -> None:
        with as_runner_errors():
            self.progress = (
                Progress.decoded(saved["progress_json"], self.sendable, self._of_runs) if saved else Progress()
            )

    def _of_runs(self) -> Json:
        """Format 2 counted tokens only by run."""
        query = """SELECT model, CAST(sum(input_tokens) AS BIGINT), CAST(sum(output_tokens) AS BIGINT) FROM runs
            WHERE session_id = ? AND input_tokens + output_tokens > 0 GROUP BY model"""
        with self.reading() as db:
            found, model = db.rows(query, self.id), SESSIONS.column(db, self.id, "model")
        usage = {name: {"input_tokens": read, "output_tokens": written} for name, read, written in found}
        return {"usage_by_model": usage, "model": model}

    def _state(self) -> State:
        return attrs.evolve(self.progress), self.run_id, self.suspended

    def _decoded(self, rows: list[Any]) -> list[Json]:
        """What someone else has appended since this step began is left for the next."""
        return messages.from_rows([row for row in rows if row[0] <= self.last_ordinal])

    def _move(self, from_status: str, to_status: str) -> None:
        self._write("run.transition", run_id=self.run_id, from_status=from_status, to_status=to_status)

    def _write(self, op: str, variant: type[Command] | None = None, /, **fields: Any) -> None:
        command = variant or COMMANDS[op]
        fields |= {"now_ms": now_ms()} if "now_ms" in command.blank else {}
        self._writes.append(command(**command.blank | fields))

    def flush(self) -> Transaction:
        self._db = self._db or self._transaction.enter_context(self.storage.transaction(writes=True))
        self._store(self._db)
        self._writes, self._assumed = [], ()
        return self._db

    def reading(self, snapshot: bool = False) -> AbstractContextManager[Transaction]:
        return self.storage.transaction(writes=False, quick=not snapshot)

    def _check(self, db: Transaction) -> None:
        if self._assumed and db.row(STANDING, self.id, likely=self._assumed) != self._assumed:
            raise _Stale

    def _store(self, db: Transaction, is_last: bool = False) -> None:
        self._check(db)
        # Appends go first, since they lock the session on their way, and so spare the others a statement.
        for command in sorted(self._writes, key=lambda each: not isinstance(each, CheckedAppend)):
            if not isinstance(command, CheckedAppend):
                command.store(db)
                continue
            if command.store(db)[0]["ordinal"] != command.likely_ordinal:
                self._history = {}  # Someone else's append has moved our messages to other ordinals.
            db.locked.add((RUNS.name, command.run_id))
        if is_last:
            db.let_go()

    @contextmanager
    def _atomically(self, assumed: Values = (), is_last: bool = False) -> Iterator[None]:
        self._writes, self._db, self._transaction = [], None, ExitStack()  # An interrupt may have left the last step's.
        self._assumed = assumed
        try:
            with as_runner_errors(), self._transaction:
                try:
                    yield
                except Rejection:
                    self._check_alone()
                    raise
                if self._db:
                    self.flush()
                elif self._writes:
                    self.storage.hopefully(lambda db: self._store(db, is_last))
                else:
                    self._check_alone()
        finally:
            self._writes, self._db = [], None

    def _check_alone(self) -> None:
        if self._assumed:
            with self.reading() as db:
                self._check(db)


def _frozen(request: tuple[object, ...]) -> tuple[object, str]:
    """The embedder may change the arguments before it gives them again."""
    return request[:1], repr(request[1:])


def _past(session_id: str) -> tuple[Query, Query]:
    """Only the newest compaction can be uncommitted, so two always include the one in force."""
    return COMPACTIONS.query("WHERE session_id = ? ORDER BY generation DESC LIMIT 2", session_id), live(session_id, 0)


def _pinned(checkpoint: object) -> list[int]:
    match checkpoint:
        case {"pinned": [*ordinals]}:
            return sorted({ordinal for ordinal in ordinals if type(ordinal) is int and 0 < ordinal <= MAX_INT})
    return []
