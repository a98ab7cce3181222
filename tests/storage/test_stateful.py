"""Random commands over a few ids, so that they clash often, never break an invariant."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from rsshost.storage import Storage
from rsshost.storage.commands.runs import MOVES, TERMINAL
from tests.storage.support import add_run, add_session, check_invariants, plan, send, stored_rows

sessions = st.sampled_from(["s", "t", "u"])
runs = st.sampled_from(["r", "q", "p", "o"])
ids = st.sampled_from("abcdef")
statuses = st.sampled_from([*MOVES, *TERMINAL])
FLAWS = ["run", "session", "late", "early", "id", "past the end", "reversed"]
ENDINGS = ["compaction.commit", "compaction.fail", "message.compact"]


class Commands(RuleBasedStateMachine):
    def __init__(self, location=None):
        super().__init__()
        self.store = Storage(location)
        for session_id, run_id in ("sr", "tq"):
            add_session(self.store, session_id, messages=4)
            add_run(self.store, run_id, session_id)
        add_run(self.store, "p", status="running")
        self.tables = stored_rows(self.store)

    def teardown(self):
        self.store.close()

    def send(self, op, **given):
        result = send(self.store, op, **given)
        assert result["code"] not in ("storage_unavailable", "invalid_payload"), result
        before, after = self.tables, check_invariants(self.store)
        self.tables = after
        if not result["ok"] or op == "message.compact":
            assert after == before
        assert all(
            old in after["messages"] or old | {"compacted": 1} in after["messages"] for old in before["messages"]
        )
        assert all(row in after["compactions"] for row in before["compactions"] if row["state"] == "committed")
        if op == "compaction.commit" and result["ok"]:
            assert [row["state"] for row in before["compactions"] if row["id"] == given["id"]] == ["pending"]
        for old, new in zip(before["runs"], after["runs"], strict=False):
            assert new["status"] in (old["status"], *MOVES.get(old["status"], ()))
        advanced = sum(row["generation"] - 1 for row in after["sessions"])
        advanced -= sum(row["generation"] - 1 for row in before["sessions"])
        assert advanced == (op == "compaction.commit" and result["ok"])
        for event in after["run_events"]:
            earlier = [old["seq"] for old in before["run_events"] if old["run_id"] == event["run_id"]]
            assert event in before["run_events"] or event["seq"] > max(earlier, default=0)
        return result

    def current(self, table, id, column, default):
        return next((row[column] for row in self.tables[table] if row["id"] == id), default)

    @rule(id=sessions, chat_id=sessions)
    def create_session(self, id, chat_id):
        self.send("session.create", id=id, chat_id=chat_id, generation=1)

    @rule(id=ids, session_id=sessions, role=st.sampled_from(["user", "tool"]))
    def append(self, **given):
        self.send("message.append", **given)

    @rule(id=runs, session_id=sessions, parent_run_id=st.just("") | runs)
    def create_run(self, **given):
        self.send("run.create", **given)

    @rule(run_id=runs, stale=st.none() | statuses, to_status=st.sampled_from(["compacting", "running"]) | statuses)
    def move(self, run_id, stale, to_status):
        from_status = stale or self.current("runs", run_id, "status", "queued")
        self.send("run.transition", run_id=run_id, from_status=from_status, to_status=to_status)

    @rule(run_id=runs, event_count=st.integers(0, 2), event_1_id=ids, event_2_id=ids, message_id=st.just("") | ids)
    def end(self, **given):
        self.send("run.terminal", to_status="completed", message_session_id="s", message_role="assistant", **given)

    @rule(run_id=runs, event_id=ids, max_events=st.integers(0, 3))
    def add_event(self, **given):
        self.send("event.append", **given)

    @rule(
        run_id=runs,
        start=st.integers(1, 3),
        length=st.integers(0, 2),
        flaw=st.sampled_from([None] * 4 + FLAWS),
        endings=st.lists(st.sampled_from(ENDINGS), max_size=3),
    )
    def compact(self, run_id, start, length, flaw, endings):
        """A sound start or one with a single flaw, since a start of random fields is all but never accepted."""
        session_id = self.current("runs", run_id, "session_id", "s")
        if flaw != "run" and self.current("runs", run_id, "status", "") != "compacting":
            add_run(self.store, run_id := f"run {len(self.tables['runs'])}", session_id)
            self.tables = stored_rows(self.store)
        if flaw == "session":
            session_id = "t" if session_id == "s" else "s"
        generation = self.current("sessions", session_id, "generation", 1) + {"late": 0, "early": 2}.get(flaw, 1)
        id = "shared" if flaw == "id" else f"{session_id}{generation}"
        end = {"past the end": 9, "reversed": start - 1}.get(flaw, start + length)
        fields = plan(id, session_id, run_id, generation, start, end)["commands"][0]["payload"]
        self.send("compaction.start", **fields)
        for op in endings:
            self.send(op, **fields, start_ordinal=start, end_ordinal=end)

    @precondition(lambda self: self.tables["compactions"])
    @rule(data=st.data(), op=st.sampled_from(ENDINGS), slip=st.integers(0, 1))
    def settle(self, data, op, slip):
        row = data.draw(st.sampled_from(self.tables["compactions"][::-1]))
        self.send(op, **row, start_ordinal=row["source_start_ordinal"], end_ordinal=row["source_end_ordinal"] + slip)

    @precondition(lambda self: self.tables["compactions"])
    @rule(max_rows=st.integers(0, 2), max_events=st.integers(0, 2))
    def recover(self, **given):
        assert self.send("recovery.recover_active", **given)["ok"]
        assert "pending" not in [row["state"] for row in self.tables["compactions"]]


SETTINGS = settings(max_examples=100, stateful_step_count=40, derandomize=True, deadline=None, database=None)


def test_on_sqlite():
    run_state_machine_as_test(Commands, settings=SETTINGS)


@pytest.mark.postgres
def test_on_postgres(server):
    run_state_machine_as_test(lambda: Commands(server.fresh_url()), settings=settings(SETTINGS, max_examples=30))
