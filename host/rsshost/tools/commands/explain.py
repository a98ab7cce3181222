"""Show why a policy makes its decision on one context.

It lists likely mistakes in the context (a misspelt field, "3" for 3), the branches taken with the values that
decided them, the fields that were looked for and absent, and those that were never read.

  rss explain agent/main.rss contexts/loop.json
  rss explain agent/main.rss cases/loop.json -k "retries run out"
"""

import argparse
from functools import partial
from itertools import islice
from typing import Any

from attrs import evolve

import rsshost
from rsshost.embed.probes import load_probed
from rsshost.tools import grants
from rsshost.tools.cases.case import CASE_KEYS, Case, Header
from rsshost.tools.cases.reading import read_cases
from rsshost.tools.cases.running import Policies, decide
from rsshost.tools.cases.selection import Selection
from rsshost.tools.explain.report import report
from rsshost.tools.explain.watching import Watcher
from rsshost.tools.inputs import UsageError, merged, policy_path, read_documents, read_object
from rsshost.tools.style import brief, say

ENDLESS_STEPS = 2_000_000  # Watching is slow, and the start of a run that never ends shows enough.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", type=policy_path, help="the .rss file")
    parser.add_argument("context", metavar="CONTEXT", help='a JSON file ("-" is stdin); with -k, a case file or folder')
    parser.add_argument("-k", metavar="TEXT", help="explain the case whose name is this, or contains it")
    parser.add_argument("--all", action="store_true", help="fold only the readers, and cut no list short")
    parser.add_argument("--base", metavar="FILE", help="a JSON object that the context overrides, as for rss run")
    grants.add_options(parser)


def main(args: argparse.Namespace) -> int:
    case = _only_case(args.context) if args.k is None else _named_case(args.policy, args.context, args.k)
    if args.base:
        case.arguments[:1] = [merged(read_object(args.base, "--base"), each) for each in case.arguments[:1]]
    limits = case.limits or rsshost.Limits()
    with grants.granted(args) as options:
        case = Policies(on_print=len, **options).placed(args.policy, case)
        brief_run = evolve(case, limits=limits._replace(steps=min(limits.steps, ENDLESS_STEPS)))
        # A second run would call the real host again, and repeat what that does.
        may_repeat = not (args.functions or args.storage)
        outcome, watcher = _watch(args.policy, brief_run if may_repeat else case, **options)
        if may_repeat and _is_endless(outcome):
            outcome = Policies(on_print=len).decide(args.policy, case)
            if not _is_endless(outcome):
                outcome, watcher = _watch(args.policy, case, on_print=len)
    say(*report(outcome, watcher, everything=args.all))
    return 1 if isinstance(outcome, rsshost.ScriptError) else 0


def _watch(path: str, case: Case, **options: Any) -> tuple[Any, Watcher]:
    watcher = Watcher(case.function)
    try:
        policy = Policies(partial(load_probed, watcher=watcher), **options).ready(path, case)
    except rsshost.ScriptError as error:
        return error, watcher
    context = watcher.start({"context": case.context})["context"]
    return decide(policy, evolve(case, arguments=[context] if len(case.arguments) == 1 else context)), watcher


def _is_endless(outcome: Any) -> bool:
    return isinstance(outcome, rsshost.ScriptError) and outcome.code == "step_limit"


def _only_case(path: str) -> Case:
    """Of a file with one case, or one context."""
    first, *more = islice(read_documents(path), 2)
    value = first.value
    if more or (type(value) is dict and ("cases" in value and value.keys() & {"policy", "base"})):
        raise UsageError(f"{first.file} holds more than one context; choose a case by its name with -k")
    if type(value) is not dict:
        raise UsageError(f"{first.where}: a context must be a JSON object, not {brief(value, 40)}; for a case, add -k")
    has_input = type(value.get("context")) is dict or (type(value.get("call")) is str and "args" in value)
    is_case = has_input and len(value) > 1 and (value.keys() <= CASE_KEYS or "decision" in value)
    return Case.of(value if is_case else {"context": value}, Header(first.file, in_folder=False), first.line)


def _named_case(policy: str, path: str, text: str) -> Case:
    selection = Selection.of(text, [policy])
    names: list[str] = []
    for case in filter(selection.takes, read_cases([path])):
        if case.name == text:
            return case
        if case.session and case.session.name == text and case is case.session.steps[-1]:
            return case
        names = [*names[:5], case.name]
    if len(names) == 1:
        return case
    if not names:
        raise UsageError(f"{path} has no case for this policy with {brief(text)} in its name")
    raise UsageError(f"several cases have {brief(text)} in their name, such as {brief(names[:5], 300)}")
