"""Show why a policy makes its decision on one context.

It lists likely mistakes in the context (a misspelt field, "3" for 3), the branches taken with the values that
decided them, the fields that were looked for and absent, and those that were never read.

  rss explain agent/main.rss contexts/loop.json
  rss explain agent/main.rss cases/loop.json -k "retries run out"
"""

import argparse
from collections.abc import Callable
from itertools import islice
from typing import Any

import rsshost
from rsshost.embed.probes import load_probed
from rsshost.tools.cases.judging import decide
from rsshost.tools.cases.reading import read_cases
from rsshost.tools.cases.selection import Selection
from rsshost.tools.explain.fields import Context
from rsshost.tools.explain.findings import examine
from rsshost.tools.explain.report import report
from rsshost.tools.explain.trace import Trace
from rsshost.tools.inputs import UsageError, policy_path, read_documents
from rsshost.tools.style import brief, say

ENDLESS_STEPS = 2_000_000  # Watching is slow, and the start of a run that never ends shows enough.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", type=policy_path, help="the .rss file")
    parser.add_argument("context", metavar="CONTEXT", help='a JSON file ("-" is stdin); with -k, a case file or folder')
    parser.add_argument("-k", metavar="TEXT", help="explain the case whose name is this, or contains it")
    parser.add_argument("--all", action="store_true", help="fold only the readers, and cut no list short")


def main(args: argparse.Namespace) -> int:
    context = _only_context(args.context) if args.k is None else _context_of_case(args.policy, args.context, args.k)
    outcome, trace = _watch(args.policy, context, rsshost.Limits(steps=ENDLESS_STEPS), None)
    if _is_endless(outcome):
        outcome = decide(rsshost.load(args.policy, on_print=_ignore), context)
        if not _is_endless(outcome):
            outcome, trace = _watch(args.policy, context, rsshost.Limits(), _ignore)
    say(*report(outcome, trace, examine(trace.context, trace.names), everything=args.all))
    return 1 if isinstance(outcome, rsshost.ScriptError) else 0


def _watch(
    path: str, context: Any, limits: rsshost.Limits, on_print: Callable[[str], None] | None
) -> tuple[Any, Trace]:
    trace = Trace()
    try:
        policy = load_probed(path, trace.choose, trace.observe, limits=limits, on_print=on_print)
    except rsshost.ScriptError as error:
        return error, trace
    trace.start(Context(context))
    return decide(policy, context), trace


def _is_endless(outcome: Any) -> bool:
    return isinstance(outcome, rsshost.ScriptError) and outcome.code == "step_limit"


def _ignore(printed: str) -> None:
    pass


def _only_context(path: str) -> Any:
    first, *more = islice(read_documents(path), 2)
    value = first.value
    if more or (type(value) is dict and ("cases" in value and value.keys() & {"policy", "base"})):
        raise UsageError(f"{first.file} holds more than one context; choose a case by its name with -k")
    if type(value) is not dict:
        raise UsageError(f"{first.where}: a context must be a JSON object, not {brief(value, 40)}; for a case, add -k")
    is_case = value.keys() <= {"name", "context", "error", "policy", "note"} or "decision" in value
    return value["context"] if is_case and len(value) > 1 and type(value.get("context")) is dict else value


def _context_of_case(policy: str, path: str, text: str) -> Any:
    selection = Selection.of(text, [policy])
    names: list[str] = []
    for case in filter(selection.takes, read_cases([path])):
        if case.name == text:
            return case.context
        names = [*names[:5], case.name]
    if len(names) == 1:
        return case.context
    if not names:
        raise UsageError(f"{path} has no case for this policy with {brief(text)} in its name")
    raise UsageError(f"several cases have {brief(text)} in their name, such as {brief(names[:5], 300)}")
