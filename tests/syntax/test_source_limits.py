import pytest

import rsshost
from rsshost.runtime.source import Source
from rsshost.syntax import tree
from rsshost.syntax.formatter import format_source
from rsshost.syntax.limits import MAX_CHAIN, MAX_LOOPS, MAX_SOURCE_SIZE, MAX_TREE_DEPTH
from rsshost.syntax.parser import decode
from rsshost.syntax.report import MAX_ERRORS
from tests.syntax.support import codes, parsed

NESTED = {
    "parentheses": lambda n: f"{'(' * n}1{')' * n};",
    "arrays": lambda n: f"{'[' * n}1{']' * n};",
    "maps": lambda n: f"{'{a: ' * n}1{'}' * n};",
    "calls": lambda n: f"fn f(a: int) -> int {{ a }} {'f(' * n}1{')' * n};",
    "prefixes": lambda n: f"{'!' * n}true;",
    "postfixes": lambda n: f"let a = [1]; a{'[:]' * n};",
    "closures": lambda n: f"{'|| ' * n}1;",
    "blocks": lambda n: f"{'if true { ' * n}1;{' }' * n}",
    "matches": lambda n: f"{'match 1 { _ => ' * n}1{' }' * n};",
    "types": lambda n: f"let a: int{'[]' * (n - 1)} = [];",
}


@pytest.mark.parametrize("name", NESTED)
def test_nesting(name, load_source):
    text = NESTED[name](MAX_TREE_DEPTH)
    assert load_source(format_source(Source("main.rss", text))).path == "main.rss"
    assert codes(NESTED[name](MAX_TREE_DEPTH + 1)) == ["too-deep"]
    file, diagnostics = parsed(NESTED[name](5000))
    assert [found.code for found in diagnostics] == ["too-deep"] and len(list(tree.walk(file))) < 20


def test_operators_in_a_row(load_source):
    text = f"1{' + 1' * MAX_CHAIN};"
    assert load_source(format_source(Source("main.rss", text))).value == MAX_CHAIN + 1
    assert codes(f"1 + {text}") == ["chain-too-long"]
    assert codes(f"({text[:-1]}) + 1 + 1;") == ["chain-too-long"]


def test_nested_loops(load_source):
    def loops(count, inner=""):
        return "for i in 0..1 { " * count + inner + " }" * count

    assert load_source(loops(MAX_LOOPS, "7;")).value == 7
    assert codes("while a{" * (MAX_LOOPS + 1) + "}" * (MAX_LOOPS + 1)) == ["too-many-loops"]
    assert codes(loops(MAX_LOOPS, f"fn f() -> int {{ {loops(MAX_LOOPS)} 1 }}")) == []


def test_else_if_chains_and_arms_are_flat():
    assert codes(f"if a {{}}{' else if a {}' * 3000} match a {{ {'1 => 1, ' * 3000}_ => 0 }};") == []


def test_source_size():
    assert decode("main.rss", b" " * MAX_SOURCE_SIZE)[1] == [] and codes(" " * MAX_SOURCE_SIZE) == []
    assert decode("main.rss", b" " * (MAX_SOURCE_SIZE + 1))[1][0].code == "source-too-large"
    assert codes(" " * (MAX_SOURCE_SIZE + 1)) == ["source-too-large"]


def test_long_numbers():
    assert codes(f"{'9' * 5000}; 0x{'f' * 5000}; {'1_' * 5000};") == ["int-too-large"] * 2 + ["invalid-number"]
    assert parsed(f"{'0' * 5000}7;")[0].statements[0].value.value == 7


@pytest.mark.parametrize("mistake", ["1_0;", "n++;"])
def test_errors(mistake):
    assert "too-many-errors" not in codes(mistake * MAX_ERRORS)
    assert codes(mistake * (MAX_ERRORS + 50))[MAX_ERRORS:] == ["too-many-errors"]


def test_cr_line_ends_run_and_count_as_lines(load_source):
    assert load_source('let s = "a\rb";\r/* note */\rs; // one\r// two\r').value == "a\rb"
    with pytest.raises(rsshost.CompileError, match=r"main.rss:3:1: .*\n   3 . nope;\n"):
        load_source("1;\r2;\rnope;\r3;")


@pytest.mark.parametrize("end", ["", "\r", "\n"])
def test_a_comment_that_would_hide_the_rest_of_a_cr_file_is_refused(load_source, end):
    with pytest.raises(rsshost.CompileError, match=r"main.rss:4:3: error.cr-line-ends.: the file's lines end in CR"):
        load_source("1;\r// one\r// two\r  2;" + end)
