import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rsshost

FIXTURES = Path(__file__).parents[2] / "fixtures/agent"
LIBRARY = "pub fn number() -> int { %d }"


@pytest.mark.parametrize(("policy", "context"), [("main", "loop"), ("compact", "compaction")])
def test_the_fixture_decisions(policy, context, snapshot):
    given = json.loads((FIXTURES / f"{context}_context.json").read_bytes())
    assert rsshost.load(rsshost.bundled(f"agent/{policy}.rss")).run(given) == snapshot


def test_an_unknown_bundled_name_lists_the_known_ones():
    with pytest.raises(FileNotFoundError, match=r"agent/main\.rss"):
        rsshost.bundled("main.rss")


FAILURES = {
    "key": "fn limit(config: map) -> int {\n    config.max_turn\n}\npub fn run(c: map) -> int { 1 + limit(c) }",
    "index": "pub fn run(c: map) -> int { let rows: array = c.rows; rows[2] }",
    "operand": "pub fn run(c: map) -> bool { let n: int = c.name; n < 3 }",
    "operands": "pub fn run(c: map) -> int { c.name + c.max_turns }",
    "argument": "fn twice(n: int) -> int { n * 2 }\npub fn run(c: map) -> int { twice(c.name) }",
    "result": "pub fn run(c: map) -> map { c.rows }",
    "division": "pub fn run(c: map) -> int { let share = |n| 10 / n; share(c.length - 3) }",
    "function value": "fn f(n: int) -> int { 1 / n }\npub fn run(c: map) -> int { let fs = [f]; let g = fs[0]; g(0) }",
    "recursion": "fn down(n: int) -> int { down(n + 1) }\npub fn run(c: map) -> int { down(0) }",
    "context": "pub fn run(c: array) -> int { 1 }",
    "count": "pub fn run() -> int { 1 }",
    "entry": "fn run(c: map) -> int { 1 }\npub fn decide(c: map) -> int { 1 }",
}


@pytest.mark.parametrize("name", FAILURES)
def test_error_messages(name, load_source, snapshot):
    messages = set()
    for passes in (None, ()):
        with pytest.raises((rsshost.ScriptError, rsshost.CompileError)) as caught:
            load_source(FAILURES[name], passes=passes).run({"max_turns": 3, "rows": [1], "name": "Ada"})
        messages |= {str(caught.value), str(pickle.loads(pickle.dumps(caught.value)))}
    assert "\n\nAND\n\n".join(messages) == snapshot


def test_threads_share_a_policy(load_source):
    policy = load_source("""
        let mut total = 0;
        fn count(n: int) -> int { total += n; total }
        pub fn run(n: int) -> int { for i in 0..20000 { count(n); } count(0) }
    """)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(policy.run, range(16))) == [20000 * n for n in range(16)]


def test_a_pickle_carries_the_sources(load_source, tmp_path):
    files = {"library.rss": LIBRARY % 7}
    policy = load_source("use library; pub fn run(c: map) -> int { number() }", files, limits=rsshost.Limits(depth=9))
    data = pickle.dumps(policy)
    for name in ("main.rss", "library.rss"):
        (tmp_path / name).unlink()
    restored = pickle.loads(data)
    assert (restored.run({}), restored.limits.depth, restored.digest) == (7, 9, policy.digest)


def test_cached_code_follows_every_source(load_source):
    first, second = (load_source("use library; number();", {"library.rss": LIBRARY % n}) for n in (1, 2))
    assert (first.value, second.value) == (1, 2)
    assert first.digest != second.digest


def test_cached_code_notices_a_file_that_appears(load_source):
    source, functions = "use library; library::number();", {"library::number": lambda: 1}
    assert load_source(source, functions=functions).value == 1
    assert load_source(source, {"library.rss": LIBRARY % 2}, functions=functions).value == 2


def test_cached_code_and_pickles_follow_a_linked_policy(tmp_path):
    link, pickles = tmp_path / "current.rss", []
    for number in (1, 2):
        (folder := tmp_path / str(number)).mkdir()
        (folder / "main.rss").write_text("use library; number();")
        (folder / "library.rss").write_text(LIBRARY % number)
        link.symlink_to(folder / "main.rss")
        policy = rsshost.load(link)
        assert policy.value == number
        pickles.append(pickle.dumps(policy))
        link.unlink()
    assert [pickle.loads(data).value for data in pickles] == [1, 2]


def test_a_warm_start_imports_neither_lark_nor_the_compiler():
    script = (
        "import sys, rsshost; rsshost.load(rsshost.bundled('agent/main.rss')).run({});"
        "print(sorted({'lark', 'attrs', 'apsw', 'rsshost.compile'} & set(sys.modules)))"
    )
    runs = [subprocess.run([sys.executable, "-c", script], capture_output=True, text=True) for _ in range(2)]
    assert runs[1].stdout == "[]\n"
