"""How long careless scripts run, and how much memory they take, before the default limits stop them.

Run `python -m tests.benchmarks.limits [WORD...]`. Each script runs in a process of its own, off the main thread.
"""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import rsshost
from tests.careless import CARELESS, REAL_WORK, context, load

SECONDS, MEGABYTES = 5, 512


def measure(name):
    policy = load((CARELESS | REAL_WORK)[name])
    given, start = context(100_000 if "linear" in name else 2_000), time.perf_counter()
    with ThreadPoolExecutor() as pool:
        error = pool.submit(policy.run, given).exception()
    outcome = error.code if isinstance(error, rsshost.ScriptError) else repr(error) if error else "finished"
    return outcome, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    print("| script | outcome | seconds | peak MB | |\n|---|---|---|---|---|")
    for name in CARELESS | REAL_WORK:
        if all(word in name for word in sys.argv[1:]):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                outcome, seconds, megabytes = pool.apply(measure, [name])
            expected = outcome == "finished" if name in REAL_WORK else outcome.endswith("_limit")
            verdict = "" if expected and seconds <= SECONDS and megabytes <= MEGABYTES else "missed"
            print(f"| {name} | {outcome} | {seconds:.1f} | {megabytes:.0f} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
