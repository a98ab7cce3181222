import io
import os
import subprocess
import sys
from pathlib import Path

import pytest

import rsshost
from rsshost.embed.host import Host
from rsshost.tools.cli import main
from rsshost.tools.repl.session import Session
from rsshost.tools.repl.values import literal

ROOT = Path(__file__).parents[2]
COUNTER = "fn counter() -> fn() -> int { let mut n = 0; || if true => { n += 1; n } else => { 0 } }"


@pytest.fixture
def repl(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def repl(text, *arguments):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return main(["repl", *arguments]), *capsys.readouterr()

    return repl


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("1 + 1\n2;\n\n// note\n3 // note", "2\n3\n"),
        ("\ufefflet a = 1\r\na\r\n", "1\n"),
        (
            '[1.0, "a\\n", b"\\xff", null, { "if": true, [-1]: {} }]',
            '[1.0, "a\\n", b"\\xff", null, { "if": true, [-1]: {} }]\n',
        ),
        ("fn f(n: int) -> int {\n\n  n *\n 2\n}\nf(\n4) +\n1", "9\n"),
        ("if true => { 1 } else => { 2 }", "1\n"),
        ('let a = println("once")\nprint("open")\n1\n2', "once\nopen\n1\n2\n"),
        ("let m = {a: {b: 1}}\nm.a.b\nm.a.b", "1\n1\n"),
        ("let xs = [1, 2]; let first = xs[0]; xs", "[1, 2]\n"),
        ("let mut sum = 0\nfor i in 0..4 { let twice = i * 2; sum += twice; }\n[sum, i]", "[12, 4]\n"),
        ('let a = 1\nlet a = "text"\na', '"text"\n'),
        ("let m: map<int> = {}\nlet a = m?.a\na.unwrap_or(3)", "3\n"),
        ("let mut xs = [0.0 / 0.0]\nxs[1] = 1.0\nxs", "[NaN, 1.0]\n"),
        ("fn f() -> int { 1 }\nfn g() -> int { f() }\nfn f() -> int { 2 }\ng()", "2\n"),
        ("fn a() -> int { b() } fn b() -> int { 1 }\na()", "1\n"),
        ("use math\nstruct P { x: int }\nlet p: P = {x: -1}\nmath::abs(p.x)", "1\n"),
        ("let mut n = 1\nlet f = || n\nn = 2\n[f(), n]", "[1, 2]\n"),
        ("let mut n = 1\nfn bump() -> int { n += 1; n }\nbump()\nbump()\nn", "2\n3\n3\n"),
        ("fn go(f: fn() -> int) -> int = f();\nlet mut n = 1\ngo(|| if true => { n = 5; 0 } else => { 0 });\nn", "5\n"),
        (f"{COUNTER}\nlet next = counter()\nprintln(next())\nnext()\nnext()", "1\n2\n3\n"),
        ('"\\x1b[2J"\nprintln("\\x1b[2J")', '"\\x1b[2J"\n\\x1b[2J\n'),
    ],
)
def test_entries(repl, typed, shown):
    assert repl(typed) == (0, shown, "")


def test_an_error_points_into_the_entry_and_changes_nothing(repl, snapshot):
    typed = "let mut n = 1\nfn f(a: int) -> int { 1 / a }\nif true { n = 5; f(0); }\nlet b = nn\nn -= 1\nn\n(1"
    status, shown, errors = repl(typed)
    assert (status, shown) == (1, "1\n") and errors == snapshot


def test_earlier_work_is_not_done_again(monkeypatch):
    session = Session(None, None, Host())
    assert list(session.enter("let mut sum = 0; for i in 0..5000 { sum += i; }")) == []
    monkeypatch.setattr("rsshost.tools.repl.script.Limits", lambda: rsshost.Limits(steps=5000))
    assert list(session.enter("let f = |n| n + 1; f(sum)")) == ["12497501"]
    with pytest.raises(rsshost.LimitError):
        list(session.enter("for i in 0..5000 { sum += i; }"))


def test_the_context_has_the_type_that_run_declares(repl):
    Path("p.rss").write_text("struct Call { n: int, tag: string? }\npub fn run(call: Call) -> int { call.n + 1 }")
    Path("c.json").write_text('{"n": 2}')
    assert repl("run(context)\ncontext.n\nrun(context)", "p.rss", "--context", "c.json") == (0, "3\n2\n3\n", "")


def test_a_policy_and_its_context(repl):
    policy, context = str(rsshost.bundled("agent/main.rss")), str(ROOT / "fixtures/agent/loop_context.json")
    typed = 'let turn: int = context.turn\nis_out_of_turns(context, 99)\nread::int(context, "turn") == turn\n'
    typed += "run(context).kind"
    assert repl(typed, policy, "--context", context) == (0, 'true\ntrue\n"retry"\n', "")


def test_a_policys_top_level_prints_once_and_keeps_its_lines(repl):
    Path("p.rss").write_text('println("loaded");\nlet mut n = 1;\nfn fail() -> int { 1 / 0 } // end')
    status, shown, errors = repl("n += 1\nn\nfail()", "p.rss")
    assert (status, shown) == (1, "loaded\n2\n") and errors.startswith("p.rss:3:20: error")


def test_bad_arguments(repl):
    Path("bad.rss").write_text("nope;")
    Path("list.json").write_text("[]")
    assert repl("", "bad.rss")[2].startswith("bad.rss:1:1: error[unknown-name]")
    assert repl("", "missing.rss")[0] == 2
    assert repl("", "--context", "list.json")[::2] == (2, "error: list.json:1: --context takes one JSON object\n")


@pytest.mark.parametrize("value", [{"a": None}, [float("inf")], list(range(5000)), "x" * 5000])
def test_values_without_a_short_literal(value):
    assert literal(value) is None


def test_a_terminal_gets_prompts_and_history(tmp_path):
    pty = pytest.importorskip("pty")
    pytest.importorskip("readline")

    def converse(*exchanges):
        ours, theirs = pty.openpty()
        environment = os.environ | {"XDG_STATE_HOME": str(tmp_path), "TERM": "dumb"}
        command = [sys.executable, "-m", "rsshost", "repl"]
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=environment) as process:
            os.close(theirs)
            seen = b""
            for prompt, keys in exchanges:
                start = len(seen)
                while not seen[start:].endswith(prompt):
                    seen += os.read(ours, 1000)
                os.write(ours, keys)
        os.close(ours)
        assert process.returncode == 0
        return seen

    assert b"42" in converse((b"> ", b"6 * 7\n"), (b"> ", b"[\n"), (b". ", b"]\n"), (b"> ", b"\x04"))
    assert b"42" in converse((b"> ", b"\x10\x10\x10\n"), (b"\n> ", b"\x04"))


def test_a_function_that_earlier_lines_did_not_reach_runs_as_it_would_alone(repl):
    Path("policy.rss").write_text('pub fn take(m: map) -> bool { let a: int = m.a; m.has("a") }\nfn last() = 1;\n')
    Path("plain.rss").write_text("pub fn take(m: map) -> int { let a: int = m.a; a + 1 }\nfn last() = 1;\n")
    assert repl("1\n2\ntake({a: 1})\n", "policy.rss")[1] == "1\n2\nfalse\n"
    assert "must be an int" in repl('1\n2\ntake({a: "x"})\n', "plain.rss")[2]
