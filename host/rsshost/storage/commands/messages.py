"""Messages: only ever appended, with ordinals 1, 2, 3 in each session."""

from typing import Annotated

from rsshost.storage.database import Query, Transaction
from rsshost.storage.envelope import Answer, Row, count
from rsshost.storage.fields import Json, NewId, one_of
from rsshost.storage.request import Command, Settings
from rsshost.storage.tables import MESSAGES, SESSIONS

is_role = one_of(("system", "user", "assistant", "tool"))

_NEXT_ORDINAL = """UPDATE sessions SET last_message_seq = last_message_seq + 1, updated_at_ms = ?
    WHERE id = ? RETURNING last_message_seq"""
_INSERT = f"""INSERT INTO messages ({", ".join(MESSAGES.columns)}, checked, before_json)
    VALUES ({"?, " * len(MESSAGES.columns)}?, ?) ON CONFLICT (id) DO NOTHING"""

MESSAGES.declare_get("message_id")


class Append(Command, op="message.append", writes=True):
    """Adds a message at the session's next ordinal and answers it. An exact repeat adds nothing."""

    id: NewId
    session_id: str
    role: Annotated[str, is_role]
    content_json: Json
    name: str
    tool_call_id: str
    parent_message_id: str
    token_estimate: int
    metadata_json: Json
    run_id: str
    finish_reason: str
    now_ms: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        return MESSAGES.answer(self.store(db)[0])

    def store(self, db: Transaction) -> tuple[Row, bool]:
        """The stored row, and whether it is new."""
        likely, *runners_own = self._runners_own()
        if not (ordinal := db.value(_NEXT_ORDINAL, self.now_ms, self.session_id, likely=likely)):
            raise SESSIONS.not_found(self.session_id)
        db.locked.add((SESSIONS.name, self.session_id))
        row = self.content()
        row.update(ordinal=ordinal, compacted=0, created_at_ms=self.now_ms)
        if db.changes(_INSERT, *MESSAGES.values(row), *runners_own):
            return row, True
        MESSAGES.check_repeat(row := MESSAGES.get(db, id=self.id), self.content(), "message_id_conflict")
        SESSIONS.update(db, self.session_id, last_message_seq=ordinal - 1)
        return row, False

    def _runners_own(self) -> tuple[int | None, int, str]:
        return None, 0, ""


class CheckedAppend(Append):
    """The runner's own append. It has checked the parts, so no reader need do that again. No script can send it."""

    before_json: str = ""
    likely_ordinal: int | None = None

    def _runners_own(self) -> tuple[int | None, int, str]:
        return self.likely_ordinal, 1, self.before_json


class Withdraw(Command, op="message.withdraw", writes=True):
    """Marks a message as one that the runner must never send. It stays stored. Counts 1, or 0 if there is none."""

    session_id: str
    ordinal: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        # An open runner reads this count before each step.
        db.execute("UPDATE sessions SET withdrawals = withdrawals + 1 WHERE id = ?", self.session_id)
        update = "UPDATE messages SET withdrawn = 1 WHERE session_id = ? AND ordinal = ?"
        return count(db.changes(update, self.session_id, self.ordinal))


class List(Command, op="message.list"):
    """A page of the messages after an ordinal, compacted ones included."""

    session_id: str
    after_ordinal: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        return self.page(db, settings, "WHERE")

    def page(self, db: Transaction, settings: Settings, where: str) -> Answer:
        clauses = f"{where} session_id = ? AND ordinal > ? ORDER BY ordinal"
        limits = settings.within(max_rows=settings.max_messages)
        return MESSAGES.page(db, limits, clauses, self.session_id, self.after_ordinal, cursor="ordinal")


class Live(List, op="message.live"):
    """A page of the messages after an ordinal that are not compacted."""

    def run(self, db: Transaction, settings: Settings) -> Answer:
        return self.page(db, settings, "INDEXED BY live_messages WHERE compacted = 0 AND")


def is_answered(db: Transaction, session_id: str, call_id: str) -> bool:
    query = """SELECT 1 FROM messages INDEXED BY answered_calls WHERE session_id = ?1 AND tool_call_id != ''
        AND substr(tool_call_id, 1, 24) = substr(?2, 1, 24) AND tool_call_id = ?2 LIMIT 1"""
    return bool(db.rows(query, session_id, call_id))


_SENDABLE = """SELECT ordinal, role, run_id, tool_call_id, content_json, metadata_json, checked FROM messages {}
    WHERE session_id = ? AND withdrawn = 0 AND {}"""


def live(session_id: str, after: int) -> Query:
    """What the runner may send of the messages that are not compacted."""
    which = "compacted = 0 AND ordinal > ? ORDER BY ordinal"
    return _SENDABLE.format("INDEXED BY live_messages", which), (session_id, after)


def pinned(session_id: str, ordinal: int) -> Query:
    """The same for one that is."""
    return _SENDABLE.format("", "compacted = 1 AND ordinal = ?"), (session_id, ordinal)
