"""Opening a database: private if new, durable, and never someone else's."""

import sys
from contextlib import suppress
from pathlib import Path

import apsw

from rsshost.storage import schema
from rsshost.storage.envelope import unavailable
from rsshost.storage.sqlite.file_locks import keep_trying

APPLICATION_ID = int.from_bytes(b"RSSH")
PRAGMAS = """PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON; PRAGMA trusted_schema = OFF;
    PRAGMA secure_delete = ON"""


def connect(path: Path | None, mode: str, busy_timeout_ms: int) -> apsw.Connection:
    if path:
        if mode == "read_write_create":
            with suppress(FileExistsError):
                path.touch(0o600, exist_ok=False)  # SQLite gives its side files the same permissions.
        _check_header(path)
    # Without SQLITE_OPEN_URI or SQLITE_OPEN_CREATE, a path is only a path and SQLite makes no public file.
    flags = apsw.SQLITE_OPEN_READONLY if mode == "read_only" else apsw.SQLITE_OPEN_READWRITE
    db = apsw.Connection(str(path or ":memory:"), flags)
    try:
        db.set_busy_timeout(busy_timeout_ms)
        db.execute(PRAGMAS).fetchall()
        version(db)
        # SQLite does not wait for the lock when two connections turn on WAL at once.
        if path and mode != "read_only" and not keep_trying(lambda: _claim(db), busy_timeout_ms):
            raise apsw.BusyError
    except BaseException:
        db.close(force=True)
        raise
    return db


def connect_unlocked(path: Path) -> apsw.Connection:
    """Reads without the `-shm` file, which cannot be made in a read-only folder. It is right until someone writes."""
    # The first way reads a log that was left behind, but would make one if there is none.
    options = (
        f"vfs={'win32' if sys.platform == 'win32' else 'unix'}-none" if Path(f"{path}-wal").exists() else "immutable=1"
    )
    db = apsw.Connection(f"{path.as_uri()}?{options}", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
    db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
    db.execute(f"PRAGMA locking_mode = EXCLUSIVE; {PRAGMAS}").fetchall()
    return db


def version(db: apsw.Connection) -> int:
    return schema.known(db.execute("PRAGMA user_version").get)


def _check_header(path: Path) -> None:
    """Looks before connecting, since a connection would replay a stranger's journal into their file."""
    path.stat()
    if not path.is_file():
        raise unavailable(f"{path} is not a file")
    # SQLite's own file layer knows how to close a file without dropping other connections' locks.
    file = apsw.VFSFile("", str(path), [apsw.SQLITE_OPEN_MAIN_DB | apsw.SQLITE_OPEN_READONLY, 0])
    try:
        header = file.xRead(72, 0)
    finally:
        file.xClose()
    if any(header) and int.from_bytes(header[68:]) != APPLICATION_ID:
        raise unavailable(f"{path} is not an rsshost database, and was left as it is")


def _claim(db: apsw.Connection) -> bool:
    """Marks a new file as ours, and only then turns on WAL, so that the mark is in the file itself."""
    try:
        if db.pragma("application_id") != APPLICATION_ID:
            db.pragma("application_id", APPLICATION_ID)
        # Drained, because the change is committed, and may fail, after the row that names the new mode.
        if db.execute("PRAGMA journal_mode = WAL").fetchall() != [("wal",)]:
            raise unavailable(f"{db.filename} is on a file system that cannot hold a write-ahead log")
        version(db)  # The first read opens the log.
    except apsw.BusyError:
        return False
    return True
