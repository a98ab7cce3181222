"""Run a policy on its cases, and compare the decisions.

A case is a JSON object with a "name", a "context" and the expected "decision" (or "includes", or "error").
CASES are JSON or JSON Lines files, or folders of them. Leave out POLICY if the cases name theirs.

  rss test agent/main.rss cases/loop.json
  rss test cases -k retry --watch
  rss test cases --update
  rss test cases --coverage --fail-under 100 --html coverage.html --junit results.xml
"""

import argparse
import os
import sys
from contextlib import redirect_stdout, suppress
from functools import partial

from rsshost.tools import github, grants
from rsshost.tools.cases import selection
from rsshost.tools.cases.reading import find_case_files, read_cases
from rsshost.tools.cases.running import Policies
from rsshost.tools.cases.suite import Suite
from rsshost.tools.files import write_report
from rsshost.tools.inputs import FAILURES, UsageError, describe_failure
from rsshost.tools.style import paint, say
from rsshost.tools.watching import Watch


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] [POLICY] CASES..."
    parser.add_argument("paths", nargs="+", help=argparse.SUPPRESS)
    selection.add_options(parser)
    grants.add_options(parser)
    parser.add_argument("--update", action="store_true", help="write new and changed decisions into the case files")
    parser.add_argument("--watch", action="store_true", help="run again whenever a policy or a case file changes")
    parser.add_argument("--json", action="store_true", help="print the results as JSON, and all else on stderr")
    parser.add_argument("--junit", metavar="FILE", help="write the results as JUnit XML")
    group = parser.add_argument_group("coverage (each option implies --coverage)")
    group.add_argument("--coverage", action="store_true", help="report the lines and branches that no case reached")
    group.add_argument(
        "--include",
        metavar="PATH",
        action="append",
        default=[],
        help="measure only this file or folder; may be repeated",
    )
    group.add_argument("--fail-under", metavar="PERCENT", type=percent, help="fail below this, of lines or branches")
    group.add_argument("--html", metavar="FILE", help="write a page with the annotated source")
    group.add_argument("--lcov", metavar="FILE", help="write an LCOV tracefile")


def percent(text: str) -> float:
    number = float(text.removesuffix("%"))
    if not 0 <= number <= 100:
        raise ValueError
    return number


def main(args: argparse.Namespace) -> int:
    args.policy = args.paths.pop(0) if args.paths[0].lower().endswith(".rss") else None
    if not args.paths or any(path.lower().endswith(".rss") for path in args.paths):
        raise UsageError("give at most one policy, and then its case files or folders")
    for option in "update", "watch":
        if getattr(args, option) and not all(os.path.isfile(path) or os.path.isdir(path) for path in args.paths):
            raise UsageError(f"--{option} needs case files or folders that exist")
    if not args.watch:
        return _run_and_report(args, Watch())
    while True:
        watch = Watch(partial(_case_files, args.paths))
        _run_and_report(args, watch)
        print(paint("waiting for a change; Ctrl-C leaves", "dim"), end="\n\n", file=sys.stderr, flush=True)
        watch.wait()
        grants.forget_modules(args)


def _case_files(paths: list[str]) -> list[str]:
    with suppress(UsageError):  # The run reports it.
        return [file for file, _ in find_case_files(paths)]
    return []


def _run_and_report(args: argparse.Namespace, watch: Watch) -> int:
    chosen = selection.Selection.of(args.k, [args.policy] if args.policy else [], args.named)
    if args.update and not args.named:
        chosen.only = args.policy  # Or a/main.rss would write its decisions into the cases of b/main.rss.
    suite = Suite(chosen, args.policy, args.update, [] if args.json or args.junit else None)
    with redirect_stdout(sys.stderr if args.json else sys.stdout):
        try:
            status, error, coverage = _run(args, suite, watch)
        except FAILURES as failure:  # The reports must tell of it too.
            (status, error), coverage = describe_failure(failure), None
            print(error, file=sys.stderr)
            github.annotate_error(failure)
    if suite.results is not None:
        from rsshost.tools.cases.reports import as_json, as_junit

        if args.junit:
            write_report(args.junit, as_junit(suite, error))
        if args.json:
            say(as_json(suite, error, coverage))
    return status


def _run(args: argparse.Namespace, suite: Suite, watch: Watch) -> tuple[int, str | None, object]:
    """The exit status, what failed the run apart from its cases, and the coverage as data."""
    coverage = None
    if args.coverage or args.include or args.html or args.lcov or args.fail_under is not None:
        from rsshost.tools.coverage import reports
        from rsshost.tools.coverage.measure import Coverage

        coverage = Coverage(args.include)
    with grants.granted(args, watch.add) as options:
        load = coverage.load if coverage else None
        policies = Policies(load, read=watch.read, on_print=suite.printed.append, **options)
        status = suite.run(read_cases(args.paths, watch.add), policies, watch.add)
    if not suite.counts:
        return status, "no cases found", None
    if not coverage:
        return status, None, None
    files = coverage.files()
    shortfall = reports.publish(files, args.html, args.lcov, args.fail_under or 0)
    return 1 if shortfall else status, shortfall or None, reports.as_data(files)
