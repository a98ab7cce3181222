"""`rss agent`, as another program would drive it."""

import io
import json

import pytest

import rsshost
from rsshost.tools.cli import main
from tests.agent.support import calls, error, result, says, texts, usage


@pytest.fixture
def agent(tmp_path, monkeypatch, capsys):
    """Gives the exit status, the outcomes and stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, lines=(), raw=b""):
        data = raw or "".join(json.dumps(line) + "\n" for line in lines).encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        status = main(["agent", "agent.db", *arguments])
        out, err = capsys.readouterr()
        return status, [json.loads(line) for line in out.splitlines()], err

    return run


@pytest.mark.parametrize("raw", [b"", b"\n"])
def test_with_no_input_it_shows_the_first_blocked_call(agent, raw):
    status, (outcome,), err = agent("--message", "hello", raw=raw)
    assert (status, err) == (0, "")
    assert (outcome["kind"], outcome["capability"], texts(outcome["request"])) == (
        "blocked",
        "provider.call",
        ["hello"],
    )


def test_each_line_of_input_gets_one_outcome(agent):
    lines = [error(503), {"resume": True}, calls("a"), 42, [result("a")], says("hi"), {"message": "more"}, says("bye")]
    status, outcomes, _ = agent("--message", "go", lines=[*lines, {"finish": True}])
    assert [outcome.get("capability", outcome["kind"]) for outcome in outcomes] == [
        *["provider.call", "wait", "provider.call", "tool.dispatch", "rejected", "provider.call", "turn.ended"],
        *["provider.call", "turn.ended", "completed"],
    ]
    assert (status, outcomes[-1]["text"], outcomes[-1]["max_turns_reached"]) == (0, "bye", False)


def test_without_a_message_it_goes_on_from_what_is_stored(agent):
    _, (first,), _ = agent("--message", "hello", "--session", "s")
    _, (again,), _ = agent("--session", "s")
    assert again["request"] == first["request"]


def test_options_reach_the_request_and_the_policies(agent, tmp_path):
    (tmp_path / "tools.json").write_text('[\r\n{"name": "read"}\r\n]', encoding="utf-16")
    (tmp_path / "config.json").write_text('{"base_retry_delay_ms": 1}')
    options = ["--model", "m", "--system-prompt", "s", "--tools", "tools.json", "--config", "config.json"]
    lines = [error(503), {"resume": True}, error(503)]
    status, outcomes, _ = agent("--message", "go", "--max-retries", "1", *options, lines=lines)
    request = outcomes[0]["request"]
    assert (request["model"], request["system"], request["tools"]) == ("m", "s", [{"name": "read"}])
    assert (outcomes[1]["delay_ms"], outcomes[-1]["code"], status) == (1, "max_retries_exceeded", 1)


@pytest.mark.parametrize(
    ("option", "content", "status", "cause"),
    [
        ("--tools", '["read"]', 2, "expected one JSON array of objects"),
        ("--config", "[]", 2, "expected one JSON object"),
        ("--config", None, 2, "cannot read"),
        ("--loop-policy", None, 2, "folder/f.rss"),
        ("--session-policy", "pub fn run(", 1, "folder/f.rss:1"),
        ("--decision-log", None, 2, "cannot open"),
    ],
)
def test_a_bad_file_gets_a_message(agent, tmp_path, option, content, status, cause):
    if content:
        (tmp_path / "folder").mkdir()
        (tmp_path / "folder/f.rss").write_text(content)
    got, outcomes, err = agent("--message", "go", option, "folder/f.rss")
    assert (got, outcomes) == (status, [])
    assert cause in err


def test_a_broken_line_stops_it_and_keeps_what_came_before(agent):
    status, _, err = agent("--message", "go", raw=json.dumps(says("hi")).encode() + b"\n{oops}\n")
    assert status == 2 and "<stdin>:2" in err
    assert texts(agent("--message", "more")[1][0]["request"]) == ["go", "hi", "more"]


def test_a_suspended_run_goes_on_in_another_process(agent):
    _, (_, dispatch, last), _ = agent("--message", "go", "--id", "m1", lines=[calls("a"), {"suspend": True}, says("x")])
    assert last == {"kind": "suspended"}
    assert agent("--suspend")[1] == agent("--message", "go", "--id", "m1")[1] == [dispatch]
    lines = [[result("a")], says("hi", usage=usage(9)), {"pending": True}, {"usage": True}, {"history": True}]
    _, (_, ended, pending, used, history), _ = agent("--no-resume", lines=lines)
    assert (ended["run_id"], pending, used) == (dispatch["run_id"], {"kind": "idle"}, {"kind": "usage", **usage(9)})
    assert texts(history) == ["go", "<a>", "done", "hi"]


def test_calls_are_started_and_sessions_forked_and_read(agent):
    lines = [calls("a", usage=usage(9)), {"start": "a"}, {"start": "a"}, {"fork": "copy"}, {"fork": "copy"}]
    _, (*_, first, second, forked, again), _ = agent("--message", "go", "--model", "m", "--suspend", lines=lines)
    assert (first["started"], second["started"], forked["kind"], again["code"]) == (
        True,
        False,
        "forked",
        "session_conflict",
    )
    _, (pending, used), _ = agent("--read-only", lines=[{"pending": True}, {"usage_by_model": True}])
    assert pending["request"]["calls"][0]["started"] and used["models"] == {"m": usage(9)}
    assert "session_not_found" in agent("--read-only", "--session", "other")[2]


def test_hooks_are_in_force_and_remembered(agent, tmp_path):
    (tmp_path / "c.json").write_text('{"safe": {"workspace": "/srv"}}')
    hook = "--hook", f"safe={rsshost.bundled('hooks/permissions.rss')}", "--config", "c.json"
    _, (_, asked, granted, started), _ = agent(
        "--message", "go", *hook, lines=[calls("a"), {"grant": "a"}, {"start": "a"}]
    )
    assert (asked["hook"], "hook" in granted, started["started"]) == ("safe", False, True)
    assert [agent("--message", "go", *more)[1][0]["kind"] for more in ([], ["--no-hooks"])] == ["rejected", "blocked"]


def test_suspend_also_keeps_the_run_when_a_line_is_broken(agent):
    status, (_, dispatch), _ = agent(
        "--message", "go", "--suspend", raw=json.dumps(calls("a")).encode() + b"\n{oops}\n"
    )
    assert (status, agent()[1]) == (2, [dispatch])


def test_a_format_is_written_and_read(agent):
    past = [{"role": "user", "content": "one"}, {"role": "assistant", "content": [{"type": "text", "text": "two"}]}]
    busy = {"reply": {"error": {"type": "rate_limit_error"}}, "status": 429, "headers": {"Retry-After": 7}}
    reply = {"reply": {"content": [{"type": "text", "text": "four"}], "stop_reason": "max_tokens"}}
    lines = [{"extend": past}, {"message": "three"}, busy, {"resume": True}, reply]
    _, (_, asked, wait, _, ended), _ = agent("--no-resume", "--format", "anthropic", lines=lines)
    assert (len(asked["request"]["messages"]), "max_tokens" in asked["request"]) == (3, True)
    assert (wait["delay_ms"], ended["text"], ended["finish_reason"]) == (7000, "four", "length")


@pytest.mark.parametrize(
    ("line", "named"),
    [({"message": "hi", "ID": "1"}, "ID"), ({"reply": {}}, "--format"), ({"extend": [{"role": "bot"}]}, "messages[0]")],
)
def test_a_wrong_line_is_rejected_by_name(agent, line, named):
    _, (_, rejected, cancelled), _ = agent("--message", "go", lines=[line, {"cancel": True}])
    assert named in rejected["message"] and cancelled["kind"] == "cancelled"


def test_a_policy_of_ones_own_gets_its_host_functions(agent, tmp_path):
    (tmp_path / "gatekeeper.py").write_text('GRANTS = {"gate::code": lambda: "closed"}')
    source = 'use gate; pub fn run(c: map) -> map { { kind: "rejected", code: gate::code(), message: "" } }'
    (tmp_path / "loop.rss").write_text(source)
    _, (outcome,), _ = agent("--message", "go", "--loop-policy", "loop.rss", "--functions", "gatekeeper.py:GRANTS")
    assert outcome["code"] == "closed"
