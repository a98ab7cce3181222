"""`Storage`: checks each command, and runs it in a transaction of its own."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import rsshost.storage.commands  # noqa: F401 (declares the commands)
from rsshost.runtime.values import MAX_INT
from rsshost.storage import schema
from rsshost.storage.copying import copy_rows
from rsshost.storage.database import MODES, Access, Action, Contention, Held, Query, Transaction
from rsshost.storage.envelope import Answer, Envelope, NoDatabase, Refusal, envelope, unavailable
from rsshost.storage.interrupts import T, guarded, watched
from rsshost.storage.location import Location, find_database, is_url
from rsshost.storage.plan import Guard, PlanOutcome, carry_out
from rsshost.storage.request import Command, Settings, read_command, read_settings
from rsshost.storage.sqlite.backup import copy_pages, new_file
from rsshost.storage.sqlite.transaction import SqliteTransaction

_ATTEMPTS = 10  # At a command that meets `Contention`. The second usually finds what the other writer left.
_ACCESS: list[list[Access]] = [["read", "single"], ["write", "hopeful"]]


class Storage:
    """A database in a file, at a `postgresql://` URL or in memory, created on first use. Threads may share one."""

    def __init__(
        self,
        path: Location | None = None,
        *,
        mode: str = "read_write_create",
        busy_timeout_ms: int = 5000,
    ) -> None:
        if mode not in MODES:
            raise ValueError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
        if not isinstance(busy_timeout_ms, int):
            raise TypeError(f"busy_timeout_ms must be an int, not {type(busy_timeout_ms).__name__}")
        self._database = find_database(path)
        self.path = self._database.path
        self._location = self.path or (path if path and is_url(path) else None)
        self.mode = mode
        self.busy_timeout_ms = min(busy_timeout_ms, 2**31 - 1) if busy_timeout_ms > 0 else 5000
        self._process = 0  # The one that first used it.
        self._closed = False
        self._database.join(self)

    def execute(self, /, op: object = None, payload: object = None, **settings: object) -> Envelope:
        """Runs one command. Whatever the arguments or the state of the disk, the answer is an envelope."""
        return self._send(op, payload, settings)

    def compact(self, plan: object) -> PlanOutcome:
        """Carries out the decision of compact.rss, or any map with its `commands`."""
        return carry_out(plan, self._send)

    def recover(self, now_ms: int, reason: str = "gateway_restart", *, session_id: str = "") -> Envelope:
        """Repeats `recovery.recover_active` until it finds no more runs; `recovered` is the total."""
        payload = {"reason": reason, "details_json": "{}", "now_ms": now_ms, "session_id": session_id}
        limits = {"max_rows": 512, "max_bytes": 0, "max_events": MAX_INT}
        total = 0
        while (result := self.execute("recovery.recover_active", payload | limits))["recovered"]:
            total += result["recovered"]
        result["recovered"] = total
        return result

    def backup(self, path: Location) -> None:
        """Copies the database, as it stands, to a new private file or to a URL that has no sessions. Raises OSError."""
        if not isinstance(path, (str, os.PathLike)):
            raise TypeError(f"path must be a path or a URL, not {type(path).__name__}")
        try:
            self.check_open()
            # Reading alone creates nothing, so a mistyped path is not copied as an empty database.
            with Storage(self._location, mode="read_only") if self._location else nullcontext(self) as source:
                self.guarded(partial(source._copy_to, path, self.busy_timeout_ms))
        except Refusal as refusal:
            raise OSError(refusal.message) from None

    def close(self) -> None:
        """Every acknowledged write is already on disk. Later commands answer `storage_unavailable`."""
        self._closed = True
        if not self.is_inherited:
            self._database.leave(self)

    @property
    def is_inherited(self) -> bool:
        """Whether it was in use in a process that this one was forked from."""
        return self._process not in (0, os.getpid())

    def check_open(self) -> None:
        if self._closed:
            raise unavailable("the storage is closed")

    @contextmanager
    def transaction(self, writes: bool, now_ms: int = 0, quick: bool = False) -> Iterator[Transaction]:
        """For this package and the runner: a transaction on the current schema. Any fault is a `Refusal`.

        `quick` saves trips to a server. Each read may then see a later state than the last, and a write is hopeful.
        """
        read_only = self.mode == "read_only"
        if writes and read_only:
            raise unavailable("this command writes, and the storage is read-only")
        if self._process != (process := os.getpid()):
            if self._process:
                raise unavailable("this Storage was in use before a fork: open one in each process")
            self._process = process
        while True:
            with self._begin(_ACCESS[writes][quick]) as db:
                # Asked every time, since a later release may migrate the database while it is open here.
                if schema.is_usable(db, read_only):
                    yield db
                    return
            if read_only:
                raise unavailable("the database is empty: `migrate` it while writable", NoDatabase)
            with self._begin("exclusive") as db:
                schema.apply_next(db, now_ms)

    def hopefully(self, write: Callable[[Transaction], T]) -> T:
        """For the runner: writes in one trip if every answer is the likely one, and otherwise tries again with care."""
        with suppress(Contention), self.transaction(writes=True, quick=True) as db:
            return write(db)
        with self.transaction(writes=True) as db:
            return write(db)

    def hold(self, session_id: str, holder: object, if_alone: Action, *reads: Query) -> Held:
        """For the runner: see `Database.hold`."""
        return self._database.hold(self, session_id, holder, if_alone, *reads)

    def guarded(self, action: Callable[[], T]) -> T:
        """For this package and the runner: however `action` is interrupted, it leaves no transaction open."""
        return guarded(action, self._database.tidy_up)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy opens the same database for itself, so a policy that holds a storage can go to another process."""
        if self._location is None:
            raise TypeError("a Storage in memory cannot be pickled: give it a path")
        return partial(type(self), mode=self.mode, busy_timeout_ms=self.busy_timeout_ms), (self._location,)

    def _begin(self, access: Access) -> AbstractContextManager[Transaction]:
        return watched(self._database.transaction(self, access))

    def _copy_to(self, path: Location, timeout_ms: int) -> None:
        with self.transaction(writes=False) as db, nullcontext(path) if is_url(path) else new_file(Path(path)) as to:
            if isinstance(db, SqliteTransaction) and not is_url(path):
                copy_pages(db, Path(to))
            else:
                with Storage(to, busy_timeout_ms=timeout_ms) as copy, copy._alone() as target:
                    copy_rows(db, target)

    def _alone(self) -> AbstractContextManager[Transaction]:
        """A transaction on the current schema, with no other writer."""
        with self.transaction(writes=False):
            pass
        return self._begin("exclusive")

    def _send(self, op: object, payload: object, given: dict[Any, Any], guard: Guard | None = None) -> Envelope:
        try:
            command = read_command(op, payload)
            answer = self.guarded(partial(self._run, command, read_settings(given), guard))
            if command.erases:
                self.guarded(self._erase)
        except Refusal as refusal:
            answer = refusal.answer
        return envelope(op, given.get("request_id"), answer)

    def _run(self, command: Command, settings: Settings, guard: Guard | None, attempts: int = _ATTEMPTS) -> Answer:
        try:
            with self.transaction(command.writes, settings.now_ms) as db:
                if guard and command.writes:
                    guard(db)
                return command.run(db, settings)
        except Contention:
            if attempts == 1:
                raise
        return self._run(command, settings, guard, attempts - 1)

    def _erase(self) -> None:
        try:
            self._database.erase(self)
        except Refusal as refusal:
            advice = "The rows are deleted, but their text is still in the files: send the command again"
            raise unavailable(f"{refusal.message}. {advice}") from None
