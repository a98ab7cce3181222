"""Transactions and statements on PostgreSQL."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from rsshost.storage.database import Access, Transaction, Values
from rsshost.storage.envelope import unavailable
from rsshost.storage.postgres import dialect
from rsshost.storage.postgres.connection import Connection

_BEGIN = {"read": "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "write": "BEGIN"}
_FENCE = "SELECT 1 FROM holds WHERE session = decode(?, 'hex') AND worker = ? AND number = ? FOR NO KEY UPDATE"
_LARGEST_BATCH = 512
_cursor_numbers = count()

HoldRow = tuple[str, int, int]  # In `holds`, with the session's digest in hex.


class PostgresTransaction(Transaction):
    def __init__(self, connection: Connection, schema: str) -> None:
        self.connection = connection
        self._schema = schema
        connection.is_patient = False
        self.locked = set()
        self._fence: HoldRow | None = None

    def begin(self, access: Access, hold: HoldRow | None) -> None:
        """Reading the version also locks its table, so a migration and a command never overlap."""
        run, versions = self.connection.run, f'"{self._schema}".rsshost_version'
        self.version = 0
        if access == "exclusive":
            run(f"BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('{versions}', 0))")
            if self.columns("rsshost_version"):
                ((self.version,),) = self.connection.rows(run(f"LOCK TABLE {versions}; SELECT version FROM {versions}"))
            return
        # All in one trip to the server. A tuple of hex digits and ints is written alike in Python and SQL.
        query = f"SELECT version, {f'EXISTS ({_FENCE})' if hold else 'FALSE'} FROM {versions}"
        try:
            name = self.connection.prepared(dialect.statement(query)).decode()
            ((self.version, is_held),) = self.connection.rows(run(f"{_BEGIN[access]}; EXECUTE {name} {hold or ''}"))
            self._fence = hold if is_held else None
        except psycopg.errors.UndefinedTable:
            self.end()
            run("BEGIN")

    def fence(self, hold: HoldRow) -> bool:
        """Whether the row is there. If so, no one can take the session from here to the end of the transaction."""
        return hold == self._fence or bool(self.rows(_FENCE, *hold))

    def commit(self) -> None:
        if self._is_open() and self.connection.run("COMMIT").command_status != b"COMMIT":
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
        self.connection.run("SAVEPOINT part")
        try:
            yield
        except BaseException:
            self.locked.clear()
            with suppress(psycopg.Error):  # Then the whole transaction is lost, and says so at its next statement.
                self.connection.run("ROLLBACK TO part; RELEASE part")
            raise
        self.connection.run("RELEASE part")

    def execute(self, sql: str, *values: Any) -> int:
        return self.connection.call(dialect.statement(sql), *values).command_tuples or 0

    def rows(self, sql: str, *values: Any) -> list[Values]:
        return self.connection.rows(self.connection.call(dialect.statement(sql), *values))

    @contextmanager
    def stream(self, sql: str, *values: Any) -> Iterator[Iterable[Values]]:
        with psycopg.RawServerCursor(self.connection, f"rows_{next(_cursor_numbers)}") as cursor:
            yield _in_batches(cursor.execute(dialect.statement(sql), values))

    def lock(self, sql: str, *values: Any) -> Any:
        return self.value(f"{sql} FOR NO KEY UPDATE", *values)

    def is_held(self, session_id: str) -> bool:
        query = "SELECT 1 FROM holds WHERE session = decode(?, 'hex') AND NOT pg_try_advisory_xact_lock_shared(worker)"
        return bool(self.rows(query, dialect.hold_key(session_id)))

    def allow_pauses(self) -> None:
        self.connection.is_patient = True
        self.connection.run("SET LOCAL idle_in_transaction_session_timeout = 0")

    def migrate(self, script: str, version: int) -> None:
        if version == 1:
            self._claim_schema()
        self.allow_pauses()
        self.connection.run(dialect.migration(script) + dialect.FOUNDATION * (version == 1))
        self.connection.run(dialect.REPLICA_IDENTITIES)
        self.execute("UPDATE rsshost_version SET version = ?", version)

    def columns(self, table: str) -> list[str]:
        query = """SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(?)
            AND attnum > 0 AND NOT attisdropped AND attname != 'rowid' ORDER BY attnum"""
        return [name for (name,) in self.rows(query, f'"{self._schema}".{table}')]

    def load(self, table: str, columns: list[str], rows: Iterable[Values]) -> None:
        with self.connection.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def _is_open(self) -> bool:
        return self.connection.pgconn.transaction_status != TransactionStatus.IDLE

    def _claim_schema(self) -> None:
        """It is created only if it is missing, since that takes a privilege that using it does not."""
        schema = self._schema
        if not self.rows("SELECT 1 FROM pg_namespace WHERE nspname = ?", schema):
            try:
                self.connection.run(f'CREATE SCHEMA "{schema}"')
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
