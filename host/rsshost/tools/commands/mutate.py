"""Change a policy in small ways, and list the changes that no case notices, each with a context that would.

The score is the share of the changes that are noticed. Those that are proved to make no difference do not count.
The exit status is 1 if the score is below --fail-under. With --seconds 0 it only scores.

  rss mutate agent/main.rss cases --fail-under 95
  rss mutate agent/main.rss cases --write cases/found.json
"""

import argparse
import math
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rsshost.runtime.limits import Limits
from rsshost.solve.budget import Budget
from rsshost.solve.mutants import Baseline, Mutant, Switchable, mutants_of
from rsshost.tools import solving
from rsshost.tools.cases.adding import NewCase, add_cases, cases_there
from rsshost.tools.cases.case import Case, Session, state_after
from rsshost.tools.cases.judging import faults, passes
from rsshost.tools.changes import detail_of, label_of, title_of
from rsshost.tools.commands.test import percent
from rsshost.tools.coverage.measure import Share
from rsshost.tools.inputs import UsageError, policy_path
from rsshost.tools.style import counted, cut, location, one_line, paint, say, say_block

if TYPE_CHECKING:
    from rsshost.solve.mutate import Survivor


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", type=policy_path)
    parser.add_argument("cases", metavar="CASES", nargs="+", help="files or folders")
    parser.add_argument("--fail-under", metavar="PERCENT", type=percent, default=0, help="fail below this score")
    solving.add_case_options(parser)
    solving.add_options(parser)


def main(args: argparse.Namespace) -> int:
    if args.write:
        cases_there(args.write)
    subject = solving.subject_of(args.policy, args)
    # A case with limits of its own tests those, and they would not mean the same for a mutant.
    cases = [case for case in solving.cases_for(args.policy, args.cases) if not case.limits]
    mutants = mutants_of(subject.program, solving.measured(subject, args.include))
    build, unlimited = Switchable(subject, mutants), Budget.of(math.inf)
    baselines = [(case, build.baseline(solving.input_of(case), unlimited, Limits().steps)) for case in cases]
    for case, baseline in baselines:
        if lines := faults(case, baseline.outcome):
            say_block(f"{paint('FAIL', 'red')} {case.title()}", lines)
            say("the cases must pass before they can be scored; see `rss test`")
            return 1
    unnoticed = [*_unnoticed(mutants, build, baselines, unlimited)]
    noticed = len(mutants) - len(unnoticed)
    say(f"{counted(len(cases), 'case')} noticed {noticed:,} of {counted(len(mutants), 'change')}", "")
    try:
        with solving.working(args) as budget:
            survivors = []
            if unnoticed and (args.seconds or args.write):
                from rsshost.solve.mutate import Hunt

                survivors = Hunt(subject, build, unnoticed, title_of, budget).run([each.input for _, each in baselines])
    except UsageError as error:
        if args.write:
            raise
        print(f"note: to find contexts for them, {error}", file=sys.stderr)
    for survivor in survivors:
        _show(survivor)
    for mutant in () if survivors else unnoticed:
        say(_heading(mutant))
    equivalent = sum(survivor.answer.verdict == "proved" for survivor in survivors)
    score = Share(noticed, len(mutants) - equivalent)
    is_low = 100 * noticed < args.fail_under * score.total
    counts = f"{noticed:,} noticed, {score.total - noticed:,} survived, {equivalent:,} proved equivalent"
    shortfall = f"; that is below {args.fail_under:g}%" * is_low
    say(paint(f"score {score.percent}", "red" if is_low else "bold") + f": {counts}{shortfall}")
    if args.write:
        add_cases(args.write, args.policy, _new_cases(survivors))
    return 1 if is_low else 0


def _unnoticed(
    mutants: list[Mutant], build: Switchable, baselines: list[tuple[Case, Baseline]], budget: Budget
) -> Iterator[Mutant]:
    """A session is tried whole, since a change to its state may show only at a later step."""
    sessions: dict[Session | int, list[tuple[Case, Baseline]]] = {}
    for at, (case, baseline) in enumerate(baselines):
        sessions.setdefault(case.session or at, []).append((case, baseline))
    ordered = sorted(sessions.values(), key=lambda steps: sum(baseline.steps for _, baseline in steps))
    for mutant in mutants:
        for at, steps in enumerate(ordered):
            if any(mutant in baseline.reached for _, baseline in steps) and _notices(steps, mutant, build, budget):
                ordered.insert(0, ordered.pop(at))  # The next change is nearby, so this case may notice it too.
                break
        else:
            yield mutant


def _notices(steps: list[tuple[Case, Baseline]], mutant: Mutant, build: Switchable, budget: Budget) -> bool:
    state: Any = {}
    for case, baseline in steps:
        if case.session:
            case = case.session.steps[case.step].with_state(state)
            baseline = baseline._replace(input=solving.input_of(case))
        if not passes(case, outcome := build.outcome(mutant, baseline, budget)):
            return True
        state = state_after(case, outcome) if case.session else state
    return False


def _change(mutant: Mutant) -> str:
    return f"`{one_line(mutant.node.span)}` to `{cut(' '.join(mutant.text.split()), 80)}`"


def _heading(mutant: Mutant) -> str:
    place = f"{location(mutant.node.span)}:{mutant.node.span.column}"
    return f"{paint(place, 'bold')}: {paint(_change(mutant), 'yellow')}"


def _show(survivor: "Survivor") -> None:
    mutant, answer, outcome, mutated = survivor
    if answer.input:
        lines = [*solving.input_lines(answer.input), *detail_of(outcome, mutated)]
    elif answer.verdict == "bounded":
        lines = [f"it makes no difference {solving.scope(answer)}"]
    else:
        lines = ["no context was found that shows it"]
    if answer.verdict != "proved":
        say_block(_heading(mutant), lines)


def _new_cases(survivors: "list[Survivor]") -> Iterator[NewCase]:
    written = set()
    for mutant, answer, outcome, _ in survivors:
        if answer.input and repr(answer.input) not in written:
            written.add(repr(answer.input))
            name = f"{label_of(outcome)}, which notices a change of {_change(mutant)}"
            yield NewCase(name, **answer.input, outcome=outcome)
