"""Steps and values are the same whoever is watching."""

import sys
from functools import partial

import pytest

import rsshost
from rsshost.embed.probes import load_probed
from rsshost.runtime.limits import Meter
from rsshost.syntax import tree
from rsshost.tools.coverage.measure import Coverage
from tests import ordinary
from tests.embed.watching import Watching

LOOPS = ["a struct rebuilt by a helper", "a field joined", "a field of a shared variable", "a queue", "groups"]
ITEMS = ordinary.items(60)


@pytest.fixture
def steps_of(monkeypatch):
    """The steps of the first call that an action makes."""
    meters = []
    monkeypatch.setattr(Meter, "__init__", lambda meter: meters.append(meter), raising=False)

    def measure(action):
        meters.clear()
        action()
        return meters[0].limits.steps - meters[0].steps

    return measure


@pytest.mark.parametrize("name", LOOPS)
def test_a_tracer_that_keeps_every_local_changes_no_step(name, steps_of):
    policy, kept = ordinary.load(name), []

    def trace(frame, *_):
        kept.append(dict(frame.f_locals))
        return trace

    def traced():
        earlier = sys.gettrace()
        sys.settrace(trace)
        try:
            assert policy.run(ITEMS) == len(ITEMS)
        finally:
            sys.settrace(earlier)

    assert steps_of(traced) == steps_of(partial(policy.run, ITEMS)) and kept


def test_steps_are_the_same_on_every_python(steps_of, snapshot):
    assert {name: steps_of(partial(ordinary.load(name).run, ITEMS)) for name in LOOPS} == snapshot


def watch_all(path, **options):
    return load_probed(path, Watching(tree.Node), **options)


@pytest.mark.parametrize("load", [lambda *args, **options: Coverage().load(*args, **options), watch_all])
@pytest.mark.parametrize("name", LOOPS[::3])
def test_a_watched_call_needs_exactly_the_same_limit(name, load, steps_of, tmp_path):
    (path := tmp_path / "main.rss").write_text(ordinary.source(name), "utf-8")
    needed = steps_of(partial(rsshost.load(path, limits=rsshost.Limits(steps=10**6)).run, ITEMS))
    assert load(path, limits=rsshost.Limits(steps=needed)).run(ITEMS) == len(ITEMS)
    with pytest.raises(rsshost.LimitError):
        load(path, limits=rsshost.Limits(steps=needed - 1)).run(ITEMS)


def test_a_watched_call_prints_and_calls_the_host_once(tmp_path):
    (path := tmp_path / "main.rss").write_text("fn ask() -> int; pub fn run() -> int { print(ask()); ask() + 10 }")
    answers, printed, seen = iter([1, 2]), [], []
    policy = load_probed(
        path,
        Watching(tree.Binary, lambda _, value: seen.append(value)),
        functions={"ask": lambda: next(answers)},
        on_print=printed.append,
    )
    assert (policy.call("run"), printed, seen) == (12, ["1"], [12])
