"""Turns, retries, tools and the ways a run ends."""

import json

import pytest

import rsshost
from tests.agent.support import (
    call,
    calls,
    error,
    events,
    open_runner,
    policy,
    result,
    rows,
    run_row,
    run_tools,
    says,
    stored,
    texts,
)

TOO_LARGE = 2**25 + 2000


@pytest.fixture
def runner():
    with open_runner() as runner:
        yield runner


def test_with_nothing_supplied_a_run_stops_at_a_blocked_call():
    with rsshost.Runner(None, model="m", system_prompt="Be brief.", tools=[{"name": "read"}]) as runner:
        outcome = runner.send("hello")
        assert outcome.to_json() == {
            "kind": "blocked",
            "run_id": "default/run-1",
            "capability": "provider.call",
            "purpose": "reply",
            "request": {
                "model": "m",
                "system": "Be brief.",
                "tools": [{"name": "read"}],
                "messages": [{"role": "user", "content": [{"type": "text", "text": "hello"}]}],
            },
        }
        assert [message["role"] for message in stored(runner)] == ["user"]
        assert events(runner, outcome.run_id) == ["model.started"]
        assert run_row(runner, outcome.run_id)["script_hash"] == f"{policy('main').digest}:{policy('session').digest}"


def test_a_turn_with_tools_is_stored_as_parts(runner):
    runner.send("read it")
    dispatch = runner.resume(calls("a", text="Reading."))
    asked = {"type": "tool_call", "tool_call_id": "a", "name": "read", "arguments_json": '{"path": "a.txt"}'}
    assert (dispatch.capability, dispatch.request) == ("tool.dispatch", {"calls": [asked]})
    assert texts(runner.resume([result("a", "42")]).request) == ["read it", "Reading.<a>", "42"]
    ended = runner.resume(says("It is 42."))
    assert (ended.kind, ended.text) == ("turn.ended", "It is 42.")
    assert [message["content"] for message in stored(runner)[1:3]] == [
        [{"type": "text", "text": "Reading."}, asked],
        [{"type": "tool_result", "tool_call_id": "a", "content": "42", "is_error": False}],
    ]
    finished = runner.finish()
    assert (finished.kind, finished.max_turns_reached) == ("completed", False)
    assert events(runner, ended.run_id) == [*["model.started", "model.completed"] * 2, "run.completed"]


def test_results_may_come_one_at_a_time_and_in_any_order(runner):
    runner.send("go")
    runner.resume(calls("a", "b", "c"))
    waiting = runner.resume([result("c", "C"), result("a", "A")])
    assert [call["tool_call_id"] for call in waiting.request["calls"]] == ["b"]
    assert texts(runner.resume([result("b", "B")]).request)[2:] == ["A", "B", "C"]


def test_a_message_during_a_tool_call_goes_after_its_results(runner):
    runner.send("go")
    dispatch = runner.resume(calls("a"))
    assert runner.send("also this") == dispatch
    assert texts(runner.resume([result("a")]).request) == ["go", "<a>", "done", "also this"]


def test_a_message_during_a_provider_call_gets_its_own_reply(runner):
    runner.send("one")
    runner.send("two")
    assert texts(runner.resume(says("to one")).request) == ["one", "to one", "two"]
    assert runner.resume(says("to two")).kind == "turn.ended"
    assert texts(runner.send("three").request) == ["one", "to one", "two", "to two", "three"]


def test_a_retry_is_a_delay_and_each_call_has_its_own_count():
    with open_runner(max_retries=2) as runner:
        first = runner.send("go")
        assert 500 <= runner.resume(error(503)).delay_ms <= 1000
        assert runner.resume() == first
        assert runner.resume(error(429, retry_after_ms=90_000)).delay_ms == 90_000
        runner.resume()
        runner.resume(says("hi"))
        runner.send("again")
        for delay_ms in (1000, 2000):
            assert delay_ms / 2 <= runner.resume(error(503)).delay_ms <= delay_ms
            runner.resume()
        failed = runner.resume(error(503, message="down"))
        assert (failed.kind, failed.code, failed.message) == ("failed", "max_retries_exceeded", "down")
        assert run_row(runner, failed.run_id)["error_code"] == "max_retries_exceeded"
        assert events(runner, failed.run_id)[-1] == "run.failed"


@pytest.mark.parametrize("answer", [error(401), {"ok": True}, {"ok": True, "response": {"tool_calls": "a"}}])
def test_after_a_failure_a_fresh_run_asks_again(runner, answer):
    first = runner.send("go")
    failed = runner.resume(answer)
    assert (failed.code, failed.message) == ("non_retryable", failed.error["code"])
    again = runner.resume()
    assert (again.run_id, again.request) == ("default/run-2", first.request)


def test_a_runaway_tool_loop_ends_at_max_turns():
    with open_runner(max_turns=5) as runner:
        outcome = runner.send("go")
        for _ in range(5):
            assert outcome.capability == "provider.call"
            outcome = run_tools(runner, calls("a"))
        assert (outcome.kind, outcome.max_turns_reached) == ("completed", True)
        assert stored(runner)[-1]["role"] == "tool"


def test_max_turns_counts_from_the_latest_message():
    with open_runner(max_turns=3) as runner:
        for _ in range(5):
            runner.send("go")
            run_tools(runner, calls("a"))
            outcome = runner.resume(says("done"))
            assert (outcome.kind, outcome.run_id) == ("turn.ended", "default/run-1")
        assert run_row(runner, outcome.run_id)["turn_count"] == 10


def test_a_reply_that_was_out_uses_no_turn_of_a_later_message():
    with open_runner(max_turns=1) as runner:
        runner.send("one")
        runner.send("two")
        assert [runner.resume(says("hi")).kind for _ in range(2)] == ["blocked", "completed"]


def test_the_last_turn_keeps_its_answer():
    with open_runner(max_turns=1) as runner:
        runner.send("go")
        outcome = runner.resume(says("bye"))
        assert (outcome.kind, outcome.text, outcome.max_turns_reached) == ("completed", "bye", True)
        assert texts(runner.send("more").request) == ["go", "bye", "more"]


@pytest.mark.parametrize("flag", ["parallel", "task"])
def test_parallel_and_task_configuration_is_rejected(flag):
    with open_runner(config={flag: True}) as runner:
        outcome = runner.send("go")
        assert (outcome.kind, outcome.code) == ("rejected", f"{flag}_not_supported")
        assert stored(runner) == []


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (None, "invalid_result"),
        ([result("a")], "invalid_result"),
        ({"response": {"text": "hi"}}, "invalid_result"),
        ({"ok": True, "response": {"tool_calls": [{"id": "a"}]}}, "invalid_result"),
        ({"ok": True, "response": object()}, "invalid_payload"),
        (calls(call(signature=2**64)), "invalid_payload"),
        (says("x" * TOO_LARGE), "payload_too_large"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_provider_result_changes_nothing(runner, answer, code):
    runner.send("go")
    outcome = runner.resume(answer)
    assert (outcome.kind, outcome.code) == ("rejected", code)
    assert len(stored(runner)) == 1
    assert runner.resume(says("hi")).kind == "turn.ended"


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (says("hi"), "invalid_result"),
        ([], "invalid_result"),
        ([result("a"), result("c")], "invalid_result"),
        ([result("a"), result("a")], "invalid_result"),
        ([result("a", 42)], "invalid_result"),
        ([result("a"), result("b", "x" * TOO_LARGE)], "payload_too_large"),
    ],
)
def test_wrong_tool_results_change_nothing(runner, answer, code):
    runner.send("go")
    runner.resume(calls("a", "b"))
    outcome = runner.resume(answer)
    assert (outcome.kind, outcome.code) == ("rejected", code)
    assert texts(runner.resume([result("a"), result("b")]).request) == ["go", "<a><b>", "done", "done"]


def test_calls_out_of_turn_are_rejected(runner):
    assert runner.finish().code == "no_run"
    assert runner.resume(says("hi")).code == "no_call_open"
    assert runner.send(" ").code == "invalid_message"
    assert runner.send("x" * TOO_LARGE).code == "payload_too_large"
    assert texts(runner.send("go").request) == ["go"]
    assert runner.finish().code == "turn_not_ended"
    runner.close()
    with pytest.raises(rsshost.RunnerError, match="runner_closed"):
        runner.send("go")


def test_only_a_clean_close_after_a_turn_completes_the_run(tmp_path):
    with open_runner(tmp_path / "a.db") as runner:
        runner.send("go")
        runner.resume(says("hi"))
    with open_runner(tmp_path / "a.db") as runner:
        runner.send("go")
    with pytest.raises(KeyError), open_runner(tmp_path / "a.db") as runner:
        runner.resume()
        runner.resume(says("hi"))
        raise KeyError
    with open_runner(tmp_path / "a.db") as runner:
        statuses = [run_row(runner, f"default/run-{number}")["status"] for number in (1, 2, 3)]
    assert statuses == ["completed", "cancelled", "cancelled"]


def own_policy(tmp_path, body):
    path = tmp_path / "own.rss"
    path.write_text(f"pub fn run(context: map) -> map {{ {body} }}")
    return path


def test_an_embedders_own_loop_policy_decides(tmp_path):
    stubborn = """
        if context.phase == "start" => { { kind: "blocked", capability: "provider.call", events: [] } }
        else => { { kind: "retry", retry_count: 1, delay_ms: 7, events: [{ type: "note" }] } }
    """
    with open_runner(loop_policy=own_policy(tmp_path, stubborn)) as runner:
        runner.send("go")
        outcome = runner.resume(error(401))
        assert (outcome.kind, outcome.delay_ms) == ("wait", 7)
        assert events(runner, outcome.run_id) == ["note", "model.retry"]


@pytest.mark.parametrize("fault", ['{ kind: "dance" }', "{ kind: context.absent }"])
def test_a_faulty_policy_fails_the_run_and_names_its_file(tmp_path, fault):
    body = f'if context.command == "recover" => {{ {{ kind: "append", messages: [] }} }} else => {{ {fault} }}'
    with open_runner(session_policy=own_policy(tmp_path, body)) as runner:
        outcome = runner.send("go")
        assert (outcome.kind, outcome.code) == ("failed", "policy_error")
        assert "own.rss" in outcome.message
        assert [message["content"][0]["text"] for message in stored(runner)] == ["go"]
        assert run_row(runner, outcome.run_id)["status"] == "failed"


@pytest.mark.parametrize("which", ["loop_policy", "session_policy"])
def test_a_policy_that_fails_before_there_is_a_run_rejects_the_message(tmp_path, which):
    with open_runner(**{which: own_policy(tmp_path, "{ kind: context.absent }")}) as runner:
        outcome = runner.send("go")
        assert (outcome.kind, outcome.code, stored(runner)) == ("rejected", "policy_error", [])


@pytest.mark.parametrize("between", [[], [error()]])
def test_a_reply_that_a_message_overtook_keeps_its_turn_and_uses_none(between):
    with open_runner(max_turns=2) as runner:
        runner.send("one")
        runner.resume(calls("a"))
        runner.resume([result("a")])
        runner.send("two")
        outcome = runner.resume(*between or [says("1")])
        assert (runner.resume() if between else outcome).purpose == "reply"
        assert runner.resume(calls("b")).purpose == "tools"
        runner.resume([result("b")])
        assert runner.resume(says("2")).max_turns_reached
        found = rows(runner, "event.replay", run_id=outcome.run_id, after_seq=0, max_events=99, max_bytes=10**6)
    turns = [json.loads(row["payload_json"])["turn"] for row in found if row["event_type"] == "model.completed"]
    assert turns == ([0, 0, 1] if between else [0, 1, 0, 1])
