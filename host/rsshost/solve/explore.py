"""Finds an input for each branch that the cases miss, and inputs on which the policy fails."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

from attrs import Factory, define

from rsshost.checker.branches import Branch
from rsshost.runtime.errors import ScriptError
from rsshost.solve.budget import Budget
from rsshost.solve.search.findings import DECIDED, Failure, failures
from rsshost.solve.search.marking import FAILING, mark_of
from rsshost.solve.search.searching import Search
from rsshost.solve.subject import Input, Outcome, Subject
from rsshost.solve.symbolic.refining import UNKNOWN, Answer
from rsshost.solve.symbolic.scene import Scene
from rsshost.solve.symbolic.solver import Solver
from rsshost.solve.symbolic.terms import Term


class Example(NamedTuple):
    input: Input
    outcome: Outcome
    # The branch that it was made for, if any.
    purpose: Branch | None
    # Those that no earlier case or example takes.
    branches: list[Branch]


@define
class Exploration:
    covered: int
    examples: list[Example] = Factory(list)
    failures: list[Example] = Factory(list)
    left: list[tuple[Branch, Answer]] = Factory(list)
    # `proved` if it cannot fail.
    safety: Answer = UNKNOWN


class Explorer:
    def __init__(self, subject: Subject, branches: list[Branch], budget: Budget) -> None:
        self._subject, self._budget = subject, budget
        self._probes = {node: at for at, node in enumerate(dict.fromkeys(branch.node for branch in branches))}
        self._marks = {branch: mark_of(self._probes[branch.node], branch.outcome) for branch in branches}
        self._search = Search([subject], failures, budget, [*self._probes])
        self._solver = Solver(subject.context_shape, subject.hosts, self._search.contexts)
        self._answers: dict[Branch, Answer] = {}

    def explore(self, cases: Sequence[Input]) -> Exploration:
        search, budget = self._search, self._budget.part(0.9)
        result = Exploration(sum(len(self._drop(search.add_case(case, budget))) for case in cases))
        search.run(budget.part(0.3), lambda: not self._open())
        self._solve(self._solver.always, budget.part(0.15))
        result.safety = self._find_failures(self._solver.always, budget.part(0.1, at_most=0.7))
        if self._open():
            self._solve(partial(self._solver.within_bounds, levels=2), budget.part(0.15))
        if result.safety.verdict != "proved":
            self._find_failures(partial(self._solver.within_bounds, levels=1), budget.part(0.1, at_most=0.7))
            search.run(budget.part(0.2))
        search.stretch(budget.part(0.2, at_most=0.3))
        search.run(budget, lambda: not self._open(), patience=budget.left / 4)
        self._gather(result, self._budget.for_finishing(1))
        return result

    def _drop(self, features: set[Hashable]) -> list[Branch]:
        """The branches that these marks show to be taken, which then need no other example."""
        taken = [branch for branch, mark in self._marks.items() if mark in features or mark + FAILING in features]
        for branch in taken:
            del self._marks[branch]
        return taken

    def _feature(self, branch: Branch) -> int | None:
        """An input that gives a decision is better than one that fails."""
        return next(
            (mark for mark in (self._marks[branch], self._marks[branch] + FAILING) if mark in self._search.found), None
        )

    def _open(self) -> list[Branch]:
        settled = {branch for branch, answer in self._answers.items() if answer.verdict == "proved"}
        return [branch for branch in self._marks if branch not in settled and self._feature(branch) is None]

    def _solve(self, ask: Callable[..., Answer], budget: Budget) -> None:
        branches = self._open()
        nodes = [*dict.fromkeys(branch.node for branch in branches)]
        lowered = self._subject.lowered(nodes)

        def is_taken(branch: Branch, scene: Scene) -> Term:
            return scene.run(lowered).effects.reaches(nodes.index(branch.node), branch.outcome)

        def confirm(branch: Branch, given: Input) -> bool:
            self._search.offer(given, budget)
            return self._feature(branch) is not None

        for at, branch in enumerate(branches):
            if self._feature(branch) is None:
                share = budget.part(max(1 / (len(branches) - at), 0.5 if not at else 0.15), at_most=4)
                self._answers[branch] = ask(partial(is_taken, branch), partial(confirm, branch), share)

    def _failures(self) -> list[Failure]:
        return sorted(feature for feature in self._search.found if isinstance(feature, Failure))

    def _find_failures(self, ask: Callable[..., Answer], budget: Budget) -> Answer:
        """Asks for one more kind of error, for as long as there is one."""
        lowered = self._subject.lowered()

        def confirm(given: Input) -> bool:
            self._search.offer(given, budget)
            return any(failure.code not in codes for failure in self._failures())

        while True:
            codes = sorted({failure.code for failure in self._failures()})
            answer = ask(lambda scene: scene.run(lowered).fails(codes), confirm, budget)  # noqa: B023
            if answer.verdict != "refuted":
                return Answer("refuted") if codes else answer

    def _gather(self, result: Exploration, budget: Budget) -> None:
        """Shrinks what was found, and runs it on the real policy."""
        search, real, found_failures = self._search, self._subject.real, self._failures()

        def example(given: Input, purpose: Branch | None) -> Example:
            outcome = real.outcome(given)
            return Example(real.trimmed(given), outcome, purpose, self._drop(search.features(given, budget)))

        def share() -> Budget:
            return budget.part(min(3 / (len(self._marks) + len(found_failures)), 0.5))

        for branch in [*self._marks]:
            if branch in self._marks and (feature := self._feature(branch)) is not None:
                result.examples.append(example(search.smallest(feature, share()), branch))
        if not (result.examples or result.covered) and DECIDED in search.found:
            result.examples.append(example(search.smallest(DECIDED, budget), None))
        failing = [example(search.smallest(failure, share()), None) for failure in found_failures]
        failing += [example(given, None) for given in search.too_slow(budget)]
        result.failures = [each for each in failing if isinstance(each.outcome, ScriptError)]
        result.examples += [
            each._replace(purpose=each.branches[0]) for each in failing if each.branches and each not in result.failures
        ]
        result.left = [(branch, self._answers.get(branch, UNKNOWN)) for branch in self._marks]
