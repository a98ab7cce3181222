"""Transactions and statements on PostgreSQL."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.pq.abc import PGresult

from rsshost.storage.database import Access, Query, Transaction, Values
from rsshost.storage.envelope import unavailable
from rsshost.storage.postgres import dialect
from rsshost.storage.postgres.connection import Connection

_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_COMMIT: Query = "COMMIT", ()
OWN_HOLD = "FROM holds WHERE session = decode(?, 'hex') AND worker = ? AND number = ?"
_FENCE = f"SELECT 1 {OWN_HOLD} FOR NO KEY UPDATE"
_LARGEST_BATCH = 512
_cursor_numbers = count()

HoldRow = tuple[str, int, int]  # In `holds`, with the session's digest in hex.


class PostgresTransaction(Transaction):
    def __init__(self, connection: Connection, schema: str) -> None:
        self.connection = connection
        self._schema = schema
        connection.is_patient = False
        self.locked = set()
        self.is_hopeful = self.has_let_go = False
        self._fence: HoldRow | None = None
        self._unsent: list[tuple[bytes, Values]] = []

    def begin(self, access: Access, hold: HoldRow | None, likely_version: int) -> None:
        """Reading the version also locks its table, so a migration and a command never overlap."""
        versions = f'"{self._schema}".rsshost_version'
        self.version = 0
        if access == "exclusive":
            self._run(f"BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('{versions}', 0))")
            if self.columns("rsshost_version"):
                self._run(f"LOCK TABLE {versions}")
                self.version = self.value(f"SELECT version FROM {versions}")
            return
        self.is_hopeful = access == "hopeful" and bool(likely_version)
        self.execute(_SNAPSHOT if access == "read" else "BEGIN")
        query = f"SELECT version, {f'EXISTS ({_FENCE})' if hold else 'FALSE'} FROM {versions}"
        try:
            self.version, is_held = self.row(query, *hold or (), likely=(likely_version, bool(hold)))
            self._fence = hold if is_held else None
        except psycopg.errors.UndefinedTable:
            self.end()
            self._run("BEGIN")

    def write_then_read(self, write: Query, *reads: Query) -> list[list[Values]]:
        """Two transactions in one trip. It is for "single" access, and checks the version that this takes on trust."""
        self.is_hopeful = True
        self.execute("BEGIN")
        self.value("SELECT version FROM rsshost_version", likely=self.version)
        written, _, _, *found, _ = self.read_all(write, _COMMIT, (_SNAPSHOT, ()), *reads, _COMMIT)
        return [written, *found]

    def fence(self, hold: HoldRow) -> bool:
        """Whether the row is there. If so, no one can take the session from here to the end of the transaction."""
        return hold == self._fence or bool(self.rows(_FENCE, *hold))

    def commit(self) -> None:
        if self._unsent or self._is_open():
            self.execute("COMMIT")
            if self._send()[-1].command_status != b"COMMIT":
                raise unavailable("an earlier fault has ended the transaction")

    def end(self) -> None:
        """Leaves the connection idle, or else closed."""
        if self._is_open():
            try:
                self.connection.run("ROLLBACK")
            except psycopg.Error:
                self.connection.close()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self._run("SAVEPOINT part")
        try:
            yield
            self._send()
        except BaseException:
            self._unsent = []
            self.locked.clear()
            with suppress(psycopg.Error):  # Then the whole transaction is lost, and says so at its next statement.
                self.connection.run("ROLLBACK TO part; RELEASE part")
            raise
        self.connection.run("RELEASE part")

    def execute(self, sql: str, *values: Any) -> None:
        self._unsent.append((dialect.statement(sql), values))

    def changes(self, sql: str, *values: Any) -> bool:
        return bool(self.value(f"{sql} RETURNING 1", *values, likely=1))

    def rows(self, sql: str, *values: Any) -> list[Values]:
        self.execute(sql, *values)
        return self.connection.rows(self._send()[-1])

    def read_all(self, *queries: Query) -> list[list[Values]]:
        if stands_alone := not (self._unsent or self._is_open()):
            self.execute(_SNAPSHOT)
        first = len(self._unsent)
        for sql, values in [*queries, *[_COMMIT] * stands_alone]:
            self.execute(sql, *values)
        return [*map(self.connection.rows, self._send()[first : first + len(queries)])]

    def row(self, sql: str, *values: Any, likely: Values = ()) -> Values:
        if not (likely and self.is_hopeful):
            return super().row(sql, *values)
        self._unsent.append((dialect.guard(sql, len(likely)), values + likely))
        return likely

    @contextmanager
    def stream(self, sql: str, *values: Any) -> Iterator[Iterable[Values]]:
        self._send()
        with psycopg.RawServerCursor(self.connection, f"rows_{next(_cursor_numbers)}") as cursor:
            yield _in_batches(cursor.execute(dialect.statement(sql), values))

    def lock(self, sql: str, *values: Any) -> bool:
        return bool(self.value(f"{sql} FOR NO KEY UPDATE", *values, likely=1))

    def let_go(self) -> None:
        if self._fence:
            self.execute(f"DELETE {OWN_HOLD}", *self._fence)
            self.has_let_go = True

    def is_held(self, session_id: str) -> bool:
        query = "SELECT 1 FROM holds WHERE session = decode(?, 'hex') AND NOT pg_try_advisory_xact_lock_shared(worker)"
        return bool(self.rows(query, dialect.hold_key(session_id)))

    def allow_pauses(self) -> None:
        self.connection.is_patient = True
        self._run("SET LOCAL idle_in_transaction_session_timeout = 0")

    def migrate(self, script: str, version: int) -> None:
        if version == 1:
            self._claim_schema()
        self.allow_pauses()
        self._run(dialect.migration(script) + dialect.FOUNDATION * (version == 1))
        self._run(dialect.REPLICA_IDENTITIES)
        self.execute("UPDATE rsshost_version SET version = ?", version)

    def columns(self, table: str) -> list[str]:
        query = """SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?)
            AND attnum > 0 AND NOT attisdropped AND attname != 'rowid' ORDER BY attnum"""
        return [name for (name,) in self.rows(query, f'"{self._schema}".{table}')]

    def load(self, table: str, columns: list[str], rows: Iterable[Values]) -> None:
        self._send()
        with self.connection.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def _send(self) -> list[PGresult]:
        unsent, self._unsent = self._unsent, []
        return self.connection.call_all(unsent)

    def _run(self, script: str) -> None:
        self._send()
        self.connection.run(script)

    def _is_open(self) -> bool:
        return self.connection.pgconn.transaction_status != TransactionStatus.IDLE

    def _claim_schema(self) -> None:
        """It is created only if it is missing, since that takes a privilege that using it does not."""
        schema = self._schema
        if not self.rows("SELECT 1 FROM pg_namespace WHERE nspname = ?", schema):
            try:
                self._run(f'CREATE SCHEMA "{schema}"')
            except psycopg.errors.InsufficientPrivilege:
                remedy = f'CREATE SCHEMA "{schema}" AUTHORIZATION "{self.connection.info.user}"'
                raise unavailable(f"this role may not create a schema: have the owner run {remedy}") from None
        elif self.rows("SELECT 1 FROM pg_class WHERE relnamespace = to_regnamespace(?)", f'"{schema}"'):
            raise unavailable(f"the schema {schema} has tables that are not rsshost's: name another with ?schema=NAME")


def _in_batches(cursor: psycopg.RawServerCursor[Values]) -> Iterator[Values]:
    """They start small, since a page may be full after one large row."""
    size = 2
    while len(batch := cursor.fetchmany(size)) == size:
        yield from batch
        size = min(size * 4, _LARGEST_BATCH)
    yield from batch
