"""Compares generated programs, and mutants of them, with the Rust VM, or with `--plain` with their unoptimised selves.

    RSS_REFERENCE=... python -m tests.differential.against_vm 20000

The first case of each kind of disagreement is made small and printed. Three kinds are the VM's own defects:

- ONLY WE ACCEPT: it refuses some sound programs. These do not fail the run.
- DIFFERENT status, where only the VM says "type mismatch": variables that share a slot there can inherit one another's
  static type. That strikes about one program in seventy, and goes away once the program has few variables.
- DIFFERENT value or stdout, where the VM has null for a captured variable: a closure with `let`s has taken its slot.
"""

import argparse
import os
import re
import sys
import tempfile
import traceback
from collections import defaultdict
from random import Random

import rsshost
from tests.differential.aliases import aliasing
from tests.differential.habits import habits
from tests.differential.mutants import mutate
from tests.differential.outcomes import outcomes, save, with_and_without_passes
from tests.differential.programs import generate
from tests.differential.scribbles import scribble
from tests.differential.shrink import shrink
from tests.reference import Reference
from tests.values import exact


def against_itself(path, case, _vm):
    optimised, plain = with_and_without_passes(path, case.contexts)
    for mine, theirs in zip(optimised, plain, strict=False):
        if different := [part for part in mine if mine[part] != theirs.get(part)]:
            if mine["status"] == theirs["status"] == "limit":
                return "same limit", None
            if theirs.get("code") == "step_limit":
                return "skipped: only plain code runs out of steps", None
            return f"DIFFERENT {different[0]}: {mine.get('code')} / {theirs.get('code')}", (mine, theirs)
    return f"same {optimised[-1]['status']}", None


def against_vm(path, case, vm):
    ours = outcomes(path, case.contexts)
    if any(outcome["status"] == "limit" for outcome in ours):
        return "skipped: past a limit", None
    for mine, context in zip(ours, [None, *case.contexts], strict=False):
        call = {} if context is None else {"entry": "run", "args": [context]}
        theirs = vm.ask(path, fuel=10_000_000, **call)
        if theirs["status"] == "compile_error":
            return acceptance(mine["status"] != "compile_error", mine, theirs)
        seen = {"status": theirs["status"], "stdout": theirs["stdout"].removeprefix(ours[0]["stdout"] if call else "")}
        if "value" in theirs:
            seen["value"] = exact(theirs["value"])
        if different := [part for part in seen if seen[part] != mine.get(part)]:
            if "type mismatch" in theirs.get("error", "") and re.search(r"'x': -?\d+[,}]", repr(context)):
                return "skipped: an int for a float", None
            if any(diagnostic.code == "vm-difference" for diagnostic in rsshost.check(path)):
                return "skipped: a listed difference", None
            return f"DIFFERENT {different[0]}: {mine.get('code')} / {gist(theirs)}", (mine, theirs)
    return f"same {ours[-1]['status']}", None


def acceptance_against_vm(path, _case, vm):
    errors = [diagnostic for diagnostic in rsshost.check(path) if diagnostic.severity == "error"]
    mine = {"code": errors[0].code, "message": str(errors[0])} if errors else {}
    return acceptance(not errors, mine, vm.ask(path, fuel=1))


def acceptance(accepted, mine, theirs):
    if accepted == (theirs["status"] != "compile_error"):
        return f"same {'accepted' if accepted else 'compile_error'}", None
    return f"ONLY WE ACCEPT: {gist(theirs)}" if accepted else f"ONLY WE REFUSE: {mine['code']}", (mine, theirs)


def gist(reply):
    """The VM's message, without names and numbers."""
    return re.sub(r"'[^']*'|\S*\.rss|\d+", "_", reply.get("error", reply["status"]))[:90]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--plain", action="store_true", help="compare with `passes=()`, which needs no VM")
    parser.add_argument(
        "--mutants", type=int, default=1, help="how many mutants, and scribbles, go with each program (default: 1)"
    )
    parser.add_argument("--show", type=int, default=1, help="how many cases of each kind to print (default: 1)")
    args = parser.parse_args()
    vm, tally = None if args.plain else Reference(), defaultdict(list)

    def judge(compare, case):
        with tempfile.TemporaryDirectory(dir=root) as folder:
            os.environ["RSSHOST_CACHE"] = os.path.join(folder, "cache")
            try:
                return compare(save(case, folder), case, vm)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                return f"CRASH {type(error).__name__} in {place.name}", traceback.format_exception(error)[-3:]

    def run(label, compare, case):
        verdict, evidence = judge(compare, case)
        tally[label, verdict].append(seed)
        if evidence and len(tally[label, verdict]) <= args.show:
            case = shrink(case, lambda smaller: judge(compare, smaller)[0] == verdict)
            print(f"--- seed {seed}, {label}: {verdict}", *case.files.values(), case.contexts, sep="\n")
            print(*judge(compare, case)[1], sep="\n", flush=True)

    with tempfile.TemporaryDirectory() as root:
        for seed in range(args.first_seed, args.first_seed + args.count):
            if args.plain and (writer := {0: aliasing, 1: habits, 2: habits}.get(seed % 6)):
                run(writer.__name__, against_itself, writer(Random(seed)))
            case = generate(random := Random(seed), portable=not args.plain)
            run("program", against_itself if args.plain else against_vm, case)
            for _ in range(args.mutants):
                run("scribble", against_itself if args.plain else against_vm, scribble(random))
                run("mutant", against_itself if args.plain else acceptance_against_vm, mutate(random, case))
    for (label, verdict), seeds in sorted(tally.items()):
        print(f"{len(seeds):7} {label}: {verdict}", "" if verdict.startswith(("same", "skipped")) else seeds)
    return any(not verdict.startswith(("same", "skipped", "ONLY WE ACCEPT")) for _, verdict in tally)


if __name__ == "__main__":
    sys.exit(main())
