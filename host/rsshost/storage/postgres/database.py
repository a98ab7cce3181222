"""What a process has of one PostgreSQL database: a pool, and a worker once it holds a session."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial

import psycopg
from psycopg import errors

from rsshost.storage import schema
from rsshost.storage.database import (
    WRITING,
    Access,
    Action,
    Client,
    Contention,
    Database,
    Held,
    Query,
    Values,
    lock_timed_out,
    session_in_use,
)
from rsshost.storage.envelope import NoDatabase, Refusal, unavailable
from rsshost.storage.postgres.address import Address, read_address
from rsshost.storage.postgres.connection import Connection, Silence, connect
from rsshost.storage.postgres.holds import Hold, Worker
from rsshost.storage.postgres.pool import Pool
from rsshost.storage.postgres.transaction import PostgresTransaction

_PAUSES = 0, 0.01, 0.04  # Before each try at a session: the server takes a moment to notice that a worker has died.


class _Thread(threading.local):
    transaction: PostgresTransaction | None = None


class PostgresDatabase(Database):
    def __init__(self, address: Address) -> None:
        self._address = address
        self._start_afresh()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._mutex = threading.Lock()
        self._thread = _Thread()
        self._clients: weakref.WeakSet[Client] = weakref.WeakSet()
        self._holds: weakref.WeakKeyDictionary[Client, Hold] = weakref.WeakKeyDictionary()
        self._pool = Pool(self._connect)
        self._worker: Worker | None = None
        self._version = 0  # Of the schema, as last seen.

    @contextmanager
    def transaction(self, client: Client, access: Access) -> Iterator[PostgresTransaction]:
        hold = self._holds.get(client) if access in WRITING else None
        db = self._thread.transaction
        try:
            client.check_open()
            if db:
                with db.savepoint() if access in WRITING else nullcontext():
                    if hold:
                        hold.check(db)
                    yield db
                return
            self.join(client)  # A fork may have forgotten it.
            try:
                if not (connection := self._pool.take(client.busy_timeout_ms)):
                    raise unavailable(
                        f"cannot use {self._address.name}: no connection could be had in {client.busy_timeout_ms} ms"
                    )
                db = self._thread.transaction = PostgresTransaction(connection, self._address.schema)
                self._begin(db, client, access, hold)
                yield db
                db.commit()
                if hold and db.has_let_go:
                    hold.forget()
            finally:
                self._thread.transaction = None
                if db:
                    db.end()
                self._pool.give_back()
        except (psycopg.Error, UnicodeError) as error:
            if db and db.is_hopeful and isinstance(error, errors.DivisionByZero | errors.UndefinedTable):
                self._version = 0
                raise Contention from None
            # The others lead to the same server, which has stalled or is no longer the primary.
            if isinstance(error, Silence | errors.ReadOnlySqlTransaction) and not self._thread.transaction:
                self._pool.drain()
            raise self._refusal(error, client) from None

    def tidy_up(self) -> None:
        if not self._thread.transaction:
            self._pool.give_back(is_sound=False)

    def hold(self, client: Client, session_id: str, holder: object, if_alone: Action, *reads: Query) -> Held:
        """It is never sure to be alone: after a restart of the server, other workers may be about to come back."""
        with self._mutex:
            worker = self._worker = self._worker or Worker(partial(connect, self._address))
        hold = Hold(worker, session_id)
        try:
            hold.reserve()
            found = self._take(client, hold, session_id, reads)
            self._holds[client] = hold
            if_dropped = weakref.finalize(holder, self._drop, weakref.ref(client), hold)
            if_dropped.atexit = False
        except BaseException as error:
            hold.forget()
            if isinstance(error, psycopg.Error):
                raise self._refusal(error, client) from None
            raise
        return partial(self._release, client, hold, if_dropped.detach), found

    def join(self, client: Client) -> None:
        self._clients.add(client)

    def leave(self, client: Client) -> None:
        with self._mutex:
            self._clients.discard(client)
            if self._clients:
                return
            worker, self._worker = self._worker, None
        if worker:
            worker.stop()
        self._pool.drain()

    def _take(self, client: Client, hold: Hold, session_id: str, reads: tuple[Query, ...]) -> list[list[Values]]:
        for pause in _PAUSES:
            if pause:
                time.sleep(pause)
            with self.transaction(client, "single") as db:
                is_taken, *found = db.write_then_read(hold.taking, *reads)
            if is_taken:
                return found
        raise session_in_use(session_id)

    def _release(self, client: Client, hold: Hold, keep_fence: Callable[[], object]) -> None:
        try:
            keep_fence()
            if hold.is_reserved:
                # The heartbeat does it later if this cannot.
                with suppress(Refusal), self.transaction(client, "single") as db:
                    hold.release(db)
        finally:
            hold.forget()

    def _drop(self, reference: Callable[[], Client | None], hold: Hold) -> None:
        """A storage that has outlived its runner is like any other."""
        hold.forget()
        if client := reference():
            self._holds.pop(client, None)

    def _begin(self, db: PostgresTransaction, client: Client, access: Access, hold: Hold | None) -> None:
        db.connection.limit_waits(client.busy_timeout_ms)
        known = self._version if self._version == len(schema.MIGRATIONS) else 0
        if access == "single" and known:
            db.version = known
            return
        db.begin(access, hold.row if hold else None, known)
        self._version = db.version
        if not db.version and client.mode != "read_write_create":
            raise unavailable(
                f"{self._address.name} has no rsshost tables in the schema {self._address.schema}", NoDatabase
            )
        if hold and db.version:
            hold.check(db)

    def _connect(self) -> Connection:
        connection = connect(self._address)
        if worker := self._worker:  # The server may have restarted, and our sessions be free for anyone.
            worker.beat()
        return connection

    def _refusal(self, error: Exception, client: Client) -> Refusal:
        match error:
            case errors.UniqueViolation() | errors.DeadlockDetected():
                return Contention()
            case errors.ProgramLimitExceeded():
                return Refusal(
                    "payload_too_large", "an id or an identity is over the 2,600 bytes that PostgreSQL indexes"
                )
            case errors.LockNotAvailable():
                cause = lock_timed_out(client.busy_timeout_ms)
            case psycopg.Error() if error.diag.message_primary:  # The rest of the message may quote a row.
                cause = error.diag.message_primary
            case _:
                cause = " ".join(str(error).split())
        return unavailable(f"cannot use {self._address.name}: {cause}")


_databases: dict[Address, PostgresDatabase] = {}


def find_database(after_scheme: str) -> PostgresDatabase:
    address = read_address(after_scheme)
    return _databases.get(address) or _databases.setdefault(address, PostgresDatabase(address))
