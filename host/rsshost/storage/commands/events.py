"""A run's events. Trimming keeps at least the newest, so the highest `seq` is never lost or used again."""

from apsw import Connection
from attrs import define

from rsshost.storage.envelope import Answer, Refusal, results
from rsshost.storage.fields import Json, NewId
from rsshost.storage.request import Command, Settings, command
from rsshost.storage.tables import EVENTS, RUNS

DEFAULT_EVENTS = 128
MIN_REPLAY_BYTES = 4096


def high_water(db: Connection, run_id: str) -> int:
    return db.execute("SELECT max(seq) FROM run_events WHERE run_id = ?", (run_id,)).get or 0


def add(db: Connection, run_id: str, event_id: str, event_type: str, payload_json: str, now_ms: int) -> None:
    row = {"run_id": run_id, "event_id": event_id, "event_type": event_type, "payload_json": payload_json}
    EVENTS.insert(db, row | {"seq": high_water(db, run_id) + 1, "created_at_ms": now_ms})


def free_id(db: Connection, event_id: str) -> str:
    """An id for one of storage's own events. A caller who took it first must not block a run or a recovery."""
    while EVENTS.find(db, event_id=event_id):
        event_id += "+"
    return event_id


def trim(db: Connection, run_id: str, max_events: int) -> None:
    newest_dropped = high_water(db, run_id) - _or_default(max_events)
    db.execute("DELETE FROM run_events WHERE run_id = ? AND seq <= ?", (run_id, newest_dropped))


def _or_default(max_events: int) -> int:
    return max_events if max_events > 0 else DEFAULT_EVENTS


@command("event.append", writes=True)
@define
class Append(Command):
    """Adds an event, and drops the run's oldest beyond `max_events`. An exact repeat changes nothing. `results`
    counts the events added."""

    run_id: str
    event_id: NewId
    event_type: str
    payload_json: Json
    now_ms: int
    max_events: int

    def run(self, db: Connection, settings: Settings) -> Answer:
        RUNS.column(db, self.run_id, "id")
        if row := EVENTS.find(db, event_id=self.event_id):
            content = {"run_id": self.run_id, "event_type": self.event_type, "payload_json": self.payload_json}
            EVENTS.check_repeat(row, content, "event_id_conflict")
            return results(0)
        add(db, self.run_id, self.event_id, self.event_type, self.payload_json, self.now_ms)
        trim(db, self.run_id, self.max_events)
        RUNS.update(db, self.run_id, updated_at_ms=self.now_ms)
        return results(1)


@command("event.replay")
@define
class Replay(Command):
    """A page of a run's events from `after_seq` on, **inclusive**. Sets `oldest_available_seq` and
    `high_water_seq`."""

    run_id: str
    after_seq: int
    max_events: int
    max_bytes: int

    def run(self, db: Connection, settings: Settings) -> Answer:
        oldest = db.execute("SELECT min(seq) FROM run_events WHERE run_id = ?", (self.run_id,)).get or 1
        kept = {"oldest_available_seq": oldest, "high_water_seq": high_water(db, self.run_id)}
        if oldest > 1 and self.after_seq < oldest:
            raise Refusal("cursor_too_old", f"the events before {oldest} have been dropped", **kept)
        limits = settings.within(max_rows=_or_default(self.max_events), max_bytes=max(self.max_bytes, MIN_REPLAY_BYTES))
        clauses = "WHERE run_id = ? AND seq >= ? ORDER BY seq"
        return EVENTS.page(db, limits, clauses, self.run_id, self.after_seq, cursor="seq + 1") | kept
