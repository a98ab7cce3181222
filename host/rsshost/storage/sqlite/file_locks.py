"""Locks on ranges of a file's bytes. None waits, and each ends with its process, however that dies.

A POSIX lock, which is what SQLite takes, belongs to the process. It does not keep out other code in that process, and
it is dropped when the process closes any descriptor of the file. Linux also has locks that belong to one open file,
and so does Windows. These are those, and no other system may use them.
"""

import errno
import os
import struct
import sys
import time
from collections.abc import Callable

AVAILABLE = sys.platform in ("linux", "win32")

if sys.platform == "win32":
    import msvcrt

    READ = WRITE = msvcrt.LK_NBLCK
    UNLOCK = msvcrt.LK_UNLCK
    LONGEST_RANGE = 2**31 - 1

    def _set(descriptor: int, kind: int, start: int, length: int) -> None:
        os.lseek(descriptor, start, os.SEEK_SET)
        msvcrt.locking(descriptor, kind, length)

else:
    import fcntl

    READ, WRITE, UNLOCK = fcntl.F_RDLCK, fcntl.F_WRLCK, fcntl.F_UNLCK
    LONGEST_RANGE = 2**62
    _flock = struct.Struct("hhqqi4x").pack

    def _set(descriptor: int, kind: int, start: int, length: int) -> None:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _flock(kind, os.SEEK_SET, start, length, 0))


def set_lock(descriptor: int, kind: int, start: int, length: int = 1) -> bool:
    """False if someone else holds a lock that is in the way."""
    try:
        _set(descriptor, kind, start, length)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        return False
    return True


def keep_trying(attempt: Callable[[], bool], timeout_ms: int) -> bool:
    deadline = time.monotonic() + timeout_ms / 1000
    while not attempt():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.001)
    return True
