import os
import re
import subprocess
import sys

from tests.tools.authoring import ECHO, MISTAKEN, write

SNAPSHOT_TEST = """
def test_snapshot(load_policy, snapshot):
    assert load_policy("../echo.rss").run({"a": 1.0}) == snapshot

def test_options(load_policy):
    assert load_policy("../clock.rss", functions={"now": lambda: 5}).run({}) == 5
"""
SNAPSHOT = "# serializer version: 1\n# name: test_snapshot\n  dict({\n    'a': 1.0,\n  })\n# ---\n"


def run_pytest():
    command = [sys.executable, "-m", "pytest", "-rA", "--continue-on-collection-errors", "-p", "no:hypothesispytest"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    return subprocess.run(command, capture_output=True, text=True, env=environment).stdout


def test_mistaken_case_files_fail_and_other_peoples_files_are_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("echo.rss", ECHO)
    for number, documents in enumerate(MISTAKEN.values()):
        write(f"tests/mistaken{number}.json", *documents)
    case = {"context": {"file": "../echo.rss"}, "decision": "allow"}
    write("tests/news.rss", '<?xml version="1.0"?><rss/>')
    others = [
        {"policy": "https://x/feed.rss"},
        {"policy": "https://x/feed.rss", "cases": [case]},
        {"policy": "news.rss", "cases": [case]},
        {"policy": "feeds/gone.rss"},
        {"policy": "admin", "cases": [{"context": {}, "decision": "allow"}]},
        {"policy": "a\0.rss", "other": {"policy": "/"}},
        '{"policy": "../echo.rss", // a comment\n}',
        '{"policy": "../echo.rss", "rows": [' + "1, " * 100_000,
        case,
    ]
    for number, document in enumerate(others):
        write(f"tests/other{number}.json", document)
    write(
        "tests/long.json", {"cases": [{"context": {}, "decision": {}, "note": "x" * 200_000}], "policy": "../echo.rss"}
    )
    summary = run_pytest().partition("short test summary")[2]
    assert re.findall(r"PASSED tests/(\w+)", summary) == ["long"]
    assert set(re.findall(r"(?:ERROR|FAILED) tests/(\w+)", summary)) == {f"mistaken{n}" for n in range(len(MISTAKEN))}


def test_a_user_s_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("echo.rss", ECHO)
    write("clock.rss", "fn now() -> int;\npub fn run(context: map) -> int { now() }")
    write("broken.rss", "pub fn run(context: map) -> map { contxt }")
    good, bad = ({"name": "twice", "context": {"a": 1}, "decision": {"a": value}} for value in (1, True))
    write("tests/lines.jsonl", {"policy": "../echo.rss"}, good, bad)
    write("tests/table.json", {"cases": [good], "policy": "../broken.rss"})
    write("tests/torn.jsonl", {"policy": "../echo.rss"}, "{")
    write("tests/unnamed.json", good)
    write("tests/settings.json", {"policy": "echo.rss", "port": 1})
    write("tests/other.json", "// not JSON")
    write("tests/test_policy.py", SNAPSHOT_TEST)
    write("tests/__snapshots__/test_policy.ambr", SNAPSHOT)
    output = run_pytest()
    assert "2 failed, 3 passed, 1 error" in output
    assert "PASSED tests/lines.jsonl::twice\n" in output
    assert "FAILED tests/lines.jsonl::twice[3:1]" in output
    assert "a  expected true, got 1" in output
    assert "broken.rss:1:35: error[" in output
    assert "torn.jsonl:2:2: not JSON" in output
    assert "1 snapshot passed" in output
    assert "Traceback" not in output
