"""`rss prove --hook` on fixtures/hooks, with and without planted bugs. Run as `python -m tests.benchmarks.sessions`."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from tests.benchmarks.timing import duration, row, table

HOOKS = Path(__file__).parents[2] / "fixtures/hooks"


def lenient(source):
    """Its first denial allows."""
    return re.sub(r'hook::deny\("[^"]*"\)\n', "hook::allow()\n", source, count=1)


def off_by_one(source):
    """A window that grants something is a millisecond too long, and one that bars something too short."""
    grants = re.search(r"!hook::is_within|has_both|== 0|< 2", source)
    if "unspent" in source:  # Its rule is about counts alone.
        return source.replace("unspent[1:]", "unspent[0:]")
    return re.sub(r'(?<=", )\d{5,}', lambda found: str(int(found[0]) + (1 if grants else -1)), source, count=1)


def verdict(hook, rules, seconds):
    start, command = perf_counter(), [sys.executable, "-m", "rsshost", "prove", "--hook", hook, rules]
    output = subprocess.run([*command, "--seconds", str(seconds)], capture_output=True, text=True).stdout
    return " ".join([*output.split()[:1], *re.findall(r"\d+ steps", output), f"({duration(perf_counter() - start)})"])


if __name__ == "__main__":
    table("Proving sessions", "Hook", "As it is", "A denial left out", "Off by one")
    with tempfile.TemporaryDirectory() as folder:
        for hook in sorted(HOOKS.glob("*.rss")):
            rules, bugs = HOOKS / "rules" / hook.name, []
            for plant in lenient, off_by_one:
                Path(folder, hook.name).write_text(plant(hook.read_text()))
                bugs.append(verdict(Path(folder, hook.name), rules, 20))
            row(hook.stem, verdict(hook, rules, 30), *bugs)
