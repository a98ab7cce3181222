"""Runs that outlive their runner, and the user's data."""

import json
import os
import shutil
from pathlib import Path

import apsw
import pytest

import rsshost
from tests.agent.support import call, calls, chat, error, events, kill, open_runner, result, rows, run_row, says, texts
from tests.storage.support import check_file

FIXTURES = Path(__file__).parents[2] / "fixtures/storage"


@pytest.fixture
def database(tmp_path):
    return tmp_path / "agent.db"


def reopened(runner, **settings):
    runner.suspend()
    open_runner(runner.storage._location, "a neighbour, who recovers").close()
    return open_runner(runner.storage._location, **settings)


def test_a_suspended_run_keeps_its_call_its_retries_and_its_backoff(location):
    runner = open_runner(location, max_retries=2)
    outcome = runner.send("go")
    for answer, least_ms in (error(503), 500), (None, 0), (error(503), 1000), (None, 0), (error(503), 0):
        runner = reopened(runner, max_retries=2)
        assert runner.pending == outcome
        outcome = runner.resume(answer)
        assert outcome.run_id == "default/run-1" and outcome.delay_ms >= least_ms
    assert (outcome.code, runner.pending) == ("max_retries_exceeded", None)


def test_looking_at_a_suspended_run_or_adding_to_it_leaves_it_suspended(location):
    with open_runner(location) as runner:
        runner.send("go")
        dispatch = runner.resume(calls("a"))
        runner.suspend()
    with open_runner(location) as runner:
        assert runner.resume() == runner.send("meanwhile") == dispatch
        assert runner.resume(says("hi")).kind == "rejected"
    with open_runner(location) as runner:
        outcome = runner.resume([result("a")])
        assert (outcome.run_id, texts(outcome.request)) == (dispatch.run_id, ["go", "<a>", "done", "meanwhile"])


@pytest.mark.parametrize("in_time", [True, False])
@pytest.mark.parametrize("of_a_tool", [True, False])
def test_after_a_kill_the_open_calls_result_is_taken_if_it_comes_first(location, of_a_tool, in_time):
    runner = open_runner(location)
    runner.send("go")
    if of_a_tool:
        runner.resume(calls("a"))
    kill(runner)
    with open_runner(location) as runner:
        assert runner.pending is None
        if not in_time:
            runner.cancel()
        outcome = runner.resume([result("a", "late")] if of_a_tool else says("late"))
        assert (outcome.kind != "rejected") == ("late" in json.dumps(runner.history())) == in_time


def test_a_message_with_a_stored_id_adds_nothing(location):
    with open_runner(location) as runner, open_runner(location, "other") as other:
        assert runner.send("go", id="1") is runner.send("go", id="1")
        ended = runner.resume(says("hi"))
        assert texts(other.send("mine", id="1").request) == ["mine"]
        assert "id" in runner.send("go", id=1).message
    with open_runner(location) as runner:
        assert (runner.send("go", id="1"), len(runner.history())) == (ended, 2)


def test_what_cancel_finds_unanswered_stays_stored_and_is_never_sent(location):
    with open_runner(location) as runner:
        runner.send("one")
        runner.resume(calls("a"))
        runner.send("never mind")
        outcome = runner.cancel()
        assert (outcome.kind, run_row(runner, outcome.run_id)["status"]) == ("cancelled", "cancelled")
        assert (runner.resume([result("a")]).code, runner.cancel().code) == ("no_call_open", "no_run")
        runner.send("nor this")
        runner.resume(error(400))
        runner.cancel()
    with open_runner(location) as runner:
        one, _, interrupted, two = texts(runner.send("two").request)
        assert (one, two, len(runner.history())) == ("one", "two", 6) and "interrupted" in interrupted


def test_a_given_prompt_or_model_replaces_the_stored_one_and_runs_record_theirs(location):
    runner = open_runner(location, model="m", system_prompt="Be brief.")
    chat(runner, 1)
    with reopened(runner, system_prompt="Be long.") as runner:
        chat(runner, 1)
        assert events(runner, "default/run-1").count("run.reconfigured") == 1
    with open_runner(location, model="n") as runner:
        request = runner.send("go").request
        assert (request["model"], request["system"]) == ("n", "Be long.")
        ran_with = [
            (row["model"], json.loads(row["input_json"])) for row in rows(runner, "run.list", session_id="default")
        ]
        assert [(model, used["system_prompt"]) for model, used in ran_with] == [("m", "Be brief."), ("n", "Be long.")]


def test_history_moves_to_another_session():
    with open_runner(max_context_messages=4) as runner, open_runner(user_id="u", metadata={"plan": "gold"}) as copy:
        chat(runner, 4)
        copy.extend(history := runner.history())
        assert copy.history() == history and copy.send("next").request["messages"][:-1] == history
        (row,) = rows(copy, "session.get", session_id="default")
        assert (len(history), row["user_id"], row["metadata_json"]) == (8, "u", '{"plan":"gold"}')


@pytest.mark.parametrize("wrong", [{"role": "bot", "content": "x"}, {"role": "user"}, {"role": "user", "content": [3]}])
def test_extend_takes_all_or_nothing(wrong):
    with open_runner() as runner:
        with pytest.raises(rsshost.RunnerError, match=r"messages\[1\]"):
            runner.extend([{"role": "user", "content": "fine"}, wrong])
        assert runner.history() == []


def test_a_call_without_a_result_can_be_added_between_turns():
    with open_runner() as runner:
        chat(runner, 1)
        runner.extend([{"role": "assistant", "content": [call(id, type="tool_call") for id in "ab"]}])
        runner.extend([{"role": "tool", "content": [result("a", type="tool_result")]}])
        outcome = runner.send("go")
        answered, interrupted, _ = texts(outcome.request)[-3:]
        assert (outcome.run_id, answered) == ("default/run-1", "done") and "interrupted" in interrupted


def test_suspending_stores_no_second_copy_of_the_messages(location):
    runner = open_runner(location)
    outcome = runner.send([{"type": "image", "media_type": "image/png", "data": "AAAA" * 100_000}])
    with reopened(runner) as runner:
        assert runner.pending == outcome
        assert len(rows(runner, "progress.get", session_id="default")[0]["progress_json"]) < 2000


def files(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


def test_a_deleted_sessions_text_is_nowhere_in_the_files(database):
    with open_runner(database, "kept") as kept:
        with open_runner(database, "SECRET", system_prompt="SECRET", max_context_messages=4) as runner:
            for size in range(1, 3000, 170):
                outcome = runner.send("SECRET" * size, id=f"SECRET {size}")
                while outcome.kind == "blocked":
                    outcome = runner.resume(says("SECRET" * 20))
                chat(kept, 1, size)
            runner.send("SECRET")
            runner.suspend()
        assert kept.storage.execute("session.delete", {"session_id": "SECRET"})["rows_affected"] == 1
        assert b"SECRET" not in files(database.parent)
        assert len(check_file(database)["messages"]) == len(kept.history()) == 36


def test_deleting_also_erases_what_format_1_left_in_free_space(database):
    shutil.copy(FIXTURES / "format-1.db", database)
    old = apsw.Connection(str(database))
    old.execute("PRAGMA secure_delete = OFF; UPDATE sessions SET title = ?", ("SECRET" * 9000,)).fetchall()
    old.execute("UPDATE sessions SET title = ''")
    old.close()
    with rsshost.Storage(database) as store:
        assert store.execute("migrate")["ok"] and b"SECRET" in files(database.parent)
        assert store.execute("session.delete", {"session_id": "s"})["ok"]
        assert b"SECRET" not in files(database.parent)


def test_a_backup_of_a_live_database_is_whole_private_and_replaces_nothing(database):
    with open_runner(database) as runner:
        chat(runner, 3)
        runner.storage.backup(copy := database.with_name("copy.db"))
        with pytest.raises(OSError, match="exists already"):
            runner.storage.backup(database)
        with open_runner(copy) as restored:
            assert restored.history() == runner.history()
    assert os.name != "posix" or copy.stat().st_mode & 0o777 == 0o600


def test_a_run_that_format_2_holds_suspended_goes_on(tmp_path):
    with open_runner(shutil.copy(FIXTURES / "format-2.db", tmp_path), "waiting") as runner:
        (asked,) = runner.pending.request["calls"]
        outcome = runner.resume([result(asked["tool_call_id"])])
        assert outcome.run_id == "waiting/run-2" and "withdrawn" not in json.dumps(outcome.request)
        assert outcome.request["messages"][1]["content"] == [{"type": "text", "text": "Read them all."}]


@pytest.mark.skipif(os.name != "posix", reason="counts /dev/fd")
def test_many_runners_share_a_few_descriptors_and_leave_no_file_each(database):
    before = len(os.listdir("/dev/fd"))
    runners = [open_runner(database, f"s{number}") for number in range(200)]
    assert len(os.listdir("/dev/fd")) - before < 10
    for runner in runners:
        runner.close()
    assert sorted(os.listdir(database.parent)) == ["agent.db", "agent.db-lock"]
