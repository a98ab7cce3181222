"""Each call happens once, and each request gets the answer that it asked for."""

import json
import shutil
import time
from contextlib import suppress
from pathlib import Path

import pytest

import rsshost
from tests.agent.simulation import Killed, kill_after
from tests.agent.support import (
    call,
    calls,
    chat,
    compactions,
    error,
    kill,
    open_runner,
    result,
    rows,
    run_row,
    says,
    stored,
    summarise,
    texts,
    usage,
)
from tests.agent.traffic import Traffic

FIXTURES = Path(__file__).parents[2] / "fixtures/storage"


def ids(outcome):
    return [each["tool_call_id"] for each in outcome.request["calls"]]


def echo(request):
    return says("re " + texts(request)[-1])


def test_an_id_is_not_used_again_even_after_its_call_is_compacted(location):
    with open_runner(location, max_context_messages=4) as runner:
        runner.send("go")
        runner.resume(calls(long_id := "call_" + "x" * 30))
        runner.resume([result(long_id)])
        runner.resume(says("done"))
        chat(runner, 3)
        summarise(runner, runner.send("again"))
        again, other = ids(runner.resume(calls(long_id, long_id + "y")))
        assert (again != long_id, other, runner.resume([result(long_id)]).kind) == (True, long_id + "y", "rejected")


def test_a_worker_that_dies_in_a_tool_leaves_it_started_and_the_others_open(location):
    runner = open_runner(location)
    runner.send("go")
    runner.resume(calls("a", "b"))
    runner.suspend()
    runner = open_runner(location)
    assert [runner.start(id) for id in ("a", "a", "unknown")] == [True, False, False]
    kill(runner)
    with open_runner(location) as runner:
        assert ([each.get("started") for each in runner.pending.request["calls"]], runner.start("a")) == (
            [True, None],
            False,
        )
        ran = []
        outcome = runner.chat(None, None, {"read": lambda path: ran.append(path) or "read"})
        assert (ran, texts(outcome.request)[-1]) == (["a.txt"], "read") and "interrupted" in texts(outcome.request)[-2]


@pytest.mark.parametrize("then", ["chat", "resume", "send", "suspend"])
def test_a_result_that_could_not_be_stored_is_kept_for_the_next_step(tmp_path, then):
    def read(path):
        kill_after(runner, 0)
        return "the only copy"

    runner = open_runner(tmp_path / "a.db")
    with pytest.raises(Killed):
        runner.chat("go", lambda _: calls("a"), {"read": read})
    assert getattr(getattr(runner, then)(*["more"] * (then == "send")), "kind", "blocked") == "blocked"
    runner.suspend()
    with open_runner(tmp_path / "a.db") as runner:
        assert texts(runner.pending.request)[2] == "the only copy"


def test_a_repeated_id_gets_its_own_outcome_and_disturbs_nothing(location):
    with open_runner(location) as runner:
        first = runner.chat("A", echo, id="a")
        runner.send("cancelled", id="c")
        runner.cancel()
        failed = runner.chat("F", lambda _: error(401, message="no key"), id="f")
        waiting = runner.send("B", id="b")
        assert (runner.send("A", id="a"), runner.send("cancelled", id="c").kind) == (first, "cancelled")
        assert (runner.send("F", id="f"), runner.send("other", id="a").code) == (failed, "message_id_conflict")
        assert runner.send("B", id="b") is runner.pending is waiting


@pytest.mark.parametrize(("end", "kind"), [(rsshost.Runner.cancel, "cancelled"), (kill, "failed")])
def test_a_turn_that_ended_in_a_tool_call_keeps_that_outcome(tmp_path, end, kind):
    runner = open_runner(tmp_path / "a.db")
    runner.chat("A", lambda _: calls("a"), id="a")
    end(runner)
    runner.close()
    with open_runner(tmp_path / "a.db") as runner:
        runner.chat("B", echo if end is kill else lambda _: error(401))
        own = runner.send("A", id="a")
        assert (own.kind, own.run_id) == (kind, "default/run-1")


def test_a_repeated_id_whose_run_failed_is_tried_again():
    with open_runner() as runner:
        assert runner.chat("A", lambda _: error(401), id="a").kind == "failed"
        assert (runner.chat("A", echo, id="a").text, len(runner.history())) == ("re A", 2)


def test_a_message_that_came_during_a_reply_gets_the_next_one():
    with open_runner() as runner:
        runner.send("A", id="a")
        runner.send("B", id="b")
        runner.chat(None, echo)
        assert [runner.send(text, id=text.lower()).text for text in "AB"] == ["re A", "re B"]


def test_a_stored_wait_counts_the_time_that_has_passed(location, monkeypatch):
    runner = open_runner(location)
    runner.send("go")
    runner.resume(error(429, retry_after_ms=500_000))
    runner.suspend()
    monkeypatch.setattr(time, "time_ns", lambda now=time.time_ns: now() + 400 * 10**9)
    with open_runner(location) as runner:
        assert 50_000 < runner.send("more").delay_ms <= 100_000 and 50_000 < runner.pending.delay_ms <= 100_000


def test_a_run_that_was_found_suspended_stays_so_even_after_an_exception(location):
    runner = open_runner(location)
    runner.send("go")
    runner.resume(calls("a", "b"))
    runner.suspend()
    for id in "ab":
        with suppress(KeyError), open_runner(location) as runner:
            runner.resume([result(id)])
            raise KeyError
    with open_runner(location) as runner:
        assert texts(runner.pending.request) == ["go", "<a><b>", "done", "done"]


@pytest.mark.parametrize("how", [lambda runner: runner.pending, rsshost.Runner.resume, rsshost.Runner.chat])
def test_a_call_that_is_resumed_under_new_settings_uses_them(location, how):
    runner = open_runner(location, model="old")
    runner.send("one")
    runner.send("two")
    runner.suspend()
    with open_runner(location, model="new", system_prompt="Be brief.", tools=[{"name": "read"}]) as runner:
        request = how(runner).request
        assert (request["model"], request["system"], request["tools"]) == ("new", "Be brief.", [{"name": "read"}])
        assert texts(runner.resume(says("to one")).request) == ["one", "to one", "two"]


def test_a_message_that_storage_withdraws_is_sent_no_more(location):
    with open_runner(location) as runner:
        chat(runner, 1)
        runner.send("more")
        rows(runner, "message.withdraw", session_id="default", ordinal=1)
        assert "question" not in json.dumps(runner.chat().request)


def test_recovery_leaves_a_live_runners_run_alone(location):
    with open_runner(location) as live, rsshost.Storage(location) as store:
        (dead := open_runner(location, "dead")).send("go")
        kill(dead)
        run_id = live.send("go").run_id
        assert [each.recover(1)["recovered"] for each in (store, live.storage)] == [1, 0]
        assert (run_row(live, run_id)["status"], live.resume(says("hi")).kind) == ("running", "turn.ended")


def test_a_copy_of_the_history_sends_what_the_original_would():
    with open_runner() as old, open_runner() as new:
        old.send("Delete everything.")
        old.cancel()
        old.send("one", id="1")
        old.send("two")
        waiting = old.resume(says("to one"))
        new.extend(json.loads(json.dumps(old.history())))
        assert (new.resume().request, new.history()) == (waiting.request, old.history())
        assert new.send("one", id="1").text == "to one"


def test_a_fork_is_the_session_as_it_stands_or_stood(location):
    with open_runner(location, model="m", user_id="u", max_context_messages=4) as runner:
        asked = {}
        for id in "abcde":
            outcome, _ = summarise(runner, runner.send(id, id=id))
            asked[id] = outcome.request, runner.usage
            runner.resume(says("re " + id, usage=usage(9)))
        runner.send("f")
        runner.fork("whole")
        for id in "bde":
            runner.fork(f"before {id}", before=id)
        for arguments, code in (["whole"], "session_conflict"), (["new", "z"], "message_not_found"):
            with pytest.raises(rsshost.RunnerError, match=code):
                runner.fork(*arguments)
        with open_runner(location, "whole", max_context_messages=4) as copy:
            assert (copy.history(), copy.usage, copy.pending) == (runner.history(), runner.usage, None)
            assert (copy.resume().request, copy.send("a", id="a").text) == (runner.pending.request, "re a")
    for id in "bde":
        with open_runner(location, f"before {id}", max_context_messages=4) as copy:
            assert len(copy.history()) == 2 * "abcde".index(id)
            assert (summarise(copy, copy.send(id, id=id))[0].request, copy.usage) == asked[id]
            assert bool(compactions(copy, f"before {id}")) == (id != "b")
            assert len(rows(copy, "session.list", user_id="u")) == 5 and not rows(copy, "session.list", user_id="")


def test_a_reader_sees_a_session_that_another_runner_holds_and_creates_nothing(location, tmp_path):
    with pytest.raises(rsshost.RunnerError, match="session_not_found"):
        open_runner(location, read_only=True)
    assert not list(tmp_path.iterdir())
    with open_runner(location, model="m") as runner, open_runner(location, read_only=True) as reader:
        for step in lambda: runner.send("go"), lambda: runner.resume(calls("a", usage=usage(9))):
            assert step() == reader.pending
        assert (reader.history(), reader.usage_by_model) == (runner.history(), {"m": reader.usage})
        with pytest.raises(rsshost.RunnerError, match="read_only"):
            reader.cancel()
        with pytest.raises(rsshost.RunnerError, match="session_not_found"):
            open_runner(location, "other", read_only=True)
        reader.close()
        assert runner.resume([result("a")]).purpose == "reply"


def test_usage_is_kept_for_each_reply_and_each_model(location):
    cached = usage(10) | {"cached_tokens": 6}
    for model in "small", "large":
        with open_runner(location, model=model, max_context_messages=2) as runner:
            runner.chat("go", lambda _: says("hi", usage=cached))
    with open_runner(location) as runner:
        assert runner.usage_by_model == {"small": cached, "large": {name: 2 * count for name, count in cached.items()}}
        assert json.loads(stored(runner)[-1]["metadata_json"]) == {"reply_to": 3, "model": "large", "usage": cached}


@pytest.mark.parametrize("session", ["reply", "summary", "wait", "started"])
def test_a_run_that_format_2_suspended_at_any_point_goes_on(tmp_path, session):
    path, ran = shutil.copy(FIXTURES / "format-2-suspended.db", tmp_path), []
    with open_runner(path, session, read_only=True) as reader:
        before, pending = reader.history(), reader.pending
    with open_runner(path, session, max_context_messages=4 if session == "summary" else None) as runner:
        assert (runner.history(), runner.usage_by_model) == (before, {"m": usage(9)})
        if pending.capability == "provider.call":
            runner.resume(says("The old call's answer."))
        outcome = runner.chat(None, lambda _: says("Done."), {"read": lambda path: ran.append(path)})
        assert (outcome.kind, outcome.run_id, ran) == ("turn.ended", pending.run_id, [])
        assert ("old call's" in json.dumps(compactions(runner, session))) == (session == "summary")


@pytest.mark.parametrize("seed", range(3))
def test_in_traffic_that_is_repeated_delayed_and_misdelivered_each_call_happens_once(location, seed):
    counts = Traffic(location, seed).run(messages=30)
    assert min(counts[name] for name in ("kills", "tools run", "results refused", "old answers")) > 0


def test_a_model_cannot_mark_its_own_call_as_started():
    with open_runner() as runner:
        runner.send("go")
        runner.resume(calls(call(started=True)))
        assert runner.start("a")
