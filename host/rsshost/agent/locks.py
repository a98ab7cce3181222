"""Operating-system locks that tell live runners from dead ones.

They are SQLite's file locks, on empty files beside the database. Those work on every platform and between the threads
of one process, are not inherited by children, and end with the process however it dies.
"""

import hashlib
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import apsw

from rsshost.agent.outcome import RunnerError

RECOVERY_WAIT_SECONDS = 60


def hold_locks(database: Path, session_id: str, if_alone: Callable[[], object]) -> ExitStack:
    """Holds the session until the stack is closed. Calls `if_alone` if no other runner has the database open."""
    folder = database.with_name(f"{database.name}-locks")
    try:
        folder.mkdir(0o700, exist_ok=True)
        with ExitStack() as held:
            session = _open_shared(folder / hashlib.sha256(session_id.encode()).hexdigest(), held)
            if not _try_lock(session, apsw.SQLITE_LOCK_RESERVED):
                raise RunnerError("session_in_use", f"another runner has the session {session_id!r} open")
            runners = _open_shared(folder / "runners", held)
            if _try_lock(runners, apsw.SQLITE_LOCK_EXCLUSIVE):
                if_alone()
            runners.xUnlock(apsw.SQLITE_LOCK_SHARED)
            return held.pop_all()
    except (OSError, apsw.Error) as error:
        raise RunnerError("storage_unavailable", f"cannot take a lock in {folder}: {error}") from error


def _open_shared(path: Path, held: ExitStack) -> apsw.VFSFile:
    flags = apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE
    file = apsw.VFSFile("", str(path), [flags, 0])
    held.callback(file.xClose)
    deadline = time.monotonic() + RECOVERY_WAIT_SECONDS
    while not _try_lock(file, apsw.SQLITE_LOCK_SHARED):
        if time.monotonic() > deadline:
            raise RunnerError("storage_unavailable", f"another runner has held {path} for over a minute")
        time.sleep(0.01)
    return file


def _try_lock(file: apsw.VFSFile, level: int) -> bool:
    try:
        file.xLock(level)
    except apsw.BusyError:
        return False
    return True
