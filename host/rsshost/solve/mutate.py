"""Which mutants the cases notice, and for each of the others, an input that would or a proof that none can."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.solve.budget import Budget
from rsshost.solve.diff import Title
from rsshost.solve.mutants import Baseline, Mutant, Switchable, lowered_with
from rsshost.solve.search import shrinking
from rsshost.solve.search.findings import failures
from rsshost.solve.search.searching import Search
from rsshost.solve.search.varying import Entry
from rsshost.solve.subject import Input, Outcome, Subject
from rsshost.solve.symbolic.refining import UNKNOWN, Answer
from rsshost.solve.symbolic.scene import Scene
from rsshost.solve.symbolic.solver import Solver
from rsshost.solve.symbolic.terms import Term


class Survivor(NamedTuple):
    mutant: Mutant
    # `proved` if it is equivalent, and `refuted` with an input that shows it is not.
    answer: Answer
    outcome: Outcome = None
    mutated: Outcome = None


class Hunt:
    def __init__(
        self, subject: Subject, build: Switchable, mutants: list[Mutant], title: Title, budget: Budget
    ) -> None:
        self._subject, self._build, self._title, self._budget = subject, build, title, budget
        self._answers = dict.fromkeys(mutants, UNKNOWN)
        self._search = Search([subject], failures, budget)
        self._solver = Solver(subject.context_shape, subject.hosts, self._search.contexts, compares=True)
        self._tried = 0
        self._original = subject.lowered()
        self._reaching: dict[Mutant, list[Entry]] = {mutant: [] for mutant in mutants}

    def run(self, cases: Sequence[Input]) -> list[Survivor]:
        budget = self._budget.part(0.85)
        for case in cases:
            self._search.add_case(case, budget)
        # The cheapest ways come first, and each takes only the mutants that are still open.
        self._search.run(budget.part(0.1, at_most=0.6))
        self._try_corpus(budget.part(0.2))
        self._each(self._vary, budget.part(0.1), 0.03)
        self._each(self._compare_parts, budget.part(0.15), 0.5)
        self._each(self._vary, budget.part(0.2), 0.15)
        self._each(partial(self._solve, self._solver.always), budget.part(0.4), 2)
        if self._open():
            self._search.run(budget.part(0.2))
            self._try_corpus(budget.part(0.2))
        self._each(partial(self._solve, partial(self._solver.within_bounds, levels=1)), budget.part(0.4), 2)
        self._each(self._vary, budget, 2)
        return self._gather(self._budget.for_finishing(1))

    def _open(self) -> list[Mutant]:
        return [mutant for mutant, answer in self._answers.items() if answer.verdict in ("unknown", "bounded")]

    def _each(self, work: Callable[[Mutant, Budget], None], budget: Budget, at_most: float) -> None:
        mutants = self._open()
        for at, mutant in enumerate(mutants):
            if budget and self._answers[mutant].verdict != "refuted":
                work(mutant, budget.part(min(2 / (len(mutants) - at), 1), at_most))

    def _shows(self, mutant: Mutant, baseline: Baseline, budget: Budget) -> bool:
        if mutant not in baseline.reached or isinstance(baseline.outcome, LimitError):
            return False
        return self._title(baseline.outcome, self._build.outcome(mutant, baseline, budget)) is not None

    def _try(self, mutants: list[Mutant], given: Input, budget: Budget) -> Baseline:
        baseline = self._build.baseline(given, budget)
        self._answers |= {each: Answer("refuted", given) for each in mutants if self._shows(each, baseline, budget)}
        return baseline

    def _try_corpus(self, budget: Budget) -> None:
        entries, self._tried = self._search.corpus.entries[self._tried :], len(self._search.corpus.entries)
        for entry in sorted(entries, key=lambda entry: shrinking.size(entry.input)):
            if budget:
                for mutant in self._try(self._open(), entry.input, budget).reached & self._reaching.keys():
                    self._reaching[mutant].append(entry)

    def _variations(self, mutant: Mutant, budget: Budget) -> Iterator[Input]:
        """Of the inputs that reach the mutant, those that show it."""
        entries = self._reaching[mutant]
        weights = [*accumulate(1 / entry.seconds for entry in entries)]
        while entries and budget:
            [entry] = self._search.random.choices(entries, cum_weights=weights)
            if self._is_shown_by(mutant, budget, given := self._search.varied(entry, budget)):
                yield given

    def _vary(self, mutant: Mutant, budget: Budget) -> None:
        if given := next(self._variations(mutant, budget), None):
            self._try(self._open(), given, budget)

    def _compare_parts(self, mutant: Mutant, budget: Budget) -> None:
        lowered = lowered_with(self._subject, [mutant])
        if self._solver.are_same_by_parts(self._original, lowered, lowered.entries, budget):
            self._answers[mutant] = Answer("proved")

    def _solve(self, ask: Callable[..., Answer], mutant: Mutant, budget: Budget) -> None:
        def differ(scene: Scene) -> Term:
            return scene.run(self._original).differs_from(scene.run(lowered))

        lowered = lowered_with(self._subject, [mutant])
        answer = ask(differ, partial(self._is_shown_by, mutant, budget), budget)
        # A case may call another `pub fn`, of which nothing has been shown.
        others = lowered.entries.keys() - {"run"}
        is_whole = (
            answer.input
            or not others
            or self._solver.are_same_by_parts(self._original, lowered, sorted(others), budget)
        )
        self._answers[mutant] = answer if is_whole else UNKNOWN
        if answer.input:
            self._try(self._open(), answer.input, budget)

    def _gather(self, budget: Budget) -> list[Survivor]:
        """One input serves for as many mutants as it can."""
        survivors, chosen, real = [], list[Baseline](), self._subject.real
        for at, (mutant, answer) in enumerate(self._answers.items()):
            if not answer.input:
                survivors.append(Survivor(mutant, answer))
                continue
            if not (baseline := next((each for each in chosen if self._shows(mutant, each, budget)), None)):
                given = self._plainest(mutant, answer.input, budget.part(min(3 / (len(self._answers) - at), 0.5)))
                baseline = self._build.baseline(given, budget)
                chosen += [] if _is_odd(given) or isinstance(baseline.outcome, ScriptError) else [baseline]
            outcome, mutated = real.outcome(baseline.input), self._build.outcome(mutant, baseline, budget)
            survivors.append(Survivor(mutant, Answer("refuted", real.trimmed(baseline.input)), outcome, mutated))
        return survivors

    def _plainest(self, mutant: Mutant, given: Input, budget: Budget) -> Input:
        """Numbers that must stay in proportion cannot be shrunk one by one, so another start may do better."""
        still_shows = partial(self._is_shown_by, mutant, budget)
        found = [self._search.shrunk(given, still_shows, budget)]
        for other in self._variations(mutant, budget.part(0.5, at_most=0.1)) if _is_odd(found[0]) else ():
            found.append(self._search.shrunk(other, still_shows, budget))
        return min(found, key=lambda each: (_is_odd(each), shrinking.size(each)))

    def _is_shown_by(self, mutant: Mutant, budget: Budget, given: Input) -> bool:
        return self._shows(mutant, self._build.baseline(given, budget), budget)


def _is_odd(given: Input) -> bool:
    return re.search(r"\d{8}", repr(given)) is not None
