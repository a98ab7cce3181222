import json
import re
from pathlib import Path

import pytest

import rsshost
from rsshost.runtime import library
from rsshost.tools.cli import main

WRONG = 'pub fn f() -> int { "é" }\n'
TRAP = "{a: null};\n"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return main(["check", *arguments]), *capsys.readouterr()

    return run


def test_a_folder_is_reported_file_by_file_and_each_finding_once(check, snapshot):
    files = {"p/a.rss": "use lib::x;\n" + TRAP, "p/b.rss": "use lib::x;", "p/lib/x.rss": WRONG, "p/.git/y.rss": WRONG}
    status, out, err = check(files, "p", "./p/lib/x.rss")
    assert (status, err) == (1, "")
    assert out == snapshot


def test_json(check):
    status, out, _ = check({"a.rss": WRONG}, "a.rss", "--json")
    assert status == 1
    assert json.loads(out) == [
        {
            "path": "a.rss",
            "line": 1,
            "column": 21,
            "end_line": 1,
            "end_column": 24,
            "severity": "error",
            "code": "type-mismatch",
            "message": "the result of `f` must be `int`, but this is a string",
            "help": None,
        }
    ]


def test_warnings_fail_only_when_strict(check):
    assert check({"a.rss": TRAP}, "a.rss")[0] == 0
    assert check({}, "a.rss", "--strict")[0] == 1
    assert check({"a.rss": "1;"}, "a.rss", "--strict") == (0, "1 file: 0 errors, 0 warnings\n", "")


def test_host_functions(check):
    files = {"a.rss": "use clock; fn sensor() -> int; clock::now();"}
    assert check(files, "a.rss", "--function", "sensor")[0] == 1
    assert check(files, "a.rss", "--function", "sensor", "--function", "clock::now")[0] == 0


def test_a_module_takes_its_parameter_types_from_its_importer(check):
    files = {"a.rss": "pub fn twice(n) { n + n }", "b.rss": "use a; twice(2);"}
    assert check(files, ".")[0] == 0
    assert check(files, "a.rss")[0] == 1


@pytest.mark.parametrize(
    ("path", "message"),
    [("empty", "there is no .rss file in empty"), ("b.rss", "cannot read b.rss: No such file or directory")],
)
def test_usage_errors(check, path, message):
    assert check({"empty/notes.txt": ""}, path) == (2, "", f"error: {message}\n")


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_gives_one_error(check, encoding):
    status, out, _ = check({"a.rss": WRONG.encode(encoding)}, "a.rss", "--json")
    assert (status, [found["code"] for found in json.loads(out)]) == (1, ["invalid-encoding"])


def test_source_text_cannot_drive_the_terminal(check):
    _, out, _ = check({"a\x1b[2J.rss": 'let n: int = "\x1b[31m";'}, ".")
    assert "type-mismatch" in out and "\x1b" not in out


MOVED = '// é\npub fn f() -> bool {\n    let m = {a: "x"};  // kept\n    m.a == "y" || json::encode(m) == ""\n}\n'
FIXED = "use json;\n\n" + MOVED.replace("m.a ==", "m.a.copy() ==")


@pytest.mark.parametrize(
    "saved",
    [str, lambda text: text.replace("\n", "\r\n"), "\ufeff{}".format, str.rstrip],
    ids=["lf", "crlf", "bom", "end"],
)
def test_fix_changes_nothing_else(check, saved):
    assert "`rss check --fix`" in check({"a.rss": "use lib;\nf();", "lib.rss": saved(MOVED)}, "a.rss")[1]
    status, out, err = check({}, "a.rss", "--fix")
    assert (status, err) == (0, "fixed lib.rss\n") and "applied 2 fixes" in out
    assert Path("lib.rss").read_bytes() == saved(FIXED).encode()
    assert check({}, "a.rss", "--fix")[2] == ""


def test_fix_reports_what_is_left_and_keeps_json_apart(check):
    status, out, _ = check({"a.rss": MOVED + WRONG.replace("f()", "g()")}, "a.rss", "--fix", "--json")
    assert (status, [found["code"] for found in json.loads(out)]) == (1, ["type-mismatch"])
    assert Path("a.rss").read_text("utf-8").startswith(FIXED)


@pytest.mark.parametrize(
    "source",
    [
        b"let a = f(1;\nlet b = 2\nb -= 1;",
        b"let version = 1.2.3;",
        b"let ok = true\n    false;",
        b"let a = 1; a = 2; // \xe9",
        "let a = 1; a = 2;".encode("utf-16"),
        b"pub fn f(n: int) -> int { if n < 0 { return 0; } n }",
    ],
)
def test_fix_leaves_what_is_in_doubt(check, source):
    assert check({"a.rss": source}, "a.rss", "--fix")[0] == 1
    assert Path("a.rss").read_bytes() == source


def test_fix_restores_every_copy_that_a_real_module_needs(check):
    text = Path(library.modules()["shell"]).read_text("utf-8").replace("self::", "std::")
    stripped = re.sub(r"\(&(\w+)\)", r"\1", text.replace(".copy()", ""))
    assert check({"shell.rss": stripped}, ".", "--fix", "--strict")[0] == 0
    assert Path("shell.rss").read_text("utf-8").count(".copy()") > 5
    assert rsshost.load("shell.rss").call("commands", "a 'b c' | d") == [["a", "b c"], ["d"]]


def test_fix_copies_in_every_branch_at_once(check):
    arms = "".join(f"{number} => m.a,\n" for number in range(300))
    assert check({"a.rss": f'let m = {{a: "x"}}; match 1 {{ {arms} _ => "" }}; m;'}, "a.rss", "--fix")[0] == 0
