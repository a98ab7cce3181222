"""Whether a policy keeps some rules. A rule takes a context and the decision, and must give true."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.solve.budget import Budget
from rsshost.solve.search.findings import TOO_SLOW, failures_of
from rsshost.solve.search.searching import Search
from rsshost.solve.subject import Build, Input, Outcome, Subject
from rsshost.solve.symbolic.concrete import lift
from rsshost.solve.symbolic.refining import UNKNOWN, Answer, Confirm
from rsshost.solve.symbolic.scene import Scene
from rsshost.solve.symbolic.solver import LEVELS, Question, Solver
from rsshost.solve.symbolic.terms import FALSE, Term, and_, not_, or_
from rsshost.solve.symbolic.values import Value
from rsshost.solve.vacuity import Vacuity
from rsshost.syntax import tree

# Seconds for one try at proving a rule of one context. A proof seldom comes of more.
MAX_PROOF = 5.0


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


class Generated(NamedTuple):
    """Of rules about sessions. In place of a decision, they can take a map with the names of those to assume."""

    # The function that the author wrote for each.
    stated: Mapping[str, tree.Fn]
    assumable: Sequence[str]

    def proved_among(self, answers: Mapping[str, Answer]) -> list[str]:
        return [name for name in self.assumable if answers[name].verdict == "proved"]


def prove(
    policy: Subject, rules: Subject, cases: Sequence[Input], budget: Budget, generated: Generated | None = None
) -> list[Verdict]:
    answers = dict.fromkeys(rules.entries, UNKNOWN)

    def broken(names: Sequence[str], builds: Sequence[Build], given: Input) -> Iterator[Hashable]:
        decision = builds[0].outcome(given)
        yield from failures_of(decision)
        for name in () if isinstance(decision, ScriptError) else names:
            if (judgement := builds[1].call(name, given["context"], decision)) is not True:
                yield TOO_SLOW if isinstance(judgement, LimitError) else ("broken", name)

    def is_broken(name: str, help: Value, scene: Scene) -> Term:
        decided = scene.run(lowered_policy)
        if not decided.result:
            return FALSE
        if not scene.bounds and not generated:
            scene.focus_on(lowered_rules, name)
        judged = scene.run(lowered_rules, name, help or decided.result)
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

    def ask_each(
        ask: Callable[[Question, Confirm, Budget], Answer], names: list[str], part: Budget, help: Value = ()
    ) -> None:
        settle()
        names = [name for name in names if name in tried]
        for at, name in enumerate(names):
            its_part = part.part(
                min(1.5 / (len(names) - at), 1), MAX_PROOF if ask == solver.always and not generated else part.left
            )
            answer = ask(partial(is_broken, name, help), partial(confirm, name), its_part)
            answers[name] = answers[name] if answer.verdict == "unknown" and answers[name].held else answer

    lowered_policy, lowered_rules, tried = policy.lowered(), rules.lowered(), [*answers]
    search = Search([policy, rules], partial(broken, tried), budget)
    solver = Solver(policy.context_shape, policy.hosts, search.contexts)
    for case in cases:
        search.add_case(case, budget)
        # It may not be of the declared type, and so be unknown to the search and to the proofs.
        answers |= {name: Answer("refuted", case) for name in tried if "context" in case and confirm(name, case)}
    search.run(budget.part(0.05, at_most=0.3), settle)
    ask_each(solver.always, tried, budget.part(0.3))
    search.run(budget.part(0.3), settle, patience=budget.left / 12)
    unfinished = [name for name in tried if answers[name] == UNKNOWN]
    ask_each(solver.within_bounds, tried, budget.part(0.75 if unfinished and not generated else 0.95))
    search.stretch(budget.part(0.3, at_most=1.5 * (not settle())))
    ask_each(solver.always, unfinished, budget.part(0.6))  # It goes on from what the first try has learnt.
    assumed: list[str] | None = None
    while generated and assumed != (proved := generated.proved_among(answers)):
        assumed = proved
        ask_each(solver.always, tried, budget.part(0.6), lift(dict.fromkeys(["ahead", *assumed], True)))
    # The search is the only hope for a rule that is still unknown, so it gets all the time that is left.
    search.run(budget, lambda: settle() or all(answers[name].verdict != "unknown" for name in tried), budget.left)
    settle()

    verdicts, finishing = [], budget.for_finishing(1)
    vacuity = Vacuity(policy, lowered_policy, rules, generated.stated if generated else rules.entries, search, solver)
    for name, answer in answers.items():
        if (found := answer.input) is None:
            verdicts.append(Verdict(name, vacuity.judged(name, answer, budget.for_finishing(1).part(0.5, at_most=3))))
            continue
        tried[:] = [name]
        if generated and len(found["context"]["steps"]) > LEVELS[-1].items:  # A far shorter one may do.
            short = solver.within_bounds(partial(is_broken, name, ()), partial(confirm, name), finishing.part(0.3))
            found = short.input or found
        given = search.smallest(("broken", name), finishing.part(0.5), found)
        given = given if confirm(name, given) else found
        decision = policy.real.outcome(given)
        judgement = rules.real.call(name, given["context"], decision)
        verdicts.append(Verdict(name, Answer("refuted", policy.real.trimmed(given)), decision, judgement))
    return verdicts
