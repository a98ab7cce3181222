"""What an author reads: the messages, and the page that lists their codes."""

import re
from pathlib import Path

import pytest

import rsshost
from rsshost.checker import linking
from tests.checker.support import analysed, codes
from tests.syntax.support import ROOT, titled

MISTAKES = titled(Path(__file__).with_name("mistakes.txt"))
DOCS = (ROOT / "docs/diagnostics.md").read_text("utf-8")


@pytest.mark.parametrize("title", MISTAKES)
def test_mistake(title, snapshot):
    assert "\n\n".join(map(str, analysed(MISTAKES[title]).diagnostics)) == snapshot


def test_the_docs_list_every_code_and_no_other():
    rows = re.findall(r"(?m)^\| (`[a-z].*?) \|", DOCS)
    documented = {code for row in rows for code in re.findall(r"`([a-z-]+)`", row)}
    sources = [path.read_text("utf-8") for path in (ROOT / "host/rsshost").rglob("*.py")]
    raised = r'(?:error|warn|refuse|Diagnostic)\(\s*"([a-z-]+)"'
    examples = [*MISTAKES.values(), *titled(ROOT / "tests/syntax/mistakes.txt").values()]
    used = {code for text in sources for code in re.findall(raised, text) if "-" in code}
    assert used.union(*map(codes, examples)) <= documented
    assert [code for code in documented if not any(f'"{code}"' in text for text in sources)] == []


def test_the_example_in_the_docs():
    [diagnostic] = analysed("pub fn run(ctx: map) -> int {\n    ctx.config.base\n}").diagnostics
    assert str(diagnostic) in DOCS


def test_a_missing_extra_is_reported_once_at_its_use(monkeypatch):
    def members(namespace, real=linking.members):
        if namespace == "re":
            raise ImportError("install the extra")
        return real(namespace)

    monkeypatch.setattr(linking, "members", members)
    [diagnostic] = analysed('use re;\nlet found = re::match("a", "b");').diagnostics
    assert (diagnostic.code, diagnostic.message, diagnostic.span.text) == ("missing-extra", "install the extra", "re")


def test_lost_source_causes_no_further_errors():
    assert codes("use self::lib;\nlet n = helper(1) + lib::other();\n--- lib.rss\npub fn 7 = = ;") == [
        "unexpected-token"
    ]


def test_check_takes_a_path_and_raises_for_a_missing_one(tmp_path):
    (tmp_path / "a.rss").write_text("use clock;\nclock::now();")
    assert [found.code for found in rsshost.check(tmp_path / "a.rss")] == ["missing-host-function"]
    assert rsshost.check(tmp_path / "a.rss", functions=["clock::now"]) == []
    with pytest.raises(FileNotFoundError):
        rsshost.check(tmp_path / "b.rss")
