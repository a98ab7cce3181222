"""Payloads with defaults, and the invariants that every database must hold."""

from contextlib import closing

import apsw
import attrs

from rsshost.storage import Storage, records, schema
from rsshost.storage.location import is_url
from rsshost.storage.request import COMMANDS


def payload(op, **given):
    """A whole payload: the fields given, and blanks for the rest."""
    command = COMMANDS[op]
    blank = {field.name: 0 if field.type is int else "" for field in attrs.fields(command)}
    return blank | dict.fromkeys(command.json_fields, "{}") | given


def send(store, op, **given):
    return store.execute(op, payload(op, **given))


def done(store, op, **given):
    result = send(store, op, **given)
    assert result["ok"], result
    return result


def one(store, op, **given):
    (row,) = records(done(store, op, **given))
    return row


def everything(store, op, cursor="after_ordinal", **given):
    rows = records(page := done(store, op, **given))
    while page["truncated"]:
        rows += records(page := done(store, op, **given | {cursor: page["next_cursor"]}))
    return rows


def message(id, session_id="s", **given):
    content = f'[{{"type":"text","text":"{id}"}}]'
    return payload("message.append", id=id, session_id=session_id, role="user", content_json=content) | given


def add_session(store, id="s", messages=0):
    done(store, "session.create", id=id, chat_id=id, generation=1)
    for number in range(1, messages + 1):
        assert store.execute("message.append", message(f"{id}{number}", id))["ok"]


def add_run(store, id="r", session_id="s", status="compacting"):
    done(store, "run.create", id=id, session_id=session_id)
    if status != "queued":
        done(store, "run.transition", run_id=id, from_status="queued", to_status="running")
    if status not in ("queued", "running"):
        done(store, "run.transition", run_id=id, from_status="running", to_status=status)


def plan(id="c", session_id="s", run_id="r", generation=2, start=1, end=3, summary="{}"):
    slot = {"id": id, "session_id": session_id, "generation": generation}
    ends = {"session_id": session_id, "start_ordinal": start, "end_ordinal": end}
    source = {"source_start_ordinal": start, "source_end_ordinal": end, "retained_tail_ordinal": end}
    payloads = {
        "compaction.start": payload("compaction.start", run_id=run_id, summary_json=summary, now_ms=7) | slot | source,
        "message.compact": ends,
        "compaction.commit": slot | ends | {"completed_at_ms": 7},
    }
    return {"kind": "compact.plan", "commands": [{"op": op, "payload": fields} for op, fields in payloads.items()]}


ORDER = {"sessions": "rowid", "runs": "rowid", "messages": "session_id, ordinal", "run_events": "run_id, seq"}
ORDER |= {"compactions": "session_id, generation"}


def stored_rows(store):
    """Every row that a copy must keep, in an order that both databases share."""
    tables = {}
    with store.transaction(writes=False) as db:
        for name in schema.data_tables():
            columns = db.columns(name) + ["rowid"] * (name in schema.LISTED_BY_ROWID)
            rows = db.rows(f"SELECT {', '.join(columns)} FROM {name} ORDER BY {ORDER.get(name, 1)}")
            tables[name] = [dict(zip(columns, row, strict=True)) for row in rows]
    return tables


def dump(db):
    """Every row of every table, read through a plain connection."""
    tables = {}
    for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
        columns = [column[1] for column in db.execute(f"PRAGMA table_info({name})")]
        tables[name] = [dict(zip(columns, row, strict=True)) for row in db.execute(f"SELECT * FROM {name}")]
    return tables


def check_invariants(db):
    """For a `Storage` or a plain connection, whose sessions started at generation 1. Gives the rows."""
    if plain := getattr(db._database, "connection", None) if isinstance(db, Storage) else db:
        assert plain.pragma("integrity_check") == "ok"
        assert plain.execute("PRAGMA foreign_key_check").fetchall() == []
    tables = stored_rows(db) if isinstance(db, Storage) else dump(db)
    runs = {run["id"]: run for run in tables["runs"]}
    for session in tables["sessions"]:
        messages = [row for row in tables["messages"] if row["session_id"] == session["id"]]
        assert [row["ordinal"] for row in messages] == list(range(1, session["last_message_seq"] + 1))
        slots = [row for row in tables["compactions"] if row["session_id"] == session["id"]]
        committed = [row for row in slots if row["state"] == "committed"]
        assert [row["generation"] for row in committed] == list(range(2, session["generation"] + 1))
        assert [row["generation"] for row in slots[len(committed) :]] in ([], [session["generation"] + 1])
        covered = {n for row in committed for n in range(row["source_start_ordinal"], row["source_end_ordinal"] + 1)}
        assert [row["compacted"] for row in messages] == [int(row["ordinal"] in covered) for row in messages]
        for row in slots:
            assert 1 <= row["source_start_ordinal"] <= row["retained_tail_ordinal"] <= row["source_end_ordinal"]
            assert row["source_end_ordinal"] <= len(messages)
            assert runs[row["run_id"]]["session_id"] == session["id"]
    for run_id in runs:
        seqs = sorted(row["seq"] for row in tables["run_events"] if row["run_id"] == run_id)
        assert not seqs or seqs == list(range(seqs[0], seqs[-1] + 1))
    return tables


def check_file(path):
    with closing(Storage(path) if is_url(path) else apsw.Connection(str(path))) as db:
        return check_invariants(db)


def generation(store):
    return one(store, "session.get", session_id="s")["generation"]


def check_after_crash(path, acknowledged, committed):
    """Reopens and recovers session `s`, in which `committed` is the last generation acknowledged. Then compacts."""
    with Storage(path) as store:
        assert store.recover(99)["ok"]
        tables = check_invariants(store)
        stored = {row["id"]: row["content_json"] for row in tables["messages"]}
        assert [id for id in acknowledged if stored.get(id) != message(id)["content_json"]] == [], "messages were lost"
        assert not [row for row in tables["compactions"] if row["state"] == "pending"]
        assert {row["status"] for row in tables["runs"]} <= {"completed", "failed"}
        found = generation(store)
        assert found in (committed, committed + 1), "a compaction was lost"

        add_run(store, run_id := f"retry {len(tables['runs'])}")
        retry = plan(f"c{found + 1}", run_id=run_id, generation=found + 1, end=len(stored))
        assert [store.compact(retry).status for _ in range(2)] == ["committed", "already_committed"]
        assert generation(store) == found + 1
        assert done(store, "message.live", session_id="s")["data"]["rows"] == []
    return tables
