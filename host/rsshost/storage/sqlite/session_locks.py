"""Who holds a session: one lock for each, on a byte of the empty file `<database>-lock`.

A process opens that file once, however many sessions it holds. Where such locks are not safe, a `Roster` stands in.
"""

import os
import threading
import weakref
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from rsshost.storage.database import session_in_use
from rsshost.storage.envelope import unavailable
from rsshost.storage.sqlite import file_locks
from rsshost.storage.sqlite.file_locks import LONGEST_RANGE, UNLOCK, WRITE, keep_trying, set_lock
from rsshost.storage.sqlite.roster import Roster

_GATE = 0  # Held while a session is being taken. The bytes after it stand for sessions.
_RECOVERY_WAIT_MS = 60_000


class _ByteLocks:
    def __init__(self, database: Path) -> None:
        self._descriptor = os.open(f"{database}-lock", os.O_RDWR | os.O_CREAT, 0o600)
        self.close = weakref.finalize(self, os.close, self._descriptor)

    def set_gate(self, is_shut: bool) -> bool:
        return set_lock(self._descriptor, WRITE if is_shut else UNLOCK, _GATE)

    def is_anyone_else_here(self) -> bool:
        return self.is_taken(1, LONGEST_RANGE)

    def is_taken(self, key: int, length: int = 1) -> bool:
        return not (set_lock(self._descriptor, WRITE, key, length) and set_lock(self._descriptor, UNLOCK, key, length))

    def take(self, key: int) -> bool:
        return set_lock(self._descriptor, WRITE, key)

    def release(self, key: int) -> None:
        set_lock(self._descriptor, UNLOCK, key)


class Holds:
    """Those of one process on one database."""

    def __init__(self, database: Path | None) -> None:
        self._database = database
        self.start_afresh()

    def start_afresh(self) -> None:
        self._mutex = threading.RLock()
        self._held: set[int] = set()
        self._locks: _ByteLocks | Roster | None = None

    def hold(self, session_id: str, holder: object, if_alone: Callable[[], object]) -> Callable[[], object]:
        """Takes the session until the result is called or `holder` is gone. First calls `if_alone`, if none is held."""
        key = _key(session_id)
        try:
            with self._mutex:
                if key in self._held:
                    raise session_in_use(session_id)
                release = weakref.finalize(holder, self._release, self._held, key)
                release.atexit = False  # Another exit handler may still close its runner.
                try:
                    if self._database and not self._take(self._open(), key, if_alone):
                        raise session_in_use(session_id)
                    self._held.add(key)
                except BaseException:
                    release()
                    raise
                return release
        except OSError as error:
            raise unavailable(f"cannot take a lock on {self._database}-lock: {error.strerror}") from error

    def is_held(self, session_id: str) -> bool:
        """The caller is writing, and `if_alone` may be waiting to, so this must not wait for `hold`."""
        if (
            (key := _key(session_id)) in self._held
            or not self._database
            or not os.path.exists(f"{self._database}-lock")
        ):
            return key in self._held
        locks = self._new_locks()
        try:
            return locks.is_taken(key)
        finally:
            locks.close()

    def leave_to_parent(self) -> None:
        """A child's copy of a descriptor would keep its parent's sessions locked after the parent has died."""
        if self._locks:
            self._locks.close()
        self.start_afresh()

    def _take(self, locks: "_ByteLocks | Roster", key: int, if_alone: Callable[[], object]) -> bool:
        try:
            if not keep_trying(lambda: locks.set_gate(True), _RECOVERY_WAIT_MS):
                raise unavailable("another process has been recovering the database for over a minute")
            if not self._held and not locks.is_anyone_else_here():
                if_alone()
            return locks.take(key)
        finally:
            locks.set_gate(False)

    def _release(self, held: set[int], key: int) -> None:
        with self._mutex:
            held.discard(key)
            if self._locks and held is self._held:
                self._locks.release(key)
                if not held:
                    locks, self._locks = self._locks, None
                    locks.close()

    def _open(self) -> "_ByteLocks | Roster":
        self._locks = self._locks or self._new_locks()
        return self._locks

    def _new_locks(self) -> "_ByteLocks | Roster":
        assert self._database
        locks = _ByteLocks(self._database) if file_locks.AVAILABLE else Roster(self._database)
        locks.close.atexit = False
        return locks


def _key(session_id: str) -> int:
    return 1 + int.from_bytes(sha256(session_id.encode()).digest()) % LONGEST_RANGE
