"""Reading and writing rows. Names in SQL come from this package's source; every value is a bound parameter."""

from operator import itemgetter
from typing import Any

from rsshost.storage import envelope
from rsshost.storage.database import Contention, Query, Transaction, Values
from rsshost.storage.envelope import Answer, Refusal, Row, quoted
from rsshost.storage.request import Command, Settings
from rsshost.storage.sizes import utf8_size


class Table:
    """A table, with its columns in the order in which commands answer them."""

    def __init__(self, name: str, noun: str, columns: str) -> None:
        self.name = name
        self.noun = noun
        self.columns = columns.split()
        self._names = ", ".join(self.columns)
        self.values = itemgetter(*self.columns)
        self._insert = f"INSERT INTO {name} ({self._names}) VALUES ({', '.join('?' * len(self.columns))})"
        owner = "?" if name == "sessions" else f"(SELECT session_id FROM {name} WHERE id = ?)"
        self._lock = f"SELECT 1 FROM sessions WHERE id = {owner}"

    def lock(self, db: Transaction, id: str) -> bool:
        """Keeps other writers off the row's session until the transaction ends. False if it finds no such row.

        It does not look where there can be no other writer.
        """
        return db.is_alone or self._find_locked(db, id)

    def require(self, db: Transaction, id: str) -> None:
        """Locks the session of a row that must exist."""
        if not self._find_locked(db, id):
            raise self.not_found(id)

    def _find_locked(self, db: Transaction, id: str) -> bool:
        if is_found := (self.name, id) in db.locked or db.lock(self._lock, id):
            db.locked.add((self.name, id))
        return is_found

    def query(self, clauses: str, *values: Any) -> Query:
        return f"SELECT {self._names} FROM {self.name} {clauses}", values

    def named(self, found: list[Values]) -> list[Row]:
        return [dict(zip(self.columns, row, strict=True)) for row in found]

    def select(self, db: Transaction, clauses: str, *values: Any) -> list[Row]:
        return self.named(db.rows(self.query(clauses)[0], *values))

    def find(self, db: Transaction, **key: Any) -> Row | None:
        """The row with these values in a unique key."""
        return next(iter(self.select(db, f"WHERE {' = ? AND '.join(key)} = ?", *key.values())), None)

    def get(self, db: Transaction, **key: Any) -> Row:
        """A row that was there a moment ago. If it is another session's, that may have been deleted since."""
        if row := self.find(db, **key):
            return row
        raise Contention

    def column(self, db: Transaction, id: str, column: str, missing: str = "", likely: Any = None) -> Any:
        """One value of a row that must exist."""
        value = db.value(f"SELECT {column} FROM {self.name} WHERE id = ?", id, likely=likely)
        if value is None:
            raise self.not_found(id, missing)
        return value

    def not_found(self, id: str, code: str = "") -> Refusal:
        return Refusal(code or f"{self.noun}_not_found", f"there is no {self.noun} {quoted(id)}")

    def insert(self, db: Transaction, row: Row) -> None:
        db.execute(self._insert, *self.values(row))

    def insert_new(self, db: Transaction, row: Row) -> bool:
        """False if its id is taken."""
        return db.changes(f"{self._insert} ON CONFLICT (id) DO NOTHING", *self.values(row))

    def update(self, db: Transaction, id: str, **changes: Any) -> None:
        if not db.changes(f"UPDATE {self.name} SET {' = ?, '.join(changes)} = ? WHERE id = ?", *changes.values(), id):
            raise self.not_found(id)

    def check_repeat(self, row: Row, content: Row, code: str) -> None:
        """Refuses a command that names an existing row, unless it only repeats what the row holds."""
        if not content.items() <= row.items():
            differing = [name for name, value in content.items() if row[name] != value]
            raise Refusal(code, f"this {self.noun} is already stored with another {', '.join(differing)}")

    def answer(self, *rows: Row | None, truncated: bool = False) -> Answer:
        return envelope.rows(self.columns, [list(self.values(row)) for row in rows if row], truncated)

    def declare_get(self, field: str, column: str = "id", manual: str = "") -> None:
        """Declares the command `<noun>.get`, which answers the row that has the payload's `field` in this column."""

        def run(command: Command, db: Transaction, settings: Settings) -> Answer:
            return self.answer(self.find(db, **{column: getattr(command, field)}))

        body = {"__annotations__": {field: str}, "__doc__": manual or f"One {self.noun}, or no rows.", "run": run}
        type("Get", (Command,), body, op=f"{self.noun}.get")

    def page(self, db: Transaction, limits: Settings, clauses: str, *values: Any, cursor: str = "0") -> Answer:
        """Whole rows up to the limits, and at least one. If more remain, `next_cursor` is the last one's `cursor`."""
        rows: list[list[Any]] = []
        size = last = 0
        with db.stream(f"SELECT {cursor}, {self._names} FROM {self.name} {clauses}", *values) as found:
            for position, *row in found:
                size += sum([utf8_size(value) if type(value) is str else 8 for value in row])
                if len(rows) == limits.max_rows or (rows and size > limits.max_bytes):
                    return envelope.rows(self.columns, rows, truncated=True) | {"next_cursor": last}
                rows.append(row)
                last = position
        return envelope.rows(self.columns, rows)


SESSIONS = Table(
    "sessions",
    "session",
    """id profile platform account_id chat_id thread_id user_id generation status system_prompt model provider
    toolset_hash metadata_json last_message_seq created_at_ms updated_at_ms title end_reason""",
)
MESSAGES = Table(
    "messages",
    "message",
    """id session_id ordinal role content_json name tool_call_id parent_message_id token_estimate compacted
    metadata_json run_id finish_reason created_at_ms""",
)
RUNS = Table(
    "runs",
    "run",
    """id session_id parent_run_id status input_json provider model script_hash idempotency_scope idempotency_key
    turn_count input_tokens output_tokens error_code error_message recovery_reason created_at_ms started_at_ms
    finished_at_ms updated_at_ms""",
)
PROGRESS = Table("progress", "progress", "session_id revision run_id progress_json")
EVENTS = Table("run_events", "event", "seq run_id event_id event_type payload_json created_at_ms")
COMPACTIONS = Table(
    "compactions",
    "compaction",
    """id session_id run_id generation source_start_ordinal source_end_ordinal retained_tail_ordinal summary_json
    token_estimate model state error_message created_at_ms completed_at_ms""",
)
