"""Shapes that would overflow Python's own compiler if they were translated word for word."""

import re

import pytest

from rsshost import Limits, Policy
from rsshost.compile.compiler import compile_program
from rsshost.compile.passes import inline
from rsshost.embed.host import Host
from rsshost.embed.loading import checked
from rsshost.tools.cli import main

COUNT = 1100


def chain(branch):
    return " else ".join(branch.format(n=n) for n in range(COUNT))


PROGRAMS = {
    "else-if statement": "let mut r = -1; " + chain("if x == {n} {{ r = {n}; }}") + " r",
    "else-if expression": chain("if x == {n} => {{ {n} }}") + " else => { -1 }",
    "match": "match x { " + "".join(f"{n} => {n}, " for n in range(COUNT)) + "_ => -1 }",
    "sum": "x" + " + x - x" * (COUNT // 2),
    "sum in range": "let y = x % 2; x" + " + y - y" * (COUNT // 2),
    "conjunction": "if " + " && ".join(f"x != -{n}" for n in range(COUNT)) + " => { x } else => { -1 }",
    "text": '("" + x' + ' + "a"' * COUNT + f").length - 4 - {COUNT} + x",
    "lets": "let v0 = x; " + "".join(f"let v{n + 1} = v{n} + 0; " for n in range(COUNT)) + f"v{COUNT}",
    "20 loops": "let mut r = 0; " + "".join(f"for i{n} in 0..1 {{ " for n in range(20)) + "r += x;" + "}" * 20 + " r",
    "60 ifs": "let mut r = 0; " + "".join(f"if x > {n} {{ " for n in range(60)) + "r = x;" + "}" * 60 + " r",
    "nested chains": "let mut r = 0; " + ("if x == 0 { r = 0; } else " * 35 + "{ ") * 32 + "r = x;" + "}" * 32 + " r",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_long_body(name):
    program = checked("main.rss", read=lambda _: f"pub fn run(x: int) -> int {{ {PROGRAMS[name]} }}".encode())
    for passes in None, ():
        assert Policy(compile_program(program, Limits(), passes), Limits(), Host()).run(1023) == 1023


@pytest.mark.parametrize(
    ("count", "body"),
    [(1000, "{next}(x)"), (40, "let mut r = 0; for i in 0..1 {{ for j in 0..1 {{ r = {next}(x); }} }} r")],
    ids=["calls", "calls in loops"],
)
def test_a_long_chain_of_calls(count, body, load_source):
    functions = "".join(f"fn f{n}(x: int) -> int {{ {body.format(next=f'f{n + 1}')} }}\n" for n in range(count))
    assert load_source(f"{functions} fn f{count}(x: int) -> int {{ x }} f0(5);").value == 5


@pytest.mark.parametrize(("large", "calls_left"), [(10**6, []), (0, ["looping", "once"])])
def test_a_large_program_is_inlined_only_where_a_loop_leads(large, calls_left, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(inline, "LARGE_PROGRAM_SIZE", large)
    (tmp_path / "p.rss").write_text("""fn once(n: int) -> int { n * 3 }
        fn inner(n: int) -> int { n * 5 }
        fn each(n: int) -> int { inner(n) }
        fn looping(n: int) -> int { let mut sum = 0; for i in 0..n { sum += each(i); } sum }
        fn outer(n: int) -> int { once(n) + looping(n) }
        pub fn run(n: int) -> int { outer(n) }""")
    assert main(["dump", str(tmp_path / "p.rss"), "--after", "prune"]) == 0
    dump = capsys.readouterr().out
    assert [
        name for name in ("each", "inner", "looping", "once") if re.search(rf"call.*\b{name}\b", dump)
    ] == calls_left
