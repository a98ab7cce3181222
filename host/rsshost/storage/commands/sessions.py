"""Sessions: one conversation each."""

from apsw import Connection
from attrs import define

from rsshost.storage.envelope import Answer, Refusal, quoted
from rsshost.storage.fields import Json, NewId
from rsshost.storage.request import Command, Settings, command
from rsshost.storage.tables import SESSIONS

IDENTITY = ("profile", "platform", "account_id", "chat_id", "thread_id")


@command("session.create", writes=True)
@define
class Create(Command):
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

    def run(self, db: Connection, settings: Settings) -> Answer:
        identity = {name: getattr(self, name) for name in IDENTITY}
        if row := SESSIONS.find(db, id=self.id):
            SESSIONS.check_repeat(row, identity, "session_conflict")
            SESSIONS.update(db, self.id, updated_at_ms=self.now_ms)
            return SESSIONS.answer(row | {"updated_at_ms": self.now_ms})
        if other := SESSIONS.find(db, **identity):
            raise Refusal("session_conflict", f"session {quoted(other['id'])} has the same {', '.join(IDENTITY)}")
        row = self.content()
        row.update(status="active", last_message_seq=0, created_at_ms=self.now_ms, updated_at_ms=self.now_ms)
        SESSIONS.insert(db, row)
        return SESSIONS.answer(row)


@command("session.get")
@define
class Get(Command):
    """One session, or no rows."""

    session_id: str

    def run(self, db: Connection, settings: Settings) -> Answer:
        return SESSIONS.answer(SESSIONS.find(db, id=self.session_id))


@command("session.list")
@define
class List(Command):
    """A page of the sessions, in the order in which they were added."""

    after_cursor: int = 0

    def run(self, db: Connection, settings: Settings) -> Answer:
        return SESSIONS.page(db, settings, "WHERE rowid > ? ORDER BY rowid", self.after_cursor, cursor="rowid")
