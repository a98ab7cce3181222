"""What `rss hook` remembers between its calls: a JSON object for each session, in a private SQLite file."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import apsw

from rsshost.runtime.cache import user_folder
from rsshost.tools.inputs import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rsshost.embed.hooks import Json

APPLICATION_ID = int.from_bytes(b"RSSK")
BUSY_TIMEOUT_MS = 10_000  # Well under the agent's own timeout, after which it would let the call through.


def default_path() -> str:
    with suppress(FileNotFoundError):
        return os.path.join(user_folder("XDG_STATE_HOME", "~/.local/state"), "hooks.db")
    raise UsageError("the user has no home to keep the state in: give --state")


@contextmanager
def saved_session(path: str, session_id: str) -> "Iterator[Json]":
    """Gives the object to change, and then stores it. Other processes wait meanwhile, so that none reads it stale."""
    path = os.path.abspath(path)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))  # SQLite gives its journal the same permissions.
    try:
        with closing(apsw.Connection(path, apsw.SQLITE_OPEN_READWRITE)) as db:
            db.set_busy_timeout(BUSY_TIMEOUT_MS)
            db.execute("BEGIN IMMEDIATE")
            _claim(db, path)
            saved = json.loads(db.execute("SELECT saved FROM sessions WHERE id = ?", [session_id]).get or "{}")
            yield saved
            db.execute("REPLACE INTO sessions VALUES (?, ?); COMMIT", [session_id, json.dumps(saved)])
    except (apsw.Error, json.JSONDecodeError) as error:
        raise UsageError(f"cannot keep the state in {path}: {error}") from None


def _claim(db: apsw.Connection, path: str) -> None:
    if (owner := db.pragma("application_id")) != APPLICATION_ID:
        if owner or db.execute("SELECT count(*) FROM sqlite_schema").get:
            raise UsageError(f"{path} is another kind of database: give --state a file of its own")
        db.pragma("application_id", APPLICATION_ID)
        db.execute("CREATE TABLE sessions (id TEXT PRIMARY KEY, saved TEXT NOT NULL) STRICT")
