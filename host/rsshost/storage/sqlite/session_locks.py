"""Who holds a session: one lock for each, on a byte of the empty file `<database>-lock`.

A process opens that file once, however many sessions it holds.
"""

import os
import threading
import weakref
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from rsshost.storage.database import session_in_use
from rsshost.storage.envelope import unavailable
from rsshost.storage.sqlite.file_locks import LONGEST_RANGE, UNLOCK, WRITE, keep_trying, set_lock

_GATE = 0  # Held while a session is being taken. The bytes after it stand for sessions.
_RECOVERY_WAIT_MS = 60_000


class _LockFile:
    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self.close = weakref.finalize(self, os.close, self.descriptor)
        self.close.atexit = False  # Another exit handler may still close its runner.
        self.mutex = threading.RLock()
        self.held: set[int] = set()

    def take(self, byte: int, if_alone: Callable[[], object]) -> bool:
        with self.mutex:
            if not keep_trying(lambda: set_lock(self.descriptor, WRITE, _GATE), _RECOVERY_WAIT_MS):
                raise unavailable("another process has been recovering the database for over a minute")
            try:
                if not self.held and set_lock(self.descriptor, WRITE, 1, LONGEST_RANGE):
                    set_lock(self.descriptor, UNLOCK, 1, LONGEST_RANGE)
                    if_alone()
                if byte in self.held or not set_lock(self.descriptor, WRITE, byte):
                    return False
                self.held.add(byte)
                return True
            finally:
                set_lock(self.descriptor, UNLOCK, _GATE)

    def release(self, byte: int) -> None:
        if self.close.alive:
            with self.mutex:
                set_lock(self.descriptor, UNLOCK, byte)
                self.held.remove(byte)


_files: weakref.WeakValueDictionary[Path, _LockFile] = weakref.WeakValueDictionary()
_files_mutex = threading.RLock()


def hold(database: Path, session_id: str, holder: object, if_alone: Callable[[], object]) -> Callable[[], object]:
    """Takes the session until the result is called or `holder` is gone. First calls `if_alone`, if no one holds any."""
    byte = 1 + int.from_bytes(sha256(session_id.encode()).digest()) % LONGEST_RANGE
    try:
        with _files_mutex:
            file = _files[database] = _files.get(database) or _LockFile(f"{database}-lock")
        if not file.take(byte, if_alone):
            raise session_in_use(session_id)
    except OSError as error:
        raise unavailable(f"cannot take a lock on {database}-lock: {error.strerror}") from error
    release = weakref.finalize(holder, file.release, byte)
    release.atexit = False
    return release


def _in_child() -> None:
    """A child's copy of the descriptor would keep its parent's sessions locked after the parent has died."""
    global _files_mutex
    _files_mutex = threading.RLock()
    for file in list(_files.values()):
        file.close()
    _files.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
