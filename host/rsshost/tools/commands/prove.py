"""Check that a policy keeps some rules on every context.

Each `pub fn name(context, decision) -> bool` of RULES is a rule. Its verdict is "proved" (for every context),
"bounded" (within limits that it states), "refuted" (with a small context), "vacuous" (it says nothing) or "unknown".
The exit status is 1 if a rule is refuted or vacuous, or falls short of --require.

  rss prove agent/main.rss rules/main.rss
"""

import argparse
import json
from typing import TYPE_CHECKING, Any

from rsshost.runtime.errors import ScriptError
from rsshost.tools import solving
from rsshost.tools.changes import outcome_text
from rsshost.tools.inputs import UsageError, policy_path
from rsshost.tools.style import paint, say

if TYPE_CHECKING:
    from rsshost.solve.prove import Verdict
    from rsshost.solve.subject import Subject

_COLOURS = {"proved": "green", "bounded": "cyan", "refuted": "red", "vacuous": "red", "unknown": "yellow"}
# From the best.
_PASSING = ["proved", "bounded", "unknown"]
_FORM = "`pub fn name(context: map, decision: map) -> bool`"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", type=policy_path)
    parser.add_argument("rules", metavar="RULES", type=policy_path)
    parser.add_argument("cases", metavar="CASES", nargs="*", help="case files or folders to start looking from")
    parser.add_argument("--json", action="store_true", help="print a list of {rule, verdict, context}")
    parser.add_argument("--require", choices=_PASSING, default="unknown", help="the weakest verdict that passes")
    solving.add_options(parser)


def main(args: argparse.Namespace) -> int:
    with solving.working(args) as budget:
        from rsshost.solve.prove import prove

        policy, rules = (solving.subject_of(path, args) for path in (args.policy, args.rules))
        _check_rules(rules)
        verdicts = prove(policy, rules, [*map(solving.input_of, solving.cases_for(args.policy, args.cases))], budget)
    if args.json:
        say(json.dumps([*map(_as_data, verdicts)], indent=2, ensure_ascii=False))
    for verdict in () if args.json else verdicts:
        _show(verdict)
    passing = _PASSING[: _PASSING.index(args.require) + 1]
    return 0 if all(verdict.answer.verdict in passing for verdict in verdicts) else 1


def _check_rules(rules: "Subject") -> None:
    if not rules.entries:
        raise UsageError(f"{rules.path} has no rule; write one as {_FORM}")
    for name, node in rules.entries.items():
        if len(node.parameters) != 2 or (node.result and rules.program.shapes[node.result].kind != "bool"):
            advice = "give the policy first, and then its rules" if name == "run" else "a helper needs no `pub`"
            raise UsageError(f"{node.name.span}: `{name}` is no rule, which is written {_FORM}; {advice}")
    if rules.hosts:
        raise UsageError(f"{rules.path} calls `{min(rules.hosts)}`, but a rule sees only the context and the decision")


def _as_data(verdict: "Verdict") -> dict[str, Any]:
    answer = verdict.answer
    data = {"rule": verdict.rule, "verdict": answer.verdict, "context": answer.input and answer.input["context"]}
    if answer.input and answer.input["functions"]:
        data["functions"] = answer.input["functions"]
    return data | ({"bounds" if answer.verdict == "bounded" else "reason": answer.detail} if answer.detail else {})


def _show(verdict: "Verdict") -> None:
    rule, answer, decision, judgement = verdict
    detail = f", {solving.scope(answer)}" if answer.verdict == "bounded" else f": {answer.detail}" * bool(answer.detail)
    say(f"{paint(f'{answer.verdict:8}', _COLOURS[answer.verdict])} {rule}{paint(detail, 'dim')}")
    if answer.input:
        lines = [*solving.input_lines(answer.input), paint(f"decision: {outcome_text(decision)}")]
        failure = ["the rule itself fails:", *str(judgement).split("\n")] if isinstance(judgement, ScriptError) else []
        say(*(f"  {line}" for line in lines + failure))
