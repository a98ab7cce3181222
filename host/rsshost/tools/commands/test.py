"""Run a policy on its cases, and compare the decisions.

A case is a JSON object with a "name", a "context" and the expected "decision" (or "error").
CASES are JSON or JSON Lines files, or folders of them. Leave out POLICY if the cases name theirs.

  rss test agent/main.rss cases/loop.json
  rss test cases -k retry
  rss test cases --update
  rss test cases --coverage --fail-under 100 --html coverage.html
"""

import argparse
import os
from collections import Counter, deque
from collections.abc import Callable
from functools import cache
from itertools import groupby
from typing import Any

import rsshost
from rsshost.runtime.errors import ScriptError
from rsshost.tools.cases import selection
from rsshost.tools.cases.judging import decide, faults
from rsshost.tools.cases.reading import Case, read_cases
from rsshost.tools.cases.recording import can_record, record
from rsshost.tools.inputs import UsageError
from rsshost.tools.style import cut, paint, say

SHOWN_PRINTS = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [POLICY] CASES..."
    parser.add_argument("paths", nargs="+", help=argparse.SUPPRESS)
    selection.add_options(parser)
    parser.add_argument("--update", action="store_true", help="write new and changed decisions into the case files")
    group = parser.add_argument_group("coverage (each option implies --coverage)")
    group.add_argument("--coverage", action="store_true", help="report the lines and branches that no case reached")
    group.add_argument("--fail-under", metavar="PERCENT", type=percent, help="fail below this, of lines or branches")
    group.add_argument("--html", metavar="FILE", help="write a page with the annotated source")
    group.add_argument("--lcov", metavar="FILE", help="write an LCOV tracefile")


def percent(text: str) -> float:
    number = float(text.removesuffix("%"))
    if not 0 <= number <= 100:
        raise ValueError
    return number


def main(args: argparse.Namespace) -> int:
    policies = [args.paths.pop(0)] if args.paths[0].lower().endswith(".rss") else []
    if not args.paths or any(path.lower().endswith(".rss") for path in args.paths):
        raise UsageError("give at most one policy, and then its case files or folders")
    if args.update and not all(os.path.isfile(path) or os.path.isdir(path) for path in args.paths):
        raise UsageError("--update needs case files or folders that exist")
    if not (args.coverage or args.html or args.lcov or args.fail_under is not None):
        return _run(args, policies, rsshost.load)

    from rsshost.tools.coverage import reports
    from rsshost.tools.coverage.measure import Coverage

    coverage = Coverage()
    status = _run(args, policies, coverage.load)
    return max(status, reports.publish(coverage.files(), args.html, args.lcov, args.fail_under or 0))


def _run(args: argparse.Namespace, policies: list[str], loader: Callable[..., rsshost.Policy]) -> int:
    printed: deque[str] = deque(maxlen=SHOWN_PRINTS)
    load = cache(lambda path: loader(path, on_print=printed.append))
    resolve = cache(lambda path: load(os.path.relpath(os.path.realpath(path))) if os.path.isfile(path) else None)
    given = load(policies[0]) if policies else None
    chosen = selection.Selection.of(args.k, policies, args.named)
    if args.update and policies and not args.named:
        chosen.only = policies[0]  # Or a/main.rss would write its decisions into the cases of b/main.rss.
    counts: Counter[str] = Counter()
    for file, cases in groupby(filter(chosen.takes, read_cases(args.paths)), lambda case: case.header.file):
        updates: list[tuple[Case, Any]] = []
        for case in cases:
            policy = given or (case.policy and resolve(case.policy))
            if not policy:
                cause = f"names {case.policy}, which is not a file" if case.policy else "names no policy"
                raise UsageError(paint(f"{case.where}: the case {cause}; use `rss test POLICY CASES`"))
            printed.clear()
            outcome = decide(policy, case.context)
            verdict, lines = _judge(case, outcome, args.update)
            counts[verdict] += 1
            if verdict == "updated":
                updates.append((case, outcome))
            if verdict != "passed":
                _show(case, verdict, lines, "".join(printed))
        if updates:
            record(file, updates)
    if not counts:
        say(chosen.none_found())
        return 1
    summary = ", ".join(f"{counts[kind]:,} {kind}" for kind in ("passed", "updated", "failed") if counts[kind])
    say(paint(summary, "red" if counts["failed"] else "green") + f" ({chosen.left_out()})" * bool(chosen.others))
    return 1 if counts["failed"] else 0


def _judge(case: Case, outcome: Any, update: bool) -> tuple[str, list[str]]:
    if not (update and not isinstance(outcome, ScriptError) and "error" not in case.written):
        lines = faults(case, outcome)
        return "failed" if lines else "passed", lines
    if not (lines := faults(case, outcome, ("was", "now"))):
        return "passed", lines
    if not can_record(outcome):
        return "failed", [lines[0], "JSON cannot hold this decision, so it was not recorded"]
    return "updated", lines if "decision" in case.written else lines[:1]


def _show(case: Case, verdict: str, lines: list[str], printed: str) -> None:
    mark = paint("FAIL", "red") if verdict == "failed" else paint("UPDATE", "yellow")
    output = [paint(f"printed: {cut(line, 200)}", "dim") for line in printed.splitlines()[-SHOWN_PRINTS:]]
    say(f"{mark} {case.title()}", *(f"  {line}" for line in lines + output), "")
