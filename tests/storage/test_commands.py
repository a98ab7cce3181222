"""What the recorded scenarios leave out."""

import pytest

from rsshost.storage import records
from tests.storage.support import add_run, add_session, done, everything, one, plan, send, stored_rows


def counts(result):
    return [entry["rows_affected"] for entry in result["data"]["results"]]


def add_events(store, number, max_events):
    for each in range(number):
        done(store, "event.append", run_id="r", event_id=f"e{each}", max_events=max_events)


def test_results_count_what_was_done(store):
    store.compact(plan(end=2))
    start, _, commit = plan("overlapping", generation=3, end=4)["commands"]
    store.execute(**start)
    assert counts(store.execute(**commit)) == [1, 4, 1]
    assert counts(done(store, "run.transition", run_id="r", from_status="compacting", to_status="running")) == [1]
    assert [counts(done(store, "event.append", run_id="r", event_id="e")) for _ in range(2)] == [[1], [0]]
    assert counts(done(store, "recovery.recover_active")) == [1, 0]


def test_live_messages_are_paged_across_a_compacted_gap(store):
    store.compact(plan(start=2, end=3))
    first = store.execute("message.live", {"session_id": "s", "after_ordinal": 0}, max_messages=2)
    assert ([row["ordinal"] for row in records(first)], first["truncated"], first["next_cursor"]) == ([1, 4], True, 4)
    last = store.execute("message.live", {"session_id": "s", "after_ordinal": 4}, max_messages=1)
    assert ([row["ordinal"] for row in records(last)], last["truncated"], last["next_cursor"]) == ([5], False, 0)


@pytest.mark.parametrize(("limit", "rows"), [({"max_rows": 2}, 2), ({"max_bytes": 1}, 1), ({"max_rows": -1}, 5)])
def test_each_setting_limits_a_page(store, limit, rows):
    page = store.execute("message.list", {"session_id": "s", "after_ordinal": 0}, **limit)
    assert (len(records(page)), page["truncated"], page["data"]["truncated"]) == (rows, rows < 5, rows < 5)


def test_sessions_and_runs_are_listed_in_order_past_one_page(store):
    ids = [str(number) for number in range(520, 0, -1)]
    for id in ids:
        add_session(store, id)
        add_run(store, id, "520", status="queued")
    assert store.execute("session.list")["truncated"]
    assert [row["id"] for row in everything(store, "session.list", "after_cursor")] == ["s", *ids]
    assert [row["id"] for row in everything(store, "run.list", "after_cursor", session_id="520")] == ids
    assert [row["id"] for row in records(store.execute("run.list", {"session_id": "s"}))] == ["r"]


@pytest.mark.parametrize(("max_events", "kept"), [(300, 300), (0, 128), (2**63 - 1, 402)])
def test_any_positive_retention_is_honoured(store, max_events, kept):
    add_events(store, 400, max_events)
    page = done(store, "event.replay", run_id="r", after_seq=403 - kept, max_events=500, max_bytes=10**6)
    assert (len(records(page)), page["oldest_available_seq"], page["high_water_seq"]) == (kept, 403 - kept, 402)


def test_a_terminal_answers_the_run_and_its_last_events(store):
    done(store, "run.transition", run_id="r", from_status="compacting", to_status="running")
    add_events(store, 520, 1000)
    data = done(store, "run.terminal", run_id="r", to_status="completed", event_count=1, event_1_id="end")["data"]
    assert records({"data": data["run"]}) == [one(store, "run.get", run_id="r")]
    events = records({"data": data["events"]})
    assert (len(events), events[-1]["event_id"], data["events"]["truncated"]) == (512, "end", True)


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"event_count": 2, "event_1_id": "e", "event_2_id": "e"}, "event_id_conflict"),
        ({"event_count": 1, "event_1_id": "e", "event_1_payload": "{"}, "invalid_payload"),
        ({"event_count": 1}, "invalid_payload"),
        ({"message_id": "twin", "message_session_id": "s", "message_role": "user"}, "message_id_conflict"),
    ],
)
def test_a_refused_terminal_writes_nothing(store, given, code):
    add_run(store, "live", status="running")
    done(store, "message.append", id="twin", session_id="s", role="user")
    before = stored_rows(store)
    assert send(store, "run.terminal", run_id="live", to_status="failed", now_ms=5, **given)["code"] == code
    assert stored_rows(store) == before


def test_a_taken_event_id_blocks_neither_a_move_nor_recovery(store):
    done(store, "event.append", run_id="r", event_id="recovery-event:r:9")
    done(store, "event.append", run_id="r", event_id="run-transition:r:0:compacting:running:5")
    done(store, "run.transition", run_id="r", from_status="compacting", to_status="running")
    assert store.recover(9)["recovered"] == 1


def test_start_up_recovers_every_batch_and_keeps_events(store):
    add_events(store, 200, 1000)
    for number in range(1100):
        add_run(store, str(number), status="queued")
    assert done(store, "recovery.recover_active", max_rows=10_000, max_events=1000)["recovered"] == 512
    assert done(store, "recovery.recover_active", max_events=1000)["recovered"] == 64
    assert store.recover(9, "reboot")["recovered"] == 525
    tables = stored_rows(store)
    assert {run["status"] for run in tables["runs"]} == {"failed"}
    assert (len(tables["recovery_records"]), len(tables["run_events"])) == (1101, 1101 + 202)
    assert one(store, "run.get", run_id="r")["recovery_reason"] == "reboot"


def test_the_last_generation_has_no_next(store):
    done(store, "session.create", id="old", generation=2**63 - 1)
    done(store, "message.append", id="m", session_id="old", role="user")
    add_run(store, "old", "old")
    assert store.compact(plan("c", "old", "old", -(2**63), end=1)).code == "compaction_start_rejected"
