"""Asks whether any input makes something happen: first of all inputs, and then of those within bounds."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from rsshost.checker.shapes import Shape
from rsshost.compile.ir import IRFunction
from rsshost.compile.lower.program import Lowered
from rsshost.solve.budget import Budget
from rsshost.solve.symbolic import fingerprints, smt
from rsshost.solve.symbolic.inquiry import Inquiry
from rsshost.solve.symbolic.refining import UNKNOWN, Answer, Confirm, Refiner
from rsshost.solve.symbolic.scene import Bounds, Run, Scene
from rsshost.solve.symbolic.terms import FALSE, TRUE, Term, and_, not_
from rsshost.solve.symbolic.values import (
    UnsupportedError,
)

LEVELS = (Bounds(2, 2), Bounds(4, 2), Bounds(6, 1), Bounds(6, 2), Bounds(8, 2))
MIN_TRIAL = 1.0
# Gives the condition on which the thing happens.
Question = Callable[[Scene], Term]


class Solver:
    def __init__(
        self, shape: Shape, hosts: Mapping[str, Shape], tried: Callable[[], list[Any]] = list, compares: bool = False
    ) -> None:
        """`tried` gives contexts that have really been run.

        One that `compares` two versions defers no call, since it could not tell that two such calls both end.
        """
        self._defers = not compares
        self._shape, self._hosts, self._refiner = shape, hosts, Refiner(partial(self.scene, None), tried)
        self._scenes: dict[Bounds | None, Scene] = {}

    def always(self, question: Question, confirm: Confirm, budget: Budget) -> Answer:
        """For every input."""
        return self.ask(None, question, confirm, budget)

    def are_same_by_parts(self, old: Lowered, new: Lowered, entries: Iterable[str], budget: Budget) -> bool:
        """Whether each function that was changed does just what it did. That is far easier to show than the whole."""

        def differ(pair: tuple[IRFunction, IRFunction], scene: Scene) -> Term:
            before, after = (Run(*scene.machine.call_alone(function)) for function in pair)
            return before.differs_from(after, is_final=False)

        roots = [(old.top_level, new.top_level), *((old.entries[name], new.entries[name]) for name in entries)]
        pairs = [pair for root in roots for pair in fingerprints.changed_functions(*root)]
        is_local = all(pair not in roots and len(pair[0].parameters) == len(pair[1].parameters) for pair in pairs)
        return is_local and all(
            self.ask(None, partial(differ, pair), lambda _: True, budget).verdict == "proved" for pair in pairs
        )

    def within_bounds(self, question: Question, confirm: Confirm, budget: Budget, levels: int = len(LEVELS)) -> Answer:
        """The bounds are raised for as long as the budget lasts."""
        held: list[Bounds] = []
        for bounds in LEVELS[:levels]:
            if (answer := self.ask(bounds, question, confirm, budget)).verdict != "proved":
                break
            held = [*(each for each in held if each.inner > bounds.inner), bounds]
        if answer.verdict == "refuted" or not held:
            return answer
        # Where two levels are named, the lower cut is true of both.
        cuts = {cut.partition(" up to ")[0]: cut for each in reversed(held) for cut in self._scenes[each].machine.cuts}
        detail = ", and ".join([f"arrays of up to {' or '.join(map(str, reversed(held)))}", *cuts.values()])
        return Answer("bounded", detail=detail, held=tuple(held))

    def scene(self, bounds: Bounds | None, budget: Budget) -> Scene:
        """Ready for a new question."""
        if bounds not in self._scenes:
            self._scenes[bounds] = Scene(self._shape, self._hosts, bounds, budget, self._defers)
        scene = self._scenes[bounds]
        scene.machine.budget, scene.cut_off = budget, FALSE
        return scene

    def ask(self, bounds: Bounds | None, question: Question, confirm: Confirm, budget: Budget) -> Answer:
        """`proved` holds only within the bounds."""
        scene, allowed = self.scene(bounds, budget), budget.left
        if allowed <= 2 * scene.too_little:
            return UNKNOWN
        try:
            formula = and_(question(scene), is_within := not_(scene.cut_off))
        except UnsupportedError as error:
            scene.too_little = scene.too_little if budget or allowed < MIN_TRIAL else allowed
            return Answer("unknown", detail=str(error))
        answer = self._refiner.find(scene, formula, confirm, budget)
        if answer.verdict == "proved" and is_within is not TRUE and bounds == LEVELS[0]:
            facts, terms = Inquiry(scene.machine, scene.learnt, budget).facts([is_within], smt.Detail.LEAST)
            if smt.Problem(facts, terms, smt.Detail.LEAST, budget).check(is_within, share=0.3) is False:
                return Answer("unknown", detail="its loops run longer than can be followed")
        return answer
