"""Times the authors' commands as a user meets them, start-up included: python -m tests.benchmarks.tools"""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from rsshost.tools.cases.reading import read_cases

ROOT = Path(__file__).parents[2]
LOOP = ROOT / "rss/agent/main.rss"


def measure(label, *arguments, status=0):
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "rsshost", *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, ended, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ended)
    assert process.returncode == status, arguments
    seconds, processor = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    if label:
        print(f"{label:38} {seconds:7.2f} s {processor:7.2f} s of CPU {usage.ru_maxrss >> 10:5} MB", flush=True)


def write_cases(path, count):
    lines = [json.dumps(case.written) + "\n" for case in read_cases([str(ROOT / "fixtures/golden/loop.jsonl")])]
    with open(path, "w") as file:
        file.writelines(islice(cycle(lines), count))


def budget_context(count):
    def exchange(number):
        call = {"toolName": "read", "toolCallId": f"call-{number}", "args": "{}"}
        yield {"role": "user", "content": "q" * 200}
        yield {"role": "assistant", "delta": {"text": "a" * 80, "toolCalls": [call]}}
        yield {"role": "tool", "toolName": "read", "toolCallId": f"call-{number}", "result": "r" * 400}
        yield {"role": "assistant", "delta": {"text": "z" * 200, "toolCalls": []}}

    rows = [row for number in range(count // 4) for row in exchange(number)]
    return {"command": "cut", "rows": rows, "budget_tokens": 100_000}


def main(folder):
    measure("", "init", folder)
    changed, cases, context = folder / "agent/main.rss", folder / "cases.jsonl", folder / "context.json"
    changed.write_text(changed.read_text().replace("retry_count >= ", "retry_count + 1 >= "))
    write_cases(cases, 1000)
    measure("", "diff", LOOP, changed, cases, status=1)  # Fills the code cache.
    for count in 1000, 100_000, 1_000_000:
        write_cases(cases, count)
        if count < 1_000_000:
            measure(f"test, {count:,} cases", "test", LOOP, cases)
            measure(f"test --coverage, {count:,} cases", "test", LOOP, cases, "--coverage")
        measure(f"diff, {count:,} cases", "diff", LOOP, changed, cases, status=1)
        measure(f"diff --jobs 1, {count:,} cases", "diff", LOOP, changed, cases, "--jobs", 1, status=1)
    measure("explain, a loop context", "explain", LOOP, ROOT / "fixtures/agent/loop_context.json")
    for count in 200, 4000:
        context.write_text(json.dumps(budget_context(count)))
        measure("", "run", ROOT / "rss/agent/budget.rss", context)
        measure(f"explain, {count:,} budget rows", "explain", ROOT / "rss/agent/budget.rss", context)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
