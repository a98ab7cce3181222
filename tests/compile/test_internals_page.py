"""Keeps docs/internals.md true."""

import re
from pathlib import Path
from textwrap import dedent

import rsshost
from rsshost import Limits
from rsshost.compile import optimise
from rsshost.compile.compiler import translate
from rsshost.compile.dump import listings
from rsshost.embed.loading import checked
from rsshost.tools.cli import main
from tests.compile.verifier import verify

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/internals.md").read_text("utf-8")


def blocks(language):
    return [dedent(text) for text in re.findall(rf"(?ms)^ *```{language}\n(.*?)^ *```", PAGE)]


def test_each_stage_of_the_example_is_as_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("limit.rss").write_text(blocks("rust")[0])
    assert len(blocks("console")) == 3
    for block in blocks("console"):
        command, _, shown = block.partition("\n")
        assert main(command.removeprefix("$ rss ").split()) == 0
        assert capsys.readouterr().out == shown, command


def test_the_table_has_every_pass():
    table = PAGE.partition("| Pass |")[2].partition("\n\n")[0]
    assert sorted(re.findall(r"(?m)^\| `(\w+)`", table)) == sorted(optimise.PASSES)


def test_the_example_pass_works(tmp_path, monkeypatch):
    exec(next(block for block in blocks("python") if "drop_ones" in block), names := {})
    monkeypatch.setitem(optimise.STEPS, "sink", names["drop_ones"])
    (path := tmp_path / "main.rss").write_text("pub fn run(n: int) -> array { [n * 1, n * 2] }")
    translate(checked(str(path)), Limits(), observe=verify)
    assert listings(checked(str(path)))[-1].text.count(" * ") == 1
    assert rsshost.load(path).run(7) == [7, 14]


def test_the_files_that_it_names_exist():
    paths = set(re.findall(r"`(\w+/[\w/.]*)`", PAGE)) - {"runtime/builtins/words.py", "compile/passes/ones.py"}
    assert paths and not [
        path for path in paths if not any((at / path).exists() for at in (ROOT, ROOT / "host/rsshost"))
    ]
