import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rsshost.tools.cases.reading import read_cases
from rsshost.tools.cases.recording import record
from rsshost.tools.inputs import UsageError
from tests.tools.authoring import ECHO, MISTAKEN, write

PICK = 'pub fn run(context: map) -> array { [context["x"]] }'


def case(name, context, decision=None, **more):
    return {"name": name, "context": context, "decision": context if decision is None else decision, **more}


@pytest.fixture(autouse=True)
def policies(rss):
    write("echo.rss", ECHO)
    write("pick.rss", PICK)


def test_a_failure_shows_each_difference_by_path_with_exact_types(rss):
    actual = {"a": 1, "b": [True, {"c d": "3"}, 5], "long": "x" * 100 + "y", "same": {"p": 1, "q": 2}}
    expected = {"a": 1.0, "b": [1, {"c d": 3}], "long": "x" * 100 + "z", "same": {"q": 2, "p": 1}, "gone": None}
    write("c.jsonl", case("good", {"a": 1, "b": 2}, {"b": 2, "a": 1}), "\n", case("bad", actual, expected))
    assert rss("test", "echo.rss", "c.jsonl") == (
        1,
        """FAIL bad (c.jsonl:3)
  a            expected 1.0, got 1
  b[0]         expected 1, got true
  b[1]["c d"]  expected 3, got "3"
  b[2]         expected nothing, got 5
  long         expected "...xxxxxxxxxxxxxxxz", got "...xxxxxxxxxxxxxxxy"
  gone         expected null, got nothing

1 passed, 1 failed
""",
    )


def test_a_table_merges_each_context_over_its_base(rss):
    rows = [
        {"name": "base", "decision": {"a": 1, "m": {"x": 1, "y": [1]}}},
        case("merged", {"a": None, "m": {"y": [2], "z": 3}}, {"m": {"x": 1, "y": [2], "z": 3}}),
    ]
    write("t.json", json.dumps({"cases": rows, "base": rows[0]["decision"], "policy": "echo.rss"}, indent=2))
    assert rss("test", "t.json") == (0, "2 passed\n")


@pytest.mark.parametrize(
    ("context", "expects", "message"),
    [
        ({}, {"error": "key_not_found"}, "1 passed"),
        ({}, {"error": "type_mismatch"}, "expected error[type_mismatch], but the policy failed:\n  pick.rss:1:"),
        ({}, {"decision": [1]}, "expected a decision, but the policy failed"),
        ({"x": 1}, {"error": "key_not_found"}, "expected error[key_not_found], got [1]"),
    ],
)
@pytest.mark.parametrize("options", [[], ["--update"]])
def test_errors_can_be_expected_and_are_never_recorded(rss, context, expects, message, options):
    before = Path(write("c.json", {"context": context, **expects})).read_bytes()
    status, output = rss("test", "pick.rss", "c.json", *options)
    assert (status, message in output) == (message != "1 passed", True)
    assert Path("c.json").read_bytes() == before


def test_includes_pins_only_some_fields_and_update_keeps_to_them(rss):
    context = {"kind": "retry", "n": 1, "error": {"code": 5, "text": "x"}, "rows": [{"a": 1, "b": 2}]}
    good = {"kind": "retry", "error": {"code": 5}, "rows": [{"b": 2}], "absent": None}
    bad = {"n": 1.0, "error": {"gone": 1}, "rows": [{"a": 1}, {}], "kind": None}
    write("c.jsonl", *({"context": context, "includes": each} for each in (good, bad)))
    assert rss("test", "echo.rss", "c.jsonl")[1].splitlines() == [
        "FAIL c.jsonl:2",
        "  n           expected 1.0, got 1",
        "  error.gone  expected 1, got null",
        "  rows[1]     expected {}, got nothing",
        '  kind        expected null, got "retry"',
        "",
        "1 passed, 1 failed",
    ]
    assert rss("test", "echo.rss", "c.jsonl", "--update")[0] == 0
    updated = {"n": 1, "error": {"gone": None}, "rows": [{"a": 1}], "kind": "retry"}
    assert [each.written for each in read_cases(["c.jsonl"])][1] == {"context": context, "includes": updated}


def test_call_tests_any_public_function(rss):
    write(
        "lib.rss",
        "pub fn add(a: int, b: int) -> int { a + b }\npub fn one() -> int { 1 }\n" + ECHO.replace("run", "id"),
    )
    cases = [
        {"name": "sum", "call": "add", "args": [1, 2], "decision": 3},
        {"call": "one", "decision": 1},
        {"call": "id", "context": {"a": 1}, "includes": {"a": 1}},
        {"call": "add", "args": [1], "error": "argument_count"},
        {"call": "ad", "args": [1, 2], "decision": 3},
    ]
    status, output = rss("test", write("cases/c.jsonl", {"policy": "../lib.rss"}, *cases))
    assert (status, "there is no `pub fn ad`" in output, output.endswith("4 passed, 1 failed\n")) == (1, True, True)
    assert rss("explain", "lib.rss", "cases", "-k", "sum")[1].startswith("decision  3")
    assert rss("diff", "lib.rss", "lib.rss", "cases") == (0, "0 of 5 decisions changed\n")


def test_a_base_may_be_a_file_for_cases_and_for_one_run(rss):
    write("rules/base.json", {"allow": ["ls"], "limits": {"a": 1, "b": 2}})
    context, decision = {"limits": {"a": None}, "n": 1}, {"allow": ["ls"], "limits": {"b": 2}, "n": 1}
    write(
        "cases/c.json", {"policy": "../echo.rss", "base": "../rules/base.json", "cases": [case("a", context, decision)]}
    )
    assert rss("test", ".") == (0, "1 passed\n")
    write("context.json", context)
    assert json.loads(rss("run", "echo.rss", "--base", "rules/base.json", "context.json")[1]) == decision
    assert '{"b": 2}' in rss("explain", "echo.rss", "context.json", "--base", "rules/base.json")[1]
    assert rss("run", "echo.rss", "context.json", "--base", write("list.json", []))[0] == 2


def test_a_failure_shows_what_the_script_printed_as_text(rss):
    write("p.rss", 'pub fn run(context: map) -> int { println(context["x"]); 1 }')
    write("c.jsonl", case("quiet", {"x": "unseen"}, 1), case("\x1b[2J\nPASS", {"x": "a\x1b[0m"}, "\x9b"))
    _, output = rss("test", "p.rss", "c.jsonl")
    assert output.splitlines()[:3] == [
        r"FAIL \x1b[2J\nPASS (c.jsonl:2)",
        r'  the decision  expected "\x9b", got 1',
        r"  printed: a\x1b[0m",
    ]


def test_a_folder_gives_each_policy_its_own_cases(rss):
    write("cases/echo.jsonl", {"policy": "../echo.rss"}, case("One", {}), case("two", {}))
    write("cases/deep/pick.json", [case("three", {"x": 1}, [1], policy="../../pick.rss")])
    write("cases/context.json", {"x": 1})
    write("cases/.hidden/broken.json", "{")
    write("copy.rss", ECHO)
    assert rss("test", "cases", "cases/echo.jsonl") == (0, "3 passed\n")
    assert rss("test", "cases", "-k", "one") == (0, "1 passed\n")
    assert rss("test", "echo.rss", "cases") == (0, "2 passed (left out 1 case for pick.rss)\n")
    assert rss("test", "copy.rss", "cases/echo.jsonl") == (0, "2 passed\n")
    assert rss("test", "copy.rss", "cases", "--for", "echo.rss")[0] == 0
    assert rss("test", "copy.rss", "cases") == (
        1,
        "no cases found: left out 3 cases for echo.rss, pick.rss; choose one of those with --for\n",
    )


def test_an_update_leaves_the_cases_of_a_namesake_alone(rss):
    for folder, source in ("a", ECHO), ("b", PICK):
        write(f"{folder}/main.rss", source)
        write(f"{folder}/c.json", {"policy": "main.rss", "cases": [{"context": {"x": 1}}]})
    assert rss("test", "a/main.rss", ".", "--update")[1].endswith("1 updated (left out 1 case for b/main.rss)\n")
    assert "decision" not in Path("b/c.json").read_text()


@pytest.mark.parametrize("elsewhere", ["policies/", "/gone/", "..\\policies\\"])
def test_a_log_replays_wherever_its_policies_were(rss, elsewhere):
    lines = case("a", {}, policy=f"{elsewhere}echo.rss"), case("b", {"x": 1}, [1], policy=f"{elsewhere}pick.rss")
    log, left_out = write("logs/log.jsonl", *lines), " (left out 1 case for pick.rss)\n"
    assert rss("test", "echo.rss", log) == (0, "1 passed" + left_out)
    assert rss("diff", "echo.rss", write("new.rss", ECHO), log) == (0, "0 of 1 decision changed" + left_out)


def test_finding_no_cases_fails(rss):
    assert rss("test", "echo.rss", write("none.json", [])) == (1, "no cases found\n")
    assert rss("test", "echo.rss", write("c.json", case("a", {})), "-k", "b")[0] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"context": {} "name": "b"}', "c.jsonl:3:16: not JSON"),
        ('{"context": {}, "decison": 1}', 'did you mean "decision"?'),
        ('{"context": {}, "Error": "a"}', 'did you mean "error"?'),
        ("7", "c.jsonl:3: a case is an object"),
        ('{"name": "a", "input": {}}', 'has only the keys ["name", "input"]'),
        ('{"name": "a", "contxt": {}}', 'did you mean "context"?'),
        ('{"context": {}, "decision": {}, "polcy": "pick.rss"}', 'did you mean "policy"?'),
        ('[{"context": {}, "decision": {}, "cases": []}]', 'cannot hold "cases"'),
        ('{"policy": "echo.rss"}', "must be the first of its file"),
        ('{"context": {}, "error": true}', '"error" must be a string'),
        ('{"context": {}, "error": "a", "decision": 1}', "not both"),
        ('{"context": {}, "inclodes": {"a": 1}}', 'did you mean "includes"?'),
        ('{"context": {}, "includes": {}}', "pins something"),
        ('{"context": {}, "includes": {"a": 1}, "decision": 1}', "not both"),
        ('{"context": {}, "function": {"f": [1]}}', 'did you mean "functions"?'),
        ('{"context": {}, "functions": {"f": 1}}', "go in an array"),
        ('{"call": "f", "args": 1}', '"args" must be an array'),
        ('{"call": "f", "arg": [1]}', 'did you mean "args"?'),
        ('{"call": "f", "args": [], "context": {}}', "not both"),
        ('{"context": {}, "limits": {"steps": 0}}', "must be a positive int"),
        ('{"context": {}, "limits": {"time": 1}}', "may have the keys steps"),
        ('{"context": {}, "packed": true}', "its decision log"),
        ('{"base": "gone.json", "cases": [{}]}', "cannot read gone.json"),
        ('{"cases": {}}', '"cases" must be an array'),
        ('{"bases": {}, "cases": []}', 'not "bases"'),
        ('{"base": [], "cases": []}', '"base" must be an object'),
        ('{"base": {}, "cases": [{"turn": 1}]}', 'overrides of the base go in "context"'),
    ],
)
def test_a_broken_line_is_named(rss, line, message):
    status, output = rss("test", "echo.rss", write("c.jsonl", case("a", {}), "\n", line))
    assert (status, output.startswith("error: c.jsonl:3"), message in output) == (2, True, True)


@pytest.mark.parametrize("name", MISTAKEN)
@pytest.mark.parametrize("policy", [[], ["echo.rss"]])
def test_cases_that_were_meant_to_run_are_never_passed_over(rss, name, policy):
    write("cases/good.json", case("a", {}, policy="../echo.rss"))
    write("cases/wrong.json", *MISTAKEN[name])
    status, output = rss("test", *policy, "cases")
    assert (status, output.startswith("error: "), "wrong.json" in output) == (2, True, True)


def test_other_json_is_passed_over_but_a_path_without_cases_is_not(rss):
    write("cases/good.json", case("a", {}, policy="../echo.rss"))
    write("other/settings.json", {"policy": "../echo.rss", "port": 1, "tools": [{"name": "ls"}]})
    write("other/rows.jsonl", {"id": 1}, "{")
    assert rss("test", ".") == (0, "1 passed\n")
    assert rss("test", "cases", "other") == (2, "error: there are no cases in other\n")


def test_cases_behind_a_link_to_a_folder_run(rss):
    write("shared/c.json", case("a", {}))
    write("cases/c.json", case("b", {}))
    Path("cases/more").symlink_to("../shared", target_is_directory=True)
    Path("shared/back").symlink_to("../cases", target_is_directory=True)
    assert rss("test", "echo.rss", "cases") == (0, "2 passed\n")


def test_wrong_calls(rss):
    write("c.json", case("a", {}))
    assert rss("test", "c.json") == (2, "error: c.json:1: the case names no policy; use `rss test POLICY CASES`\n")
    assert rss("test", "echo.rss")[0] == 2
    assert rss("test", "echo.rss", "-", "--update")[0] == 2
    assert rss("test", "missing.rss", "c.json")[0] == 2


@pytest.mark.parametrize("command", ["test", "test --coverage", "explain", "diff echo.rss"])
def test_every_command_gives_a_broken_policy_the_same_diagnostics(rss, command):
    write("broken.rss", "pub fn run(context: map) -> map { contxt }")
    write("c.json", case("a", {}))
    expected = rss("run", "broken.rss", "c.json")
    assert expected[0] == 1
    assert rss(*command.split(), "broken.rss", "c.json") == expected


BEFORE = """{ "base": {"n": 1.50},

  "cases": [
    {"decision" : 0, "name":"é}"},   {"name":"compact"}, {},
    {
      "name": "kept", "decision": {  "n": 15e-1  }
    },
    {
      "context": {"text": "LONG"}
    }
] }"""
AFTER = """{ "base": {"n": 1.50},

  "cases": [
    {"decision" : {"n": 1.5}, "name":"é}"},   {"name":"compact","decision":{"n":1.5}}, {"decision": {"n": 1.5}},
    {
      "name": "kept", "decision": {  "n": 15e-1  }
    },
    {
      "context": {"text": "LONG"},
      "decision": {
        "n": 1.5,
        "text": "LONG"
      }
    }
] }"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-be")])
def test_update_changes_nothing_but_the_decisions(rss, newline, mark, encoding):
    def saved(text):
        return (mark + text).replace("LONG", "x" * 120).replace("\n", newline).encode(encoding)

    Path("real.json").write_bytes(saved(BEFORE))
    Path("real.json").chmod(0o640)
    Path("c.json").symlink_to("real.json")
    status, output = rss("test", "echo.rss", "c.json", "--update")
    assert (status, output.splitlines()[-1]) == (0, "1 passed, 4 updated")
    assert Path("real.json").read_bytes() == saved(AFTER)
    assert Path("real.json").stat().st_mode & 0o777 == 0o640 or os.name != "posix"
    assert rss("test", "echo.rss", "c.json") == (0, "5 passed\n")


TEXT = st.text(st.sampled_from('a"\\{}[],:\n\u2028\ud800é'), max_size=4)
JSON = st.recursive(
    st.none() | st.integers(-9, 9) | TEXT, lambda v: st.lists(v) | st.dictionaries(TEXT, v), max_leaves=6
)


@settings(max_examples=40, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.dictionaries(TEXT, JSON, max_size=3), min_size=1, max_size=3), st.sampled_from([None, 0, 2, "\t"]))
def test_recorded_decisions_read_back(contexts, indent):
    write("c.json", json.dumps([{"context": context} for context in contexts], indent=indent))
    record("c.json", [(each, each.context) for each in read_cases(["c.json"])])
    assert json.loads(Path("c.json").read_bytes()) == [{"context": each, "decision": each} for each in contexts]


def test_update_takes_only_the_chosen_cases(rss):
    write("c.jsonl", case("a", {}, 0), case("b", {}, 0))
    rss("test", "echo.rss", "c.jsonl", "--update", "-k", "b")
    assert [each.written["decision"] for each in read_cases(["c.jsonl"])] == [0, {}]


@pytest.mark.parametrize("value", ['b"x"', "0.0 / 0.0", "{1: 2}"])
def test_update_refuses_what_json_cannot_hold(rss, value):
    write("p.rss", f"pub fn run(context: map) -> array {{ [{value}] }}")
    status, output = rss("test", "p.rss", write("c.json", {"context": {}}), "--update")
    assert (status, "not recorded" in output) == (1, True)
    assert Path("c.json").read_text() == '{"context": {}}\n'


def test_a_file_that_was_edited_meanwhile_is_left_alone():
    [read] = read_cases([write("c.json", case("a", {}))])
    edited = Path(write("c.json", case("b", {}))).read_bytes()
    with pytest.raises(UsageError, match="changed while"):
        record("c.json", [(read, 1)])
    assert Path("c.json").read_bytes() == edited


def test_a_failed_write_loses_nothing(rss, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    before = Path(write("c.json", {"context": {}})).read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    status, output = rss("test", "echo.rss", "c.json", "--update")
    assert (status, output.splitlines()[-1]) == (2, "error: cannot update c.json: No space left on device")
    assert Path("c.json").read_bytes() == before
    assert sorted(os.listdir()) == ["c.json", "echo.rss", "pick.rss"]


@pytest.mark.posix
@pytest.mark.parametrize("arguments", ["test echo.rss c.json", "check wrong.rss", "fmt --check wrong.rss"])
def test_a_closed_pipe_is_quiet_and_hides_no_failure(arguments):
    write("c.json", case("a", {}, 0))
    write("wrong.rss", "fn f() -> int { y }")
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "rsshost", *arguments.split()]
    finished = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (finished.returncode, finished.stderr) == (1, b"")


@pytest.mark.parametrize("arguments", ["run c.json echo.rss", "explain c.json echo.rss", "diff echo.rss c.json c.json"])
def test_json_in_the_place_of_a_policy_is_a_wrong_call(rss, capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        rss(*arguments.split())
    assert "c.json is JSON, but a policy (.rss) goes here" in capsys.readouterr().err


@pytest.mark.parametrize(("command", "summary"), [("check", "1 file: 0 errors"), ("fmt", "1 file"), ("test", "1 pass")])
def test_every_command_passes_over_other_peoples_folders(rss, command, summary):
    for folder in ".git", "env/lib", "node_modules":
        write(f"all/{folder}/a.rss", "{")
        write(f"all/{folder}/a.json", "{")
    write("all/env/pyvenv.cfg", "")
    write("all/ECHO.RSS", ECHO)
    write("all/c.json", case("a", {}, policy="ECHO.RSS"))
    status, output = rss(command, "all", "all/../all")
    assert (status, summary in output) == (0, True)


def test_colour_needs_a_terminal(rss, monkeypatch):
    write("c.json", case("a", {}))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "")
    assert rss("test", "echo.rss", "c.json")[1] == "\x1b[32m1 passed\x1b[0m\n"
    monkeypatch.setenv("NO_COLOR", "1")
    assert rss("test", "echo.rss", "c.json")[1] == "1 passed\n"


@pytest.mark.parametrize(
    "arguments",
    [
        "test echo.rss -k a c.json",
        "test -k a echo.rss c.json --coverage c.json",
        "diff echo.rss -k a echo.rss c.json -j 1 c.json",
        "explain echo.rss -k a c.json",
        "check echo.rss --strict pick.rss",
        "test -k a -- echo.rss -c.json",
    ],
)
def test_options_may_stand_anywhere(rss, arguments):
    write("c.json", case("a", {}))
    write("-c.json", case("a", {}))
    assert rss(*arguments.split())[0] == 0
