"""The verifier refuses broken statements. `test_generated_code.py` runs it on every conformance case and policy."""

from random import Random

import pytest

import rsshost
from rsshost.compile import ops, optimise
from rsshost.compile.compiler import translate
from rsshost.compile.domain import UNKNOWN
from rsshost.compile.ir import BREAK, ONE, Const, If, IRFunction, Let, Loop, Var, flatten, rewrite
from rsshost.embed.loading import checked
from rsshost.runtime.errors import Frame
from rsshost.runtime.source import Source, Span
from tests.compile.verifier import InvalidIR, verify
from tests.differential.aliases import aliasing
from tests.differential.outcomes import save
from tests.differential.programs import generate

SITE = (Frame("f", Span(Source("main.rss", "x"), 0, 1)),)
GIVEN, X, RESULT = Var(name="given"), Var(name="x"), Var()


def let(target, op, *args, site=SITE, **marks):
    return Let(target, op, args, site, **marks)


def nested_loops(count):
    return [Loop([*nested_loops(count - 1), BREAK])] if count else []


END = let(RESULT, ops.MOVE, GIVEN)
GIVE_UP = let(X, ops.MOVE, GIVEN, last_uses=(GIVEN,))
BROKEN = [
    ("do not fit `add left right`", [let(X, ops.ADD, GIVEN), END]),
    ("do not fit `not test`", [let(X, ops.NOT, GIVEN, GIVEN), END]),
    ("do not fit `is value KINDS`", [let(X, ops.IS, GIVEN, GIVEN), END]),
    ("in place", [let(X, ops.APPEND, GIVEN, ONE), END]),
    ("leaves out an operand", [let(X, ops.ADD, GIVEN, ONE, proved=(UNKNOWN,)), END]),
    ("a cost is left", [let(None, ops.COST, ONE), END]),
    ("do not fit the function", [let(X, ops.CALL, Const(IRFunction({Var(): UNKNOWN})), ONE, GIVEN), END]),
    ("has no site", [let(X, ops.INDEX, GIVEN, ONE, site=()), END]),
    ("outside any loop", [END, If(GIVEN, [BREAK], [])]),
    ("nested more than 20", [*nested_loops(21), END]),
    ("nothing sets the result", []),
    ("read before", [let(RESULT, ops.MOVE, X), let(X, ops.MOVE, ONE)]),
    ("read before", [If(GIVEN, [let(X, ops.MOVE, ONE)], [let(RESULT, ops.MOVE, X)])]),
    ("read before", [If(X, [END], [])]),
    ("read before", [Loop([END], (Var(), X))]),
    ("after its last use", [GIVE_UP, END]),
    ("after its last use", [Loop([GIVE_UP, If(X, [BREAK], [])]), let(RESULT, ops.MOVE, X)]),
]


@pytest.mark.parametrize(("rule", "body"), BROKEN, ids=[rule for rule, _ in BROKEN])
def test_a_broken_rule_is_named(rule, body):
    with pytest.raises(InvalidIR, match=f"^after prune, .*{rule}"):
        verify("prune", IRFunction({GIVEN: UNKNOWN}, body, RESULT))


def test_a_faulty_pass_is_caught_where_it_runs(monkeypatch):
    def drop_reads(function):
        function.body = rewrite(
            function.body, lambda block: [each for each in block if getattr(each, "op", None) is not ops.GET]
        )

    monkeypatch.setitem(optimise.STEPS, "sink", drop_reads)
    with pytest.raises(InvalidIR, match=r"^after sink, a variable is read before .*, at `\S+ = \w+ "):
        translate(checked(str(rsshost.bundled("agent/main.rss"))), rsshost.Limits(), observe=verify)


@pytest.mark.parametrize("write", [generate, aliasing])
def test_generated_programs_are_valid_after_every_stage(write, tmp_path):
    stages = set()

    def observe(stage, function):
        verify(stage, function)
        stages.add(stage)

    for seed in range(8):
        translate(checked(save(write(Random(seed)), tmp_path)), rsshost.Limits(), observe=observe)
    assert stages >= set(optimise.STEPS)


def test_a_branch_keeps_the_site_of_its_condition_through_every_pass(tmp_path):
    (tmp_path / "main.rss").write_text("""
        fn sign(n: int) -> int { if n < 0 => { -1 } else => { 1 } }
        pub fn run(n: int) -> int { let mut sum = 0; while n > sum { sum += sign(sum * n); } sum }""")
    final = {}
    translate(checked(str(tmp_path / "main.rss")), rsshost.Limits(), observe=lambda _, f: final.update({f.name: f}))
    sites = [each.site for each in flatten(final["run (entry)"].body) if isinstance(each, If) and each.site]
    assert [[frame.span.text for frame in site] for site in sites] == [["n > sum"], ["n < 0", "sign(sum * n)"]]
