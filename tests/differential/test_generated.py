"""Optimised code must do just what plain code does, and neither may raise an error that is not ours."""

import tempfile
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.checker.support import analysed
from tests.differential.aliases import aliasing
from tests.differential.habits import habits
from tests.differential.mutants import mutate
from tests.differential.outcomes import save, with_and_without_passes
from tests.differential.programs import generate
from tests.differential.scribbles import scribble
from tests.differential.shrink import shrink

WRITERS = {
    "programs": generate,
    "mutants": lambda random: mutate(random, generate(random)),
    "scribbles": scribble,
    "aliases": aliasing,
    "habits": habits,
}


@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=45, derandomize=True, deadline=None, database=None)
@given(random=st.randoms(use_true_random=True))
def test_optimising_changes_nothing(writer, random):
    case = WRITERS[writer](random)
    with tempfile.TemporaryDirectory() as folder:
        optimised, plain = with_and_without_passes(save(case, folder), case.contexts)
    assert optimised == plain, case.files


def errors(case):
    text = case.files["main.rss"] + "\n--- lib.rss\n" + case.files.get("lib.rss", "")
    return [diagnostic.code for diagnostic in analysed(text, lints=False).diagnostics]


def test_nearly_all_programs_are_accepted_and_many_mutants_are_not():
    cases = [generate(Random(seed), portable=seed % 2) for seed in range(60)]
    assert sum(not errors(case) for case in cases) >= 57
    assert sum(not errors(WRITERS["habits"](Random(seed))) for seed in range(10)) >= 8
    assert sum(bool(errors(mutate(Random(seed), case))) for seed, case in enumerate(cases)) >= 15


def test_shrinking_keeps_the_failure_and_little_else():
    case = scribble(Random(1))
    case.files["main.rss"] += "\nlet fixed = [1, 2 + 3]; fixed = [];"
    small = shrink(case, lambda smaller: "immutable" in errors(smaller))
    assert "immutable" in errors(small) and len(small.files["main.rss"]) < 50
