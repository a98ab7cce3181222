"""Opening a connection: durable, bounded in how long it can keep others waiting, and never shared with a child."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from typing import Any
from weakref import WeakSet

import psycopg
from psycopg import generators, waiting
from psycopg.abc import RV, PQGen
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult

from rsshost.storage.database import Values
from rsshost.storage.envelope import unavailable
from rsshost.storage.postgres.address import Address
from rsshost.storage.postgres.dialect import ADAPTERS

SILENCE_MS = 10_000  # After this long without a word from the other end, either end gives a connection up.
# libpq sends less than 8 KB in one piece. A client that froze between two would keep its locks, since the server does
# not count the midst of a trip as idle.
_TRIP_BYTES = 8000
_BYTES_AROUND = 200  # What the protocol adds to a statement's values.
OLDEST_SERVER = 14  # The first with `idle_session_timeout`.

_DEFAULTS = {
    "connect_timeout": 5,
    "fallback_application_name": "rsshost",
    "keepalives_idle": 5,
    "keepalives_interval": 1,
    "keepalives_count": 5,
    "tcp_user_timeout": SILENCE_MS,
}

# Every statement has an index made for it, so its plan need depend on neither its values nor the tables' sizes.
_SET_UP = """
SET search_path = "{schema}";
SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = {silence}; SET tcp_user_timeout = {silence};
SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 5;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""


class Silence(psycopg.OperationalError):
    pass


class Connection(psycopg.Connection[Values]):
    """Statements go through `psycopg.pq`. A cursor would take longer over each than the server does."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.epoch = 0  # The pool's.
        self.is_patient = False  # Whether a statement may take any time.
        self._lock_timeout_ms = 0
        self._statements: dict[bytes, bytes] = {}  # The name of each that is prepared.

    @cached_property
    def _adapter(self) -> psycopg.abc.Transformer:
        return Transformer(self)

    def run(self, script: str) -> PGresult:
        """Gives the result of its last statement."""
        self.pgconn.send_query(script.encode())
        return _checked(self.wait(generators.execute(self.pgconn)))[-1]

    def call(self, statement: bytes, *values: Any) -> PGresult:
        return self.call_all([(statement, values)])[0]

    def call_all(self, calls: list[tuple[bytes, Values]]) -> list[PGresult]:
        """In as few trips as they fit. The server skips those that follow a failure."""
        results: list[PGresult] = []
        trip: list[tuple[bytes, Any]] = []
        room = _TRIP_BYTES
        for statement, values in calls:
            dumped: Any = self._adapter.dump_sequence(values, [PyFormat.TEXT] * len(values))
            name, size = self._name_of(statement, self._adapter.types), _BYTES_AROUND + sum(map(len, dumped))
            if trip and size > room:
                results += self._make(trip)
                trip, room = [], _TRIP_BYTES
            trip.append((name, dumped))
            room -= size
        return results + self._make(trip) if trip else []

    def rows(self, result: PGresult) -> list[Values]:
        self._adapter.set_pgresult(result)
        try:
            return self._adapter.load_rows(0, result.ntuples, tuple)
        finally:
            self._adapter.set_pgresult(None)  # It may be large.

    def limit_waits(self, timeout_ms: int) -> None:
        if self._lock_timeout_ms != timeout_ms:
            self.run(f"SET lock_timeout = {timeout_ms:d}")
            self._lock_timeout_ms = timeout_ms

    def is_lost(self) -> bool:
        """Of one that is idle. It reads what has arrived: a server's last words, and then the end of the stream."""
        with suppress(psycopg.OperationalError):
            self.pgconn.consume_input()
            self.pgconn.consume_input()
        if not self.closed and self.pgconn.pipeline_status:  # An interrupt has left it in the midst of a trip.
            self.close()
        return self.closed

    def wait(self, gen: PQGen[RV], *_: Any, **__: Any) -> RV:
        """Every wait for the server comes here, psycopg's own too. One that is not finished ends the connection."""
        try:
            return waiting.wait(self._unless_silent(gen), self.pgconn.socket, interval=0.1)
        except BaseException as error:
            if not isinstance(error, psycopg.Error) or isinstance(error, Silence):
                self.close()
            raise

    def _unless_silent(self, gen: PQGen[RV]) -> PQGen[RV]:
        """TCP does not notice a proxy that has stalled. A wait for a lock is no such silence."""
        allowed, last = max(SILENCE_MS, self._lock_timeout_ms + SILENCE_MS // 5) / 1000, time.monotonic()
        try:
            awaited = next(gen)
            while True:
                if ready := (yield awaited):
                    last = time.monotonic()
                elif time.monotonic() - last > allowed and not self.is_patient:
                    raise Silence(f"the server has not answered for {allowed:g} s")
                awaited = gen.send(ready)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]

    def _name_of(self, statement: bytes, types: Sequence[int] | None) -> bytes:
        if not (name := self._statements.get(statement)):
            # By its text, so that a pooler which mixes up connections can never run another in its place.
            name = f"rsshost_{sha256(statement).hexdigest()[:32]}".encode()
            self.pgconn.send_prepare(name, statement, types)
            with suppress(psycopg.errors.DuplicatePreparedStatement):  # An interrupt came before it was noted.
                _checked(self.wait(generators.execute(self.pgconn)))
            self._statements[statement] = name
        return name

    def _make(self, trip: list[tuple[bytes, Any]]) -> list[PGresult]:
        pgconn = self.pgconn

        def answers() -> PQGen[list[PGresult]]:
            yield from generators.send(pgconn)
            results = []
            for _ in range(len(trip) + 1):  # The last answers the sync.
                results += yield from generators.fetch_many(pgconn)
            return results

        try:
            pgconn.enter_pipeline_mode()
            for name, values in trip:
                pgconn.send_query_prepared(name, values)
            pgconn.pipeline_sync()
            results = self.wait(answers())
            pgconn.exit_pipeline_mode()
        except BaseException:
            self.close()
            raise
        return _checked(results)[:-1]


def _checked(results: list[PGresult]) -> list[PGresult]:
    for result in results:
        if result.status == ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
    return results


_opened: WeakSet[Connection] = WeakSet()


def connect(address: Address) -> Connection:
    options: dict[str, Any] = _DEFAULTS | dict(address.options) | {"client_encoding": "UTF8"}
    if "," in options.get("host", ""):  # After a failover, the first that answers may be a standby.
        options.setdefault("target_session_attrs", "read-write")
    connection = Connection.connect(autocommit=True, prepare_threshold=None, context=ADAPTERS, **options)
    try:
        _opened.add(connection)
        if connection.info.server_version < OLDEST_SERVER * 10_000:
            raise unavailable(f"{address.name} must be PostgreSQL {OLDEST_SERVER} or later")
        # SQL_ASCII keeps bytes as they come.
        if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise unavailable(f"{address.name} has the encoding {encoding}: create a database with ENCODING 'UTF8'")
        connection.run(_SET_UP.format(schema=address.schema, silence=SILENCE_MS))
    except BaseException:
        connection.close()
        raise
    return connection


def _in_child() -> None:
    """A child's copy of a socket would keep its parent's sessions held after the parent has died."""
    with open(os.devnull, "r+b") as nothing:
        for connection in list(_opened):
            with suppress(psycopg.Error):  # It is closed already.
                os.dup2(nothing.fileno(), connection.fileno(), inheritable=False)
    _opened.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
