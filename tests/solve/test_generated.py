"""No context may contradict what is proved of a generated program. `RSS_SOLVED_PROGRAMS=200` tries more."""

import os
from collections import Counter
from random import Random

import pytest

from rsshost import CompileError
from rsshost.compile import ops
from rsshost.solve.subject import Subject
from rsshost.solve.symbolic.operators import MODELS
from tests.differential.outcomes import save
from tests.differential.programs import generate
from tests.solve import planted, planted_sessions
from tests.solve.support import contradictions


@pytest.mark.parametrize("seed", range(int(os.environ.get("RSS_SOLVED_PROGRAMS", 3))))
def test_what_really_happens_is_never_held_impossible(seed, tmp_path):
    case = generate(Random(seed))
    try:
        subject = Subject(save(case, tmp_path), {})
    except CompileError:
        pytest.skip("the checker refuses this program")
    assert [*contradictions(subject, case.contexts)] == []


def test_no_planted_witness_is_denied(tmp_path):
    verdicts = Counter(planted.verdict(seed, tmp_path) for seed in range(0, 300, 7))
    assert not verdicts["false"] and verdicts["refuted"] > 15


@pytest.mark.parametrize("seed", range(2))
def test_no_planted_session_is_denied(seed, tmp_path):
    assert planted_sessions.verdict(seed, tmp_path) != "false"


def test_a_wrong_model_would_be_noticed(tmp_path, monkeypatch):
    (tmp_path / "main.rss").write_text("pub fn run(context: map) -> int { context.n % 1234567 }")
    subject = Subject(str(tmp_path / "main.rss"), {})
    monkeypatch.setitem(MODELS, ops.REMAINDER, MODELS[ops.DIVIDE])
    assert [*contradictions(subject, [{"n": 0}, {"n": 5}])] == [{"n": 5}]
