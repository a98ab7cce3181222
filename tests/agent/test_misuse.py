"""Settings, results and policies that are not what the manual asks for."""

import json
from pathlib import Path

import pytest

import rsshost
from tests.agent.support import calls, error, events, open_runner, result, run_row, says, stored, texts


@pytest.fixture
def runner():
    with open_runner() as runner:
        runner.send("go")
        yield runner


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("database", 3),
        ("database", "a\0.db"),
        ("tools", iter([{"name": "read"}])),
        ("tools", {"name": "read"}),
        ("config", []),
        ("context_window", "8192"),
        ("context_window", 2**63),
        ("max_context_messages", object()),
        ("max_turns", None),
        ("session_id", ""),
        ("system_prompt", ["Be brief."]),
        ("user_id", 7),
        ("metadata", "gold"),
        ("max_retries", True),
        ("loop_policy", 3),
        ("decision_log", True),
    ],
)
def test_a_setting_of_the_wrong_type_is_named(name, value):
    with pytest.raises(rsshost.RunnerError, match=f"invalid_setting: {name} must be"):
        open_runner(**{name: value})


@pytest.mark.parametrize(
    ("answer", "field"),
    [
        (calls("a", text=[{"type": "text", "text": "blocks"}]), "text"),
        ({"ok": False, "error": "boom"}, "error"),
        (error("429"), "status"),
        (error(429, retry_after_ms="5000"), "retry_after_ms"),
        (error(429, should_retry="false"), "should_retry"),
    ],
)
def test_a_field_that_a_policy_would_pass_over_is_rejected(runner, answer, field):
    outcome = runner.resume(answer)
    assert outcome.code == "invalid_result" and f"`{field}`" in outcome.message
    assert runner.resume(says("hi")).kind == "turn.ended"


def test_a_fractional_delay_is_rounded_up(runner):
    assert runner.resume(error(429, retry_after_ms=2500.2, should_retry=None)).delay_ms == 2501


def test_calls_without_an_id_of_their_own_are_given_one(runner):
    ids = [call["tool_call_id"] for call in runner.resume(calls("a", "a", "", None)).request["calls"]]
    assert ids[0] == "a" and all(ids) and len(set(ids)) == 4
    for number in (3, 1, 2, 0):
        outcome = runner.resume([result(ids[number], str(number), is_error=None, files_touched=None)])
    assert texts(outcome.request)[1:] == ["".join(f"<{each}>" for each in ids), "0", "1", "2", "3"]


@pytest.mark.parametrize("file", [2**70, Path("a.txt")])
def test_only_strings_are_stored_as_files_touched(runner, file):
    runner.resume(calls("a"))
    assert runner.resume([result("a", files_touched=[file])]).code == "invalid_result"


def test_a_huge_error_still_fails_the_run(runner):
    outcome = runner.resume(error(400, message="x" * 2**21))
    assert outcome.code == run_row(runner, outcome.run_id)["error_code"] == "non_retryable"


@pytest.mark.parametrize(
    "decision",
    [
        '{ kind: "blocked", capability: "provider.call", events: [{ type: "run.completed" }] }',
        '{ kind: "blocked", capability: "provider.call", events: [{ type: "note", data: b"x" }] }',
        '{ kind: "run.failed", reason: "no", error: { data: b"x" }, events: [] }',
    ],
)
def test_a_decision_that_cannot_be_stored_is_the_policys_fault(tmp_path, decision):
    path = tmp_path / "own.rss"
    path.write_text(f"""
        pub fn run(context: map) -> map {{
            let turn: int = context["turn"].copy();
            if context.phase != "start" => {{ {{ kind: "next.turn", turn: 1, events: [] }} }}
            else if turn == 0 => {{ {{ kind: "blocked", capability: "provider.call", events: [] }} }}
            else => {{ {decision} }}
        }}
    """)
    with open_runner(loop_policy=path, decision_log=tmp_path / "log.jsonl") as runner:
        runner.send("go")
        outcome = runner.resume(says("kept"))
        assert (outcome.kind, outcome.code) == ("failed", "policy_error")
        assert events(runner, outcome.run_id) == ["run.failed"]
        assert "kept" in json.dumps(stored(runner))


def test_a_policy_without_run_rejects_the_message(tmp_path):
    (tmp_path / "own.rss").write_text("pub fn other() -> int { 3 }")
    with open_runner(session_policy=tmp_path / "own.rss") as runner:
        assert (runner.send("go").code, stored(runner)) == ("policy_error", [])
