"""Where a session's runner stands, so that another can go on from there."""

from typing import NamedTuple

from rsshost.storage.database import Transaction
from rsshost.storage.envelope import Answer, Refusal, count, quoted
from rsshost.storage.fields import Json
from rsshost.storage.request import Command, Settings
from rsshost.storage.tables import PROGRESS, SESSIONS

PROGRESS.declare_get("session_id", "session_id", "What a session's runner saved last, or no rows.")


class Save(Command, op="progress.save", writes=True):
    """Replaces a session's progress. `revision` must be the stored one plus 1, so that a runner which has been
    overtaken cannot write. Marks the run as `suspended` (1) or not (0). Counts 1."""

    session_id: str
    revision: int
    run_id: str
    suspended: int
    progress_json: Json

    def run(self, db: Transaction, settings: Settings) -> Answer:
        SESSIONS.require(db, self.session_id)
        if self.revision == 1:
            save = "INSERT INTO progress VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING"
        else:
            save = """UPDATE progress SET revision = ?2, run_id = ?3, progress_json = ?4
                WHERE session_id = ?1 AND revision + 1 = ?2"""
        if not db.changes(save, self.session_id, self.revision, self.run_id, self.progress_json):
            stored = db.value("SELECT revision FROM progress WHERE session_id = ?", self.session_id) or 0
            raise Refusal("progress_conflict", f"session {quoted(self.session_id)} is at revision {stored}")
        mark = "UPDATE runs SET suspended = ?1 WHERE id = ?2 AND session_id = ?3 AND suspended != ?1"
        db.execute(mark, int(self.suspended != 0), self.run_id, self.session_id)
        return count(1)


class Standing(NamedTuple):
    """What a runner checks at each step, to see whether what it remembers is still so."""

    generation: int
    last_ordinal: int
    withdrawals: int
    revision: int
    run_id: str  # Empty unless the run is active.
    suspended: int


STANDING = """SELECT generation, last_message_seq, withdrawals, coalesce(revision, 0), coalesce(runs.id, ''),
    coalesce(suspended, 0) FROM sessions LEFT JOIN progress ON progress.session_id = sessions.id
    LEFT JOIN runs ON runs.id = run_id AND runs.status NOT IN ('completed', 'failed', 'cancelled')
    WHERE sessions.id = ?"""


def standing(db: Transaction, session_id: str) -> Standing:
    if not (found := db.row(STANDING, session_id)):
        raise SESSIONS.not_found(session_id)
    return Standing(*found)


def skip(db: Transaction, session_id: str, revision: int) -> None:
    """Passes over the next revision, so that a save of it which is still on its way to the server is refused."""
    upsert = """INSERT INTO progress VALUES (?1, ?2 + 1, '', '{"outcome":{}}')
        ON CONFLICT (session_id) DO UPDATE SET revision = ?2 + 1"""
    db.execute(upsert, session_id, revision)
