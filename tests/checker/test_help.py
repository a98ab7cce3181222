"""Follows the help of each diagnostic, and requires the outcome to be clean and to run."""

import re
from pathlib import Path

import pytest

import rsshost
from rsshost.checker.fixing import fix
from rsshost.syntax.advice import METHODS
from rsshost.syntax.fixes import edited
from tests.checker.support import analysed, reader

PRELUDE = """struct Call { path: string? }
pub fn f(text: string) -> int { 1 }
pub fn same(text: string) -> string { let kept = text; kept }
"""
HEAD = "pub fn run(ctx: map, table: map<int>, call: Call, xs: [int], s: string, n: int, x: float, c: bool, o: int?)"
CONTEXT = {"n": 1, "name": "a", "items": [1], "config": {"base": 1}, "keys": 1}
ARGUMENTS = [CONTEXT, {"a": 1}, {}, [2, 1], "a,b", 1, 1.5, True, 1]
TOP = re.compile(r"\^(use .*?;|.*?fn .*? \{ (?:[^{}]|\{[^{}]*\})* \}) ")
# What stands for the author's own code in a help text.
PLACEHOLDERS = "... T U a b n x default value condition key name start end map text part items item reason".split()  # noqa: SIM905


def program(line):
    return "".join(f"{top}\n" for top in TOP.findall(line)) + f"{PRELUDE}{HEAD} -> int {{\n{TOP.sub('', line)}\n0 }}"


def cures():
    lines = [line for line in Path(__file__).with_name("cures.txt").read_text().splitlines() if line[:2] != "//"]
    return {mistake: rest.splitlines() for mistake, rest in re.findall(r"(.+)\n((?:[=~>] .*\n?)+)", "\n".join(lines))}


def squeezed(text):
    return re.sub(r"\s+", " ", text)


def is_followed(code, text):
    tokens = re.findall(r"\.\.\.|\w+|\S", code)
    return re.search(r"\s*".join(".+?" if token in PLACEHOLDERS else re.escape(token) for token in tokens), text)


def assert_works(source):
    assert [str(found) for found in analysed(source).diagnostics] == []
    assert rsshost.load("main.rss", read=reader(source), on_print=len).call("run", *ARGUMENTS) == 0


@pytest.mark.parametrize(("mistake", "lines"), cures().items(), ids=range(len(cures())))
def test_the_help_leads_to_working_code(mistake, lines):
    source, cured = program(mistake), [program(line[2:]) for line in lines]
    diagnostics = analysed(source).diagnostics
    fixed = fix("main.rss", (), reader(source))[0].get("main.rss", source.encode()).decode()
    assert diagnostics
    assert squeezed(fixed) == squeezed(cured[0] if lines[0][0] == "=" else source)
    if lines[0][0] == "~":
        assert edited(source, diagnostics[0].fix.edits) == cured[0]
    for found in diagnostics if lines[0][0] == ">" else ():
        advised = [code for code in re.findall("`(.*?)`", found.help) if code != "self::"]
        assert [code for code in advised if not any(is_followed(code, one) for one in [source, *cured])] == []
    for one in cured:
        assert_works(one)


def _call_of(name):
    """A subject and arguments that suit the method, from what its advice makes of them."""
    kind, _, method = name.rpartition(".")
    code = METHODS[name]
    if "arrays::" in code or kind == "array" or method in ("pop", "iter", "enumerate", "forEach", "add", "push_back"):
        return f"xs.{method}({'|v| v > 1' if method in ('filter', 'any', 'some', 'all', 'every', 'map') else '1'})"
    if method == "join":
        return 's.join(["a"])' if kind else '["a"].join(s)'
    if kind == "string" or re.search("string_|strings::|parse", code):
        return f"s.{method}({'s, s' if '{all}' in code else 's'})"
    if "math::" in code or method in ("toFixed", "to_string", "toString"):
        return f"x.{method}(1)"
    if ("null" in code.rstrip(";") and "=" in code[4:6]) or "unwrap_or" in code:
        return f"o.{method}()"
    return f"xs.{method}(1)" if "length]" in code or "start" in code else f"table.{method}(s)"


@pytest.mark.parametrize("name", METHODS)
def test_the_advice_for_a_method_works_as_it_stands(name):
    [found] = analysed(program(f"{_call_of(name)};")).diagnostics
    code, *imports = re.findall("`(.*?)`", found.help)
    for placeholder, text in {
        "default": "0",
        "= value": "= 1",
        "start:end": "0:1",
        "...": "",
        ", U>": ", bool>",
    }.items():
        code = code.replace(placeholder, text)
    assert_works(program("".join(f"^{line} " for line in imports) + code + ";" * (code[-1] not in ";}")))


@pytest.mark.parametrize("mistake", ['ctx.items.contains("a");', 'for n in ctx.items { xs.contains("a"); }'])
def test_a_subject_of_unknown_kind_gets_the_advice_for_each(mistake):
    help = analysed(program(mistake)).diagnostics[-1].help
    assert re.findall(r"for an? (\w+), write `(?:[\w.]+\.)?([\w:<>]+)", help) == [
        ("array", "arrays::contains::<string>"),
        ("string", "string_contains"),
        ("map", "has"),
    ]


def test_the_type_of_the_elements_is_not_guessed_without_a_sign():
    help = analysed(program("for item in xs { xs.contains(item); }")).diagnostics[-1].help
    assert "`arrays::contains::<T>(xs, item)`" in help and "where T is the elements' type" in help


def test_strings_are_sorted_otherwise():
    [found] = analysed(program('let mut names = ["b", "a"]; names.sort();')).diagnostics
    assert found.help == "write `names = strings::sort(names);`, after `use std::strings;`"
    assert_works(program('^use std::strings; let mut names = ["b", "a"]; names = strings::sort(names);'))
