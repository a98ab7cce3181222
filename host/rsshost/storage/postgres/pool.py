"""A process's pool of connections.

psycopg's pool connects in the background, and goes on trying while its callers wait. Ours should hear the cause at
once. So a caller makes the first connection itself, and a pool that can make none any more is closed.
"""

import threading
from collections.abc import Callable
from typing import Any, cast

import psycopg
from psycopg_pool import ConnectionPool, PoolClosed

from rsshost.storage.postgres.connection import Connection

MAX_CONNECTIONS = 8


class Pool(ConnectionPool[Connection]):
    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connector = _Connector(connect)
        super().__init__(
            connection_class=cast(Any, self._connector),
            name="rsshost",
            min_size=1,
            max_size=MAX_CONNECTIONS,
            max_idle=60,
            reconnect_timeout=0,
            num_workers=1,
            open=True,
        )

    def take(self, timeout_ms: int) -> Connection:
        """Passes over connections that were lost while they were idle, as all are in a restart."""
        try:
            while (connection := self.getconn(timeout_ms / 1000)).is_lost():
                self.putconn(connection)
            return connection
        except PoolClosed as closed:
            raise psycopg.OperationalError(self._connector.fault or str(closed)) from None

    def reconnect_failed(self) -> None:
        if not self.get_stats()["pool_size"]:
            threading.Thread(target=self.close, daemon=True).start()  # Closing waits for the thread that calls this.

    def __del__(self) -> None:
        """A pool that was not closed is a parent's, or the process is ending: it has no threads to wait for."""


class _Connector:
    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        self._ready = [connect()]
        self.fault = ""

    def connect(self, conninfo: str) -> Connection:
        try:
            return self._ready.pop() if self._ready else self._connect()
        except Exception as error:
            self.fault = str(error)
            raise
