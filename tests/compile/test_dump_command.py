import ast

import pytest

from rsshost.tools.cli import main
from tests.compile.test_large_programs import PROGRAMS

SOURCE = "fn twice(n: int) -> int { n * 2 }\npub fn run(n: int) -> int { twice(n) }\nprint(1 / 0);"


@pytest.fixture
def dump(tmp_path, capsys):
    def run(*options, source=SOURCE):
        (tmp_path / "main.rss").write_text(source)
        return main(["dump", str(tmp_path / "main.rss"), *options]), *capsys.readouterr()

    return run


def test_by_default_it_prints_python_and_runs_nothing(dump):
    status, out, _ = dump()
    assert status == 0 and len(ast.parse(out).body) == 2 and "# run (entry)" in out


def test_one_stage_of_one_function(dump):
    _, out, _ = dump("--after", "lower", "-k", "twice")
    assert out.count("fn ") == 1 and "multiply n, 2" in out
    assert "times n, 2" in dump("--after", "prove", "-k", "twice")[1]
    assert "multiply n, 2" in dump("--after", "optimise", "-k", "twice", "--passes", "")[1]


def test_all_shows_only_the_stages_that_change_something(dump):
    stages = [line.split()[-1] for line in dump("--after", "all", "-k", "twice")[1].splitlines() if line[:2] == "=="]
    assert stages == ["lower", "prove", "prune"]


def test_mistakes_are_explained(dump, capsys):
    assert dump(source="let x = ;")[0] == 1
    status, _, error = dump("-k", "thrice")
    assert status == 2 and "no function with 'thrice'" in error
    with pytest.raises(SystemExit):
        dump("--passes", "prove,inlining")
    assert "no pass named 'inlining'" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["60 ifs", "20 loops"])
def test_deep_code_is_printed(dump, name):
    assert dump("--after", "all", source=f"pub fn run(x: int) -> int {{ {PROGRAMS[name]} }}")[0] == 0
