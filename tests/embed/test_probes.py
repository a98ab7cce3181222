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
