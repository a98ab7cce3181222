import json
import math
import os
import shutil
import subprocess
import sys
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import rsshost
from rsshost.agent.log import DecisionLog
from rsshost.tools import replay
from rsshost.tools.cases.reading import read_cases
from tests.agent.support import calls, open_runner, result, says
from tests.tools.authoring import ECHO, ROOT, write

LOG = Path("log.jsonl")


@pytest.fixture(autouse=True)
def echo(rss):
    return rsshost.load(write("echo.rss", ECHO))


def log(policy, *contexts, path=LOG):
    """Each by a writer of its own, as for one web request after another."""
    for context in contexts:
        with closing(DecisionLog(path)) as writer:
            writer.call("s/start", policy, context)


def conversation(turns, start=0, size=2000):
    return {
        "system": "be kind " * 500,
        "tools": [{"name": f"tool {n}", "description": "d" * 100} for n in range(20)],
        "messages": [{"role": "user", "text": f"{n} ".ljust(size, "x")} for n in range(start, turns)],
    }


def logged(path=LOG):
    return [case.context for case in read_cases([str(path)])]


def test_a_runners_log_replays_with_every_command(rss):
    for turn in range(3):
        with open_runner("a.db", decision_log=LOG, system_prompt="p" * 1000) as runner:
            runner.send(f"{turn}" * 1000)
            runner.resume(calls(f"call {turn}"))
            runner.resume([result(f"call {turn}", "r" * 1000)])
            runner.resume(says("done"))
    cases = list(read_cases([str(LOG)]))
    assert len({case.name for case in cases}) == len(cases) > 20
    assert rss("test", LOG) == (0, f"{len(cases)} passed\n")
    session = rsshost.bundled("agent/session.rss")
    assert rss("diff", session, session, LOG)[1].startswith("0 of ")
    last = [case for case in cases if case.policy.endswith("session.rss")][-1]
    assert last.written["policy_hash"] == rsshost.load(session).digest
    assert rss("explain", session, LOG, "-k", last.name)[0] == 0


SHAPES = {
    "grows": lambda turn: conversation(turn),
    "of short messages": lambda turn: conversation(10 * turn, size=10),
    "slides": lambda turn: conversation(turn, start=turn // 2),
    "ends in a changing message": lambda turn: {"messages": [*conversation(turn)["messages"], f"turn {turn}"]},
    "is a map": lambda turn: {"seen": {f"call {n}": "x" * 100 for n in range(5 * turn)}},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_log_grows_with_the_conversation(echo, shape):
    contexts = [SHAPES[shape](turn) for turn in range(120)]
    log(echo, *contexts[:60])
    half = LOG.stat().st_size
    log(echo, *contexts[60:])
    assert LOG.stat().st_size < 2.4 * half
    assert logged() == contexts


KEYS = st.sampled_from(["a", "b", "$piece", "$map", "$joined", "piece", "x" * 300, 1, None])
SCALARS = st.sampled_from([None, True, 1, 1.0, -0.0, math.nan, -math.inf, "", "é\ud800\n", "y" * 300, b"\xff" * 300])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=12)


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(VALUES, min_size=1, max_size=3))
def test_any_value_reads_back_exactly(values):
    LOG.unlink(missing_ok=True)  # The index stays, and is wrong.
    contexts = [{"value": value, "all": values} for value in values]
    log(rsshost.load(write("one.rss", "pub fn run(context: map) -> int { 1 }")), *contexts)
    assert repr(logged()) == repr(contexts)


def test_deep_values_and_the_hosts_own_types_replay(echo, rss):
    deep = "z" * 300
    for level in range(190):
        deep = [deep] if level % 2 else {"a": deep}
    log(echo, {"deep": deep}, {"rows": (OrderedDict(a="b" * 300),)})
    with pytest.raises(rsshost.ScriptError):
        log(echo, {"rows": [object()]})
    assert rss("test", LOG) == (0, "3 passed\n")


def test_a_tear_at_any_place_spoils_no_other_line(echo, rss):
    contexts = [{"messages": ["a" * 300, "b" * 300][:count]} for count in (1, 2, 2)]
    log(echo, *contexts[:2])
    whole, index = LOG.read_bytes(), Path("log.jsonl.index").read_bytes()
    for end in [*range(1, 20, 3), *range(20, len(whole), 67), len(whole) - 2]:
        LOG.write_bytes(whole[:end])
        Path("log.jsonl.index").write_bytes(index)
        log(echo, contexts[2])
        assert logged() == [*contexts[: survivors(whole, end)], contexts[2]], end


def survivors(whole, end):
    return sum(line.startswith(b'{"name"') for line in whole[: end + 1].split(b"\n")[:-1])


@pytest.mark.parametrize("context", [{}, conversation(1)])
@pytest.mark.parametrize("kept", [1, 12, 100, 250])
def test_a_line_that_was_written_straight_after_a_tear_is_kept(echo, rss, context, kept):
    log(echo, {"text": "t" * 200}, path="other.jsonl")
    log(echo, context)
    LOG.write_bytes(Path("other.jsonl").read_bytes()[:kept] + LOG.read_bytes())
    assert rss("test", LOG) == (0, "1 passed\nwarning: log.jsonl:1: left out a line of the log that is torn\n")


@pytest.mark.parametrize("context", [{"n": 1}, {"n": 1, "long": "x" * 300}])
def test_a_whole_line_with_a_mistake_is_an_error(echo, rss, context):
    log(echo, {}, context)
    LOG.write_text(LOG.read_text().replace('"n": 1', '"n" 1'))
    status, output = rss("test", LOG)
    assert (status, "not JSON" in output) == (2, True)


def test_a_log_without_its_start_says_so(echo, rss):
    log(echo, conversation(1))
    status, output = rss("test", write("tail.jsonl", LOG.read_text().splitlines(keepends=True)[-1]))
    assert (status, "give the log from its start" in output) == (2, True)


@pytest.mark.parametrize("index", [None, b"", b"not a database" * 100, "folder"])
def test_a_lost_index_only_costs_room(echo, index):
    log(echo, conversation(1))
    os.remove("log.jsonl.index")
    if index == "folder":
        os.mkdir("log.jsonl.index")
    elif index is not None:
        Path("log.jsonl.index").write_bytes(index)
    contexts = [conversation(turn) for turn in range(1, 9)]
    with closing(DecisionLog(LOG)) as writer:
        for context in contexts[1:]:
            writer.call("s", echo, context)
    assert logged() == contexts and LOG.read_text().count("be kind " * 500) <= 3


def test_a_rotated_log_stands_alone(echo):
    with closing(DecisionLog(LOG)) as writer:
        writer.call("s", echo, conversation(1))
        LOG.rename("old.jsonl")
        writer.call("s", echo, conversation(2))
    assert (logged("old.jsonl"), logged()) == ([conversation(1)], [conversation(2)])


WRITER = """
import sys, rsshost
from rsshost.agent.log import DecisionLog
policy = rsshost.load("echo.rss")
for turn in range(30):
    DecisionLog("log.jsonl").call("s", policy, {"messages": [f"{sys.argv[1]}{n}" * 9000 for n in range(turn)]})
"""


def test_processes_and_threads_share_a_log(echo, rss):
    workers = [subprocess.Popen([sys.executable, "-c", WRITER, name]) for name in "ab"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: log(echo, conversation(turn)), range(30)))
    assert [worker.wait() for worker in workers] == [0, 0]
    assert rss("test", LOG) == (0, "90 passed\n")


def test_diff_shares_a_log_among_its_workers(echo, rss, monkeypatch):
    monkeypatch.setattr(replay, "BATCH_SIZE", 3000)
    log(echo, *map(conversation, range(20)), {})
    new = write("new.rss", "pub fn run(context: map) -> map { {} }")
    assert rss("diff", "echo.rss", new, LOG, "-j", "2")[1].endswith("20 of 21 decisions changed\n")


def test_failures_host_functions_and_limits_replay(rss):
    source = """use clock; use dice; let start: int = clock::now();
    pub fn run(context: map) -> int { let n: int = context.n; let now: int = clock::now();
        if n == 1 { dice::roll(); } for i in 0..n { n + i; } now - start }"""
    ticks = iter([10, 25, 40, 50])
    functions = {"clock::now": lambda: next(ticks), "dice::roll": lambda: 1 // 0}
    policy = rsshost.load(write("p.rss", source), functions=functions, limits=rsshost.Limits(steps=5000))
    log(policy, {"n": 0})
    for context in {"n": 1}, {"n": 10_000}, {}:
        with pytest.raises(rsshost.ScriptError):
            log(policy, context)
    lines = [json.loads(line) for line in LOG.read_text().splitlines()]
    assert (lines[0]["functions"], lines[0]["decision"]) == ({"clock::now": [10, 25], "dice::roll": []}, 15)
    assert [line["error"] for line in lines[1:]] == ["host_error", "step_limit", "key_not_found"]
    assert rss("test", LOG) == (0, "4 passed\n")


def test_a_copy_of_the_project_replays_on_its_own_policies(echo, rss):
    os.makedirs("project/logs")
    log(rsshost.load(write("project/own.rss", ECHO)), conversation(1), path="project/logs/log.jsonl")
    log(echo, {}, path="project/logs/log.jsonl")
    shutil.copytree("project", "far/away")
    write("far/away/own.rss", "pub fn run(context: map) -> map { {} }")
    assert rss("test", "far/away")[1].endswith("1 passed, 1 failed\n")
    assert rss("test", "project") == (0, "2 passed\n")
    assert rss("test", "far/away", "--update")[1].endswith("1 passed, 1 updated\n")
    assert rss("test", "far/away") == (0, "2 passed\n")


def test_a_log_of_the_first_format_replays_also_after_a_tear_and_with_new_lines(rss):
    folder = ROOT / "fixtures/logs"
    old = (folder / "format-1.log").read_bytes()
    LOG.write_bytes(old[:300] + old)
    log(rsshost.load(folder / "loop.rss"), {"phase": "start"} | conversation(1))
    assert rss("test", folder / "loop.rss", LOG)[1].startswith("4 passed (left out 3 cases for session.rss)\nwarning")
    assert [
        context["messages"][0]["content"][0]["text"] for context in logged() if context.get("command") == "prepare"
    ] == ["Größe?"]


@pytest.mark.parametrize("name", ["plain", "pieces-1", "pieces-2"])
def test_logs_that_earlier_releases_wrote_replay_and_take_new_lines(rss, name):
    """Each is of three turns, with a runner for each. Commits f59fbe7, 7bff4ca and 80fb94a wrote them."""
    loop = ROOT / "fixtures/logs/loop.rss"
    shutil.copy(loop.with_name(f"{name}.log"), LOG)
    *_, prepared = (context for context in logged() if context.get("command") == "prepare")
    said = [text for turn in range(3) for text in (f"Größe {turn}? ".ljust(300, "x"), f"answer {turn}")]
    assert [message["content"][0]["text"] for message in prepared["messages"]] == said[:-1]
    decided = LOG.read_text().count('loop.rss", "policy_hash"')
    log(rsshost.load(loop), {"phase": "start", "messages": prepared["messages"]})
    status, output = rss("test", loop, LOG)
    assert (status, output.partition(" (left out")[0], decided >= 6) == (0, f"{decided + 1} passed", True)


@pytest.mark.posix
def test_the_log_is_private_even_if_it_was_there_before(echo):
    LOG.touch()
    LOG.chmod(0o666)
    log(echo, conversation(1))
    assert [path.stat().st_mode & 0o777 for path in Path().glob("log.*")] == [0o600, 0o600]


@pytest.mark.posix
def test_a_pipe_gets_each_piece_once(echo):
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        read = pool.submit(Path("pipe").read_bytes)
        with closing(DecisionLog("pipe")) as writer:
            for turn in range(40):
                writer.call("s", echo, conversation(turn))
        LOG.write_bytes(read.result())
    assert len(logged()) == 40 and LOG.read_text().count("be kind " * 500) == 1


def test_a_log_that_cannot_be_written_is_an_error(echo):
    with pytest.raises(rsshost.RunnerError, match="cannot open"):
        DecisionLog("missing/log.jsonl")
    writer = DecisionLog(LOG)
    LOG.unlink()
    LOG.mkdir()
    with pytest.raises(rsshost.RunnerError, match="cannot write") as raised:
        writer.call("s", echo, {})
    assert raised.value.code == "log_unavailable"
