import subprocess
import sys

import pytest

from rsshost.embed.probes import load_probed
from rsshost.syntax import tree
from tests.embed.watching import Watching

SOURCE = """
fn push(items: array, item: int) -> array { items[items.length] = item; items }
pub fn run(n: int) -> int {
    let mut text = "";
    let mut items: array = [];
    for i in 0..n { text = text + "ab"; items = push(items, i); }
    text.length + items.length
}
"""


@pytest.mark.parametrize("probed", [tree.Statement, tree.Node])
def test_probes_keep_a_linear_policy_within_its_limits(probed, tmp_path):
    (tmp_path / "main.rss").write_text(SOURCE)
    seen = set()
    policy = load_probed(tmp_path / "main.rss", Watching(probed, lambda text, value: seen.add(text)))
    assert policy.run(30_000) == 90_000
    assert "items[items.length] = item;" in seen


def test_a_cached_build_serves_only_the_same_sources_and_probes(tmp_path):
    def seen(kind):
        texts = []
        load_probed(tmp_path / "main.rss", Watching(kind, lambda text, value: texts.append((text, value)))).call("run")
        return texts

    (tmp_path / "main.rss").write_text("use other; pub fn run() -> int { other::n() + 10 }")
    for n in 1, 2, 1:
        (tmp_path / "other.rss").write_text(f"pub fn n() -> int {{ {n} }}")
        assert seen(tree.Binary) == seen(tree.Binary) == [("other::n() + 10", n + 10)]
        assert seen(tree.Call) == [("other::n()", n)]


@pytest.mark.parametrize("command", [["explain", "-k", "a"], ["test", "--coverage"]])
def test_an_unchanged_policy_is_watched_alike_without_the_compiler(command, tmp_path):
    (tmp_path / "main.rss").write_text(
        "struct Node { size: int, next: Node? } pub fn run(node: Node) -> bool { node?.next?.size.unwrap_or(0) > 1 }"
    )
    (tmp_path / "cases.json").write_text('{"name": "a", "context": {"size": 1, "nxt": {}}, "decision": false}')
    call = [sys.executable, "-X", "importtime", "-m", "rsshost", command[0], "main.rss", "cases.json", *command[1:]]
    cold, warm = (subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, check=True) for _ in range(2))
    assert cold.stdout == warm.stdout != ""
    for module in "rsshost.compile.compiler", "rsshost.syntax.parser":
        assert (module in cold.stderr, module in warm.stderr) == (True, False)
