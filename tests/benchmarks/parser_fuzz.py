"""Compares which mutants of the conformance sources we and the Rust VM accept.

RSS_REFERENCE=... python -m tests.benchmarks.parser_fuzz [COUNT [SEED]]
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from rsshost.checker.analyse import check
from tests.reference import Reference
from tests.syntax.support import codes, conformance_cases, mutant


def main(count=20_000, seed=0):
    reference, chance, tally = Reference(), random.Random(seed), Counter()
    sources = [case["source"] for case in conformance_cases() if "files" not in case and case["status"] == "ok"]
    sources = [source for source in sources if not source.startswith("\ufeff")]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "main.rss")
        for _ in range(count):
            text = mutant(chance.choice(sources), chance)
            path.write_bytes(text.encode())
            ours = [found.code for found in check(str(path)) if found.severity == "error"]
            reply = reference.ask(path, fuel=100_000)
            if bool(ours) == (reply["status"] == "compile_error"):
                tally["both reject" if ours else "both accept"] += 1
                continue
            verdict = "our parser rejects" if codes(text) else "our checker rejects" if ours else "only the VM rejects"
            tally[verdict] += 1
            print(f"=== {verdict}: {ours or reply['error'][:200]!r}\n{text}", flush=True)
    print(dict(tally))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
