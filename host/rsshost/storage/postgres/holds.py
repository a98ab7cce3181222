"""Who holds a session, across machines.

A process is a *worker*. It shows that it is alive by an advisory lock on a connection of its own, which the server
ends when the process dies or falls silent. The table `holds` says which worker has each session, and another may
replace that row only while the lock is free. So a worker takes one lock however many sessions it holds, and after a
restart of the server it has again those that no one has taken meanwhile.

The lock only decides when a session may be taken. What keeps two runners from writing is the row: each of a runner's
writing transactions first locks it, and goes no further unless it is still that runner's.
"""

import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import count

import psycopg

from rsshost.storage.database import session_in_use
from rsshost.storage.envelope import Refusal, quoted
from rsshost.storage.postgres import connection, dialect
from rsshost.storage.postgres.connection import Connection
from rsshost.storage.postgres.transaction import OWN_HOLD, PostgresTransaction

_BEATS = 10  # In the time of silence that the server allows.

_IS_FREE = "(holds.worker = ?2 OR pg_try_advisory_xact_lock_shared(holds.worker))"
# The first test does not wait for a holder that is writing. The second decides between two who both passed it.
_TAKE = f"""INSERT INTO holds SELECT decode(?1, 'hex'), ?2, ?3
    WHERE coalesce((SELECT {_IS_FREE} FROM holds WHERE session = decode(?1, 'hex')), TRUE)
    ON CONFLICT (session) DO UPDATE SET worker = ?2, number = ?3 WHERE {_IS_FREE} RETURNING 1"""
# It need not wait for the disk: if a crash brings the row back, a heartbeat clears it.
_RELEASE = f"DELETE {OWN_HOLD} RETURNING set_config('synchronous_commit', 'off', true)"
_SWEEP = b"DELETE FROM holds WHERE worker = $1 AND number NOT IN (SELECT unnest($2::bigint[]))"
_LOCK = b"SELECT pg_try_advisory_lock($1)"


class Worker:
    def __init__(self, connect: Callable[[], Connection]) -> None:
        self.id = secrets.randbits(63)
        self.held: dict[str, int] = {}  # The number of the hold on each session.
        self.numbers = count(1)
        self._connect = connect
        self._connection: Connection | None = None
        self._has_lock = False
        self._mutex = threading.Lock()
        self._stopped = threading.Event()
        threading.Thread(target=self._keep_beating, name="rsshost-heartbeat", daemon=True).start()

    def reserve(self, session_id: str, number: int) -> None:
        """Keeps the process's other runners off the session."""
        with self._mutex:
            if self.held.setdefault(session_id, number) != number:
                raise session_in_use(session_id)
            if not (self._has_lock and self._connection) or self._connection.is_lost():
                self._show_life()

    def beat(self) -> None:
        """Also clears the rows of runners that are gone, such as one that was closed while the server was down."""
        with self._mutex, suppress(psycopg.Error, Refusal):  # If the server cannot be reached, the next step says so.
            if not self._stopped.is_set():
                alive = self._show_life()
                try:
                    alive.call(_SWEEP, self.id, list(self.held.values()))
                except psycopg.errors.ReadOnlySqlTransaction:  # Another server has taken over.
                    alive.close()

    def stop(self) -> None:
        self._stopped.set()
        with self._mutex:
            if self._connection:
                self._connection.close()

    def _keep_beating(self) -> None:
        while not self._stopped.wait(connection.SILENCE_MS / _BEATS / 1000):
            self.beat()

    def _show_life(self) -> Connection:
        """It asks for the lock each time, since our own last connection may have had it when this one was made."""
        if self._connection:
            try:
                return self._lock(self._connection)
            except psycopg.Error:
                self._connection.close()
        new = self._connect()
        new.run(f"SET idle_session_timeout = {connection.SILENCE_MS}")
        new.limit_waits(1000)
        return self._lock(new)

    def _lock(self, on: Connection) -> Connection:
        ((self._has_lock,),), self._connection = on.rows(on.call(_LOCK, self.id)), on
        return on


class Hold:
    def __init__(self, worker: Worker, session_id: str) -> None:
        self._worker = worker
        self._session_id = session_id
        self._number = next(worker.numbers)
        self.row = dialect.hold_key(session_id), worker.id, self._number
        self.taking = _TAKE, self.row

    def reserve(self) -> None:
        self._worker.reserve(self._session_id, self._number)

    @property
    def is_reserved(self) -> bool:
        return self._worker.held.get(self._session_id) == self._number

    def check(self, db: PostgresTransaction) -> None:
        if not db.fence(self.row):
            self.forget()
            taken = f"another runner took the session {quoted(self._session_id)} while this one was out of touch"
            raise Refusal("session_lost", f"{taken}: open a new runner")

    def release(self, db: PostgresTransaction) -> None:
        db.rows(_RELEASE, *self.row)

    def forget(self) -> None:
        """Leaves the row to the next heartbeat. It takes no lock, so the garbage collector may call it."""
        if self.is_reserved:
            self._worker.held.pop(self._session_id, None)
