import sys

import pytest

from rsshost.tools import replay
from rsshost.tools.cases.case import Header
from rsshost.tools.cases.running import Policies
from rsshost.tools.cases.selection import Selection
from rsshost.tools.inputs import UNPARSED, Document
from tests.tools.authoring import ECHO, write

POLICY = """pub fn run(context: map) -> map {
    let n: int = context["n"];
    println(n);
    if n < LIMIT => { { kind: "retry", waits: [DELAY, DELAY] } } else => { { kind: "run.failed", x: 6 / (n - BAD) } }
}"""


@pytest.fixture(autouse=True)
def policies(rss):
    for name, limit, delay, bad in ("old.rss", "5", "1", "-100"), ("new.rss", "2", "1.0", "99"):
        write(name, POLICY.replace("LIMIT", limit).replace("DELAY", delay).replace("BAD", bad))


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(replay, "BATCH_SIZE", 300)


def test_changes_are_grouped_with_their_smallest_example(rss):
    contexts = [{"n": 3, "more": "text"}, {"n": 4}, {"n": 2}, {"n": 1}, {"n": 7}, {"n": 99}, {}]
    write("c.jsonl", *({"name": f"case {index}", "context": each} for index, each in enumerate(contexts)))
    status, output = rss("diff", "old.rss", "new.rss", "c.jsonl")
    groups = output.split("\n\n")
    assert status == 1
    assert groups[0].splitlines() == [
        "retry -> run.failed: 3 cases",
        "  smallest: case 1 (c.jsonl:2)",
        '  context: {"n": 4}',
        '  was: {"kind": "retry", "waits": [1, 1]}',
        '  now: {"kind": "run.failed", "x": 0}',
    ]
    assert groups[1].startswith("retry, changed in waits[*]: 1 case")
    assert "waits[0]  was 1, now 1.0" in groups[1]
    assert groups[2].startswith("run.failed -> error[")
    assert groups[3:] == ["5 of 7 decisions changed\n"]


def test_no_change_and_no_case(rss):
    assert rss("diff", "old.rss", "old.rss", write("c.jsonl", {"n": 1})) == (0, "0 of 1 decision changed\n")
    assert rss("diff", "old.rss", "new.rss", write("c.json", [])) == (1, "no cases found\n")


def test_a_log_is_replayed_for_one_of_its_policies(rss):
    write("log.jsonl", *({"policy": f"/srv/{name}", "context": {"n": 7}} for name in ("main.rss", "session.rss")))
    assert "choose one of those with --for" in rss("diff", "old.rss", "new.rss", "log.jsonl")[1]
    assert rss("diff", "old.rss", "new.rss", "log.jsonl", "--for", "main.rss") == (
        0,
        "0 of 1 decision changed (left out 1 case for session.rss)\n",
    )


def test_workers_give_the_same_report(rss, small_batches):
    write("c.jsonl", *({"n": index % 100, "pad": "x" * (300 - index)} for index in range(300)))
    alone = rss("diff", "old.rss", "new.rss", "c.jsonl", "-j", "1")
    assert alone[1].endswith("of 300 decisions changed\n")
    assert rss("diff", "old.rss", "new.rss", "c.jsonl", "-j", "2") == alone


def test_a_worker_names_a_broken_line(rss, small_batches):
    write("c.jsonl", *[{"n": 1}] * 99, "{oops}\n", {"n": 1})
    status, output = rss("diff", "old.rss", "new.rss", "c.jsonl", "-j", "2")
    assert (status, output.startswith("error: c.jsonl:100:2: not JSON")) == (2, True)


def test_reading_stays_a_few_batches_ahead(small_batches):
    read = 0

    def documents():
        nonlocal read
        while read := read + 1:
            yield Header("endless", in_folder=False), Document(UNPARSED, "{}", "endless", read)

    policy = write("echo.rss", ECHO)
    batches = replay.Replay(Policies(), policy, policy, Selection("", set())).run(documents(), jobs=2)
    compared = sum(next(batches).cases for _ in range(50))
    batches.close()
    assert 0 < read - compared < 20


def test_the_number_of_groups_is_bounded(rss):
    write("none.rss", "pub fn run(context: map) -> map { {} }")
    write("c.jsonl", *({f"key{index}": 1} for index in range(replay.MAX_GROUPS + 50)))
    _, output = rss("diff", "none.rss", write("echo.rss", ECHO), "c.jsonl")
    assert output.startswith("other changes: 50 cases")


def test_a_terminal_gets_the_same_report(rss, monkeypatch):
    expected = rss("diff", "old.rss", "new.rss", write("c.jsonl", {"n": 3}))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert rss("diff", "old.rss", "new.rss", "c.jsonl")[1].startswith(expected[1])


@pytest.mark.parametrize(
    "lines", [[{"key": "sesame"}, {"key": ""}], [{"policy": "old.rss", "context": {"key": "sesame"}}]]
)
def test_a_search_starts_from_whatever_a_plain_diff_takes(rss, lines):
    source = 'pub fn run(context: map) -> bool {{ let key: string = context["key"]; key == "ses" + "{}" }}'
    files = write("old.rss", source.format("ame")), write("new.rss", source.format("AME")), write("c.jsonl", *lines)
    assert rss("diff", *files)[0] == 1
    status, output = rss("diff", *files, "--search", "--seconds", 2)
    assert (status, '{"key": "sesame"}' in output) == (1, True)
