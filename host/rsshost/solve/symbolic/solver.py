"""Asks whether any input makes something happen: first of all inputs, and then of those within bounds."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple

from rsshost.checker.contexts import is_json
from rsshost.checker.shapes import Shape, array_of
from rsshost.compile.ir import IRFunction
from rsshost.compile.lower.program import Lowered
from rsshost.solve.budget import Budget
from rsshost.solve.conforming import conformed
from rsshost.solve.subject import Input
from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import equality, examples, fingerprints, smt
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.concrete import lift
from rsshost.solve.symbolic.deferring import Signature
from rsshost.solve.symbolic.inquiry import Inquiry, Learnt
from rsshost.solve.symbolic.machine import Machine
from rsshost.solve.symbolic.state import LIMIT, OUTSIDE, Effects
from rsshost.solve.symbolic.terms import FALSE, MAX_LENGTH, TRUE, Term, and_, not_, or_
from rsshost.solve.symbolic.unknowns import Known, unknown
from rsshost.solve.symbolic.values import (
    JSON,
    NULL,
    ODD,
    WILD,
    UnsupportedError,
    Value,
    guard_of,
    handle_of,
    payload_of,
)


class Bounds(NamedTuple):
    """The most items in an array of the context, and in an array inside another."""

    items: int
    inner: int

    def __str__(self) -> str:
        return f"{self.items} items" + f" ({self.inner} inside another array)" * (self.inner < self.items)


LEVELS = (Bounds(2, 2), Bounds(4, 2), Bounds(6, 1), Bounds(6, 2), Bounds(8, 2))
# Loops may make this many passes more than an array has items.
MORE_PASSES = 2
MIN_TRIAL = 1.0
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


class Run(NamedTuple):
    result: Value
    effects: Effects
    host_calls: Value = NULL

    def differs_from(self, other: "Run", is_final: bool = True) -> Term:
        """The script can see more of a value than a decision shows, such as the order of its keys."""
        mine, theirs = self.effects, other.effects
        failed_alike = and_(mine.failed, theirs.failed, t.equal(mine.error, theirs.error))
        results = self.result, other.result
        is_same = equality.equal(*results, nan=True) if is_final else t.equal(*map(handle_of, results))
        gave_alike = and_(
            not_(mine.failed), not_(theirs.failed), is_same, equality.equal(self.host_calls, other.host_calls)
        )
        return not_(or_(failed_alike, gave_alike))

    def fails(self, but_not_with: Iterable[str] = ()) -> Term:
        return and_(self.effects.failed, *(not_(self.effects.fails_with(code)) for code in (LIMIT, *but_not_with)))

    def gives_other_than_true(self) -> Term:
        is_true = and_(guard_of(self.result, bool), payload_of(self.result, bool) or FALSE)
        return and_(not_(self.effects.failed), not_(is_true))


class Scene:
    """One unknown input, on which any number of policies can be run."""

    def __init__(self, shape: Shape, hosts: Mapping[str, Shape], bounds: Bounds | None, budget: Budget) -> None:
        self.shape, self.hosts, self.bounds = shape, hosts, bounds
        sizes = (*bounds,) if bounds else (MAX_LENGTH,)
        self.root = t.apply(("context", shape, sizes), "Node")
        self.context = unknown(self.root, Known(shape, JSON if is_json(shape) else ODD, sizes))
        self.results: dict[str, Term] = {}
        arrays = {}
        for name, result in hosts.items():
            node = self.results[name] = t.apply(("results", name, result, sizes), "Node")
            known = Known(array_of(result), WILD, (MAX_LENGTH, *sizes))  # Python is not held to JSON.
            arrays[name] = unknown(node, known)[0].payload
            t.within(c.length(arrays[name]), 1, MAX_LENGTH)
        self.machine = Machine(budget, bounds and bounds.items + MORE_PASSES, arrays)
        self.learnt = Learnt()
        self._runs: dict[tuple[object, ...], Run] = {}
        # Of the runs that the present question looks at.
        self.cut_off = FALSE
        self.focus: set[Term] = set()
        # Seconds that were not enough to run a policy here, so that it is no use trying again with about as many.
        self.too_little = 0.0

    def run(self, lowered: Lowered, name: str = "run", *more: Value) -> Run:
        """Calls a `pub fn` on the context, and any more arguments."""
        if (key := (lowered.top_level, name, more)) not in self._runs:
            self._runs[key] = Run(*self.machine.start(lowered.top_level, lowered.entries[name], self.context, *more))
        codes = (OUTSIDE, LIMIT) if self.bounds else (OUTSIDE,)
        self.cut_off = or_(self.cut_off, *map(self._runs[key].effects.fails_with, codes))
        return self._runs[key]

    def focus_on(self, rules: Lowered, name: str) -> None:
        """Notes what a rule reads of the context, whatever the decision is."""
        decision = unknown(t.apply("any decision", "Node"), Known())
        result, effects, _ = self.machine.start(rules.top_level, rules.entries[name], self.context, decision)
        self.focus = {term for term in t.cone([handle_of(result), effects.failed], {}) if term.value == "member"}

    def inputs_of(self, problem: smt.Problem) -> list[Input]:
        """With the required fields that the example lacks, and then without."""
        example = examples.Example(problem, [self.root, *self.results.values()])
        functions = {name: example.of(node) or [None] for name, node in self.results.items()}
        functions = {name: conformed(functions[name], array_of(shape)) for name, shape in self.hosts.items()}
        contexts = (conformed(example.of(self.root), self.shape, fill=fill) for fill in (True, False))
        return [{"context": context, "functions": functions} for context in contexts]


# Gives the condition on which the thing happens.
Question = Callable[[Scene], Term]
# Whether it really does, on the compiled policy.
Confirm = Callable[[Input], bool]


class Solver:
    def __init__(self, shape: Shape, hosts: Mapping[str, Shape], tried: Callable[[], list[Any]] = list) -> None:
        """`tried` gives contexts that have really been run."""
        self._shape, self._hosts, self._tried = shape, hosts, tried
        # Whether the function never fails on such arguments.
        self._totals: dict[Signature, bool] = {}
        self._vetted: set[Term] = set()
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
            self._scenes[bounds] = Scene(self._shape, self._hosts, bounds, budget)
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
        answer = self._find(scene, formula, confirm, budget)
        if answer.verdict == "proved" and is_within is not TRUE and bounds == LEVELS[0]:
            facts, terms = Inquiry(scene.machine, scene.learnt, budget).facts([is_within], smt.Detail.LEAST)
            if smt.Problem(facts, terms, smt.Detail.LEAST, budget).check(is_within, share=0.3) is False:
                return Answer("unknown", detail="its loops run longer than can be followed")
        return answer

    def _find(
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
            share = 0.25 if inquiry.closed(terms, "Node") or inquiry.loops(terms) else 1
            while budget:
                found, problem, facts = self._try(scene, inquiry, formula, confirm, share)
                if found.verdict == "refuted":
                    return found
                if found.verdict == "proved":
                    if not (doubted := _doubted(problem, formula, inquiry.closed(problem.terms, "Bool"))):
                        return self._claim(scene, facts, problem.detail, budget)
                    self._settle(inquiry, doubted, caller)
                elif inquiry.grow(problem.terms):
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
        reason, budget = TOO_HARD, inquiry.budget
        while detail is not None:
            facts, terms = inquiry.facts([formula], detail)
            if detail and SECONDS_PER_FLOAT * sum(term.sort == "Real" for term in terms) >= share * budget.left:
                reason = TOO_HARD
                break
            trusted = and_(formula, *map(not_, inquiry.closed(terms, "Bool")))
            wishes = examples.wishes(terms, with_floats=detail >= smt.Detail.NUMBERS) if confirm else []
            part = budget.part(share if detail else 1)
            problem = smt.Problem(facts, [*t.cone([*wishes, trusted], dict.fromkeys(terms))], detail, part)
            detail = problem.more_detail()
            if (is_possible := problem.check(trusted, share=0.6 if detail and problem.detail else 0.9)) is False:
                return Answer("proved"), problem, facts
            reason = "it depends on a loop or a builtin that has no exact model" if is_possible else TOO_HARD
            for wish in wishes if is_possible else wishes[:2]:  # A wish may also make a hard formula easy.
                if (is_possible and problem.value(wish)) or problem.check(trusted, wish, share=0.2):
                    if found := next(filter(confirm, scene.inputs_of(problem)), None):
                        return Answer("refuted", found), problem, facts
                    break
        return Answer("unknown", detail=reason), problem, facts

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
        self._totals[signature], answer, scene = False, UNKNOWN, self.scene(None, budget)
        try:
            formula = Run(NULL, scene.machine.call_on_any(signature)).fails()
            answer = self._find(scene, formula, None, budget.part(0.7), signature)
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


def always_ends(lowered: Lowered, name: str, budget: Budget) -> bool:
    """On any arguments. It is false of any `pub fn` with a loop that has to be summarised."""
    entry, known = lowered.entries[name], Known(oddness=WILD)
    arguments = [unknown(t.apply(("any argument", at), "Node"), known) for at in range(len(entry.parameters))]
    try:
        return Machine(budget, None, {}).start(lowered.top_level, entry, *arguments)[1].fails_with(LIMIT) is FALSE
    except UnsupportedError:
        return False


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
