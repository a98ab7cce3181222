"""Finds an input on which a formula holds, or shows that there is none, with as few facts as will do."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from rsshost.solve.budget import Budget
from rsshost.solve.subject import Input
from rsshost.solve.symbolic import equality, examples, smt
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.concrete import lift
from rsshost.solve.symbolic.deferring import Signature
from rsshost.solve.symbolic.inquiry import Inquiry
from rsshost.solve.symbolic.scene import Bounds, Run, Scene
from rsshost.solve.symbolic.terms import FALSE, TRUE, Term, and_, not_
from rsshost.solve.symbolic.values import (
    NULL,
    UnsupportedError,
)

# Z3 needs about this long for each float in a formula, so with less it is not asked.
SECONDS_PER_FLOAT = 2e-3
# Before a claim, its facts are tried on this many real contexts, for at most this long.
MAX_VETTED, VETTING = 16, 0.3
TOO_HARD = "it is too hard for the time given"


class Answer(NamedTuple):
    """`proved` and `bounded` say that no input does it, and `refuted` that this one does."""

    verdict: Literal["proved", "bounded", "refuted", "unknown", "vacuous"]
    input: Input | None = None
    # The bounds, or why nothing is known.
    detail: str = ""
    held: tuple[Bounds, ...] = ()


UNKNOWN = Answer("unknown", detail=TOO_HARD)
# Whether an input really does it, on the compiled policy.
Confirm = Callable[[Input], bool]


class Refiner:
    def __init__(self, general: Callable[[Budget], Scene], tried: Callable[[], list[Any]]) -> None:
        """`general` gives the scene that has no bounds, and `tried` contexts that have really been run."""
        self._general, self._tried = general, tried
        # Whether the function never fails on such arguments.
        self._totals: dict[Signature, bool] = {}
        self._vetted: set[Term] = set()

    def find(
        self, scene: Scene, formula: Term, confirm: Confirm | None, budget: Budget, caller: Signature | None = None
    ) -> Answer:
        """Deferred calls are trusted not to fail until all else is settled."""
        if formula is FALSE:
            return Answer("proved")
        inquiry = Inquiry(scene.machine, scene.learnt, budget, focus=scene.focus)
        try:
            # Invariants are dear to find, and most formulas hold without them.
            facts, terms = inquiry.facts([formula], smt.Detail.LEAST, is_inducing=False)
            is_new = any(loop not in scene.learnt.lemmas for loop in inquiry.loops(terms).values())
            if is_new and smt.Problem(facts, terms, smt.Detail.LEAST, budget).check(formula, share=0.4) is False:
                return self._claim(scene, facts, smt.Detail.LEAST, budget)
            # What more detail gets, while there may be more facts to come. Once it is too hard, it only gets harder.
            share = 1 if inquiry.is_exact(terms) else 0.25
            while budget:
                found, problem, facts = self._try(scene, inquiry, formula, confirm, share)
                if found.verdict == "refuted":
                    return found
                if found.verdict == "proved":
                    if not (doubted := _doubted(problem, formula, inquiry.closed(problem.terms, "Bool"))):
                        return self._claim(scene, facts, problem.detail, budget)
                    self._settle(inquiry, doubted, caller)
                elif inquiry.grow(problem.terms, problem.known_value):
                    share *= 0.25 if found == UNKNOWN else 1
                elif share < 1 and found == UNKNOWN:
                    share = 1
                else:
                    return found
        except UnsupportedError as error:
            return Answer("unknown", detail=str(error))
        return UNKNOWN

    def _try(
        self, scene: Scene, inquiry: Inquiry, formula: Term, confirm: Confirm | None, share: float
    ) -> tuple[Answer, smt.Problem, list[Term]]:
        """With more and more detail."""
        detail: smt.Detail | None = smt.Detail.LEAST
        reason, budget, tried = TOO_HARD, inquiry.budget, []
        while detail is not None:
            facts, terms = inquiry.facts([formula], detail)
            if detail and SECONDS_PER_FLOAT * sum(term.sort == "Real" for term in terms) >= share * budget.left:
                reason = TOO_HARD
                break
            trusted = and_(formula, *map(not_, inquiry.closed(terms, "Bool")))
            wishes = examples.wishes(terms, with_floats=detail >= smt.Detail.NUMBERS) if confirm else []
            part = budget.part(share if detail else 1)
            problem = smt.Problem(facts, [*t.cone([*wishes, trusted], dict.fromkeys(terms))], detail, part)
            tried.append(problem)
            detail = problem.more_detail()
            if (is_possible := problem.check(trusted, share=0.6 if detail and problem.detail else 0.9)) is False:
                return Answer("proved"), problem, facts
            reason = "it depends on a loop or a builtin that has no exact model" if is_possible else TOO_HARD
            for wish in wishes if is_possible else wishes[:2]:  # A wish may also make a hard formula easy.
                if (is_possible and problem.value(wish)) or problem.check(trusted, wish, share=0.2):
                    if found := next(filter(confirm, scene.inputs_of(problem, inquiry.is_exact(terms))), None):
                        return Answer("refuted", found), problem, facts
                    break
        return Answer("unknown", detail=reason), max(reversed(tried), key=lambda each: each.has_example), facts

    def _settle(self, inquiry: Inquiry, failures: list[Term], caller: Signature | None) -> None:
        """Most functions never fail, which is shown once for all their calls."""
        for fails in failures:
            signature = inquiry.deferred(fails).signature
            if not inquiry.is_looked_into(fails) and self._is_total(signature, caller, inquiry.budget):
                inquiry.assumed.append(not_(fails))
            else:
                inquiry.opened.add(fails)

    def _is_total(self, signature: Signature, caller: Signature | None, budget: Budget) -> bool:
        """A function that calls itself may count on it, since of all calls that fail, one is the deepest."""
        if signature == caller or signature in self._totals:
            return signature == caller or self._totals[signature]
        self._totals[signature], answer, scene = False, UNKNOWN, self._general(budget)
        try:
            formula = Run(NULL, scene.machine.call_on_any(signature)).fails()
            answer = self.find(scene, formula, None, budget.part(0.7), signature)
        finally:
            self._totals[signature] = answer.verdict == "proved"
            if answer == UNKNOWN:  # More time may tell.
                del self._totals[signature]
        return answer.verdict == "proved"

    def _claim(self, scene: Scene, facts: list[Term], detail: smt.Detail, budget: Budget) -> Answer:
        """Facts that cannot hold, or that rule out a real context, would prove anything."""
        if self._vetted.issuperset(facts):
            return Answer("proved")
        tried = [] if scene.bounds or scene.root not in t.cone(facts, {}) else self._tried()
        sample = tried[:: 1 + len(tried) // MAX_VETTED]
        pinned = [equality.equal(scene.context, lift(context), nan=True) for context in sample]
        allowance = Budget(VETTING, budget.clock)
        problem = smt.Problem(facts, [*t.cone([TRUE, *facts, *pinned], {})], detail, allowance)
        if any(problem.check(each, share=0.3) is False for each in (TRUE, *pinned)):
            return Answer("unknown", detail="the solver's own assumptions rule out a real context: please report this")
        self._vetted.update(facts)
        return Answer("proved")


def _doubted(problem: smt.Problem, formula: Term, failures: list[Term]) -> list[Term]:
    """Few of the failures, without which the formula cannot hold."""
    doubted: list[Term] = []
    while len(doubted) < len(failures):
        if (is_possible := problem.check(formula, *map(not_, doubted), share=0.3)) is False:
            break
        doubted += [each for each in failures if is_possible and problem.value(each) and each not in doubted] or [
            each for each in failures if each not in doubted
        ]
    for each in [*doubted]:
        rest = [other for other in doubted if other is not each]
        if problem.check(formula, *map(not_, rest), share=0.2) is False:
            doubted = rest
    return doubted
