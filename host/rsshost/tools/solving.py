"""What the commands that look for contexts share."""

import argparse
import math
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from rsshost.solve.budget import PLANNED, Budget
from rsshost.tools import grants
from rsshost.tools.cases.case import Case
from rsshost.tools.cases.reading import read_cases
from rsshost.tools.cases.running import Policies
from rsshost.tools.cases.selection import Selection
from rsshost.tools.inputs import UsageError
from rsshost.tools.style import brief, paint

if TYPE_CHECKING:
    from rsshost.solve.subject import Input, Subject
    from rsshost.solve.symbolic.refining import Answer
    from rsshost.syntax import tree

SHOWN_WIDTH = 2000


def add_options(parser: argparse.ArgumentParser) -> None:
    add_seconds(parser)
    grants.add_checking_options(parser)


def add_seconds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seconds", type=seconds, default=60.0, metavar="N", help="the most time to look (default: 60)"
    )


def add_case_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--write", metavar="FILE", help="add what is found to this case file, which is made if need be")
    help = "look only at this file or folder (default: the policy, and its imports but for the standard library)"
    parser.add_argument("--include", metavar="PATH", action="append", default=[], help=help)


def seconds(text: str) -> float:
    if not 0 <= (number := float(text)) < math.inf:
        raise ValueError
    return number


@contextmanager
def working(args: argparse.Namespace) -> Iterator[Budget]:
    """Shows progress on a terminal. The first Ctrl-C ends the looking, and the second the command."""
    budget = Budget.of(args.seconds)

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        budget.stop("it was interrupted")

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        if sys.stderr.isatty():
            from tqdm import tqdm  # type: ignore[import-untyped]

            look = "looking: {percentage:3.0f}% of the most work allowed|{bar}| {elapsed}"
            bar = stack.enter_context(tqdm(total=args.seconds * PLANNED, bar_format=look, delay=0.5, leave=False))
            budget.clock.on_work = lambda seconds: bar.update(min(seconds, bar.total - bar.n))
        try:
            yield budget
        except ImportError as error:
            raise UsageError(str(error)) from None
    if budget.clock.stopped and args.seconds:
        print(f"note: {budget.clock.stopped}, so another run may find more", file=sys.stderr)


def subject_of(path: str, args: argparse.Namespace) -> "Subject":
    from rsshost.solve.subject import Subject

    return Subject(path, grants.declared(args))


def measured(subject: "Subject", included: list[str]) -> "list[tree.Node]":
    from rsshost.tools.coverage.probing import is_measured

    sources = [module.source for module in subject.program.modules]
    for path in included:
        if not any(is_measured(source, subject.program, [path]) for source in sources):
            raise UsageError(f"--include {path}: the policy loads no file that is there")
    chosen = {source for source in sources if is_measured(source, subject.program, included)}
    return [node for node in subject.nodes if node.span.source in chosen]


def cases_for(policy: str, paths: list[str], old: str | None = None) -> list[Case]:
    """With an `old` version to compare, it takes what `rss diff` does: the cases of either, and bare contexts."""
    if any(path.lower().endswith(".rss") for path in paths):
        raise UsageError("give the policy once, and then its case files or folders")
    selection = Selection.of("", [policy, old or policy])
    cases = [*filter(selection.takes, read_cases(paths, bare_contexts=bool(old)))]
    if paths and not cases:
        raise UsageError(f"there are no cases for {os.path.basename(policy)} in {', '.join(paths)}")
    policies = Policies(on_print=len)
    return [policies.placed(policy, case) for case in cases]


def input_of(case: Case) -> "Input":
    if case.function == "run" and len(case.arguments) == 1:
        return {"context": case.context, "functions": case.functions}
    return {"call": case.function, "args": case.arguments, "functions": case.functions}


def input_lines(given: "Input") -> list[str]:
    functions = {name: results for name, results in given["functions"].items() if results}
    shown = {"context": given["context"]} | ({"functions": functions} if functions else {})
    return [paint(f"{name}: {brief(value, SHOWN_WIDTH)}") for name, value in shown.items()]


def scope(answer: "Answer") -> str:
    return "for every context" if answer.verdict == "proved" else f"for {answer.detail}"
