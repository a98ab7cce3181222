"""Policies that call their host: stand-ins in cases, `--functions` and `--storage`."""

import io
import json
import sys
from pathlib import Path

import pytest

import rsshost
from tests.tools.authoring import write

CLOCK = """use clock;
pub fn run(context: map) -> array {
    if context.has("quiet") => { [] } else => { [clock::now(), clock::now(), clock::now()] }
}"""
STORE = """use storage;
pub fn run(context: map) -> map { storage::execute({ op: "session.get", payload: { session_id: "default" } }) }"""
MODULE = "calls = []\nFUNCTIONS = {'clock::now': lambda: calls.append(1) or 7}\nONE = len\n"


@pytest.fixture(autouse=True)
def project(rss, monkeypatch):
    write("timed.rss", CLOCK)
    write("my_host.py", MODULE)
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    sys.modules.pop("my_host", None)


def test_results_come_in_order_and_the_last_repeats(rss):
    cases = [
        {"name": "never calls", "context": {"quiet": 1}, "decision": []},
        {"name": "two", "context": {}, "functions": {"clock::now": [1, 2]}, "decision": [1, 2, 2]},
        {"name": "anew", "context": {}, "functions": {"clock::now": [3, 4, 5, 6]}, "decision": [3, 4, 5]},
        {"name": "raises", "context": {}, "functions": {"clock::now": [1, {"$raises": "down"}]}, "error": "host_error"},
        {"name": "has none", "context": {}, "error": "host_error"},
    ]
    write("c.jsonl", {"policy": "timed.rss"}, *cases)
    assert rss("test", "c.jsonl") == (0, "5 passed\n")
    assert rss("test", "c.jsonl", "--fail-under", "100")[0] == 0
    assert rss("explain", "timed.rss", "c.jsonl", "-k", "two")[1].startswith("decision  [1, 2, 2]")
    assert rss("explain", "timed.rss", write("one.json", cases[1]))[1].startswith("decision  [1, 2, 2]")
    new = write("new.rss", CLOCK.replace("[clock::now(), ", "[0, "))
    assert rss("diff", "timed.rss", new, "c.jsonl")[1].endswith("2 of 5 decisions changed\n")


def test_a_table_gives_results_to_its_cases_and_to_each_top_level(rss):
    write("p.rss", "fn now() -> int;\nlet start = now();\npub fn run(context: map) -> int { now() - start }")
    cases = [{"decision": 4}, {"decision": 4}, {"functions": {"now": [2, 9]}, "decision": 7}]
    write("c.json", {"policy": "p.rss", "base": {}, "functions": {"now": [1, 5]}, "cases": cases})
    assert rss("test", "c.json") == (0, "3 passed\n")


def test_a_stand_in_replaces_a_capability_for_its_own_case_only(rss):
    stood_in = {"context": {}, "functions": {"storage::execute": [{"ok": True}]}, "decision": {"ok": True}}
    write("c.jsonl", stood_in, {"context": {}, "includes": {"code": "capability_blocked"}})
    assert rss("test", write("store.rss", STORE), "c.jsonl") == (0, "2 passed\n")


@pytest.mark.parametrize("spec", ["my_host:FUNCTIONS", "./my_host.py:FUNCTIONS"])
@pytest.mark.parametrize("command", ["run", "test", "test --coverage", "explain", "diff timed.rss"])
def test_every_command_takes_functions(rss, command, spec):
    write("c.json", {"context": {}, "decision": [7, 7, 7]})
    status, output = rss(*command.split(), "timed.rss", "c.json")
    assert (status, "missing-host-function" in output, "--functions" in output) == (1, True, True)
    assert rss(*command.split(), "timed.rss", "--functions", spec, "c.json")[0] == 0
    assert sys.modules["my_host"].calls


def test_a_cases_results_come_before_the_real_function(rss):
    given, left = ({"context": {}, "functions": {"clock::now": r}, "decision": [n] * 3} for r, n in (([1], 1), ([], 7)))
    write("c.jsonl", given, left)
    assert rss("test", "timed.rss", "c.jsonl", "--functions", "my_host:FUNCTIONS") == (0, "2 passed\n")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("my_host", "takes MODULE:NAME"),
        ("my_hots:FUNCTIONS", "No module named 'my_hots'"),
        ("my_host:NOPE", "no attribute 'NOPE'"),
        ("my_host:ONE", "must be a dict from names to functions"),
        ("broken:FUNCTIONS", "ZeroDivisionError"),
        ("gone.py:FUNCTIONS", "No such file"),
        ("json.py:FUNCTIONS", "already has a module named json"),
    ],
)
def test_wrong_functions_are_a_wrong_call(rss, spec, message):
    write("broken.py", "1 / 0")
    write("json.py", MODULE)
    status, output = rss("run", "timed.rss", write("c.json", {}), "--functions", spec)
    assert (status, message in output) == (2, True)


def test_every_command_takes_storage(rss, monkeypatch):
    with rsshost.Runner("a.db", model="stored-model") as runner:
        runner.send("hello")
    write("store.rss", STORE)
    write("c.json", {"context": {}, "includes": {"ok": True}})
    assert "stored-model" in rss("run", "store.rss", "c.json", "--storage", "a.db")[1]
    assert rss("test", "store.rss", "c.json", "--storage", "a.db") == (0, "1 passed\n")
    assert '"ok": true' in rss("explain", "store.rss", "c.json", "--storage", "a.db")[1]
    blocked = write("new.rss", 'pub fn run(context: map) -> map { { ok: false, code: "capability_blocked" } }')
    assert [rss("diff", "store.rss", blocked, "c.json", *more)[0] for more in ([], ["--storage", "a.db"])] == [0, 1]
    monkeypatch.setattr("sys.stdin", io.StringIO("run({}).ok"))
    assert rss("repl", "store.rss", "--storage", "a.db") == (0, "true\n")
    status, output = rss("run", "store.rss", "c.json", "--storage", "c.json")
    assert (status, output.startswith("error: cannot use c.json as storage")) == (2, True)
    assert json.loads(Path("c.json").read_text())


def test_the_repl_calls_a_function_once_for_each_call_typed(rss, monkeypatch):
    write("p.rss", "use clock;\nlet start: int = clock::now();")
    typed = "let f = if clock::now() == 7 => { || 1 } else => { || 2 }\nf()\nstart\nclock::now()\nf()"
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert rss("repl", "p.rss", "--functions", "my_host:FUNCTIONS") == (0, "1\n7\n7\n1\n")
    assert len(sys.modules["my_host"].calls) == 3
