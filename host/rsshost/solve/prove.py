"""Whether a policy keeps some rules. A rule takes a context and the decision, and must give true."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.solve.budget import Budget
from rsshost.solve.search.findings import TOO_SLOW, failures_of
from rsshost.solve.search.searching import Search
from rsshost.solve.subject import Build, Input, Outcome, Subject
from rsshost.solve.symbolic.solver import UNKNOWN, Answer, Confirm, Question, Scene, Solver
from rsshost.solve.symbolic.terms import FALSE, Term, and_, not_, or_
from rsshost.solve.vacuity import Vacuity
from rsshost.syntax import tree

# Seconds for the first try at proving a rule. A proof of a large policy seldom comes of more.
MAX_FIRST_TRY = 3.0


class Step(NamedTuple):
    context: dict[str, Any]
    decision: Outcome


class Verdict(NamedTuple):
    rule: str
    answer: Answer
    # If it is refuted: the decision, and what the rule made of it.
    decision: Outcome = None
    judgement: Outcome = None
    # For a rule about sessions, the one that refutes it.
    steps: Sequence[Step] = ()


def prove(
    policy: Subject, rules: Subject, cases: Sequence[Input], budget: Budget, stated: Mapping[str, tree.Fn] | None = None
) -> list[Verdict]:
    """If the rules were generated, `stated` has the function that the author wrote for each."""
    answers = dict.fromkeys(rules.entries, UNKNOWN)

    def broken(names: Sequence[str], builds: Sequence[Build], given: Input) -> Iterator[Hashable]:
        decision = builds[0].outcome(given)
        yield from failures_of(decision)
        for name in () if isinstance(decision, ScriptError) else names:
            if (judgement := builds[1].call(name, given["context"], decision)) is not True:
                yield TOO_SLOW if isinstance(judgement, LimitError) else ("broken", name)

    def is_broken(name: str, scene: Scene) -> Term:
        decided = scene.run(lowered_policy)
        if not decided.result:
            return FALSE
        judged = scene.run(lowered_rules, name, decided.result)
        return and_(not_(decided.effects.failed), or_(judged.fails(), judged.gives_other_than_true()))

    def confirm(name: str, given: Input) -> bool:
        return ("broken", name) in broken([name], [policy.real, rules.real], given)

    def settle() -> bool:
        """Takes in what the search has found, and tells whether that was all."""
        for name in [*tried]:
            if (found := search.found.get(("broken", name))) and confirm(name, found[1]):
                answers[name] = Answer("refuted", found[1])
        tried[:] = [name for name in tried if answers[name].verdict not in ("proved", "refuted")]
        return not tried

    def ask_each(ask: Callable[[Question, Confirm, Budget], Answer], part: Budget, most: float) -> None:
        settle()
        names = [name for name in tried if ask != solver.always or answers[name] == UNKNOWN]
        for at, name in enumerate(names):
            its_part = part.part(min(1.5 / (len(names) - at), 1), most)
            answers[name] = ask(partial(is_broken, name), partial(confirm, name), its_part)

    lowered_policy, lowered_rules, tried = policy.lowered(), rules.lowered(), [*answers]
    search = Search([policy, rules], partial(broken, tried), budget)
    solver = Solver(policy.context_shape, policy.hosts, search.contexts)
    for case in cases:
        search.add_case(case, budget)
        # It may not be of the declared type, and so be unknown to the search and to the proofs.
        answers |= {name: Answer("refuted", case) for name in tried if "context" in case and confirm(name, case)}
    search.run(budget.part(0.05, at_most=0.3), settle)
    most = budget.left if stated else MAX_FIRST_TRY
    ask_each(solver.always, budget.part(0.3), most)
    search.run(budget.part(0.3), settle, patience=budget.left / 12)
    search.stretch(budget.part(0.1, at_most=1.5 * bool(tried)))
    ask_each(solver.always, budget.part(0.5), 4 * most)  # It goes on from what the first try has learnt.
    ask_each(solver.within_bounds, budget.part(0.9), budget.left)
    # The search is the only hope for a rule that is still unknown, so it gets all the time that is left.
    search.run(budget, lambda: settle() or all(answers[name].verdict != "unknown" for name in tried), budget.left)
    settle()

    verdicts, finishing = [], budget.for_finishing(1)
    vacuity = Vacuity(policy, lowered_policy, rules, stated or rules.entries, search, solver)
    for name, answer in answers.items():
        if answer.input is None:
            verdicts.append(Verdict(name, vacuity.judged(name, answer, budget.for_finishing(1).part(0.5, at_most=3))))
            continue
        tried[:] = [name]
        given = search.smallest(("broken", name), finishing.part(0.5), answer.input)
        given = given if confirm(name, given) else answer.input
        decision = policy.real.outcome(given)
        judgement = rules.real.call(name, given["context"], decision)
        verdicts.append(Verdict(name, Answer("refuted", policy.real.trimmed(given)), decision, judgement))
    return verdicts
