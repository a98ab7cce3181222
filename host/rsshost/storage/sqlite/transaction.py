"""Statements on SQLite, which takes them as they are written."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, closing
from typing import Any

import apsw

from rsshost.storage.database import Transaction, Values
from rsshost.storage.sqlite.session_locks import Holds


class SqliteTransaction(Transaction):
    is_alone = True

    def __init__(self, connection: apsw.Connection, version: int, holds: Holds) -> None:
        self.connection = connection
        self._holds = holds
        self.version = version
        self.locked = set()

    def execute(self, sql: str, *values: Any) -> None:
        self.connection.execute(sql, values)

    def changes(self, sql: str, *values: Any) -> bool:
        self.connection.execute(sql, values)
        return self.connection.changes() > 0

    def rows(self, sql: str, *values: Any) -> list[Values]:
        return self.connection.execute(sql, values).fetchall()

    def stream(self, sql: str, *values: Any) -> AbstractContextManager[Iterable[Values]]:
        return closing(self.connection.execute(sql, values))

    def lock(self, sql: str, *values: Any) -> bool:
        return bool(self.rows(sql, *values))

    def is_held(self, session_id: str) -> bool:
        return self._holds.is_held(session_id)

    def migrate(self, script: str, version: int) -> None:
        self.rows(script)
        self.connection.pragma("user_version", version)

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", table)]

    def load(self, table: str, columns: list[str], rows: Iterable[Values]) -> None:
        marks = ", ".join("?" * len(columns))
        self.connection.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows)
