"""Compactions: one row for each slot (session, generation). Only a commit marks messages or moves a generation."""

from rsshost.storage.database import Transaction
from rsshost.storage.envelope import Answer, Refusal, Row, count, quoted, results
from rsshost.storage.fields import Json, NewId
from rsshost.storage.request import Command, Settings
from rsshost.storage.tables import COMPACTIONS, RUNS, SESSIONS

Standing = tuple[str, str, int, int]  # A run's session and status, and a session's generation and last ordinal.

COMPACTIONS.declare_get("compaction_id")


class Start(Command, op="compaction.start", writes=True):
    """Records a `pending` compaction, resumes the same one, or retries a `failed` one under its id. Answers the
    row."""

    id: NewId
    session_id: str
    run_id: str
    generation: int
    source_start_ordinal: int
    source_end_ordinal: int
    retained_tail_ordinal: int
    summary_json: Json
    token_estimate: int
    model: str
    now_ms: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        standing = _standing(db, self.session_id, self.run_id)
        slot = self._slot(db)
        row = self.content()
        if slot and slot["state"] == "pending":
            COMPACTIONS.check_repeat(slot, row, "compaction_pending_conflict")
            return COMPACTIONS.answer(slot)
        if objection := _objection(row, standing):
            raise Refusal("compaction_start_rejected", objection)
        row.update(state="pending", error_message="", created_at_ms=self.now_ms, completed_at_ms=0)
        if slot:
            COMPACTIONS.update(db, **row)
        else:
            COMPACTIONS.insert(db, row)
        return COMPACTIONS.answer(row)

    def _slot(self, db: Transaction) -> Row | None:
        """The slot's row, if it is pending or is failed under this id."""
        clauses = "WHERE id = ? OR (session_id = ? AND generation = ?)"
        slot = None
        for slot in COMPACTIONS.select(db, clauses, self.id, self.session_id, self.generation):
            if (slot["session_id"], slot["generation"]) != (self.session_id, self.generation):
                raise Refusal("compaction_id_conflict", f"{quoted(self.id)} is the id of another session or generation")
        if slot and slot["state"] == "committed":
            raise _settled(slot)
        if slot and slot["state"] == "failed" and slot["id"] != self.id:
            raise Refusal("compaction_failed_conflict", f"retry this generation under its id, {quoted(slot['id'])}")
        return slot


class Compact(Command, op="message.compact"):
    """Counts the messages of the committed compaction with exactly these ends, or 0. It changes nothing: the commit
    marks messages."""

    session_id: str
    start_ordinal: int
    end_ordinal: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        committed = db.rows(
            """SELECT 1 FROM compactions INDEXED BY compaction_states
            WHERE state = 'committed' AND session_id = ? AND source_start_ordinal = ? AND source_end_ordinal = ?""",
            self.session_id,
            self.start_ordinal,
            self.end_ordinal,
        )
        return count(self.end_ordinal - self.start_ordinal + 1 if committed else 0)


class Commit(Command, op="compaction.commit", writes=True):
    """Commits a pending compaction, marks its messages and advances the session's generation. `results` counts 1,
    the messages in the range, and 1."""

    id: str
    session_id: str
    start_ordinal: int
    end_ordinal: int
    generation: int
    completed_at_ms: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        row = _pending(db, self.id)
        plan: Row = {"session_id": self.session_id, "generation": self.generation}
        plan.update(source_start_ordinal=self.start_ordinal, source_end_ordinal=self.end_ordinal)
        COMPACTIONS.check_repeat(row, plan, "compaction_commit_rejected")
        if objection := _objection(row, _standing(db, self.session_id, row["run_id"])):
            raise Refusal("compaction_commit_rejected", objection)
        COMPACTIONS.update(db, self.id, state="committed", completed_at_ms=self.completed_at_ms)
        db.execute(
            """UPDATE messages INDEXED BY live_messages SET compacted = 1
            WHERE compacted = 0 AND session_id = ? AND ordinal BETWEEN ? AND ?""",
            self.session_id,
            self.start_ordinal,
            self.end_ordinal,
        )
        SESSIONS.update(db, self.session_id, generation=self.generation, updated_at_ms=self.completed_at_ms)
        return results(1, self.end_ordinal - self.start_ordinal + 1, 1)


class Fail(Command, op="compaction.fail", writes=True):
    """Makes a pending compaction `failed`, and counts 1. Messages and the generation stay as they are."""

    id: str
    error_message: str
    completed_at_ms: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        _pending(db, self.id)
        COMPACTIONS.update(db, state="failed", **self.content())
        return count(1)


class Latest(Command, op="compaction.latest"):
    """A session's compactions in any state, highest generation first, up to the limits. The summary in force is the
    first `committed` one: the first or second row."""

    session_id: str

    def run(self, db: Transaction, settings: Settings) -> Answer:
        return COMPACTIONS.page(db, settings, "WHERE session_id = ? ORDER BY generation DESC", self.session_id)


def _pending(db: Transaction, id: str) -> Row:
    if not (row := COMPACTIONS.lock(db, id) and COMPACTIONS.find(db, id=id)):
        raise COMPACTIONS.not_found(id)
    if row["state"] != "pending":
        raise _settled(row)
    return row


def _settled(row: Row) -> Refusal:
    message = f"compaction {quoted(row['id'])} of generation {row['generation']} is already {row['state']}"
    return Refusal(f"compaction_already_{row['state']}", message)


def _standing(db: Transaction, session_id: str, run_id: str) -> Standing:
    found = SESSIONS.lock(db, session_id) and db.rows(
        """SELECT runs.session_id, runs.status, generation, last_message_seq
        FROM runs, sessions WHERE runs.id = ? AND sessions.id = ?""",
        run_id,
        session_id,
    )
    if not found:
        RUNS.column(db, run_id, "id")
        raise SESSIONS.not_found(session_id, "run_not_found")
    return found[0]


def _objection(plan: Row, standing: Standing) -> str | None:
    """Why a plan may not start, or commit, now."""
    owner, status, generation, last_ordinal = standing
    if owner != plan["session_id"]:
        return f"run {quoted(plan['run_id'])} belongs to session {quoted(owner)}"
    if status != "compacting":
        return f"run {quoted(plan['run_id'])} is {status}, not compacting"
    if plan["generation"] != generation + 1:
        return f"the session is at generation {generation}, so {plan['generation']} is not its next"
    if not plan["source_start_ordinal"] <= plan["retained_tail_ordinal"] <= plan["source_end_ordinal"]:
        return "retained_tail_ordinal must lie from source_start_ordinal to source_end_ordinal"
    if plan["source_start_ordinal"] < 1 or plan["source_end_ordinal"] > last_ordinal:
        return f"the range reaches outside the session's {last_ordinal} messages"
    return None
