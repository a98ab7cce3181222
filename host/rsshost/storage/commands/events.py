"""A run's events. Trimming keeps at least the newest, so the highest `seq` is never lost or used again."""

from rsshost.runtime.values import MAX_INT
from rsshost.storage.database import Transaction
from rsshost.storage.envelope import Answer, Refusal, results
from rsshost.storage.fields import Json, NewId
from rsshost.storage.request import Command, Settings
from rsshost.storage.tables import EVENTS, RUNS

DEFAULT_EVENTS = 128
MIN_REPLAY_BYTES = 4096


def high_water(db: Transaction, run_id: str, likely: int | None = None) -> int:
    return int(db.value("SELECT coalesce(max(seq), 0) FROM run_events WHERE run_id = ?", run_id, likely=likely))


def add(db: Transaction, run_id: str, event_id: str, event_type: str, payload_json: str, now_ms: int) -> bool:
    """False if the id is taken."""
    insert = """INSERT INTO run_events (run_id, event_id, event_type, payload_json, created_at_ms, seq)
        VALUES (?1, ?2, ?3, ?4, ?5, coalesce((SELECT max(seq) FROM run_events WHERE run_id = ?1), 0) + 1)
        ON CONFLICT DO NOTHING"""
    return db.changes(insert, run_id, event_id, event_type, payload_json, now_ms)


def add_own(db: Transaction, run_id: str, event_id: str, event_type: str, payload_json: str, now_ms: int) -> None:
    """Adds one of storage's own events. A caller who took its id first must not block a run or a recovery."""
    while not add(db, run_id, event_id, event_type, payload_json, now_ms):
        event_id += "+"


def trim(db: Transaction, run_id: str, max_events: int) -> None:
    if max_events < MAX_INT:
        newest_dropped = high_water(db, run_id) - _or_default(max_events)
        db.execute("DELETE FROM run_events WHERE run_id = ? AND seq <= ?", run_id, newest_dropped)


def _or_default(max_events: int) -> int:
    return max_events if max_events > 0 else DEFAULT_EVENTS


class Append(Command, op="event.append", writes=True):
    """Adds an event, and drops the run's oldest beyond `max_events`. An exact repeat changes nothing. `results`
    counts the events added."""

    run_id: str
    event_id: NewId
    event_type: str
    payload_json: Json
    now_ms: int
    max_events: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        RUNS.require(db, self.run_id)
        if not add(db, self.run_id, self.event_id, self.event_type, self.payload_json, self.now_ms):
            content = {"run_id": self.run_id, "event_type": self.event_type, "payload_json": self.payload_json}
            EVENTS.check_repeat(EVENTS.get(db, event_id=self.event_id), content, "event_id_conflict")
            return results(0)
        trim(db, self.run_id, self.max_events)
        RUNS.update(db, self.run_id, updated_at_ms=self.now_ms)
        return results(1)


class Replay(Command, op="event.replay"):
    """A page of a run's events from `after_seq` on, **inclusive**. Sets `oldest_available_seq` and
    `high_water_seq`."""

    run_id: str
    after_seq: int
    max_events: int
    max_bytes: int

    def run(self, db: Transaction, settings: Settings) -> Answer:
        oldest = db.value("SELECT min(seq) FROM run_events WHERE run_id = ?", self.run_id) or 1
        kept = {"oldest_available_seq": oldest, "high_water_seq": high_water(db, self.run_id)}
        if oldest > 1 and self.after_seq < oldest:
            raise Refusal("cursor_too_old", f"the events before {oldest} have been dropped", **kept)
        limits = settings.within(max_rows=_or_default(self.max_events), max_bytes=max(self.max_bytes, MIN_REPLAY_BYTES))
        clauses = "WHERE run_id = ? AND seq >= ? ORDER BY seq"
        return EVENTS.page(db, limits, clauses, self.run_id, self.after_seq, cursor="seq + 1") | kept
