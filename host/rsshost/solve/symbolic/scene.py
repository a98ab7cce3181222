"""An unknown input, and what policies do on it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from rsshost.checker.contexts import is_json
from rsshost.checker.shapes import Shape, array_of
from rsshost.compile.lower.program import Lowered
from rsshost.solve.budget import Budget
from rsshost.solve.conforming import conformed
from rsshost.solve.subject import Input
from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import equality, examples, smt
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.inquiry import Learnt
from rsshost.solve.symbolic.machine import Machine
from rsshost.solve.symbolic.state import LIMIT, OUTSIDE, Effects
from rsshost.solve.symbolic.terms import FALSE, MAX_LENGTH, Term, and_, not_, or_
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

# Loops may make this many passes more than an array has items.
MORE_PASSES = 2


class Bounds(NamedTuple):
    """The most items in an array of the context, and in an array inside another."""

    items: int
    inner: int

    def __str__(self) -> str:
        return f"{self.items} items" + f" ({self.inner} inside another array)" * (self.inner < self.items)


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

    def __init__(
        self, shape: Shape, hosts: Mapping[str, Shape], bounds: Bounds | None, budget: Budget, defers: bool
    ) -> None:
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
        self.machine = Machine(budget, bounds and bounds.items + MORE_PASSES, arrays, defers)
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

    def inputs_of(self, problem: smt.Problem, is_exact: bool) -> list[Input]:
        """With the required fields that the example lacks. If the formula has every read, then also without."""
        example = examples.Example(problem, [self.root, *self.results.values()])
        functions = {name: example.of(node) or [None] for name, node in self.results.items()}
        functions = {name: conformed(functions[name], array_of(shape)) for name, shape in self.hosts.items()}
        contexts = (conformed(example.of(self.root), self.shape, fill=fill) for fill in (True, False)[: 1 + is_exact])
        return [{"context": context, "functions": functions} for context in contexts]


def always_ends(lowered: Lowered, name: str, budget: Budget) -> bool:
    """On any arguments. It is false of any `pub fn` with a loop that has to be summarised."""
    entry, known = lowered.entries[name], Known(oddness=WILD)
    arguments = [unknown(t.apply(("any argument", at), "Node"), known) for at in range(len(entry.parameters))]
    try:
        return Machine(budget, None, {}).start(lowered.top_level, entry, *arguments)[1].fails_with(LIMIT) is FALSE
    except UnsupportedError:
        return False
