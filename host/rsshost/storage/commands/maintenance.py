"""What a program does to a database when it starts."""

from apsw import Connection
from attrs import define

from rsshost.storage import schema
from rsshost.storage.commands import events, runs
from rsshost.storage.envelope import Answer, results
from rsshost.storage.fields import Json
from rsshost.storage.request import Command, Settings, command

DEFAULT_BATCH = 64
MAX_BATCH = 512
INTERRUPTED = "run interrupted during gateway restart"
FAILED_EVENT = '{"status":"failed","error_code":"gateway_restart","recovery_reason":"gateway_restart"}'


@command("migrate")
@define
class Migrate(Command):
    """Applies the missing migrations, as every command does first. `data` is `{schema_version}`."""

    def run(self, db: Connection, settings: Settings) -> Answer:
        return {"data": {"schema_version": schema.version(db)}}


@command("recovery.recover_active", writes=True)
@define
class RecoverActive(Command):
    """Fails up to `max_rows` active runs that are not suspended (64 if not positive, at most 512), and every pending
    compaction. With `session_id`, it takes only that session's. `results` counts each, and `recovered` the runs."""

    reason: str
    details_json: Json
    now_ms: int
    max_rows: int
    max_bytes: int
    max_events: int
    session_id: str = ""

    def run(self, db: Connection, settings: Settings) -> Answer:
        batch = min(self.max_rows, MAX_BATCH) if self.max_rows > 0 else DEFAULT_BATCH
        within = "session_id = :session" if self.session_id else "TRUE"
        active = db.execute(
            f"""SELECT id, status FROM runs INDEXED BY active_runs
            WHERE status NOT IN ('completed', 'failed', 'cancelled') AND suspended = 0 AND {within}
            ORDER BY updated_at_ms, id LIMIT :batch""",
            {"session": self.session_id, "batch": batch},
        ).fetchall()
        for run_id, status in active:
            self._fail(db, str(run_id), str(status))
        db.execute(
            f"""UPDATE compactions SET state = 'failed', error_message = :message, completed_at_ms = :now
            WHERE state = 'pending' AND {within}""",
            {"session": self.session_id, "message": INTERRUPTED, "now": self.now_ms},
        )
        return results(len(active), db.changes()) | {"recovered": len(active)}

    def _fail(self, db: Connection, run_id: str, status: str) -> None:
        runs.finish(db, run_id, "failed", "gateway_restart", INTERRUPTED, self.reason, self.now_ms)
        db.execute(
            """INSERT INTO recovery_records (run_id, from_status, to_status, reason, details_json, recovered_at_ms)
            VALUES (?, ?, 'failed', ?, ?, ?)""",
            (run_id, status, self.reason, self.details_json, self.now_ms),
        )
        event_id = events.free_id(db, f"recovery-event:{run_id}:{self.now_ms}")
        events.add(db, run_id, event_id, "run.failed", FAILED_EVENT, self.now_ms)
        events.trim(db, run_id, self.max_events)
