"""Loops. Passes are run one by one while their number is evidently small, or up to a bound.

Without a bound, the remaining passes are summarised. What the loop changes becomes unknown: it stands for the state at
the start of some pass. One more pass is run from there. A probe in it stands for that probe in any pass, and what comes
after the loop takes it for the last pass. Invariants say what is still known of the unknown state.
"""

from collections.abc import Hashable
from functools import cache
from typing import Any, NamedTuple, Protocol

from rsshost.compile.ir import Block, Loop, Var
from rsshost.solve.symbolic import fingerprints
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.guessing import Guess, Measure, guesses_for, measures_of
from rsshost.solve.symbolic.state import LIMIT, Effects, Exits, State, join_all
from rsshost.solve.symbolic.terms import Term, and_
from rsshost.solve.symbolic.unknowns import Form, form_of
from rsshost.solve.symbolic.values import Value, handle_of

# How many passes that depend on the context are run one by one, if their number is evidently small.
FEW = 40
# And how many that do not.
MANY = 1000


class Runner(Protocol):
    passes: int | None
    cuts: dict[str, None]
    inductions: "dict[Term, Induction]"

    def run(self, block: Block, state: State, effects: Effects, exits: Exits) -> State | None: ...

    def note_inexact(self) -> None: ...


class Induction(NamedTuple):
    """The guesses that hold after a pass, given that they held before it, are invariants."""

    goes_on: Term
    guesses: tuple[Guess, ...]
    measures: list[Measure]


def is_real(inputs: Term) -> Term:
    """That a summary's state keeps its invariants. Only a path through the loop needs that: on others its inputs are
    meaningless, and the invariants may have no solution."""
    return t.apply("is real", "Bool", inputs)


def run(machine: Runner, loop: Loop, entry: State, effects: Effects) -> State | None:
    guard, known, variables = entry.guard, entry.known, [*entry.locals]
    state: State | None = entry
    ends: list[State] = []
    passes = total = 0
    while state:
        total += 1
        before = state.guard
        state, exits = _one_pass(machine, loop, state, effects, variables)
        ends += exits.breaks
        passes += bool(exits.breaks) or total > MANY
        if state and not exits.breaks:
            state.guard = before
        if not state or not passes or (passes <= FEW and exits.tests and _is_countable(exits.tests[0])):
            continue
        machine.note_inexact()
        if not machine.passes:
            ends += _summarise(machine, loop, state, effects)
            break
        if passes > machine.passes:
            machine.cuts[f"loops of up to {machine.passes} passes"] = None
            effects.fail(state.guard, LIMIT)
            break
    end = join_all(ends, known)
    return end and State(end.locals, end.shared, guard, known)


def _one_pass(
    machine: Runner, loop: Loop, state: State, effects: Effects, variables: list[Var]
) -> tuple[State | None, Exits]:
    """A variable that was not set before the loop is set anew in each pass before it is read."""
    known, exits = state.known, Exits()
    end = machine.run(loop.body, state, effects, exits)
    if end := join_all([*exits.continues, *[end] * bool(end)], known):  # type: ignore[list-item]
        end.locals = {variable: end.locals[variable] for variable in variables}
    return end, exits


def _is_countable(test: Term) -> bool:
    test = test.args[0] if test.op == "not" else test
    return (
        test.is_const
        or test in t.counter_tests
        or (test.op == "<" and all(side.high - side.low <= FEW for side in test.args))
    )


@cache
def _fingerprint(loop: Loop) -> fingerprints.Print:
    return fingerprints.of_block(loop.body, [])


def _summarise(machine: Runner, loop: Loop, entry: State, effects: Effects) -> list[State]:
    name, variables, _ = _fingerprint(loop)
    first: dict[Any, Value] = {variable: entry.locals[variable] for variable in variables if variable in entry.locals}
    labels: dict[Any, Hashable] = {variable: at for at, variable in enumerate(variables)} | {
        key: key for key in entry.shared
    }
    first |= entry.shared
    inputs = t.apply((name, *map(labels.get, first)), "Node", *map(handle_of, first.values()))
    forms: dict[Any, Form] = {}
    while True:
        start = first | {
            key: form.unknown(t.apply(("changing", labels[key], form), "Node", inputs)) for key, form in forms.items()
        }
        # The path to the loop must play no part: the same loop on the same inputs has the same summary anywhere.
        state = State(
            {key: start.get(key, value) for key, value in entry.locals.items()},
            {key: start[key] for key in entry.shared},
        )
        (inner := Effects()).fail(t.not_(is_real(inputs)), LIMIT)
        end, exits = _one_pass(machine, loop, state, inner, [*entry.locals])
        last: dict[Any, Value] = {**end.locals, **end.shared} if end else start
        changed = {key: form_of(start[key], last[key]) for key in first if last[key] != start[key]}
        if changed.items() <= forms.items():
            break
        forms |= changed
    if end:
        changes: list[tuple[Value, ...]] = [(first[key], start[key], last[key]) for key in forms]
        goes_on = and_(end.guard, t.not_(inner.failed))
        guesses = guesses_for(changes, inputs, goes_on)
        machine.inductions[inputs] = Induction(goes_on, tuple(dict.fromkeys(guesses)), measures_of(changes))
        inner.fail(end.guard, LIMIT)
    effects.include(inner, entry.guard)
    return [State(each.locals, each.shared, and_(entry.guard, each.guard)) for each in exits.breaks]
