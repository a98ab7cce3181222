"""Find a small context for each branch that the cases miss, and contexts on which the policy fails.

Each branch that is left is "unreachable", which is proved, or "not reached".
The exit status is 1 if the policy can fail.

  rss explore agent/main.rss
  rss explore agent/main.rss cases --write cases/found.json
"""

import argparse
from typing import TYPE_CHECKING

from rsshost.checker.branches import Branch, branches_of
from rsshost.runtime.errors import ScriptError
from rsshost.tools import solving
from rsshost.tools.cases.adding import NewCase, add_cases, cases_there
from rsshost.tools.changes import label_of, outcome_text
from rsshost.tools.inputs import policy_path
from rsshost.tools.style import NEVER, counted, location, one_line, paint, say, say_block

if TYPE_CHECKING:
    from rsshost.solve.explore import Example, Exploration

_WAYS = {True: "is true", False: "is false", None: "matches"}
_SAFE = (
    "the policy cannot fail on a context of its type, "
    "short of passing a limit, an int past 64 bits or a host function's error"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", type=policy_path)
    parser.add_argument("cases", metavar="CASES", nargs="*", help="files or folders of the cases that there are")
    solving.add_case_options(parser)
    solving.add_options(parser)


def main(args: argparse.Namespace) -> int:
    if args.write:
        cases_there(args.write)
    with solving.working(args) as budget:
        from rsshost.solve.explore import Explorer

        subject = solving.subject_of(args.policy, args)
        branches = [branch for node in solving.measured(subject, args.include) for branch in branches_of(node)]
        given = [*map(solving.input_of, solving.cases_for(args.policy, args.cases))]
        found = Explorer(subject, branches, budget).explore(given)
    _report(found, len(branches))
    if args.write:
        cases = [NewCase(_name(each), **each.input, outcome=each.outcome) for each in found.examples + found.failures]
        add_cases(args.write, args.policy, cases)
    return 1 if found.failures else 0


def _taken(branch: Branch) -> str:
    return f"`{one_line(branch.span)}` {_WAYS[branch.outcome]}"


def _name(example: "Example") -> str:
    if example.purpose:
        return f"{label_of(example.outcome)} when {_taken(example.purpose)}"
    if isinstance(example.outcome, ScriptError) and example.outcome.stack:
        return f"{label_of(example.outcome)} at `{one_line(example.outcome.stack[0].span)}`"
    return label_of(example.outcome)


def _report(found: "Exploration", total: int) -> None:
    for given, outcome, branch, taken in found.examples:
        more = f", and {len(taken) - 1} more" * (len(taken) > 1)
        heading = f"{paint(location(branch.span), 'bold')}: {paint(_taken(branch))}{more}" if branch else "a first case"
        say_block(heading, [*solving.input_lines(given), paint(f"gives: {outcome_text(outcome)}")])
    for given, error, _, _ in found.failures:
        say_block(f"{paint('FAILS', 'red')} with this", [*solving.input_lines(given), *str(error).split("\n")])
    for branch, answer in found.left:
        verdict = "unreachable" if answer.verdict == "proved" else "not reached"
        bounds = f" (it cannot be with {answer.detail})" * (answer.verdict == "bounded")
        never = paint(f"{NEVER[branch.outcome]}: {one_line(branch.span)}{bounds}")
        say(f"{paint(location(branch.span), 'bold')}: {paint(verdict, 'yellow')}: {never}")
    unreachable = sum(answer.verdict == "proved" for _, answer in found.left)
    counts = {"by the cases": found.covered, "found": total - found.covered - len(found.left)}
    counts |= {"unreachable": unreachable, "not reached": len(found.left) - unreachable}
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    say(paint(f"{total - len(found.left):,} of {total:,} branches reached", "bold") + f": {listed}" * bool(listed))
    if found.failures:
        say(paint(f"the policy can fail in {counted(len(found.failures), 'way')}", "red"))
    else:
        say(paint(_SAFE if found.safety.verdict == "proved" else "no failure was found", "green"))
