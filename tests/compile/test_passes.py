"""No pass is needed for a right answer, and none counts on another. The pytest plugin runs these cases with all."""

import json
from functools import cache
from pathlib import Path

import pytest

import rsshost
from rsshost.compile.compiler import compile_program
from rsshost.compile.optimise import PASSES
from rsshost.embed.host import Host
from rsshost.embed.loading import checked
from tests.values import exact

GOLDEN = Path(__file__).parents[2] / "fixtures/golden"
checked_once = cache(checked)


def assert_decisions(name, passes):
    header, *cases = map(json.loads, (GOLDEN / f"{name}.jsonl").read_bytes().splitlines())
    compiled = compile_program(checked_once(str(GOLDEN / header["policy"])), limits := rsshost.Limits(), passes)
    policy = rsshost.Policy(compiled, limits, Host())
    assert cases
    for case in cases:
        assert exact(policy.run(case["context"])) == exact(case["decision"]), case["name"]


@pytest.mark.parametrize("name", sorted({path.stem for path in GOLDEN.glob("*.jsonl")} - {"storage"}))
def test_golden_cases_with_no_pass(name):
    assert_decisions(name, ())


@pytest.mark.parametrize("name", ["loop", "compact", "budget"])
@pytest.mark.parametrize("left_out", PASSES)
def test_golden_cases_without_one_pass(left_out, name):
    assert_decisions(name, set(PASSES) - {left_out})


def test_an_unknown_pass_is_refused():
    with pytest.raises(ValueError, match="inlining"):
        rsshost.load(rsshost.bundled("agent/main.rss"), passes=["inlining"])
