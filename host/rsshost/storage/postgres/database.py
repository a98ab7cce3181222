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
from psycopg_pool import PoolTimeout

from rsshost.storage import schema
from rsshost.storage.database import (
    WRITING,
    Access,
    Client,
    Contention,
    Database,
    Transaction,
    lock_timed_out,
    session_in_use,
)
from rsshost.storage.envelope import Refusal, unavailable
from rsshost.storage.postgres.address import Address, read_address
from rsshost.storage.postgres.connection import Connection, connect
from rsshost.storage.postgres.holds import Hold, Worker
from rsshost.storage.postgres.pool import Pool
from rsshost.storage.postgres.transaction import PostgresTransaction

_PAUSES = 0, 0.01, 0.04  # Before each try at a session: the server takes a moment to notice that a worker has died.


class _Thread(threading.local):
    transaction: PostgresTransaction | None = None


class PostgresDatabase(Database):
    def __init__(self, address: Address) -> None:
        self._address = address
        self.start_afresh()

    def start_afresh(self) -> None:
        self._mutex = threading.Lock()
        self._thread = _Thread()
        self._clients: weakref.WeakSet[Client] = weakref.WeakSet()
        self._holds: weakref.WeakKeyDictionary[Client, Hold] = weakref.WeakKeyDictionary()
        self._pool: Pool | None = None
        self._worker: Worker | None = None
        self._version = 0  # Of the schema, as last seen.

    @contextmanager
    def transaction(self, client: Client, access: Access) -> Iterator[Transaction]:
        hold = self._holds.get(client) if access in WRITING else None
        try:
            client.check_open()
            if db := self._thread.transaction:
                with db.savepoint() if access in WRITING else nullcontext():
                    if hold:
                        hold.check(db)
                    yield db
                return
            pool = self._open_pool(client)
            db = PostgresTransaction(pool.take(client.busy_timeout_ms), self._address.schema)
            try:
                self._thread.transaction = db
                self._begin(db, client, access, hold)
                yield db
                db.commit()
            finally:
                self._thread.transaction = None
                _give_back(pool, db)
        except (psycopg.Error, UnicodeError) as error:
            raise self._refusal(error, client) from None

    def hold(
        self, client: Client, session_id: str, holder: object, if_alone: Callable[[], object]
    ) -> Callable[[], object]:
        """It is never sure to be alone: after a restart of the server, other workers may be about to come back."""
        with self._mutex:
            worker = self._worker = self._worker or Worker(partial(connect, self._address))
        try:
            hold = worker.reserve(session_id)
        except psycopg.Error as error:
            raise self._refusal(error, client) from None
        try:
            if not any(self._take(client, hold, pause) for pause in _PAUSES):
                raise session_in_use(session_id)
        except BaseException:
            hold.forget()
            raise
        self._holds[client] = hold
        if_dropped = weakref.finalize(holder, self._drop, weakref.ref(client), hold)
        if_dropped.atexit = False
        return partial(self._release, client, hold, if_dropped.detach)

    def join(self, client: Client) -> None:
        self._clients.add(client)

    def leave(self, client: Client) -> None:
        with self._mutex:
            self._clients.discard(client)
            if self._clients:
                return
            pool, worker, self._pool, self._worker = self._pool, self._worker, None, None
        if worker:
            worker.stop()
        if pool:
            pool.close()

    def _take(self, client: Client, hold: Hold, pause: float) -> bool:
        if pause:
            time.sleep(pause)
        with self.transaction(client, "single") as db:
            return hold.take(db)

    def _release(self, client: Client, hold: Hold, keep_fence: Callable[[], object]) -> None:
        keep_fence()
        try:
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
        if access == "single" and self._version == len(schema.MIGRATIONS):
            db.version = self._version
            return
        db.begin("write" if access == "single" else access, hold.row if hold else None)
        self._version = db.version
        if not db.version and client.mode != "read_write_create":
            raise unavailable(f"{self._address.name} has no rsshost tables in the schema {self._address.schema}")
        if hold and db.version:
            hold.check(db)

    def _open_pool(self, client: Client) -> Pool:
        if not self._mutex.acquire(timeout=client.busy_timeout_ms / 1000):
            raise PoolTimeout
        try:
            client.check_open()
            self.join(client)  # A fork may have forgotten it.
            if not self._pool or self._pool.closed:
                self._pool = Pool(self._connect)
            return self._pool
        finally:
            self._mutex.release()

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
            case PoolTimeout():
                cause = f"no connection could be had in {client.busy_timeout_ms} ms"
            case psycopg.Error() if error.diag.message_primary:  # The rest of the message may quote a row.
                cause = error.diag.message_primary
            case _:
                cause = " ".join(str(error).split())
        return unavailable(f"cannot use {self._address.name}: {cause}")


def _give_back(pool: Pool, db: PostgresTransaction) -> None:
    try:
        db.end()
    finally:
        pool.putconn(db.connection)


_databases: dict[Address, PostgresDatabase] = {}


def find_database(after_scheme: str) -> PostgresDatabase:
    address = read_address(after_scheme)
    return _databases.get(address) or _databases.setdefault(address, PostgresDatabase(address))


def _in_child() -> None:
    for database in _databases.values():
        database.start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
