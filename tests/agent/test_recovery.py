"""Kills, restarts and runners that share a database."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import apsw
import pytest

import rsshost
from rsshost.storage.envelope import unavailable
from tests.agent.simulation import SETTINGS, Killed, Reopening, kill_after, requests_of, simulate
from tests.agent.support import (
    assert_paired,
    call,
    calls,
    chat,
    compactions,
    error,
    events,
    kill,
    open_runner,
    result,
    rows,
    run_row,
    says,
    stored,
    summarise,
    texts,
)
from tests.storage.support import check_file, stored_rows


@pytest.fixture
def database(tmp_path):
    return tmp_path / "agent.db"


def test_a_fresh_run_first_closes_the_calls_left_open(location):
    runner = open_runner(location)
    runner.send("go")
    runner.resume(calls("a"))
    runner.resume([result("a", "an earlier turn's")])
    left_open = runner.resume(calls("a", "b")).request["calls"][0]["tool_call_id"]
    dead = runner.resume([result("b")])
    kill(runner)
    with open_runner(location) as runner:
        assert run_row(runner, dead.run_id)["error_code"] == "gateway_restart"
        assert_paired(runner.send("still there?").request)
        closing, message = stored(runner)[-2:]
    (part,) = closing["content"]
    assert (part["tool_call_id"], part["is_error"], message["role"]) == (left_open, True, "user")
    assert "interrupted" in part["content"] and "unknown" in part["content"]


def test_an_answer_that_was_stored_is_reported_after_a_restart(database):
    runner = open_runner(database)
    runner.send("go")
    runner.resume(says("the answer"))
    kill(runner)
    with open_runner(database) as runner:
        assert [runner.resume().text, runner.finish().text] == ["the answer"] * 2


def converse(runner, acknowledged, session):
    """A tool call and a compaction; notes each text once the runner has answered the step that gave it."""
    for step, value, text in [
        (runner.send, "one", "one"),
        (runner.resume, calls("a", "b", text="two"), "two"),
        (runner.resume, [result("a", "three"), result("b")], "three"),
        (runner.resume, says("four"), "four"),
        (runner.send, "five", "five"),
        (runner.resume, says("the summary"), "five"),
        (runner.resume, says("six"), "six"),
    ]:
        assert step(value).kind in ("blocked", "turn.ended")
        acknowledged.append(text)
    assert len(compactions(runner, session)) == 1
    runner.finish()


@pytest.mark.parametrize("alone", [True, False])
def test_killed_at_any_write_the_session_is_whole_and_goes_on(location, alone):
    with open_runner(None if alone else location, "neighbour"):
        for writes in count(alone, 2):
            acknowledged = []
            runner = open_runner(location, session := f"session-{writes}", max_context_messages=5)
            kill_after(runner, writes)
            try:
                converse(runner, acknowledged, session)
            except Killed:
                kill(runner)
            else:
                runner.close()
                break
            with open_runner(location, session, max_context_messages=5) as runner:
                outcome, _ = summarise(runner, runner.send("again"))
                assert_paired(outcome.request)
                assert texts(outcome.request)[-1] == "again"
                assert runner.resume(says("fine")).kind == "turn.ended"
                kept = json.dumps([message["content"] for message in stored(runner, session)])
                assert all(f'"{text}"' in kept for text in acknowledged)
                assert all(row["state"] == "committed" for row in compactions(runner, session))
                if outcome.run_id.endswith("run-2"):
                    assert events(runner, f"{session}/run-1").count("run.failed") == 1
    assert writes > 15


def test_a_crash_leaves_the_same_records_whether_or_not_another_runner_is_open(tmp_path):
    def records(database, neighbours):
        with open_runner(neighbours, "neighbour"):
            runner = open_runner(database)
            run_id = runner.send("go").run_id
            kill(runner)
            with open_runner(database) as runner:
                tables = check_file(database)
                return (
                    run_row(runner, run_id)["recovery_reason"],
                    tables["run_events"][-1]["payload_json"],
                    len(tables["recovery_records"]),
                )

    assert records(tmp_path / "a.db", None) == records(tmp_path / "b.db", tmp_path / "b.db")


@pytest.mark.parametrize("failing", range(1, 40, 2))
def test_a_step_that_raises_has_stored_nothing_and_can_be_repeated(failing):
    class Repeating:
        def __getattr__(self, name):
            return partial(repeated, getattr(runner, name)) if name in ("send", "resume") else getattr(runner, name)

    def repeated(step, value):
        before = stored_rows(runner.storage)
        try:
            return step(value)
        except Killed:
            assert stored_rows(runner.storage) == before
            faults.append(value)
            return step(value)

    with open_runner(max_context_messages=5) as runner:
        faults = []
        kill_after(runner, failing)
        converse(Repeating(), [], "default")
        assert (len(faults), len(stored(runner)), len(rows(runner, "run.list", session_id="default"))) == (1, 7, 1)


def lose_an_answer(runner, commits):
    """Lets this many commits pass. The next is made, and reported as a fault."""

    @contextmanager
    def losing(writes, *more, **options):
        nonlocal commits
        nested.append(writes)
        try:
            with transaction(writes, *more, **options) as db:
                yield db
        finally:
            nested.pop()
        if writes and not nested and (commits := commits - 1) == -1:
            raise unavailable("the connection was lost")

    nested = []
    transaction, runner.storage.transaction = runner.storage.transaction, losing


@pytest.mark.parametrize("lost", range(8))
def test_a_step_whose_commit_was_not_acknowledged_can_be_repeated(location, lost):
    class Repeating:
        storage = property(lambda self: runner.storage)

        def __getattr__(self, name):
            return partial(repeated, getattr(runner, name))

    def repeated(step, *arguments):
        try:
            return step(*arguments)
        except rsshost.RunnerError as fault:
            faults.append(fault.code)
            return step(*arguments)

    with open_runner(location, max_context_messages=5) as runner:
        faults = []
        lose_an_answer(runner, lost)
        converse(Repeating(), [], "default")
        assert (faults, len(stored(runner))) == (["storage_unavailable"], 7)
        assert [row["status"] for row in rows(runner, "run.list", session_id="default")] == ["completed"]


def test_another_step_after_a_lost_acknowledgement_is_no_repeat(location):
    with open_runner(location) as runner:
        lose_an_answer(runner, 0)
        with pytest.raises(rsshost.RunnerError):
            runner.send(content := [{"type": "text", "text": "one"}])
        content[0] = {"type": "text", "text": "two"}
        runner.send(content)
        assert texts({"messages": runner.history()}) == ["one", "two"]


def test_a_run_can_be_suspended_after_a_lost_acknowledgement(location):
    runner = open_runner(location)
    lose_an_answer(runner, 0)
    with pytest.raises(rsshost.RunnerError):
        runner.send("one")
    runner.suspend()
    with open_runner(location) as runner:
        assert texts(runner.pending.request) == ["one"]


@pytest.mark.parametrize("lost", range(7))
def test_a_chat_that_goes_on_after_a_lost_acknowledgement_runs_no_tool_twice(location, lost):
    def provider(request):
        return (
            calls(call("a", arguments='{"n": 1}'), call("b", arguments='{"n": 2}'))
            if len(request["messages"]) == 1
            else says("done")
        )

    with open_runner(location) as runner:
        ran = []
        lose_an_answer(runner, lost)
        with pytest.raises(rsshost.RunnerError):
            runner.chat("go", provider, tools := {"read": lambda n: ran.append(n)})
        assert runner.chat(None, provider, tools).text == "done"
        assert (ran, len(runner.history())) == ([1, 2], 5)


def test_a_held_lock_raises_and_the_same_run_then_goes_on(database):
    with open_runner(database) as runner, closing(apsw.Connection(str(database))) as other:
        run_id = runner.send("go").run_id
        runner.storage.busy_timeout_ms = 10
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(rsshost.RunnerError, match="storage_unavailable"):
            runner.resume(says("hi"))
        other.execute("ROLLBACK")
        assert runner.resume(says("hi")).to_json() == {"kind": "turn.ended", "run_id": run_id, "text": "hi"}


def test_a_second_runner_leaves_the_first_ones_run_alone(database):
    with open_runner(database) as first:
        run_id = first.send("go").run_id
        with pytest.raises(rsshost.RunnerError, match="session_in_use"):
            open_runner(database)
        link = database.with_name("link.db")
        link.symlink_to(database)
        with open_runner(link, "other") as second:
            chat(second, 1)
            assert run_row(second, run_id)["status"] == "running"
        assert first.resume(says("hi")).kind == "turn.ended"


def test_another_process_is_left_alone_until_it_is_killed(database):
    command = [sys.executable, "-m", "rsshost", "agent", database, "--message", "go"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        run_id = json.loads(worker.stdout.readline())["run_id"]
        with pytest.raises(rsshost.RunnerError, match="session_in_use"):
            open_runner(database)
        with open_runner(database, "other") as runner:
            assert run_row(runner, run_id)["status"] == "running"
        worker.kill()
    with open_runner(database, "other") as runner:
        assert run_row(runner, run_id)["error_code"] == "gateway_restart"


def test_a_file_that_is_no_database_is_refused_and_left_alone(database):
    database.write_text("notes " * 50)
    with pytest.raises(rsshost.RunnerError, match="storage_unavailable"):
        open_runner(database)
    assert list(database.parent.iterdir()) == [database]


@pytest.mark.parametrize(("seed", "true_window"), [(0, 7000), (1, 2600), (2, 30_000), (5, 4000)])
def test_a_session_with_random_errors_and_kills_loses_nothing(location, seed, true_window):
    counts = simulate(location, 100, seed, true_window)
    assert min(counts[name] for name in ("kills", "errors", "length", "compactions", "late messages", "repeats")) > 0
    assert bool(counts["overflows"]) == (true_window < 16_000)


def test_suspending_at_every_step_gives_the_same_requests(location):
    with open_runner(**SETTINGS) as runner:
        expected = requests_of(runner, turns=80, seed=3)
        assert compactions(runner)
    assert requests_of(Reopening(location), turns=80, seed=3) == expected


def test_policies_that_were_copied_from_the_first_release_still_drive_the_runner(database):
    folder = Path(__file__).parents[2] / "fixtures/copied-policies/agent"
    copied = {"loop_policy": folder / "main.rss", "session_policy": folder / "session.rss", "max_context_messages": 5}
    with open_runner(database, **copied) as runner:
        converse(runner, [], "default")
        runner.send("seven")
        assert runner.resume(error(503)).delay_ms == 1000
        runner.suspend()
    with open_runner(database, **copied) as runner:
        runner.resume()
        assert runner.resume(says("eight")).text == "eight"
