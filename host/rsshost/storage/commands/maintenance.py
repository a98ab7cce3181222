"""What a program does to a database when it starts."""

from itertools import islice

from rsshost.storage.commands import events, runs
from rsshost.storage.database import Transaction
from rsshost.storage.envelope import Answer, results
from rsshost.storage.fields import Json
from rsshost.storage.request import Command, Settings
from rsshost.storage.tables import SESSIONS

DEFAULT_BATCH = 64
MAX_BATCH = 512
INTERRUPTED = "run interrupted during gateway restart"
FAILED_EVENT = '{"status":"failed","error_code":"gateway_restart","recovery_reason":"gateway_restart"}'

_ACTIVE = "status NOT IN ('completed', 'failed', 'cancelled') AND suspended = 0"


class Migrate(Command, op="migrate"):
    """Applies the missing migrations, as every command does first. `data` is `{schema_version}`."""

    def run(self, db: Transaction, settings: Settings) -> Answer:
        return {"data": {"schema_version": db.version}}


class RecoverActive(Command, op="recovery.recover_active", writes=True):
    """Fails up to `max_rows` active runs that are not suspended (64 if not positive, at most 512), and every pending
    compaction, in the sessions that no live runner holds. With `session_id`, it takes only that session's. `results`
    counts each, and `recovered` the runs."""

    reason: str
    details_json: Json
    now_ms: int
    max_rows: int
    max_bytes: int
    max_events: int
    session_id: str = ""

    def run(self, db: Transaction, settings: Settings) -> Answer:
        batch = min(self.max_rows, MAX_BATCH) if self.max_rows > 0 else DEFAULT_BATCH
        within, session = ("AND session_id = ?", [self.session_id]) if self.session_id else ("", [])
        query = f"""SELECT id, session_id FROM runs INDEXED BY active_runs
            WHERE {_ACTIVE} {within} ORDER BY updated_at_ms, id"""
        with db.stream(query, *session) as found:
            active = list(islice((row for row in found if not self.spares(db, row[1])), batch))
        pending = db.rows(f"SELECT id, session_id FROM compactions WHERE state = 'pending' {within}", *session)
        for session_id in sorted({session_id for _, session_id in active + pending}):
            SESSIONS.lock(db, session_id)
        # Each row is checked again, now that nothing else can change it.
        failed_runs = sum(self._fail_run(db, id) for id, owner in active if not self.spares(db, owner))
        failed_compactions = sum(self._fail_compaction(db, id) for id, owner in pending if not self.spares(db, owner))
        return results(failed_runs, failed_compactions) | {"recovered": failed_runs}

    def spares(self, db: Transaction, session_id: str) -> bool:
        return db.is_held(session_id)

    def _fail_compaction(self, db: Transaction, id: str) -> bool:
        update = """UPDATE compactions SET state = 'failed', error_message = ?, completed_at_ms = ?
            WHERE id = ? AND state = 'pending'"""
        return db.changes(update, INTERRUPTED, self.now_ms, id)

    def _fail_run(self, db: Transaction, run_id: str) -> bool:
        if not (status := db.value(f"SELECT status FROM runs WHERE id = ? AND {_ACTIVE}", run_id)):
            return False
        runs.finish(db, run_id, "failed", "gateway_restart", INTERRUPTED, self.reason, self.now_ms)
        db.execute(
            """INSERT INTO recovery_records (run_id, from_status, to_status, reason, details_json, recovered_at_ms)
            VALUES (?, ?, 'failed', ?, ?, ?)""",
            run_id,
            status,
            self.reason,
            self.details_json,
            self.now_ms,
        )
        events.add_own(db, run_id, f"recovery-event:{run_id}:{self.now_ms}", "run.failed", FAILED_EVENT, self.now_ms)
        events.trim(db, run_id, self.max_events)
        return True


class RecoverOwn(RecoverActive):
    """The runner's own, for the session that it has just taken."""

    def spares(self, db: Transaction, session_id: str) -> bool:
        return False

    def has_work(self, db: Transaction) -> bool:
        query = f"""SELECT 1 FROM runs INDEXED BY active_runs WHERE {_ACTIVE} AND session_id = ?1
            UNION ALL SELECT 1 FROM compactions WHERE state = 'pending' AND session_id = ?1"""
        return bool(db.rows(query, self.session_id))
