from pathlib import Path

import rsshost
from tests.std import manual
from tests.std.models import MODELS, path_of
from tests.test_docs import blocks


def test_the_page_is_what_the_comments_say():
    assert manual.PAGE.read_text("utf-8") == manual.page(), "run `python -m tests.std.manual`"


def test_every_function_is_described_and_compared_with_python():
    compared = " ".join([*(f"{name}(" for name in MODELS), path_of("generic").read_text().replace("::<", "(")])
    compared += "shell::commands( shell::doubt("  # Python has nothing like them. See `test_guards.py`.
    compared += "".join(
        path.read_text() for path in Path(__file__).parents[2].glob("*/hooks/*.rss")
    )  # With their cases.
    for module, source in manual.SOURCES.items():
        assert f"[{module}](#{module})" in manual.page()
        for signature, text, _ in manual.functions(source):
            assert text and f"{module}::{signature.split('(')[0].split('<')[0]}(" in compared, signature


def test_the_examples_in_comments_are_true(load_source):
    truths = load_source(manual.examples_program("[{}];")).value
    assert dict(zip(manual.EXAMPLES, truths, strict=True)) == dict.fromkeys(manual.EXAMPLES, True)


def test_the_opening_example_works(load_source):
    policy = load_source(blocks("docs/library.md", "rust")[0])
    assert [policy.run({"path": path})["allowed"] for path in ("a.py", "../app2", "b/.env", 1)] == [1, 0, 0, 0]
    assert rsshost.check("main.rss") == []
