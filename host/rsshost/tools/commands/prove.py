"""Check that a policy keeps some rules on every context.

Each `pub fn name(context, decision) -> bool` of RULES is a rule. Its verdict is "proved" (for every context),
"bounded" (within limits that it states), "refuted" (with a small context), "vacuous" (it says nothing) or "unknown".
The exit status is 1 if a rule is refuted or vacuous, or falls short of --require.

With --hook, the rules are about every session that a runner can give the hook, and one of three parameters remembers.

  rss prove agent/main.rss rules/main.rss
  rss prove --hook refunds.rss refunds_rules.rss --config refunds_config.json
"""

import argparse
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from rsshost.checker.shapes import PLAIN
from rsshost.embed.hooks import BLANK, LASTING
from rsshost.runtime.errors import ScriptError
from rsshost.tools import solving
from rsshost.tools.cases.adding import NewCase, add_cases, cases_there
from rsshost.tools.changes import outcome_text
from rsshost.tools.inputs import UsageError, policy_path, read_object
from rsshost.tools.style import brief, paint, say

if TYPE_CHECKING:
    from rsshost.solve.prove import Step, Verdict
    from rsshost.solve.subject import Subject

_COLOURS = {"proved": "green", "bounded": "cyan", "refuted": "red", "vacuous": "red", "unknown": "yellow"}
# From the best.
_PASSING = ["proved", "bounded", "unknown"]
# The steps that are shown at each end of a long session.
_ENDS = 8
_FORM = "`pub fn name(context: map, decision: map) -> bool`"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", type=policy_path)
    parser.add_argument("rules", metavar="RULES", type=policy_path)
    parser.add_argument("cases", metavar="CASES", nargs="*", help="case files or folders to start looking from")
    parser.add_argument("--hook", action="store_true", help="POLICY is a hook: look at whole sessions")
    parser.add_argument("--config", metavar="FILE", help="the hook's own config (default: any)")
    parser.add_argument("--write", metavar="FILE", help="add each session that refutes a rule to this case file")
    parser.add_argument("--json", action="store_true", help="print a list of {rule, verdict, context}")
    parser.add_argument("--require", choices=_PASSING, default="unknown", help="the weakest verdict that passes")
    solving.add_options(parser)


def main(args: argparse.Namespace) -> int:
    if args.cases if args.hook else args.config or args.write:
        raise UsageError("--config and --write need --hook, and --hook takes no cases")
    config = read_object(args.config, "--config") if args.config else None
    if args.write:
        cases_there(args.write)
    with solving.working(args) as budget:
        from rsshost.solve.prove import prove
        from rsshost.solve.sessions import prove_sessions

        policy, rules = (solving.subject_of(path, args) for path in (args.policy, args.rules))
        _check_rules(rules, args.hook)
        if args.hook and (policy.context_shape is not PLAIN["map"] or policy.hosts):
            raise UsageError("--hook needs a hook whose `run` takes a `map`, and which calls no host function")
        cases = [*map(solving.input_of, solving.cases_for(args.policy, args.cases))]
        verdicts = prove_sessions(policy, rules, config, budget) if args.hook else prove(policy, rules, cases, budget)
    if args.json:
        say(json.dumps([*map(_as_data, verdicts)], indent=2, ensure_ascii=False))
    for verdict in () if args.json else verdicts:
        _show(verdict)
    if args.write:
        with redirect_stdout(sys.stderr if args.json else sys.stdout):
            add_cases(args.write, args.policy, [_as_case(each) for each in verdicts if each.steps])
    passing = _PASSING[: _PASSING.index(args.require) + 1]
    return 0 if all(verdict.answer.verdict in passing for verdict in verdicts) else 1


def _check_rules(rules: "Subject", can_remember: bool) -> None:
    if not rules.entries:
        raise UsageError(f"{rules.path} has no rule; write one as {_FORM}")
    for name, node in rules.entries.items():
        wanted = {2: "bool", 3: "map" if can_remember else None}.get(len(node.parameters))
        if not wanted or (node.result and rules.program.shapes[node.result].kind != wanted):
            advice = (
                "give the policy first, and then its rules"
                if name == "run"
                else "a helper needs no `pub`, and a rule that remembers needs --hook"
            )
            raise UsageError(f"{node.name.span}: `{name}` is no rule, which is written {_FORM}; {advice}")
    if rules.hosts:
        raise UsageError(f"{rules.path} calls `{min(rules.hosts)}`, but a rule sees only the context and the decision")


def _as_case(verdict: "Verdict") -> NewCase:
    """Each step's state follows from those before it, so that the case still fits once the hook is mended."""
    *earlier, last = (
        NewCase(
            f"breaks {verdict.rule}",
            {key: value for key, value in context.items() if value and key != "state"}
            if len(verdict.steps) > 1
            else context,
            {},
            decision,
        )
        for context, decision in verdict.steps
    )
    return last._replace(earlier=earlier)


def _as_data(verdict: "Verdict") -> dict[str, Any]:
    answer = verdict.answer
    data = {"rule": verdict.rule, "verdict": answer.verdict, "context": answer.input and answer.input["context"]}
    if verdict.steps:
        data |= {"context": None, "contexts": [step.context for step in verdict.steps]}
    if answer.input and answer.input["functions"]:
        data["functions"] = answer.input["functions"]
    return data | ({"bounds" if answer.verdict == "bounded" else "reason": answer.detail} if answer.detail else {})


def _show(verdict: "Verdict") -> None:
    rule, answer, decision, judgement, steps = verdict
    detail = f", {solving.scope(answer)}" if answer.verdict == "bounded" else f": {answer.detail}" * bool(answer.detail)
    say(f"{paint(f'{answer.verdict:8}', _COLOURS[answer.verdict])} {rule}{paint(detail, 'dim')}")
    if answer.input:
        lines = [*_transcript(steps)] or [
            *solving.input_lines(answer.input),
            paint(f"decision: {outcome_text(decision)}"),
        ]
        failure = ["the rule itself fails:", *str(judgement).split("\n")] if isinstance(judgement, ScriptError) else []
        say(*(f"  {line}" for line in lines + failure))


def _transcript(steps: "Sequence[Step]") -> Iterator[str]:
    """A field is shown where it says something new."""
    before = BLANK | steps[0].context if steps else {}
    yield from (paint(f"{name}: {brief(before[name], solving.SHOWN_WIDTH)}") for name in LASTING if before.get(name))
    for number, (context, decision) in enumerate(steps, 1):
        skipped = "event", "tool", "state", "now_ms", *LASTING
        fields = [
            f"{name} {brief(value, solving.SHOWN_WIDTH)}"
            for name, value in context.items()
            if name not in skipped and value
        ]
        wait = context["now_ms"] - before["now_ms"]
        said = " ".join(filter(None, [f"({wait:,} ms later)" * bool(wait), context["event"], context["tool"], *fields]))
        if len(steps) <= 3 * _ENDS or not _ENDS < number <= len(steps) - _ENDS:
            yield paint(f"{number}. {said} -> {outcome_text(decision)}")
        elif number == _ENDS + 1:
            yield f"... {len(steps) - 2 * _ENDS} more steps, which --json shows"
        before = context
