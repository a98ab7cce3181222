"""What is known of a summarised loop: its invariants, and what its earlier passes did.

Those are statements about every key or every pass. Z3 is given no quantifier, only the cases that a formula touches.
"""

from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any, NamedTuple

from rsshost.runtime.values import MAX_INT, MIN_INT
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.guessing import ANY_KEY, Guess, Measure
from rsshost.solve.symbolic.loops import Induction, is_real
from rsshost.solve.symbolic.smt import Problem
from rsshost.solve.symbolic.terms import FALSE, TRUE, Term, and_, implies, not_

PASS = "earlier pass"
# A term's value in an example that Z3 has found, or None if that is not known.
Example = Callable[[Term], Any]


class Lemmas(NamedTuple):
    """What has been proved of a loop."""

    loop: Term
    goes_on: Term
    invariants: list[Term]
    # By the map that they are about, those that hold of each of its keys. They are said of ANY_KEY.
    of_any_key: dict[Term, list[Term]]
    measures: list[Measure]
    kept: set[Guess]
    # False if Z3 gave up, and so all guesses were dropped.
    is_complete: bool


def induced(loop: Term, induction: Induction, problem: Problem) -> Lemmas:
    """Drops the guesses that one pass can break, until none can be broken."""
    goes_on, guesses, measures = induction
    can_break: bool | None = False
    while guesses:
        premises, goals = [guess.before for guess in guesses], [guess.after for guess in guesses]
        if (can_break := problem.check(goes_on, *premises, but_not=goals)) is False:
            break
        guesses = tuple(compress(guesses, problem.holding(goals))) if can_break else ()
    lemmas = Lemmas(loop, goes_on, [], {}, measures, {Guess(TRUE, TRUE), *guesses}, can_break is not None)
    for invariant in (implies(is_real(loop), before) for before, _ in guesses if before is not TRUE):
        maps = [term.args[0] for term in t.cone([invariant], {}) if term.value == "member" and ANY_KEY in term.args]
        for listed in [lemmas.of_any_key.setdefault(each, []) for each in maps] or [lemmas.invariants]:
            listed.append(invariant)
    return lemmas


class Passes:
    """Brings into a formula the earlier passes of each loop over an array that something else reads too."""

    def __init__(self) -> None:
        self._made: set[Term] = set()
        # Positions that say nothing new, since each equals one that a pass was made for.
        self._repeated: set[Term] = set()

    def facts(self, loops: dict[Term, Lemmas], terms: list[Term], example: Example) -> Iterator[Term]:
        """Only a pass that the example has made can rule it out."""
        readers: dict[object, dict[Term, None]] = {}
        ends = [t.moved(each.end, known.loop, loop) for loop, known in loops.items() for each in known.measures]
        for term in t.cone(ends, dict.fromkeys(terms)):
            if term.op == "apply" and term.value in ("item", "key") and term.args[1] not in self._repeated:
                readers.setdefault(_name_of(term.args[0]), {})[term.args[1]] = None
        for loop, lemmas in loops.items():
            for counter in (each for each in lemmas.measures if each.counts in lemmas.kept and loop.value != PASS):
                scan = _Scan(loop, lemmas, counter)
                shared = [each for each in readers.values() if scan.now(counter.start) in each]
                positions = [at for each in shared for at in each if scan.may_be_past(at)]
                changes = {
                    t.apply(
                        ("changes", number), "Int", loop, scan.now(counter.start), low=MIN_INT, high=MAX_INT
                    ): measure
                    for number, measure in enumerate(lemmas.measures)
                    if positions and measure is not counter and scan.may_have_changed(measure, example)
                }
                for position in (*(at for at in positions if scan.has_passed(at, example)), *changes):
                    if (earlier := scan.pass_at(position)) not in self._made:
                        self._made.add(earlier)
                        self._repeated.update([scan.then(position, counter.start)] * (position not in changes))
                        yield scan.went_on(position)
                        yield scan.changed(position, changes[position]) if position in changes else TRUE


class _Scan(NamedTuple):
    """A loop with a counter, which names its passes. It may be a copy of the one that the lemmas are about."""

    loop: Term
    lemmas: Lemmas
    counter: Measure

    def pass_at(self, position: Term) -> Term:
        return t.apply(PASS, "Node", self.loop, position, self.now(self.counter.start))

    def now(self, term: Term) -> Term:
        return t.moved(term, self.lemmas.loop, self.loop)

    def then(self, position: Term, term: Term) -> Term:
        return t.substituted(self.now(term), self.loop, self.pass_at(position))

    def is_past(self, position: Term) -> Term:
        first, start, _ = map(self.now, self.counter)
        return and_(is_real(self.loop), t.at_most(first, position), t.less(position, start))

    def has_passed(self, position: Term, example: Example) -> bool:
        first, at, start = map(example, (self.now(self.counter.first), position, self.now(self.counter.start)))
        return None in (first, at, start) or first <= at < start

    def may_have_changed(self, measure: Measure, example: Example) -> bool:
        first, present = (example(self.now(each)) for each in measure[:2])
        return first is None or first != present

    def may_be_past(self, position: Term) -> bool:
        return self.is_past(position) is not FALSE and self.loop not in t.cone([position], {})

    def went_on(self, position: Term) -> Term:
        """A measure that moves only one way has not gone back since."""
        said = [t.equal(self.then(position, self.counter.start), position), self.then(position, self.lemmas.goes_on)]
        for measure in self.lemmas.measures:
            then, now = self.then(position, measure.end), self.now(measure.start)
            said += [t.at_most(then, now)] * (measure.rises in self.lemmas.kept)
            said += [t.at_most(now, then)] * (measure.falls in self.lemmas.kept)
        return implies(self.is_past(position), and_(*said))

    def changed(self, position: Term, measure: Measure) -> Term:
        """If a measure is not what it was, some pass gave it its present value."""
        first, present, _ = map(self.now, measure)
        _, before, after = (self.then(position, each) for each in measure)
        is_the_pass = and_(self.is_past(position), t.equal(after, present), not_(t.equal(before, present)))
        return implies(and_(is_real(self.loop), not_(t.equal(first, present))), is_the_pass)


def _name_of(array: Term) -> object:
    """Arrays in fields of one name may turn out to be the same."""
    return array.args[1] if array.value == "member" else array.value
