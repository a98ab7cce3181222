"""`Storage`: one connection, one command at a time, one transaction a command."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import apsw

import rsshost.storage.commands  # noqa: F401 (declares the commands)
from rsshost.runtime.values import MAX_INT
from rsshost.storage import schema
from rsshost.storage.connection import MODES, connect, unavailable
from rsshost.storage.envelope import Answer, Envelope, Refusal, envelope
from rsshost.storage.plan import Guard, PlanOutcome, carry_out
from rsshost.storage.request import Command, Settings, read_command, read_settings

T = TypeVar("T")


class Storage:
    """A database in a file, which is created on first use, or in memory. Threads may share one."""

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        mode: str = "read_write_create",
        busy_timeout_ms: int = 5000,
    ) -> None:
        if mode not in MODES:
            raise ValueError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
        if not isinstance(busy_timeout_ms, int):
            raise TypeError(f"busy_timeout_ms must be an int, not {type(busy_timeout_ms).__name__}")
        self.path = None if path is None or path == ":memory:" else Path(os.path.realpath(path))
        self.mode = mode
        self.busy_timeout_ms = min(busy_timeout_ms, 2**31 - 1) if busy_timeout_ms > 0 else 5000
        self._lock = threading.Lock()
        self._db: apsw.Connection | None = None
        self._process = 0
        self._closed = False

    def execute(self, /, op: object = None, payload: object = None, **settings: object) -> Envelope:
        """Runs one command. Whatever the arguments or the state of the disk, the answer is an envelope."""
        return self._send(op, payload, settings)

    def compact(self, plan: object) -> PlanOutcome:
        """Carries out the decision of compact.rss, or any map with its `commands`."""
        return carry_out(plan, self._send)

    def recover(self, now_ms: int, reason: str = "gateway_restart") -> Envelope:
        """Repeats `recovery.recover_active` until no run is active; `recovered` is the total. For start-up only."""
        payload = {"reason": reason, "details_json": "{}", "now_ms": now_ms}
        limits = {"max_rows": 512, "max_bytes": 0, "max_events": MAX_INT}
        total = 0
        while (result := self.execute("recovery.recover_active", payload | limits))["recovered"]:
            total += result["recovered"]
        result["recovered"] = total
        return result

    def close(self) -> None:
        """Every acknowledged write is already on disk. Later commands answer `storage_unavailable`."""
        with self._lock:
            self._closed = True
            if self._db:
                with suppress(apsw.Error):  # If the last checkpoint fails, the log stays for the next opening.
                    self._db.close(force=True)
                self._db = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy opens the same file for itself, so a policy that holds a storage can go to another process."""
        if self.path is None:
            raise TypeError("a Storage in memory cannot be pickled: give it a path")
        return partial(type(self), mode=self.mode, busy_timeout_ms=self.busy_timeout_ms), (self.path,)

    def _send(self, op: object, payload: object, settings: dict[Any, Any], guard: Guard | None = None) -> Envelope:
        try:
            answer = self._run(read_command(op, payload), read_settings(settings), guard)
        except Refusal as refusal:
            answer = refusal.answer
        except (apsw.Error, OSError, UnicodeError) as error:
            answer = unavailable(f"cannot use {self.path or 'the database'}: {self._cause(error)}").answer
        return envelope(op, settings.get("request_id"), answer)

    def _cause(self, error: Exception) -> str:
        if isinstance(error, apsw.BusyError):
            return f"another connection held its lock for over {self.busy_timeout_ms} ms"
        return getattr(error, "strerror", None) or str(error)

    def _run(self, command: Command, settings: Settings, guard: Guard | None) -> Answer:
        def attempt(db: apsw.Connection) -> Answer | None:
            # Asked every time, since a later release may migrate the file while it is open here.
            if not schema.is_current(db):
                return None
            if guard and command.writes:
                guard(db)
            return command.run(db, settings)

        if self._db and self._process != os.getpid():
            raise unavailable("this Storage was in use before a fork: open one in each process")
        with self._lock:
            while (answer := self._transaction(attempt, command.writes)) is None:
                if self.mode == "read_only":
                    raise unavailable("the database is empty or from an earlier release: `migrate` it while writable")
                self._transaction(lambda db: schema.apply_next(db, settings.now_ms), writes=True)
            return answer

    def _transaction(self, work: Callable[[apsw.Connection], T], writes: bool) -> T:
        if writes and self.mode == "read_only":
            raise unavailable("this command writes, and the storage is read-only")
        db = self._db or self._connect()
        try:
            db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
            result = work(db)
            db.execute("COMMIT")
            return result
        finally:
            if db.in_transaction:  # SQLite rolls back by itself after some faults.
                db.execute("ROLLBACK")

    def _connect(self) -> apsw.Connection:
        if self._closed:
            raise unavailable("the storage is closed")
        self._process = os.getpid()
        self._db = connect(self.path, self.mode, self.busy_timeout_ms)
        return self._db
