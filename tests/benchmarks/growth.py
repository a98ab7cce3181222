"""Time and peak memory at one size and at ten times that: the `growth` section of `tests.benchmarks.speed`."""

import json
import re
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import NamedTuple

import rsshost
from tests import ordinary
from tests.benchmarks.timing import agree, duration, empty_cache, race, row, table
from tests.workloads import FOLDER, STYLES

ITEMS, LINES = 10_000, 500
LINEAR = 16  # The most that ten times the size may cost. Larger data also misses the processor's caches more.


class Job(NamedTuple):
    name: str
    size: int
    prepare: Callable  # From a size to the call to measure, whose answer it has checked.


def growth(chosen):
    table("Growth", "work", "size", "time", "at ten times", "ratio", "peak memory", "at ten times", "ratio", "")
    with tempfile.TemporaryDirectory() as folder:
        load = Job("load, uncached", LINES, partial(loading, Path(folder)))
        for job in chosen([*script_jobs(), *ordinary_jobs(), load]):
            row(job.name, f"{job.size:,}", *measure(job))


def measure(job):
    calls = []
    for size in (job.size, job.size * 10):
        try:
            calls.append(job.prepare(size))
        except rsshost.LimitError as error:
            time = duration(processor_time(calls[0])) if calls else ""
            return time, *[""] * 5, f"**{error.code} at {size:,}**"
    times = race(*(partial(processor_time, call) for call in calls), seconds=0.2, fewest_rounds=1)
    peaks = [peak_memory(call) for call in calls]
    slower, larger = times[1] / times[0], peaks[1] / peaks[0]
    verdict = "linear" if max(slower, larger) <= LINEAR else "**worse than linear**"
    return *map(duration, times), f"{slower:.1f}", *(f"{peak / 1e6:.2f} MB" for peak in peaks), f"{larger:.1f}", verdict


def processor_time(call):
    """These calls are too long to slip between other processes' turns, so the wall clock would count those too."""
    started = process_time()
    call()
    return process_time() - started


def peak_memory(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def script_jobs():
    script = FOLDER / "growth.rss"
    policy = rsshost.load(script)

    def prepare(entry, size):
        argument, expected = example(entry.split("_")[0], size)
        call = partial(policy.call, entry, argument)
        agree(entry, call(), expected)
        return call

    entries = re.findall(r"pub fn (\w+)", script.read_text("utf-8"))
    return [Job(entry, ITEMS, partial(prepare, entry)) for entry in entries]


def ordinary_jobs():
    def prepare(name, size):
        call = partial(ordinary.load(name).run, ordinary.items(size))
        agree(name, call(), size)
        return call

    return [Job(name, ITEMS, partial(prepare, name)) for name in ordinary.ORDINARY]


def example(kind, size):
    """The argument for this kind of function in growth.rss, and its answer."""
    match kind:
        case "string":
            return size, "ab" * size
        case "array":
            return size, list(range(size))
        case "map":
            return size, {f"k{n}": n for n in range(size)}
    document = {"rows": [{"id": n, "name": f"row {n}", "share": n / 4} for n in range(size)]}
    text = json.dumps(document, separators=(",", ":"), sort_keys=True)
    return (document, text) if kind == "encode" else (text, document)


def loading(folder, lines):
    """A file of about this many lines: renamed copies of one policy, each with its own entry."""
    model = next(workload for workload in STYLES if workload.name == "strings")
    text = model.path.read_text("utf-8")
    names = re.compile(rf"\b({'|'.join(re.findall(r'fn ([a-z_]+)', text))})(?=\()")
    script = folder / f"{lines}.rss"
    script.write_text("".join(names.sub(rf"\1_{n}", text) for n in range(round(lines / text.count("\n")))), "utf-8")

    def load():
        with empty_cache():
            return rsshost.load(script)

    agree(script.name, load().call("run_0", *model.arguments), model.bound()())
    return load
