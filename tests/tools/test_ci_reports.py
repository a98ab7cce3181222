import json
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from rsshost.tools import watching
from rsshost.tools.cli import main
from tests.tools.authoring import ECHO, ROOT, write

ODD = 'a <b>, "c": 100%\n::error::\x00\uffff'


@pytest.fixture(autouse=True)
def project(rss):
    write(
        "p.rss",
        'pub fn run(context: map) -> int {\n    println("hi");\n    if context.has("x") => { 1 } else => { 2 }\n}',
    )
    good, bad = {"name": "good", "context": {}, "decision": 2}, {"name": ODD, "context": {}, "decision": 3}
    write("cases/c.jsonl", {"policy": "../p.rss"}, good, bad)


def test_json_is_alone_on_stdout(capsys):
    assert main(["test", "cases", "--json", "--coverage"]) == 1
    out, err = capsys.readouterr()
    report = json.loads(out)
    assert (report["passed"], report["failed"], report["error"], "1 passed, 1 failed" in err) == (1, 1, None, True)
    failed = report["cases"][1]
    assert (failed["name"], failed["line"], failed["verdict"], failed["printed"]) == (ODD, 3, "failed", ["hi"])
    assert failed["messages"] == ["the decision  expected 3, got 2"]
    assert report["coverage"]["branches"] == {"reached": 1, "total": 2}
    assert report["coverage"]["files"][0]["missed"] == [{"line": 3, "message": 'never true: context.has("x")'}]


def test_junit_has_each_case_as_text(rss, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert rss("test", "cases", "--junit", "out/results.xml")[0] == 1
    root = ElementTree.parse("out/results.xml").getroot()
    assert [root.get(key) for key in ("tests", "failures", "errors")] == ["2", "1", "0"]
    good, bad = root.iter("testcase")
    assert (good.get("name"), good.find("failure"), bad.get("name")[:10]) == ("good", None, ODD[:10])
    assert bad.find("failure").text == "the decision  expected 3, got 2"


@pytest.mark.parametrize(
    ("source", "more", "message"),
    [
        ("nope", [], "error["),
        (None, ["-k", "good", "--fail-under", "100"], "under 100%"),
        (None, ["-k", "zz"], "no cases"),
    ],
)
def test_the_reports_tell_of_whatever_fails_the_run(capsys, source, more, message):
    if source:
        write("p.rss", source)
    assert main(["test", "cases", "--json", "--junit", "r.xml", *more]) == 1
    assert message in json.loads(capsys.readouterr().out)["error"]
    assert message in ElementTree.parse("r.xml").find(".//error").text


def test_github_gets_annotations_with_paths_from_its_workspace(rss, monkeypatch, tmp_path):
    def annotations(*arguments):
        return [line for line in rss(*arguments)[1].split("\n") if line.strip().startswith("::")]

    assert not annotations("test", "cases")
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    monkeypatch.chdir("cases")
    assert annotations("test", ".", "--fail-under", "100") == [
        '::error file=cases/c.jsonl,line=3,title=a <b>%2C "c"%3A 100%25%0A%3A%3Aerror%3A%3A\\x00\uffff'
        "::the decision  expected 3, got 2",
        '::warning file=p.rss,line=3,title=coverage::never true: context.has("x")',
    ]
    write("../p.rss", "1;\nnope ;")
    assert annotations("test", ".")[0].startswith("::error file=p.rss,line=2,title=unknown-name::")
    assert annotations("check", "../p.rss") == [
        "::error file=p.rss,line=2,title=unknown-name::there is no variable or function `nope` here"
    ]
    assert not annotations("check", "../p.rss", "--json")
    assert annotations("fmt", "--check", "..")[0].startswith("::error file=p.rss,line=2,title=not formatted::")


def test_watch_runs_again_after_each_kind_of_change(rss, monkeypatch):
    write(
        "p.rss",
        "use self::lib; fn now() -> int;\npub fn run(context: map) -> int { lib::n() + now() + context.length }",
    )
    write("cases/c.jsonl", {"policy": "../p.rss", "base": "../base.json"}, {"decision": 3})
    write("watched.py", "F = {'now': lambda: 1}")
    changes = [
        ("base.json", {"a": 1}),
        ("lib.rss", "pub fn n() -> int { 1 }"),
        ("watched.py", "F = {'now': lambda: 10}"),
        ("cases/new.json", {"policy": "../p.rss", "context": {}, "decision": 11}),
    ]
    pauses = iter([step for change in changes for step in (None, change, None)])

    def sleep(seconds):
        if (change := next(pauses, KeyboardInterrupt)) is KeyboardInterrupt:
            raise KeyboardInterrupt
        if change:
            write(*change)

    monkeypatch.setattr(watching.time, "sleep", sleep)
    monkeypatch.setattr(sys, "path", [*sys.path])
    status, output = rss("test", "cases", "--watch", "--functions", "watched:F")
    summaries = [line for line in output.splitlines() if line[:1].isdigit()]
    assert (status, summaries) == (130, ["1 passed", "1 failed", "1 passed, 1 failed"])
    assert output.count("waiting for a change") == 5 and "cannot read" in output and "missing-module" in output


@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_fmt_diff_is_a_patch_and_writes_nothing(end):
    Path("a.rss").write_bytes(before := b"1;" + end + b"2 ;")
    finished = subprocess.run([sys.executable, "-m", "rsshost", "fmt", "--diff", "a.rss"], capture_output=True)
    patch = b"--- a.rss\n+++ a.rss\n@@ -1,2 +1,2 @@\n 1;%s-2 ;\n\\ No newline at end of file\n+2;%s" % (end, end)
    assert (finished.returncode, finished.stdout, Path("a.rss").read_bytes()) == (1, patch, before)


def test_each_pre_commit_hook_is_a_command_that_works(rss):
    write("p.rss", ECHO)
    write("cases/c.jsonl", {"policy": "../p.rss", "context": {}, "decision": {}})
    lines = (ROOT / ".pre-commit-hooks.yaml").read_text("utf-8").splitlines()
    commands = [shlex.split(line)[2:] for line in lines if line.startswith("  entry: rss ")]
    assert [rss(*command, "cases" if command == ["test"] else "p.rss")[0] for command in commands] == [0, 0, 0]
