"""The one connection that a process has to a database, and its transactions.

Every `Storage` on a file shares it, so a thousand of them need no more descriptors than one. It is closed before a
fork, and opened again when next used: a child that inherited it would believe that it held its parent's locks.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet, WeakValueDictionary

import apsw

from rsshost.storage.database import WRITING, Access, Action, Client, Database, Held, Query, Transaction, lock_timed_out
from rsshost.storage.envelope import NoDatabase, Refusal, unavailable
from rsshost.storage.sqlite import lock_guard, session_locks
from rsshost.storage.sqlite.file_locks import keep_trying
from rsshost.storage.sqlite.opening import connect, connect_unlocked, version
from rsshost.storage.sqlite.transaction import SqliteTransaction

_FAULTS = apsw.Error, OSError, UnicodeError


class SqliteDatabase(Database):
    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._names = [str(path), f"{path}-wal"] if path else []
        self.connection: apsw.Connection | None = None
        self.clients: WeakSet[object] = WeakSet()  # It stays open until each has left, or is gone.
        self.mutex = threading.RLock()
        self.holds = session_locks.Holds(path)
        self._guard: lock_guard.LockGuard | None = None
        self._writable = self._unlocked = self._in_transaction = False
        self._files: list[object] = []  # What `_look` saw when the connection was opened.

    @contextmanager
    def transaction(self, client: Client, access: Access) -> Iterator[Transaction]:
        writes = access in WRITING
        try:
            with self.mutex:
                self._enter(client)
                if self._in_transaction:
                    if not (self.connection and self.connection.in_transaction):
                        raise unavailable("an earlier fault has ended the transaction")
                    with self.connection:
                        yield SqliteTransaction(self.connection, version(self.connection), self.holds)
                    return
                db = self._connected(client.mode, client.busy_timeout_ms)
                try:
                    self._in_transaction = True
                    if writes:
                        self._start_writing(client.busy_timeout_ms)
                    db.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                    yield SqliteTransaction(db, version(db), self.holds)
                    db.execute("COMMIT")
                finally:
                    self._in_transaction = False
                    if db.in_transaction:  # SQLite rolls back by itself after some faults.
                        db.execute("ROLLBACK")
                    if writes:
                        self._stop_writing()
                if (writes or self._unlocked) and self._look() != self._files:
                    raise unavailable(f"{self.path} or its log was removed or replaced during the command")
        except _FAULTS as error:
            raise self._refusal(error, client) from None

    def hold(self, client: Client, session_id: str, holder: object, if_alone: Action, *reads: Query) -> Held:
        return self.holds.hold(session_id, holder, if_alone), []

    def tidy_up(self) -> None:
        with self.mutex:
            if self.connection and not self._in_transaction:
                if self.connection.in_transaction:
                    self.connection.execute("ROLLBACK")
                self._stop_writing()

    def erase(self, client: Client) -> None:
        """Empties the log, which still holds deleted text. In the file itself, `secure_delete` has overwritten it."""
        try:
            with self.mutex:
                self._enter(client)
                db = self._connected(client.mode, client.busy_timeout_ms)
                try:
                    self._start_writing(client.busy_timeout_ms)
                    if db.execute("SELECT 1 FROM chores WHERE name = 'vacuum'").get:
                        db.execute("VACUUM; DELETE FROM chores WHERE name = 'vacuum'")
                    db.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
                finally:
                    self._stop_writing()
        except _FAULTS as error:
            raise self._refusal(error, client) from None

    def join(self, client: Client) -> None:
        self.clients.add(client)

    def leave(self, client: Client) -> None:
        with self.mutex:
            self.clients.discard(client)
            if not self.clients:
                self._disconnect()

    def _enter(self, client: Client) -> None:
        client.check_open()
        self.join(client)  # A fork may have forgotten it.

    def _refusal(self, error: Exception, client: Client) -> Refusal:
        cause = getattr(error, "strerror", None) or str(error)
        if isinstance(error, apsw.BusyError):
            cause = lock_timed_out(client.busy_timeout_ms)
        return unavailable(
            f"cannot use {self.path or 'the database'}: {cause}",
            NoDatabase if isinstance(error, FileNotFoundError) else Refusal,
        )

    def _start_writing(self, timeout_ms: int) -> None:
        if (guard := self._guard) and not (guard.start_writing() or keep_trying(guard.start_writing, timeout_ms)):
            raise apsw.BusyError

    def _stop_writing(self) -> None:
        if self._guard:
            self._guard.stop_writing()

    def _connected(self, mode: str, timeout_ms: int) -> apsw.Connection:
        writable = mode != "read_only"
        if self.connection and (self._look() != self._files or (writable and not self._writable)):
            self._disconnect()
        if self.connection:
            self.connection.set_busy_timeout(timeout_ms)
            return self.connection
        self._writable, self._unlocked = writable, False
        try:
            self.connection = connect(self.path, mode, timeout_ms)
            if self.path and lock_guard.AVAILABLE and os.path.exists(f"{self.path}-shm"):
                self._guard = lock_guard.LockGuard(self.path, writable)
                if not keep_trying(self._guard.hold, timeout_ms):
                    raise apsw.BusyError
        except BaseException as error:
            self._disconnect()
            if writable or not self.path or not isinstance(error, (apsw.ReadOnlyError, apsw.CantOpenError)):
                raise
            self.connection, self._unlocked = connect_unlocked(self.path), True
        self._files = self._look()
        return self.connection

    def _look(self) -> list[object]:
        """Which files the paths lead to. What is written to one that has lost its name is lost with it."""
        seen: list[object] = []
        for name in self._names:
            try:
                file = os.stat(name)
                seen.append((file.st_ino, file.st_mtime_ns, file.st_size) if self._unlocked else file.st_ino)
            except FileNotFoundError:
                seen.append(None)
        return seen

    def _disconnect(self) -> None:
        db, guard, self.connection, self._guard = self.connection, self._guard, None, None
        if guard:
            guard.release()
        if db:
            with suppress(apsw.Error):  # If the last checkpoint fails, the log stays for the next opening.
                db.close(force=True)
        if guard:
            guard.close()


_files: WeakValueDictionary[Path, SqliteDatabase] = WeakValueDictionary()
_files_mutex = threading.RLock()
_paused: list[SqliteDatabase] = []


def find_database(path: Path | None) -> Database:
    with _files_mutex:
        return (_files.get(path) or _files.setdefault(path, SqliteDatabase(path))) if path else SqliteDatabase(None)


def _before_fork() -> None:
    _files_mutex.acquire()
    for database in list(_files.values()):
        database.mutex.acquire()
        _paused.append(database)
        if not database._in_transaction:
            database._disconnect()


def _after_fork() -> None:
    while _paused:
        _paused.pop().mutex.release()
    _files_mutex.release()


def _in_child() -> None:
    for database in _paused:
        database.holds.leave_to_parent()
        database.clients.clear()  # They are the parent's, and would keep the child's connection open for good.
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
