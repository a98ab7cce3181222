"""`rss hook`, on inputs of the protocol's shape."""

import io
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import apsw
import pytest

import rsshost
from rsshost.tools import hook_states
from rsshost.tools.cli import main
from tests.agent.test_hooks import ASK, DENY, SCRIPTED, STOP

RULES = Path(__file__).parents[2] / "fixtures/hooks"
THREE = str(RULES / "04-three-in-five-minutes.rss")
BASH = {"stdout": "key", "stderr": "", "interrupted": False}


def message(event, **fields):
    return {"session_id": "s", "transcript_path": "/t.jsonl", "cwd": "/srv/app", "hook_event_name": event, **fields}


def before(tool="transfer", **arguments):
    return message("PreToolUse", tool_name=tool, tool_input=arguments, tool_use_id="a")


def after(tool="Bash", response=BASH):
    return before(tool) | {"hook_event_name": "PostToolUse", "tool_response": response}


PROMPT, END = message("UserPromptSubmit", prompt="key"), message("Stop", stop_hook_active=False)
FAILURE = before() | {"hook_event_name": "PostToolUseFailure", "error": "key"}


@pytest.fixture
def hook(tmp_path, monkeypatch, capsys):
    """Gives the exit code, the answer and stderr."""
    monkeypatch.chdir(tmp_path)

    def hook(given, *arguments, state=("--state", "state.db")):
        data = given if isinstance(given, bytes) else json.dumps(given).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data))))
        try:
            status = main(["hook", *state, *arguments])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        return status, json.loads(out) if out else None, err

    return hook


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    (path := tmp_path_factory.mktemp("hooks") / "a.rss").write_text(SCRIPTED)
    return str(path)


@pytest.fixture
def answer(hook, script):
    def answer(given, *options, **answers):
        Path("config.json").write_text(json.dumps({"a": answers}))
        status, said, _ = hook(given, script, "--config", "config.json", *options)
        assert status == 0
        return said

    return answer


def saved():
    with hook_states.saved_session("state.db", "s") as found:
        return found


def verdict(said):
    return said and said["hookSpecificOutput"]["permissionDecision"]


def test_allow_says_nothing_unless_it_is_to_approve(answer):
    events = [PROMPT, before(), after(), FAILURE, END]
    assert [answer(each) for each in events] == [None] * 5
    assert saved()["states"] == {"a": {"user_message": 1, "before_tool": 1, "after_tool": 2, "after_model": 1}}
    assert [verdict(answer(each, "--approve")) for each in events] == [None, "allow", None, None, None]


@pytest.mark.parametrize(("decision", "kind"), [(DENY, "deny"), (ASK, "ask"), (STOP, "deny")])
def test_a_call_is_denied_or_asked_about(answer, decision, kind):
    said = answer(before(), "--approve", before_tool=decision)
    specific = {"hookEventName": "PreToolUse", "permissionDecision": kind}
    assert said["hookSpecificOutput"] == specific | {"permissionDecisionReason": decision["reason"]}
    assert said.get("continue", True) == (decision is not STOP)
    assert saved()["states"] == {"a": {"before_tool": 1}}


def test_an_ask_that_becomes_a_denial_counts_nothing(answer):
    assert verdict(answer(before(), "--no-ask", before_tool=ASK)) == "deny"
    assert "states" not in saved()


def test_a_denied_reply_sends_the_model_back_once(answer):
    reply = END | {"last_assistant_message": "Bad."}
    assert answer(reply, **{"Bad.": {"kind": "deny"}}) == {
        "decision": "block",
        "reason": "The hook a did not allow this.",
    }
    again = answer(reply | {"stop_hook_active": True}, **{"Bad.": DENY})
    assert "decision" not in again and "deny it" in again["systemMessage"]


def test_a_prompt_is_blocked_if_it_is_denied_or_would_be_changed(answer, hook, script):
    assert answer(PROMPT, key=DENY) == {"decision": "block", "reason": "deny it"}
    assert answer(PROMPT, key={"text": "key"}) is None
    assert answer(PROMPT, key=STOP).items() >= {"decision": "block", "continue": False}.items()
    Path("config.json").write_text('{"a": {"key": {"text": "***"}}}')
    status, _, err = hook(PROMPT, script, "--config", "config.json")
    assert status == 2 and "replaced the text" in err
    assert saved()["states"] == {"a": {"user_message": 3}}


def text_parts(text):
    return [{"type": "text", "text": text}]


def file_read(text):
    return {"type": "text", "file": {"filePath": "/a", "content": text, "numLines": 1, "startLine": 1}}


@pytest.mark.parametrize(
    ("tool", "response", "seen", "text", "output"),
    [
        ("any", "key", "key", "***", "***"),
        ("Bash", BASH | {"stderr": "2"}, "key\n2", "***", BASH | {"stdout": "***"}),
        ("Read", file_read("key"), "key", "***", file_read("***")),
        ("mcp__a__b", text_parts("k") + text_parts("y"), "k\ny", "***", text_parts("***")),
        ("mcp__a__b", {"content": text_parts("key")}, "key", "", {"content": text_parts("")}),
        ("mcp__a__b", {"id": "é"}, '{"id": "é"}', "***", text_parts("***")),
        ("Glob", {"filenames": ["key"]}, '{"filenames": ["key"]}', '{"filenames": []}', {"filenames": []}),
    ],
)
def test_a_result_is_replaced_in_its_own_shape(answer, tool, response, seen, text, output):
    said = answer(after(tool, response), **{seen: {"text": text}})
    assert said == {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": output}}


@pytest.mark.parametrize("text", ["***", '{"names": []}', '{"filenames": [1]}'])
@pytest.mark.parametrize("given", [after("Glob", {"filenames": ["key"]}), after("any", None), FAILURE])
def test_a_result_that_cannot_be_replaced_stops_the_agent(answer, given, text):
    said = answer(given, after_tool={"text": text})
    assert said["continue"] is False and "replaced" in said["stopReason"] and "stays" in said["systemMessage"]
    assert saved()["states"] == {"a": {"after_tool": 1}}


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (after("confirm", {"ok": 1}), None),
        (after("confirm", {"isError": True}), "deny"),
        (FAILURE | {"tool_name": "confirm"}, "deny"),
        (after("confirm") | {"session_id": "other"}, "deny"),
    ],
)
def test_only_a_success_in_this_session_counts(hook, result, expected):
    assert hook(result, rule := str(RULES / "05-one-each.rss")) == (0, None, "")
    assert verdict(hook(before(), rule)[1]) == expected


def test_a_hooks_own_events_are_shown(hook, script):
    Path("c.json").write_text('{"a": {"before_tool": {"events": [{"type": "audit"}]}}}')
    assert hook(before(), script, "--config", "c.json") == (0, None, 'rss hook: the events of a: [{"type": "audit"}]\n')


FAULTS = {
    "no hook": ([], "required"),
    "unknown option": ([THREE, "--aprove"], "--aprove"),
    "missing hook": (["none.rss"], "none.rss"),
    "broken hook": (["broken.rss"], "broken.rss:1"),
    "failing hook": (["failing.rss"], "The hook failing failed"),
    "missing config": ([THREE, "--config", "none.json"], "none.json"),
    "empty config path": ([THREE, "--config", ""], "cannot read"),
    "broken config": ([THREE, "--config", "broken.rss"], "not JSON"),
    "config under no name": ([THREE, "--config", "bare.json"], "'most', which names no hook"),
    "config of another type": ([f"most={THREE}", "--config", "bare.json"], "its config a dict"),
    "corrupt state": ([THREE, "--state", "broken.rss"], "not a database"),
    "state in a file": ([THREE, "--state", "broken.rss/a.db"], "broken.rss"),
    "state is a folder": ([THREE, "--state", "."], "cannot keep the state"),
}


@pytest.mark.parametrize(("arguments", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_fault_lets_nothing_through_and_never_keeps_the_agent_going(hook, arguments, cause):
    Path("broken.rss").write_text("pub fn run(" * 20)
    Path("failing.rss").write_text('pub fn run(c: map) -> map { { kind: "maybe" } }')
    Path("bare.json").write_text('{"most": 1}')
    for given in before(), PROMPT:
        status, said, err = hook(given, *arguments)
        assert (status, said) == (2, None) and cause in err
    for given in END, FAILURE, after():
        status, said, _ = hook(given, *arguments)
        assert (status, said["continue"]) == (0, False) and cause in said["stopReason"] and "decision" not in said
    assert "cannot be shown" in said["hookSpecificOutput"]["updatedToolOutput"]["stdout"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (b"", "empty"),
        (b'{"a": \xff}', "UTF-8"),
        (b"[]", "one JSON object"),
        ({}, "`hook_event_name`"),
        (message(["Stop"]), "`hook_event_name`"),
        (before() | {"session_id": None}, "`session_id`"),
        (before() | {"tool_input": "{}"}, "`tool_input`"),
        (before() | {"hook_event_name": "BeforeTool"}, "no hook is asked at BeforeTool"),
    ],
)
def test_bad_input_is_denied(hook, given, cause):
    status, said, err = hook(given, THREE)
    assert (status, said) == (2, None) and cause in err


def test_an_event_that_guards_nothing_goes_on(hook):
    status, said, err = hook(message("SubagentStop"), THREE)
    assert (status, said) == (0, None) and "no hook is asked at SubagentStop" in err


def test_a_failing_import_denies(hook, monkeypatch):
    monkeypatch.delitem(sys.modules, "rsshost.tools.hook_states")
    monkeypatch.setitem(sys.modules, "apsw", None)
    status, _, err = hook(before(), THREE)
    assert status == 2 and "apsw" in err


def test_a_locked_or_foreign_state_denies(hook, monkeypatch):
    monkeypatch.setattr(hook_states, "BUSY_TIMEOUT_MS", 10)
    with hook_states.saved_session("state.db", "other"):
        status, _, err = hook(before(), THREE)
    assert status == 2 and "locked" in err
    with closing(apsw.Connection("other.db")) as db:
        db.execute("CREATE TABLE mine (a)")
    was = Path("other.db").read_bytes()
    assert hook(before(), THREE, "--state", "other.db")[0] == 2 and Path("other.db").read_bytes() == was


@pytest.mark.posix
def test_the_default_state_is_private(hook, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert hook(before(), THREE, state=()) == (0, None, "")
    assert [os.stat(path).st_mode & 0o777 for path in ("rsshost", "rsshost/hooks.db")] == [0o700, 0o600]


def test_the_clock_never_goes_back(hook, monkeypatch):
    for now_ms in 9000, 5000, 9001:
        monkeypatch.setattr(time, "time_ns", lambda now_ms=now_ms: now_ms * 10**6)
        hook(before(), f"a={THREE}")
    assert saved()["states"]["a"]["made"] == [{"at": 9000}, {"at": 9000}, {"at": 9001}]


def test_calls_that_come_at_once_are_all_counted(tmp_path):
    def call(_):
        command = [sys.executable, "-m", "rsshost", "hook", THREE, "--state", tmp_path / "new/state.db"]
        return verdict(json.loads(subprocess.check_output(command, input=json.dumps(before()).encode()) or "null"))

    rsshost.load(THREE)
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(call, range(8)), key=str) == [None] * 3 + ["deny"] * 5


def test_the_shipped_config_knows_the_usual_tools(hook, capsys):
    main(["init", "--hook", "permissions", "."])
    capsys.readouterr()
    arguments, config = ["permissions.rss", "--config", "config/permissions.json"], Path("config/permissions.json")
    assert "`workspace`" in hook(before("Read", file_path="/srv/app/a.py"), *arguments)[1]["stopReason"]
    text = config.read_text().replace('"workspace": ""', '"workspace": "/srv/app"')
    config.write_text(text, "utf-8-sig", newline="\r\n")
    expected = [
        (None, before("Read", file_path="/srv/app/a.py", offset=1, limit=9)),
        ("deny", before("Read", file_path="/srv/app/../app2/a.py")),
        ("deny", before("Read", file_path="/srv/app/.env")),
        (None, before("Glob", pattern="**/*.{py,md}")),
        ("deny", before("Glob", pattern="/home/**")),
        (None, before("Grep", pattern="/etc", path="/srv/app/src", glob="*.py", **{"-n": True})),
        ("deny", before("Grep", pattern="key", glob="*.pem")),
        ("ask", before("Edit", file_path="/srv/app/a.py", old_string="a", new_string="b")),
        ("deny", before("Write", file_path="/srv/app/.git/config", content="")),
        ("deny", before("NotebookEdit", notebook_path="/srv/a.ipynb", new_source="")),
        (None, before("Bash", command="git status && ls", description="Look", timeout=9)),
        ("ask", before("Bash", command="ls", dangerouslyDisableSandbox=True)),
        ("ask", before("Bash", command="make")),
        ("ask", before("WebFetch", url="https://example.com", prompt="Read")),
        (None, before("TodoWrite", todos=[])),
        ("ask", before("mcp__a__b")),
    ]
    assert [(verdict(hook(given, *arguments)[1]), given) for _, given in expected] == expected
