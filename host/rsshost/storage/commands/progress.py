"""Where a session's runner stands, so that another can go on from there."""

from typing import NamedTuple

from attrs import define

from rsshost.storage.database import Transaction
from rsshost.storage.envelope import Answer, Refusal, count, quoted
from rsshost.storage.fields import Json
from rsshost.storage.request import Command, Settings, command
from rsshost.storage.tables import PROGRESS, SESSIONS


@command("progress.get")
@define
class Get(Command):
    """What a session's runner saved last, or no rows."""

    session_id: str

    def run(self, db: Transaction, settings: Settings) -> Answer:
        return PROGRESS.answer(PROGRESS.find(db, session_id=self.session_id))


@command("progress.save", writes=True)
@define
class Save(Command):
    """Replaces a session's progress. `revision` must be the stored one plus 1, so that a runner which has been
    overtaken cannot write. Marks the run as `suspended` (1) or not (0). Counts 1."""

    session_id: str
    revision: int
    run_id: str
    suspended: int
    progress_json: Json

    def run(self, db: Transaction, settings: Settings) -> Answer:
        self.store(db)
        mark = "UPDATE runs SET suspended = ?1 WHERE id = ?2 AND session_id = ?3 AND suspended != ?1"
        db.execute(mark, int(self.suspended != 0), self.run_id, self.session_id)
        return count(1)

    def store(self, db: Transaction) -> None:
        SESSIONS.require(db, self.session_id)
        if self.revision == 1:
            save = "INSERT INTO progress VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO NOTHING"
        else:
            save = """UPDATE progress SET revision = ?2, run_id = ?3, progress_json = ?4
                WHERE session_id = ?1 AND revision + 1 = ?2"""
        if not db.execute(save, self.session_id, self.revision, self.run_id, self.progress_json):
            stored = db.value("SELECT revision FROM progress WHERE session_id = ?", self.session_id) or 0
            raise Refusal("progress_conflict", f"session {quoted(self.session_id)} is at revision {stored}")


class SaveUnmarked(Save):
    """The runner's own, when it knows that the run is marked as it should be."""

    def run(self, db: Transaction, settings: Settings) -> Answer:
        self.store(db)
        return count(1)


class Standing(NamedTuple):
    """What a runner reads before each step, to see whether what it remembers is still so."""

    generation: int
    last_ordinal: int
    revision: int
    run_status: str
    suspended: int
    withdrawals: int


def standing(db: Transaction, session_id: str) -> Standing:
    found = db.rows(
        """SELECT generation, last_message_seq, coalesce(revision, 0), coalesce(runs.status, ''),
        coalesce(suspended, 0), withdrawals
        FROM sessions LEFT JOIN progress ON progress.session_id = sessions.id LEFT JOIN runs ON runs.id = run_id
        WHERE sessions.id = ?""",
        session_id,
    )
    if not found:
        raise SESSIONS.not_found(session_id)
    return Standing(*found[0])
