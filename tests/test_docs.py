import json
import re
from pathlib import Path

import pytest

import rsshost

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "fixtures/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/embedding.md", "docs/safety.md", "docs/runner.md", "docs/tools.md"]
)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    if page in ("docs/runner.md", "docs/tools.md"):
        monkeypatch.chdir(tmp_path)
    without_a_server = [block for block in blocks(page, "python") if "openai" not in block]  # tests/formats has those.
    assert without_a_server
    for block in without_a_server:
        exec(block, {"rsshost": rsshost})


def test_the_language_example_is_clean_and_works(load_source):
    policy = load_source(blocks("docs/language.md", "rust")[0])
    assert policy.run({"used": 15}) == {"kind": "warn", "note": '["soft"]'}
    assert rsshost.check("main.rss") == []


@pytest.mark.parametrize("example", blocks("docs/language.md", "rust")[1:])
def test_a_small_language_example_does_what_its_last_comment_says(example, load_source):
    try:
        outcome = f"gives {json.dumps(load_source(example).value)}"
    except rsshost.CompileError as error:
        outcome = f"error[{error.diagnostics[0].code}]"
    assert example.endswith(f"// {outcome}\n")


def test_every_run_time_code_is_listed():
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "host").rglob("*.py"))
    raised = set(re.findall(r'(?:Script|Limit)Error\(\s*"(\w+)"', sources))
    assert raised and raised <= set(re.findall(r"`(\w+)`", (ROOT / "docs/embedding.md").read_text("utf-8")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\((?!https:)(.+?)\)", prose)):
        text = (page.parent / path if path else page).read_text("utf-8")
        headings = {
            re.sub(r"[^\w -]", "", line).strip().lower().replace(" ", "-") for line in re.findall("#+ .*", text)
        }
        assert not anchor or anchor in headings, f"{path}#{anchor}"
