"""Timing rivals side by side on a noisy machine, and printing the outcome as Markdown."""

import gc
import os
import sys
import tempfile
from contextlib import contextmanager
from time import perf_counter
from timeit import Timer
from unittest.mock import patch

from tests.values import exact

BATCH = 0.003  # Seconds.
BATCHES = 5  # In one turn, as the Rust VM's driver has it.


def agree(name, ours, *others):
    for other in others:
        if exact(other) != exact(ours):
            sys.exit(f"{name}: the answers differ\n{exact(ours):.2000}\n{exact(other):.2000}")


@contextmanager
def empty_cache():
    """Makes `load` miss the code cache. The parser's tables stay in the process."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, RSSHOST_CACHE=folder):
        yield


def timed(call):
    """A side for `race`: each turn gives the seconds that `call` takes in the best of a few short batches."""
    timer = Timer(call, setup=gc.enable)
    calls = max(1, int(BATCH / min(timer.repeat(3, 1))))
    return lambda: min(timer.repeat(BATCHES, calls)) / calls


def race(*sides, seconds=0.8, fewest_rounds=2):
    """The best time of each side. They take turns, so that a busy spell slows them all."""
    rounds, end = [], perf_counter() + seconds
    while len(rounds) < fewest_rounds or perf_counter() < end:
        rounds.append([side() for side in sides])
    return [min(times) for times in zip(*rounds, strict=True)]


def duration(seconds):
    scaled, unit = (seconds * 1e6, "µs") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{scaled:,.0f} {unit}" if scaled >= 100 else f"{scaled:.3g} {unit}"


def at_least(ratio, target):
    return f"{ratio:.2f}", f"≥ {target}", "met" if ratio >= target else "**missed**"


def at_most(ratio, target):
    return f"{ratio:.2f}", f"≤ {target}", "met" if ratio <= target else "**missed**"


def table(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)
