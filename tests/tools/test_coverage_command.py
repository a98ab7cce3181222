import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.tools.authoring import ROOT, write

POLICY = """use self::lib;
pub fn run(context: map) -> int {
    let mut total = lib::sign(context["n"]);
    while total > 5 {
        total = 0;
    }
    context.seen = "</td><script>alert(1)</script>";
    match total {
        1 => 10,
        0 => 20,
        _ => 30,
    }
}
"""
LIBRARY = """pub fn sign(n: int) -> int {
    if n > 0 => { 1 } else if (n == 0) => {
        0
    } else => { -1 }
}
pub fn unused(n: int) -> int { if n > 0 => { 1 } else => { 2 } }
"""


@pytest.fixture(autouse=True)
def policy(rss):
    write("p.rss", POLICY)
    write("lib.rss", LIBRARY)
    write("c.jsonl", {"policy": "p.rss"}, {"context": {"n": 3}, "decision": 10}, {"context": {"n": -3}, "decision": 30})


def test_the_shipped_policies_are_fully_covered(rss, monkeypatch):
    monkeypatch.chdir(ROOT)
    status, output = rss("test", "fixtures/golden", "rss/hooks", "--fail-under", "100")
    assert status == 0, output
    for path in Path("rss").rglob("*.rss"):
        assert (f"\n{path} " in output) == (path.parent.name not in ("std", "rules") and path.stem != "events")


SIDES = """pub fn run(context: map) -> bool {
    let a: bool = context.a;
    let b: bool = context.b;
    let both = a && b;
    if !(a || (b && both)) => { true } else => { false }
}"""


def test_each_side_of_and_and_or_is_a_branch(rss):
    write("p.rss", SIDES)
    write("c.jsonl", {"policy": "p.rss"}, {"context": {"a": True, "b": True}, "decision": False})
    output = rss("test", "c.jsonl", "--coverage")[1]
    assert [line[6:] for line in output.splitlines() if line.startswith("p.rss:")] == [
        "4: never false: a",
        "4: never false: b",
        *("5: never false: a", "5: never false: b", "5: never false: both", "5: never true: b", "5: never true: both"),
    ]
    assert " 3/10 " in output


def test_the_standard_library_is_left_out_and_files_can_be_chosen(rss):
    def measured(*options):
        report = json.JSONDecoder().raw_decode(rss("test", "c.jsonl", "--json", *options)[1])[0]
        return [Path(file["path"]).as_posix() for file in report["coverage"]["files"]]

    write("lib/own.rss", "pub fn n() -> int { 1 }")
    write("p.rss", 'use std::read; use lib::own;\npub fn run(c: map) -> int { read::int(c, "n") + own::n() }')
    write("c.jsonl", {"policy": "p.rss"}, {"context": {}, "decision": 1})
    assert measured("--coverage") == ["lib/own.rss", "p.rss"]
    shutil.copytree(ROOT / "rss/std", "std")
    assert measured("--coverage") == measured("--include", ".") == ["lib/own.rss", "p.rss"]
    assert measured("--include", "lib") == ["lib/own.rss"]
    assert measured("--include", "p.rss", "--include", "std") == ["p.rss", "std/read.rss"]
    assert rss("test", "c.jsonl", "--include", "lbi", "--fail-under", "100")[0] == 2


def test_what_was_missed_is_listed(rss):
    assert rss("test", "c.jsonl", "--coverage") == (
        0,
        """2 passed

lib.rss:2: never true: (n == 0)
lib.rss:3: never ran
p.rss:4: never true: total > 5
p.rss:5: never ran
p.rss:10: never ran

                     lines           branches
lib.rss         2/3  66.6%         3/4    75%
p.rss           6/8    75%         3/5    60%
total          8/11  72.7%         6/9  66.6%
""",
    )


def test_an_arm_is_named_where_others_on_its_line_ran(rss):
    write("m.rss", 'pub fn run(context: map) -> int { match context["n"] { 3 => 10, 4 => 0, _ => 30 } }')
    assert "m.rss:1: never matched: 4\n" in rss("test", "m.rss", "c.jsonl", "--coverage")[1]


def test_the_threshold(rss):
    assert rss("test", "c.jsonl", "--fail-under", "66")[0] == 0
    status, output = rss("test", "c.jsonl", "--fail-under", "70")
    assert (status, output.splitlines()[-1]) == (1, "branch coverage of 66.6% is under 70%")


def test_policies_that_share_a_library_add_to_its_counts(rss):
    write("other/q.rss", "use super::lib;\npub fn run(context: map) -> int { lib::sign(0) }")
    write("other/c.json", {"policy": "q.rss", "context": {}, "decision": 0})
    assert "lib.rss             3/3   100%         4/4   100%" in rss("test", ".", "--coverage")[1]


def test_a_line_that_fails_has_run(rss):
    write("f.rss", 'pub fn run(context: map) -> int {\n  context["x"]\n}')
    write("f.json", {"context": {}, "error": "key_not_found"})
    assert rss("test", "f.rss", "f.json", "--fail-under", "100")[0] == 0


def test_lcov(rss):
    rss("test", "c.jsonl", "--lcov", "out/lcov.info")
    assert " ".join(Path("out/lcov.info").read_text().split()) == (
        "SF:lib.rss BRDA:2,0,0,1 BRDA:2,0,1,1 BRDA:2,1,0,0 BRDA:2,1,1,1 BRF:4 BRH:3 "
        "DA:2,2 DA:3,0 DA:4,1 LF:3 LH:2 end_of_record "
        "SF:p.rss BRDA:4,0,0,0 BRDA:4,0,1,2 BRDA:8,1,0,1 BRDA:8,1,1,0 BRDA:8,1,2,1 BRF:5 BRH:3 "
        "DA:3,2 DA:4,2 DA:5,0 DA:7,2 DA:8,2 DA:9,1 DA:10,0 DA:11,1 LF:8 LH:6 end_of_record"
    )


def test_the_page_marks_lines_and_keeps_source_as_text(rss):
    rss("test", "c.jsonl", "--html", "c.html")
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("c.html").read_text("utf-8"))
    assert "script" not in dict(tags)
    assert POLICY.splitlines()[6] in texts
    states = {attributes.get("id"): attributes.get("class") for _, attributes in tags}
    assert [states[f"file1-{line}"] for line in (2, 3, 4, 5)] == ["", "ran", "partly", "missed"]


def test_a_report_does_not_overwrite_a_case_file(rss):
    before = Path("c.jsonl").read_bytes()
    assert rss("test", "--html", "c.jsonl", ".")[0] == 2
    assert Path("c.jsonl").read_bytes() == before
