"""A process's pool of connections.

An interrupt, such as Ctrl-C, may come between any two lines. So a thread takes a place in one atomic step, which also
records that it has it, and can give back whatever it has at any time. psycopg's own pool cannot promise that.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from rsshost.storage.postgres.connection import Connection

MAX_CONNECTIONS = 8


class Pool:
    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        self._connections: dict[int, Connection] = {}  # By place.
        self._users: dict[int, int] = {}  # The thread that has each place.
        self._freed: SimpleQueue[None] = SimpleQueue()
        self._epoch = 0

    def take(self, timeout_ms: int) -> Connection | None:
        """None if all are in use for that long. Replaces one that was lost while idle, as in a restart."""
        thread, deadline = threading.get_ident(), time.monotonic() + timeout_ms / 1000
        while True:
            for place in range(MAX_CONNECTIONS):
                if self._users.setdefault(place, thread) == thread:
                    if not (connection := self._connections.get(place)) or connection.is_lost():
                        epoch, connection = self._epoch, self._connect()
                        connection.epoch, self._connections[place] = epoch, connection
                    return connection
            if (left := deadline - time.monotonic()) <= 0:
                return None
            with suppress(Empty):
                self._freed.get(timeout=min(left, 0.05))

    def give_back(self, is_sound: bool = True) -> None:
        """Frees this thread's place, if it has one."""
        thread = threading.get_ident()
        for place, user in list(self._users.items()):
            if user == thread:
                if (connection := self._connections.get(place)) and not (is_sound and connection.epoch == self._epoch):
                    connection.close()
                del self._users[place]
        if self._freed.empty():
            self._freed.put(None)

    def drain(self) -> None:
        """Closes every connection: at once, or when it is given back."""
        self._epoch += 1
        for place in range(MAX_CONNECTIONS):
            self._users.setdefault(place, threading.get_ident())
        self.give_back()
