import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from rsshost.runtime.source import Source
from rsshost.syntax import tables, tree
from rsshost.syntax.parser import decode, parse
from rsshost.syntax.sections import sections_of
from tests.syntax.support import (
    ROOT,
    codes,
    conformance_cases,
    mutant,
    parsed,
    policies,
    shape,
    titled,
    tokens_of,
    valid_sources,
)


def test_the_grammar_has_no_conflict():
    assert tables.build(strict=True).rules


def test_saved_tables_load_without_being_built(monkeypatch, tmp_path):
    monkeypatch.setenv("RSSHOST_CACHE", str(tmp_path / "cache"))
    built = tables.load.__wrapped__()
    monkeypatch.setattr(tables, "build", None)
    assert len(tables.load.__wrapped__().rules) == len(built.rules)


def test_the_scanner_agrees_with_larks_lexer():
    text = "\n".join([*policies(), *(text for text in valid_sources() if ": :" not in text)])
    ours = [("NAME" if token.type == "MUT" else token.type, token.span.start) for token in tokens_of(text)]
    assert ours == [(token.type, token.start_pos) for token in tables.build().lex(text)]


def test_every_case_that_compiles_parses():
    for case in conformance_cases():
        if case["status"] != "compile_error":
            assert not codes(case["source"].removeprefix("\ufeff")), case["name"]


def test_each_node_lies_in_its_parent_after_its_siblings():
    for text in [*policies(), *valid_sources()]:
        for node in tree.walk(parsed(text)[0]):
            edges = [edge for child in tree.children(node) for edge in (child.span.start, child.span.end)]
            edges = [node.span.start, *edges, node.span.end]
            assert edges == sorted(edges), text


def grouped(expr):
    if isinstance(expr, tree.Binary):
        return f"({grouped(expr.left)} {expr.operator} {grouped(expr.right)})"
    if isinstance(expr, tree.Unary | tree.Closure):
        inner = tree.children(expr)[-1]
        return f"({expr.span.source.text[expr.span.start : inner.span.start]}{grouped(inner)})"
    return expr.span.text


@pytest.mark.parametrize(
    "expected",
    [
        "((a - b) - c)",
        "(a || (b && (c == (d + (e * f)))))",
        "(((((a * b) + c) < d) && e) || f)",
        "((a + (b * c)) - (d / e))",
        "((-a.b[0]) * (!c))",
        "(a + (|x| (x * (-(|| (b || c))))))",
    ],
)
def test_precedence(expected):
    assert grouped(parsed(expected.replace("(", "").replace(")", "") + ";")[0].statements[0].value) == expected


def test_threads_do_not_see_each_others_errors():
    texts = [f"let a = {'1_0 + ' * count}1;" * 20 for count in range(5)] * 8
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(codes, texts)) == [["invalid-number"] * text.count("_") for text in texts]


@pytest.mark.parametrize("seed", range(4))
def test_damaged_source_gives_a_sound_tree_and_diagnostics(seed):
    chance = random.Random(seed)
    sources = [*valid_sources(), *titled(ROOT / "tests/syntax/mistakes.txt").values()]
    for _ in range(250):
        text = mutant(chance.choice(sources), chance)
        text = text[: chance.randrange(len(text) * 8 + 1)]
        file, diagnostics = parsed(text)
        nodes = list(tree.walk(file))
        assert diagnostics or not (file.damaged or any(isinstance(node, tree.Invalid) for node in nodes)), text
        assert all(0 <= found.span.start <= found.span.end <= len(text) and str(found) for found in diagnostics), text
        assert all(isinstance(node.arms[-1].pattern, tree.Wildcard) for node in nodes if isinstance(node, tree.Match))
        assert all(node.body.value for node in nodes if isinstance(node, tree.Fn) and node.body), text


def test_a_file_from_windows_gives_the_same_tree():
    text = policies()[0]
    source, diagnostics = decode("main.rss", b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert not diagnostics and shape(parsed(source.text)[0]) == shape(parsed(text)[0])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_wide_encodings_are_named(encoding):
    source, [diagnostic] = decode("main.rss", "let a = 1;".encode(encoding))
    assert "UTF-16" in diagnostic.message and source.text == ""


def test_a_byte_that_is_not_utf8_is_pointed_at():
    _, [diagnostic] = decode("main.rss", "\ufeff// é\n".encode() + '"café";'.encode("latin-1"))
    assert str(diagnostic).startswith("main.rss:2:5: error[invalid-encoding]: the byte 0xe9 is not UTF-8")


def test_a_brace_left_open_in_a_file_without_indents_spoils_no_other_function():
    file, diagnostics = parse(Source("main.rss", "fn a() -> int { 1\nfn b() -> int { 2 }\nfn c() -> int { 3 }\n"))
    assert [found.code for found in diagnostics] == ["unclosed-bracket"] and len(file.statements) == 3


@pytest.mark.parametrize(
    "text",
    [
        "fn a() -> int {\nfn b() -> int { 1 }\nb()\n}\n",
        'let a = "\nfn b() = 1;\n";\n',
        "/*\nfn a() = 1; // */\nfn b() = 1;\n",
        "pub\nfn a() = 1;\n",
        "  pub // Why.\nfn a() = 1;\n",
        "let a:\nfn (int) -> int = |n| n;\n",
        'let a = "{"; // }\n',
    ],
)
def test_no_section_starts_inside_a_statement(text):
    file, diagnostics = parse(Source("main.rss", f"{text}struct Last {{ n: int }}\n"))
    assert not diagnostics and len(file.statements) == 2
    assert sections_of(file.span.source)[-1].text.startswith("struct Last")
