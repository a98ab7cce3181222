import json
import subprocess
import sys
from pathlib import Path

import pytest

import rsshost
from rsshost.tools.cli import main

MAIN = str(rsshost.bundled("agent/main.rss"))
CONTEXT = Path(__file__).parents[2] / "fixtures/agent/loop_context.json"
ECHO = b"pub fn run(context: map) -> map { context }"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(policy, context):
        for name, data in (("policy.rss", policy), ("context.json", context)):
            if data is not None:
                Path(name).write_bytes(data)
        return main(["run", "policy.rss", "context.json"]), *capsys.readouterr()

    return run


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_context_saved_on_windows_gives_the_same_decision(encoding, tmp_path, capsys):
    (tmp_path / "context.json").write_text(CONTEXT.read_text(), encoding, newline="\r\n")
    assert main(["run", MAIN, str(tmp_path / "context.json")]) == 0
    assert json.loads(capsys.readouterr().out) == rsshost.load(MAIN).run(json.loads(CONTEXT.read_bytes()))


def test_json_lines_on_stdin_give_a_decision_a_line():
    contexts = '{"phase": "start"}\n\n{"phase": "start", "turn": 1}\n'
    done = subprocess.run(
        [sys.executable, "-m", "rsshost", "run", MAIN], input=contexts, capture_output=True, text=True
    )
    assert [json.loads(line)["kind"] for line in done.stdout.splitlines()] == ["blocked", "run.completed"]


def test_script_output_stays_off_stdout(run):
    assert run(b'pub fn run(c: map) -> int { println("hi"); 1 }', b"{}") == (0, "1\n", "hi\n")


BAD_INPUT = {
    "missing policy": (None, b"{}", 2),
    "missing context": (ECHO, None, 2),
    "broken json": (ECHO, b'{\n  "turn": 1,\n}', 2),
    "not an object": (ECHO, b"[1]", 2),
    "huge int": (ECHO, b'{"turn": 9223372036854775808}', 1),
    "syntax error": (b"pub fn run(context: map) -> map {\n    let x = ;\n    context\n}", b"{}", 1),
    "failing script": (b"pub fn run(context: map) -> int {\n    context.turn\n}", b'{"turns": 1}', 1),
    "no entry": (b"1;", b"{}", 1),
    "not json": (b'pub fn run(context: map) -> array { [b"raw"] }', b"{}", 1),
}


@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_gets_one_clear_message(name, run, snapshot):
    policy, context, status = BAD_INPUT[name]
    found, out, err = run(policy, context)
    assert (found, out) == (status, "")
    if name == "broken json":
        assert err.startswith("error: context.json:") and "not JSON" in err  # The rest depends on Python's version.
    else:
        assert err == snapshot


def test_keep_going_answers_each_line_before_it_reads_the_next(tmp_path):
    (tmp_path / "p.rss").write_text("pub fn run(context: map) -> int { context.turn }")
    answers = {
        b'{"turn":': "invalid_context",
        b'\xef\xbb\xbf{"turn": 1}\r': 1,
        b"": "invalid_context",
        b"[]": "invalid_context",
        b'{"a": "\xff"}': "invalid_context",
        b"[" * 9999: "invalid_context",
        b'{"turn": 1, "turn": 2}': "invalid_context",
        b"{}": "key_not_found",
        b'{"turn":\r2}': 2,
    }
    command = [sys.executable, "-m", "rsshost", "run", tmp_path / "p.rss", "--keep-going"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        for line, expected in answers.items():
            process.stdin.write(line + b"\n")
            answer = json.loads(process.stdout.readline())
            assert (answer["error"]["code"] if type(answer) is dict else answer) == expected
        assert (process.communicate()[0], process.returncode) == (b"", 1)
