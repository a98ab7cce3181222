"""`rss prove` on fixtures/proofs, and on fixtures/hooks with and without planted bugs, over five seeds.

python -m tests.benchmarks.sessions [SEEDS]
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

from tests.benchmarks.timing import duration, row, table

FIXTURES = Path(__file__).parents[2] / "fixtures"
SEEDS = range(int(sys.argv[1]) if sys.argv[1:] else 5)
# The command has no seed of its own, since it gives the same output every time. This seeds both the search and Z3.
SEEDED = """
import random, sys
from rsshost.solve.search import searching
from rsshost.solve.symbolic import remote, smt
from rsshost.tools.cli import main
searching.Random = lambda _: random.Random({seed})
smt.Remote = lambda script: remote.Remote("(set-option :smt.random_seed {seed})" + script)
main(sys.argv[1:])
"""


def lenient(source):
    """Its first denial allows."""
    return re.sub(r'hook::deny\("[^"]*"\)\n', "hook::allow()\n", source, count=1)


def off_by_one(source):
    """A window that grants something is a millisecond too long, and one that bars something too short."""
    grants = re.search(r"!hook::is_within|has_both|at < 0|< 2", source)
    if "unspent" in source:  # Its rule is about counts alone.
        return source.replace("unspent[1:]", "unspent[0:]")
    return re.sub(r'(?<=", |>= )\d{5,}(?=\))', lambda ms: str(int(ms[0]) + (1 if grants else -1)), source, count=1)


def verdicts(*arguments, seconds):
    """All that any seed gives, and the longest time."""
    found, longest = {}, 0
    for seed in SEEDS:
        start, command = perf_counter(), [sys.executable, "-c", SEEDED.format(seed=seed), "prove", "--json"]
        output = subprocess.run([*command, *arguments, "--seconds", str(seconds)], capture_output=True, text=True)
        longest = max(longest, perf_counter() - start)
        for each in json.loads(output.stdout):
            found[" ".join([each["verdict"], *re.findall(r"\d+ steps", each.get("bounds", ""))])] = None
    return f"{', '.join(found)} ({duration(longest)})"


if __name__ == "__main__":
    table("Proving policies", "Policy", "Its rules")
    for policy in sorted(FIXTURES.glob("proofs/*.rss")):
        row(policy.stem, verdicts(policy, policy.parent / "rules" / policy.name, seconds=10))
    table("Proving sessions", "Hook", "As it is", "A denial left out", "Off by one")
    with tempfile.TemporaryDirectory() as folder:
        for hook in sorted(FIXTURES.glob("hooks/*.rss")):
            rules, bugs = hook.parent / "rules" / hook.name, []
            for plant in lenient, off_by_one:
                Path(folder, hook.name).write_text(plant(hook.read_text()))
                bugs.append(verdicts("--hook", Path(folder, hook.name), rules, seconds=20))
            row(hook.stem, verdicts("--hook", hook, rules, seconds=30), *bugs)
