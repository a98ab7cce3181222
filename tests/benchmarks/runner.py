"""The CPU time of a runner's step as the compacted past grows, then a long session with random errors and kills.

python -m tests.benchmarks.runner [TURNS]
"""

import asyncio
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import rsshost
from tests.agent.simulation import simulate
from tests.agent.support import calls, compactions, open_runner, result, says, summarise, texts
from tests.storage.support import check_file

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


def per_request(folder, kept_open):
    """Opening, one step and suspending, at 100 live messages. A busy service always has the database open."""
    path, times = folder / f"service-{kept_open}.db", []
    past = [{"role": ("user", "assistant")[number % 2], "content": "word " * 60} for number in range(99)]

    def reply(session):
        runner = rsshost.Runner(path, session)
        runner.resume(calls("a"))
        runner.suspend()

    def tool_result(session):
        runner = rsshost.Runner(path, session)
        runner.resume([result("a")])
        runner.suspend()

    with rsshost.Runner(path if kept_open else None, "neighbour"):
        for session in map(str, range(100)):
            with rsshost.Runner(path, session) as runner:
                runner.extend(past)
                runner.resume()
                runner.suspend()
            times.append([seconds(step, session)[0] for step in (reply, tool_result)])
    first, second = (statistics.median(each) * 1000 for each in zip(*times, strict=True))
    print(f"{'already open' if kept_open else 'closed':>12}  {first:12.2f}  {second:18.2f}")


async def many_sessions(path, count):
    async def provider(request):
        await asyncio.sleep(0.05)
        said = texts(request)
        return calls("a") if len(said) == 1 else says(f"{said[0]} {said[-1]}")

    async def session(number):
        with await asyncio.to_thread(rsshost.Runner, path, f"s{number}") as runner:
            await all_open.wait()
            outcome = await runner.achat(f"to {number}", provider, {"read": lambda path: f"from {number}"})
            assert outcome.text == f"to {number} from {number}"
            await asyncio.to_thread(runner.close)

    all_open = asyncio.Barrier(count)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    start = time.monotonic()
    await asyncio.gather(*map(session, range(count)))
    elapsed, tables = time.monotonic() - start, check_file(path)
    assert len(tables["messages"]) == 4 * count and {run["status"] for run in tables["runs"]} == {"completed"}
    print(f"\n{count:,} sessions at once, each with a tool call: {elapsed:.1f} s, and every message is stored")


if __name__ == "__main__":
    turns = int(sys.argv[1]) if sys.argv[1:] else 2000
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), turns)
        print("\n    database  a reply (ms)  a tool result (ms)  for opening, one step and suspending")
        per_request(Path(folder), kept_open=True)
        per_request(Path(folder), kept_open=False)
        asyncio.run(many_sessions(Path(folder) / "many.db", 1000))
        elapsed, counts = seconds(simulate, Path(folder) / "simulation.db", turns, 0)
        print(f"\nsimulation passed in {elapsed:.1f} s of CPU")
        print(", ".join(f"{count:,} {name}" for name, count in counts.items()))
