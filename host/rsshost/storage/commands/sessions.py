"""Sessions: one conversation each."""

from typing import ClassVar

from rsshost.storage.database import Contention, Transaction
from rsshost.storage.envelope import Answer, Refusal, count, quoted
from rsshost.storage.fields import Json, NewId
from rsshost.storage.request import Command, Settings
from rsshost.storage.tables import SESSIONS

IDENTITY = ("profile", "platform", "account_id", "chat_id", "thread_id")
_ANYONE = "no user was given"  # Known by its identity, so that no text that is sent can stand for it.

SESSIONS.declare_get("session_id")


class Create(Command, op="session.create", writes=True):
    """Adds a session and answers it. If its id and identity (`profile` to `thread_id`) are stored, only
    `updated_at_ms` changes."""

    id: NewId
    profile: str
    platform: str
    account_id: str
    chat_id: str
    thread_id: str
    user_id: str
    generation: int
    system_prompt: str
    model: str
    provider: str
    toolset_hash: str
    metadata_json: Json
    title: str
    end_reason: str
    now_ms: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        identity = {name: getattr(self, name) for name in IDENTITY}
        if row := SESSIONS.lock(db, self.id) and SESSIONS.find(db, id=self.id):
            SESSIONS.check_repeat(row, identity, "session_conflict")
            SESSIONS.update(db, self.id, updated_at_ms=self.now_ms)
            return SESSIONS.answer(row | {"updated_at_ms": self.now_ms})
        if other := SESSIONS.find(db, **identity):
            if other["id"] == self.id:  # It has been added since.
                raise Contention
            raise Refusal("session_conflict", f"session {quoted(other['id'])} has the same {', '.join(IDENTITY)}")
        row = self.content()
        row.update(status="active", last_message_seq=0, created_at_ms=self.now_ms, updated_at_ms=self.now_ms)
        SESSIONS.insert(db, row)
        return SESSIONS.answer(row)


class Update(Command, op="session.update", writes=True):
    """Replaces these four fields of a session. Counts 1."""

    session_id: str
    system_prompt: str
    model: str
    user_id: str
    metadata_json: Json
    now_ms: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        changes = self.content()
        SESSIONS.update(db, changes.pop("session_id"), updated_at_ms=self.now_ms, **changes)
        return count(1)


class Delete(Command, op="session.delete", writes=True):
    """Removes a session with all of its rows, and [erases](#deleting-and-copying) its text from the files. Counts 1,
    or 0 if there is no such session."""

    erases: ClassVar[bool] = True

    session_id: str

    def run(self, db: Transaction, settings: Settings) -> Answer:
        if not SESSIONS.lock(db, self.session_id):
            return count(0)
        db.allow_pauses()
        for table in ("run_events", "recovery_records"):
            db.execute(
                f"DELETE FROM {table} WHERE run_id IN (SELECT id FROM runs WHERE session_id = ?)", self.session_id
            )
        for table in ("compactions", "progress", "runs", "messages"):
            db.execute(f"DELETE FROM {table} WHERE session_id = ?", self.session_id)
        return count(db.changes("DELETE FROM sessions WHERE id = ?", self.session_id))


class Usage(Command, op="session.usage"):
    """The tokens of all of a session's runs. `data` is `{input_tokens, output_tokens}`."""

    session_id: str

    def run(self, db: Transaction, settings: Settings) -> Answer:
        sums = "CAST(sum(input_tokens) AS BIGINT), CAST(sum(output_tokens) AS BIGINT)"
        ((read, written),) = db.rows(f"SELECT {sums} FROM runs WHERE session_id = ?", self.session_id)
        return {"data": {"input_tokens": read or 0, "output_tokens": written or 0}}


class List(Command, op="session.list"):
    """A page of the sessions, in the order in which they were added. With `user_id`, even an empty one, only that
    user's."""

    after_cursor: int = 0
    user_id: str = _ANYONE

    def run(self, db: Transaction, settings: Settings) -> Answer:
        if self.user_id is _ANYONE:
            return SESSIONS.page(db, settings, "WHERE rowid > ? ORDER BY rowid", self.after_cursor, cursor="rowid")
        clauses = "WHERE substr(user_id, 1, 200) = substr(?1, 1, 200) AND user_id = ?1 AND rowid > ?2 ORDER BY rowid"
        return SESSIONS.page(db, settings, clauses, self.user_id, self.after_cursor, cursor="rowid")
