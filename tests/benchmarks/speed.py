"""rsshost against its speed targets, as Markdown tables. Answers are compared before anything is timed.

Run as `python -m tests.benchmarks.speed [SECTION...] [-k TEXT]`. The Rust VM comes from `$RSS_REFERENCE`, and LuaJIT
and Starlark from the `bench` extra.
"""

import argparse
import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
import venv
from functools import cache, partial
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter

import rsshost
from fixtures.bench.rivals import kernels as plain_kernels
from rsshost import grammar, rss
from tests.benchmarks import rivals
from tests.benchmarks.growth import growth
from tests.benchmarks.timing import (
    agree,
    at_least,
    at_most,
    duration,
    empty_cache,
    race,
    row,
    table,
    timed,
)
from tests.reference import Reference
from tests.workloads import FOLDER, KERNELS, NEWCOMERS, POLICIES, SHIPPED, STYLES, answered, for_vm

SCRIPTS = Path(sysconfig.get_path("scripts"))
JIT_REPEATS = 10  # Calls in one top level, so that the JIT's warming up counts for little.

reference = cache(Reference)


def race_calls(name, *calls):
    agree(name, *(call() for call in calls))
    return race(*map(timed, calls))


def race_vm(workload):
    def on_vm():
        # Its time varies by half from one process to the next, so each turn gets a new one.
        reference().start()
        return workload.ask(reference(), seconds=0.1)["json_call_ns"] / 1e9

    call = workload.bound()
    agree(workload.name, call(), workload.ask(reference())["value"])
    return race(timed(call), on_vm, fewest_rounds=12)


def against_vm(title, workloads, mean):
    table(title, "work", "rsshost", "Rust VM", "times as fast", "target", "")
    ratios = []
    for workload in workloads:
        ours, theirs = race_vm(workload)
        ratios.append(theirs / ours)
        row(workload.name, duration(ours), duration(theirs), *at_least(theirs / ours, 8))
    if len(ratios) > 1:
        row("geometric mean", "", "", *at_least(geometric_mean(ratios), mean))


def policies(chosen):
    against_vm("Policies against the Rust VM", chosen(POLICIES), mean=25)


def styles(chosen):
    against_vm("Other styles against the Rust VM", chosen(STYLES), mean=16)
    against_vm("Newcomers' policies against the Rust VM", chosen(NEWCOMERS), mean=8)


def shipped(chosen):
    columns = "work", "rsshost", "LuaJIT", "Starlark", "times as fast as the faster", "target", ""
    table("Shipped policies against LuaJIT and Starlark", *columns)
    for work in chosen(SHIPPED):
        others = (partial(rival(work.path.stem), *work.arguments) for rival in (rivals.in_lua, rivals.in_starlark))
        ours, *theirs = race_calls(work.name, work.bound(), *others)
        row(work.name, duration(ours), *map(duration, theirs), *at_least(min(theirs) / ours, 2))


def python(chosen):
    table("Shipped policies against plain Python", "work", "rsshost", "Python", "times as long", "target", "")
    for work in chosen(SHIPPED):
        ours, theirs = race_calls(work.name, work.bound(), partial(rivals.in_python(work.path.stem), *work.arguments))
        target = 1.3 if work.path.stem == "main" else 1
        row(work.name, duration(ours), duration(theirs), *at_most(ours / theirs, target))


def kernels(chosen):
    table("Kernels", "work", "rsshost", "Python", "Rust VM's top-level JIT", "times as long as Python", "target", "")
    for work in chosen(KERNELS):
        calls = work.bound(), partial(getattr(plain_kernels, work.entry), *work.arguments)
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, "top_level.rss")
            statement = f"{work.entry}({json.dumps(work.arguments)[1:-1]});\n"
            script.write_text(work.path.read_text("utf-8") + statement * JIT_REPEATS, "utf-8")
            agree(work.name, *(call() for call in calls), answered(reference().ask(script, engine="jit"))["value"])
            ours, theirs, jit = race(*map(timed, calls), partial(top_level_jit, script))
        row(work.name, duration(ours), duration(theirs), duration(jit), *at_most(ours / theirs, 2.5))


def top_level_jit(script):
    return reference().ask(script, engine="jit")["top_level_ns"] / 1e9 / JIT_REPEATS


def start(chosen):
    table("Starting a process", "work", "rsshost", "`python -c pass`", "times as long", "target", "")
    script, context = rsshost.bundled("agent/main.rss"), FOLDER.parent / "agent/loop_context.json"
    with tempfile.TemporaryDirectory() as folder:
        interpreter = install(Path(folder))
        # Isolated, so that no variable keeps Python from caching its bytecode.
        run = partial(subprocess.check_output, [interpreter, "-I", SCRIPTS / "rss", "run", script, context])
        bare = partial(subprocess.check_output, [interpreter, "-I", "-c", "pass"])
        agree("rss run", json.loads(run()), rsshost.load(script).run(json.loads(context.read_bytes())))
        ours, theirs = race(timed(run), timed(bare), seconds=2)
    row("`rss run`, warm cache", duration(ours), duration(theirs), *at_most(ours / theirs, 5))


def install(folder):
    """A Python with rsshost laid out as a wheel has it: an editable install slows even `pass`, flattering the ratio."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    for package in (rsshost, grammar, rss):
        shutil.copytree(package.__path__[0], packages.joinpath(*package.__name__.split(".")), dirs_exist_ok=True)
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return Path(sysconfig.get_path("scripts", "venv", {"base": folder}), "python")


def load(chosen):
    columns = "policy", "uncached", "Rust VM's compile", "times as long", "target", "", "cached", "times as fast"
    table("Loading in a running process", *columns)
    examples = sorted(FOLDER.parents[1].glob("examples/policies/*.rss"))
    for path in chosen([*sorted(rsshost.bundled("agent").glob("*.rss")), *examples]):

        def compile_on_vm(path=path):
            return answered(reference().ask(for_vm(path.resolve())))["compile_ns"] / 1e9

        cached = timed(partial(rsshost.load, path))
        cold, warm, theirs = race(partial(load_uncached, path), cached, compile_on_vm, seconds=2, fewest_rounds=3)
        times = duration(cold), duration(theirs), *at_most(cold / theirs, 4), duration(warm)
        row(f"`{path.name}`", *times, f"{theirs / warm:.0f}")


def load_uncached(path):
    with empty_cache():
        started = perf_counter()
        rsshost.load(path)
        return perf_counter() - started


SECTIONS = {section.__name__: section for section in (policies, shipped, python, kernels, start, load, styles, growth)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; by default, all")
    parser.add_argument("-k", default="", metavar="TEXT", help="only the workloads with this in their name")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]}; choose from {', '.join(SECTIONS)}")
    for name in options.sections or SECTIONS:
        SECTIONS[name](lambda workloads: [each for each in workloads if options.k in each.name])
    if hasattr(os, "getloadavg") and os.getloadavg()[0] > os.cpu_count():
        print(
            "\nThe machine was overloaded. Calls of over a millisecond suffer most from that, which skews the ratios."
        )


if __name__ == "__main__":
    main()
