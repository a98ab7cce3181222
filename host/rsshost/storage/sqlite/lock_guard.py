"""A second set of locks on a database, for when the process loses SQLite's own.

That happens whenever other code in the process closes one of the database's files, as Python's `sqlite3` and
`shutil.copy` do. The next connection to close then believes that it is the last, and deletes the write-ahead log that
we are still writing. These locks belong to open files, so only Linux has them. Windows needs none.
"""

import os
import sys
import weakref
from contextlib import ExitStack
from pathlib import Path

from rsshost.storage.sqlite.file_locks import READ, UNLOCK, WRITE, set_lock

AVAILABLE = sys.platform == "linux"

# Where SQLite takes its locks: https://sqlite.org/walformat.html, and os.h in its source.
_SHARED_START, _SHARED_LENGTH = 0x4000_0002, 510
_SHM_WRITER = 120
_SHM_IN_USE = 128
_OUR_WRITER = _SHARED_START + _SHARED_LENGTH  # The first byte that SQLite does not use.


class LockGuard:
    """Closing it drops SQLite's locks too, so it must outlive the connection."""

    def __init__(self, path: Path, writable: bool) -> None:
        with ExitStack() as files:
            self._file, self._shm = (_open(name, writable, files) for name in (str(path), f"{path}-shm"))
            self.close = weakref.finalize(self, files.pop_all().close)
            self.close.atexit = False  # Another exit handler may still write.

    def hold(self) -> bool:
        """Shows every other connection that the log and its index are in use."""
        return set_lock(self._file, READ, _SHARED_START, _SHARED_LENGTH) and set_lock(self._shm, READ, _SHM_IN_USE)

    def release(self) -> None:
        """Lets our own connection, as it closes, move the log into the database."""
        set_lock(self._file, UNLOCK, _SHARED_START, _SHARED_LENGTH)
        set_lock(self._shm, UNLOCK, _SHM_IN_USE)

    def start_writing(self) -> bool:
        """False while someone else writes, even one who has lost SQLite's lock or is in this process."""
        if not set_lock(self._file, WRITE, _OUR_WRITER):
            return False
        if set_lock(self._shm, WRITE, _SHM_WRITER):
            return set_lock(self._shm, UNLOCK, _SHM_WRITER)
        self.stop_writing()
        return False

    def stop_writing(self) -> None:
        set_lock(self._file, UNLOCK, _OUR_WRITER)


def _open(name: str, writable: bool, files: ExitStack) -> int:
    descriptor = os.open(name, os.O_RDWR if writable else os.O_RDONLY)
    files.callback(os.close, descriptor)
    return descriptor
