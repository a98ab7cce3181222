"""What the commands need of a database. The packages `sqlite` and `postgres` each supply it.

Statements are written in the SQL that both databases share, with SQLite's `?` and `INDEXED BY`.

SQLite has one writer at a time, and PostgreSQL has many. So a command that writes first locks the session that it
writes to, by `Table.lock` or by updating the session's row, and reads what it checks only after that. Ids are unique
across sessions: a command that loses a race for one raises `Contention`, and is run again.

A server may be far away, so statements travel together until an answer is needed. A *hopeful* transaction does not
even wait for the answers that are likely. It goes on as if it had them, and has the server check them: if one was
wrong, the transaction raises `Contention`.
"""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, Protocol

from rsshost.storage.envelope import Refusal, quoted

MODES = ("read_write_create", "read_write", "read_only")

# "single" is for statements that each stand alone, and may spare them a transaction. "exclusive" keeps every other
# writer out, on any database.
Access = Literal["single", "read", "write", "hopeful", "exclusive"]
WRITING = ("write", "hopeful", "exclusive")
Values = tuple[Any, ...]
Query = tuple[str, Values]
Action = Callable[[], object]
Held = tuple[Action, list[list[Values]]]  # What lets a session go, and the rows that were read on the way.


class Contention(Refusal):
    """Another transaction got in the way, and this one has written nothing."""

    def __init__(self) -> None:
        super().__init__("storage_unavailable", "another connection was writing the same rows: try again")


def session_in_use(session_id: str) -> Refusal:
    return Refusal("session_in_use", f"another runner has the session {quoted(session_id)} open")


def lock_timed_out(timeout_ms: int) -> str:
    return f"another connection held its lock for over {timeout_ms} ms"


class Transaction(Protocol):
    is_alone: bool = False  # Whether no one else can write while it does.
    version: int  # Of the schema, when the transaction began. An empty database has 0.
    locked: set[tuple[str, str]]  # The table and id of rows that are known to exist, and whose session is locked.

    def execute(self, sql: str, *values: Any) -> None:
        """If the statement fails, a later one or the commit may raise that."""

    def changes(self, sql: str, *values: Any) -> bool:
        """Whether it changed its one row, which is likely."""

    def rows(self, sql: str, *values: Any) -> list[Values]: ...

    def read_all(self, *queries: Query) -> list[list[Values]]:
        """The rows of each, in one trip. Even with "single" access, all see the same state."""
        return [self.rows(sql, *values) for sql, values in queries]

    def row(self, sql: str, *values: Any, likely: Values = ()) -> Values:
        """The one row, or ()."""
        found = self.rows(sql, *values)
        return found[0] if found else ()

    def value(self, sql: str, *values: Any, likely: Any = None) -> Any:
        """The one column of the one row, or None."""
        found = self.row(sql, *values, likely=() if likely is None else (likely,))
        return found[0] if found else None

    def stream(self, sql: str, *values: Any) -> AbstractContextManager[Iterable[Values]]:
        """Rows that are read only as they are asked for."""

    def lock(self, sql: str, *values: Any) -> bool:
        """Whether this `SELECT 1` finds its row, which is likely. No one else changes or locks that until the end."""

    def is_held(self, session_id: str) -> bool:
        """Whether a live runner has the session."""

    def let_go(self) -> None:
        """Says that the client will write no more, so that its hold may end with the commit."""
        return

    def allow_pauses(self) -> None:
        """Keeps a long pause, between statements or in one, from being taken for a frozen client or server."""
        return

    def migrate(self, script: str, version: int) -> None:
        """Runs the migration that leads to this version."""

    def columns(self, table: str) -> list[str]:
        """Empty if there is no such table."""

    def load(self, table: str, columns: list[str], rows: Iterable[Values]) -> None:
        """Inserts many rows."""


class Client(Protocol):
    """A `Storage`, as its database sees it."""

    mode: str
    busy_timeout_ms: int

    def check_open(self) -> None: ...


class Database(Protocol):
    """One for each database in a process, shared by its clients. Every fault is a `Refusal`."""

    path: Path | None = None

    def transaction(self, client: Client, access: Access) -> AbstractContextManager[Transaction]:
        """Inside another transaction of the same thread, this is a part of that one."""

    def hold(self, client: Client, session_id: str, holder: object, if_alone: Action, *reads: Query) -> Held:
        """Takes the session until it is let go or `holder` is gone. If that saves a trip, it then makes the `reads`.

        It first calls `if_alone`, if it can be sure that no runner is open on any session. It raises `Contention` if
        the schema is not as it was last seen.
        """

    def tidy_up(self) -> None:
        """Lets go of what an interrupted transaction of this thread has left behind."""
        return

    def erase(self, client: Client) -> None:
        """Removes deleted text from the files, where a client can."""
        return

    def join(self, client: Client) -> None:
        """Counts a new client, without connecting or waiting."""
        return

    def leave(self, client: Client) -> None:
        """The connections are closed when the last client leaves."""
        return
