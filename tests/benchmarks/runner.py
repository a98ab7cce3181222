"""The CPU time of a runner's step as the compacted past grows, then a long session with random errors and kills.

python -m tests.benchmarks.runner [TURNS]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.agent.simulation import simulate
from tests.agent.support import chat, compactions, open_runner, says, summarise

SETTINGS = {"context_window": 8192, "max_turns": 1000}


def seconds(action, *arguments):
    start = time.process_time()
    value = action(*arguments)
    return time.process_time() - start, value


def time_turn(runner):
    """The two steps of a turn, leaving out any compaction between them."""
    sending, outcome = seconds(runner.send, "q" * 300)
    summarise(runner, outcome)
    return (sending + seconds(runner.resume, says("a" * 300))[0]) / 2


def grow(runner, turns):
    for _ in range(turns):
        time_turn(runner)


def compare(folder, turns):
    """The sessions take their timed turns alternately, so that all meet the same disk and load."""
    pasts = [turns // 40, turns // 4, turns, turns * 5]
    runners = [open_runner(folder / f"{past}.db", **SETTINGS) for past in pasts]
    for runner, past in zip(runners, pasts, strict=True):
        grow(runner, past)
    samples = zip(*[[time_turn(runner) for runner in runners] for _ in range(200)], strict=True)
    print("past turns  compactions  step (ms)  open and first step (ms)")
    for runner, past, times in zip(runners, pasts, samples, strict=True):
        count = len(compactions(runner))
        runner.close()
        start = time.process_time()
        with open_runner(folder / f"{past}.db", **SETTINGS) as reopened:
            reopened.send("hello")
            opening = time.process_time() - start
        print(f"{past:10,}  {count:11}  {statistics.median(times) * 1000:9.2f}  {opening * 1000:24.2f}")


def live_sizes():
    print("\nlive messages  step, in memory (ms)")
    with open_runner(max_turns=10**6) as runner:
        done = 0
        for live in (10, 100, 1000):
            chat(runner, live // 2 - done, size=300)
            done = live // 2 + 3
            print(f"{live:13,}  {min(time_turn(runner) for _ in range(3)) * 1000:20.2f}")


if __name__ == "__main__":
    turns = int(sys.argv[1]) if sys.argv[1:] else 2000
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), turns)
        live_sizes()
        elapsed, counts = seconds(simulate, Path(folder) / "simulation.db", turns, 0)
        print(f"\nsimulation passed in {elapsed:.1f} s of CPU")
        print(", ".join(f"{count:,} {name}" for name, count in counts.items()))
