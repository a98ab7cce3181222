"""One session in storage, as a step sees and changes it.

A step's writes wait until it ends, and are then made in one transaction. So a step is stored whole or not at all, and
holds the write lock only for a moment. They skip the size limits that protect storage from scripts.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

import attrs

from rsshost.agent import messages
from rsshost.agent.json_text import encode
from rsshost.agent.messages import Message
from rsshost.agent.outcome import Pending, RunnerError
from rsshost.agent.progress import Progress
from rsshost.formats.parts import Json
from rsshost.runtime.values import MAX_INT
from rsshost.storage import Envelope, PlanOutcome, Storage
from rsshost.storage.commands.maintenance import RecoverOwn
from rsshost.storage.commands.messages import CheckedAppend, is_answered, sendable
from rsshost.storage.commands.progress import SaveUnmarked, standing
from rsshost.storage.commands.runs import MOVES
from rsshost.storage.database import Transaction
from rsshost.storage.envelope import NoDatabase, Refusal
from rsshost.storage.request import COMMANDS, Command, Settings
from rsshost.storage.tables import COMPACTIONS, MESSAGES, PROGRESS, RUNS, SESSIONS

_STORED_AS_THEY_ARE = "role", "content_json", "tool_call_id", "finish_reason", "before_json"
_SETTINGS = Settings()

T = TypeVar("T")
State = tuple[Progress, str, bool]  # A session's `progress`, `run_id` and `suspended`.


class _Unconfirmed(NamedTuple):
    """A step that raised while it was being stored. Its commit may have been made, and only the answer lost."""

    request: tuple[object, str]
    result: Any
    revision: int
    state: State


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
    """Its holder must be the only runner of this session."""

    def __init__(self, storage: Storage, session_id: str) -> None:
        self.id = session_id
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
        self._unconfirmed: _Unconfirmed | None = None

    @property
    def pending(self) -> Pending | None:
        """What the run under way awaits. `progress` also remembers what a killed run awaited."""
        return self.progress.awaited if self.run_id else None

    def open(self, given: Json) -> Json:
        """Creates the session, or replaces the fields that are given. Gives its row."""
        with self._atomically():
            with self.reading() as db:
                row = SESSIONS.find(db, id=self.id)
            if row is None:
                identity = {"id": self.id, "profile": "default", "platform": "runner", "chat_id": self.id}
                self._write("session.create", generation=1, **identity, **given)
                return _blanks("session.create") | given
            if not given.items() <= row.items():
                fields = {name: row[name] for name in ("system_prompt", "model", "user_id", "metadata_json")}
                self._write("session.update", session_id=self.id, **fields | given)
            return row | given

    @property
    def may_be_running(self) -> bool:
        return bool(self._unconfirmed or (self.run_id and not self.suspended))

    def step(self, action: Callable[[], T], request: tuple[object, ...] = ()) -> T:
        """If it raises, `progress` is as it was, and the step is stored whole or not at all.

        `request` is a method and its arguments. If they are those of a step that raised and was stored, the result is
        that step's.
        """
        self.refresh()
        if request and (unconfirmed := self._unconfirmed) and unconfirmed.request == _frozen(request):
            self._unconfirmed = None
            return unconfirmed.result  # type: ignore[no-any-return]
        before, revision, is_saving = self._state(), self._revision + 1, False
        try:
            with self._atomically():
                result = action()
                if self._writes or self._db or before != (self.progress, self.run_id, self.suspended):
                    saved = self.progress.encoded(self.sendable if self.suspended else None)
                    fields = {"run_id": self.run_id, "suspended": int(self.suspended), "progress_json": saved}
                    save = None if self.suspended or before[2] else SaveUnmarked
                    self._write("progress.save", save, session_id=self.id, revision=revision, **fields)
                    is_saving = True
            if is_saving:
                self._revision, self._unconfirmed = revision, None
        except BaseException:
            if is_saving:
                self._unconfirmed = _Unconfirmed(_frozen(request), result, revision, self._state())
            self.progress, self.run_id, self.suspended = before
            self._history = {}
            raise
        return result

    def confirm(self) -> None:
        """Finds out whether the step that raised was stored, and if so goes on from there."""
        if (step := self._unconfirmed) and step.revision != self._revision:
            # Writing waits for a commit that is still on its way.
            with as_runner_errors(), self.storage.transaction(writes=True) as db:
                is_stored = standing(db, self.id).revision == step.revision
            if is_stored:
                self._revision, (self.progress, self.run_id, self.suspended) = step.revision, step.state
            else:
                self._unconfirmed = None

    def refresh(self) -> None:
        """Catches up with storage. A run that is under way there, and neither ours nor suspended, has died."""
        self.confirm()
        with as_runner_errors():
            with self.reading() as db:
                now = standing(db, self.id)
                is_new = now.revision != self._revision
                saved = PROGRESS.find(db, session_id=self.id) if is_new else None
            if (is_new and self._revision >= 0) or (self.run_id and now.run_status not in MOVES):
                # Someone else has been here. If it was a runner, this raises `session_lost`.
                with self.storage.transaction(writes=True):
                    pass
        if is_new:
            if not (now.suspended and now.run_status in MOVES):
                self._recover()
            self.run_id = self.found_suspended = saved["run_id"] if saved and now.suspended else ""
        if now.run_status not in MOVES:
            self.run_id = ""
        if is_new or (now.generation, now.withdrawals) != (self._generation, self.withdrawals):
            self._history = {}
        self.suspended = bool(self.run_id and now.suspended)
        self._generation, self.last_ordinal, self.withdrawals = now.generation, now.last_ordinal, now.withdrawals
        if is_new:
            self._load(saved)
        self._revision = now.revision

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
            with self.storage.transaction(writes=False) as db:
                compactions = _compactions(db, self.id)
                rows = sendable(db, self.id, 0, pinned := _pinned(compactions.get("checkpoint")))
            found = self._decoded(rows)
            old = sum(each["ordinal"] in pinned for each in found)
            self._history = {"generation": self._generation, "pinned": found[:old], "messages": found[old:]}
            self._history |= compactions
        elif self._history_through < self.last_ordinal:
            with self.reading() as db:
                rows = sendable(db, self.id, self._history_through, [])
            self._history["messages"] += self._decoded(rows)
        self._history_through = self.last_ordinal
        return self._history

    def answered(self) -> int:
        """The last message that a reply has seen, be that a runner's reply or one that was stored by other means."""
        for message in reversed(self.history()["messages"]):
            if message["role"] == "assistant":
                seen = message["metadata"].get("reply_to")
                return max(self.progress.answered, seen if type(seen) is int else message["ordinal"])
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
        live = self.history()["messages"]
        for message in added:
            fields = {name: getattr(message, name) for name in _STORED_AS_THEY_ARE}
            fields |= {"id": message.id or uuid4().hex, "metadata_json": encode(message.metadata, "the metadata")}
            self._write("message.append", CheckedAppend, session_id=self.id, run_id=self.run_id, **fields)
            self._history_through = self.last_ordinal = self.last_ordinal + 1
            shown = message.role, self.run_id, message.tool_call_id, message.content, message.metadata
            live.append(messages.for_policy(self.last_ordinal, *shown))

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
        with as_runner_errors(), self.storage.transaction(writes=True) as db:
            command.run(db, _SETTINGS)

    def _load(self, saved: Json | None) -> None:
        with as_runner_errors():
            self.progress = Progress.decoded(saved["progress_json"], self.sendable) if saved else Progress()
            if self.progress.run_number and not self.progress.model and not self.progress.usage_by_model:
                with self.reading() as db:  # Format 2 counted tokens only by run.
                    self.progress.usage_by_model = _usage_of_runs(db, self.id)
                    self.progress.model = db.value("SELECT model FROM sessions WHERE id = ?", self.id)

    def _state(self) -> State:
        return attrs.evolve(self.progress), self.run_id, self.suspended

    def _decoded(self, rows: list[Any]) -> list[Json]:
        """What someone else has appended since this step began is left for the next."""
        return messages.from_rows([row for row in rows if row[0] <= self.last_ordinal])

    def _move(self, from_status: str, to_status: str) -> None:
        self._write("run.transition", run_id=self.run_id, from_status=from_status, to_status=to_status)

    def _write(self, op: str, variant: type[Command] | None = None, /, **fields: Any) -> None:
        blanks, command = _blanks(op), variant or COMMANDS[op]
        self._writes.append(command(**blanks | fields | ({"now_ms": now_ms()} if "now_ms" in blanks else {})))

    def flush(self) -> Transaction:
        self._db = self._db or self._transaction.enter_context(self.storage.transaction(writes=True))
        ordinal = self.last_ordinal
        # Appends go first, since they lock the session on their way, and so spare the others a trip to a server.
        for command in sorted(self._writes, key=lambda each: not isinstance(each, CheckedAppend)):
            if isinstance(command, CheckedAppend):
                ordinal = command.store(self._db)[0]["ordinal"]
                if command.run_id:
                    self._db.locked.add((RUNS.name, command.run_id))
            else:
                command.run(self._db, _SETTINGS)
        if ordinal != self.last_ordinal:
            self._history = {}  # Someone else's append has moved our messages to other ordinals.
        self._writes = []
        return self._db

    def reading(self, snapshot: bool = False) -> AbstractContextManager[Transaction]:
        return self.storage.transaction(writes=False, snapshot=snapshot)

    @contextmanager
    def _atomically(self) -> Iterator[None]:
        self._writes, self._db, self._transaction = [], None, ExitStack()  # An interrupt may have left the last step's.
        try:
            with as_runner_errors(), self._transaction:
                yield
                if self._writes:
                    self.flush()
        finally:
            self._writes, self._db = [], None


def _frozen(request: tuple[object, ...]) -> tuple[object, str]:
    """The embedder may change the arguments before it gives them again."""
    return request[:1], repr(request[1:])


@cache
def _blanks(op: str) -> Json:
    """What a command's fields hold where the runner has no use for them."""
    fields = attrs.fields(COMMANDS[op])  # type: ignore[arg-type]
    return {each.name: 0 if each.type is int else "{}" if each.name.endswith("_json") else "" for each in fields}


def _compactions(db: Transaction, session_id: str) -> Json:
    """Only the newest can be uncommitted, so two always include the one in force."""
    found = {}
    for row in reversed(COMPACTIONS.select(db, "WHERE session_id = ? ORDER BY generation DESC LIMIT 2", session_id)):
        if row["state"] == "committed":
            found["checkpoint"] = json.loads(row["summary_json"])
        else:
            found["failed_compaction_id"] = row["id"]
    return found


def _usage_of_runs(db: Transaction, session_id: str) -> dict[str, Json]:
    query = """SELECT model, CAST(sum(input_tokens) AS BIGINT), CAST(sum(output_tokens) AS BIGINT) FROM runs
        WHERE session_id = ? AND input_tokens + output_tokens > 0 GROUP BY model"""
    return {
        model: {"input_tokens": read, "output_tokens": written} for model, read, written in db.rows(query, session_id)
    }


def _pinned(checkpoint: object) -> list[int]:
    match checkpoint:
        case {"pinned": [*ordinals]}:
            return sorted({ordinal for ordinal in ordinals if type(ordinal) is int and 0 < ordinal <= MAX_INT})
    return []
