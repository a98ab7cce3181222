"""The facts that one question is asked with. They start few, and grow for as long as they are not enough."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from math import inf

from attrs import Factory, define, evolve

from rsshost.compile.ir import IRFunction
from rsshost.solve.budget import Budget
from rsshost.solve.symbolic import fingerprints, smt
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.concrete import is_known
from rsshost.solve.symbolic.deferring import Deferred
from rsshost.solve.symbolic.guessing import ANY_KEY
from rsshost.solve.symbolic.inducing import Example, Lemmas, Passes, induced
from rsshost.solve.symbolic.machine import Machine
from rsshost.solve.symbolic.terms import Term
from rsshost.solve.symbolic.values import scalar

# The most earlier passes that are brought in at once.
MAX_PASSES = 48


@define
class Learnt:
    """What the questions about one machine have in common."""

    lemmas: dict[Term, Lemmas] = Factory(dict)
    # For each loop, the calls that were not looked into for its lemmas.
    closed: dict[Term, list[Term]] = Factory(dict)
    of_any_key: dict[Term, list[Term]] = Factory(dict)
    # The seconds that were not enough to find a loop's lemmas.
    too_little: dict[Term, float] = Factory(dict)


@define
class Inquiry:
    machine: Machine
    learnt: Learnt
    budget: Budget
    # Results and failures of deferred calls, whose definitions count.
    opened: set[Term] = Factory(set)
    # The fields of the context that the question is mostly about.
    focus: set[Term] = Factory(set)
    assumed: list[Term] = Factory(list)
    _passes: Passes = Factory(Passes)
    # The calls that have been run on constants.
    _run: set[Term] = Factory(set)
    _rounds: Counter[IRFunction] = Factory(Counter)

    def facts(self, roots: list[Term], detail: smt.Detail, is_inducing: bool = True) -> tuple[list[Term], list[Term]]:
        """Those that bear on some formulas, and all the terms of both."""
        facts, terms = smt.with_facts([*roots, *self.assumed], detail, lambda term: self._about(term, is_inducing))
        return facts + self.assumed, terms

    def closed(self, terms: list[Term], sort: t.Sort) -> list[Term]:
        """The Nodes are results, and the Bools failures."""
        deferred = self.machine.deferred
        return [term for term in terms if term.sort == sort and t.original(term, deferred) and term not in self.opened]

    def loops(self, terms: list[Term]) -> dict[Term, Term]:
        """Each with the one that it is a copy of, or else with itself."""
        return {term: loop for term in terms if (loop := t.original(term, self.machine.inductions))}

    def is_exact(self, terms: list[Term]) -> bool:
        return not (self.closed(terms, "Node") or self.closed(terms, "Bool") or self.loops(terms))

    def is_looked_into(self, fails: Term) -> bool:
        source = t.original(fails, self.machine.deferred) or fails
        return t.moved(self.deferred(fails).node, source, fails) in self.opened

    def grow(self, terms: list[Term], example: Example = lambda _: None) -> bool:
        """Adds the cheapest facts that may rule the example out. False if there are no more."""
        loops = {
            term: self.learnt.lemmas[loop] for term, loop in self.loops(terms).items() if loop in self.learnt.lemmas
        }
        within = [call for lemmas in loops.values() for call in self.learnt.closed.get(lemmas.loop, ())]
        closed, present = dict.fromkeys(self.closed(terms + within, "Node")), {*terms}
        if facts := [fact for call in closed for fact in self._on_constants(call, present, example)]:
            self.assumed += facts
            return True
        costs = {call: self._cost(call) for call in closed}
        least = min(costs.values(), default=0)
        self.opened.update(calls := [call for call, cost in costs.items() if cost <= 2 * least])
        self._rounds.update({self.deferred(call).function for call in calls})
        for guide in [example] if calls else [example, lambda _: None]:
            facts = facts or [*islice(self._passes.facts(loops, terms, guide), 2 * MAX_PASSES)]
        self.assumed += facts
        return bool(calls or facts)

    def _on_constants(self, call: Term, terms: set[Term], example: Example) -> Iterator[Term]:
        """It can simply be run on texts that the formula names, or that another such call gives."""
        if not (deferred := self.machine.deferred.get(call)):
            return
        arguments = [*deferred.arguments]
        for at, [(kind, _, text), *others] in enumerate(arguments):
            name = example(text) if kind is str and not others else None
            if type(name) is str and (t.equal(text, t.const(name)) in terms or self._run.intersection(text.args)):
                arguments[at] = scalar(name)
        known = evolve(deferred, arguments=tuple(arguments))
        if known.node is not call and known.node not in self.opened and all(map(is_known, arguments)):
            self.machine.deferred |= {known.node: known, known.fails: known}
            self._run.add(call)
            self.opened |= {known.node, known.fails}
            yield from map(known.definition, (known.node, known.fails))

    def deferred(self, term: Term) -> Deferred:
        return self.machine.deferred[t.original(term, self.machine.deferred) or term]

    def _cost(self, call: Term) -> int:
        """A function that has been looked into before may be calling itself."""
        function = self.deferred(call).function
        is_aside = self.focus.isdisjoint(t.cone([call], {}))
        return int(len(fingerprints.of_function(function).rows[0]) * 4 ** self._rounds[function] * 16**is_aside)

    def _about(self, term: Term, is_inducing: bool) -> Iterator[Term]:
        if term.op != "apply":
            return
        if term in self.opened and (source := t.original(term, self.machine.deferred)):
            self.machine.budget = self.budget
            yield t.moved(self.machine.deferred[source].definition(source), source, term)
        if loop := t.original(term, self.machine.inductions):
            if is_inducing and self._can_learn(loop):
                self._induce(loop)
            if lemmas := self.learnt.lemmas.get(loop):
                yield from (t.moved(each, loop, term) for each in lemmas.invariants)
        if term.value == "member":
            yield from (
                t.substituted(each, ANY_KEY, term.args[1]) for each in self.learnt.of_any_key.get(term.args[0], ())
            )

    def _can_learn(self, loop: Term) -> bool:
        if loop not in self.learnt.closed or self.opened.intersection(self.learnt.closed[loop]):
            return True
        return self.budget.left > 2 * self.learnt.too_little.get(loop, inf)

    def _induce(self, loop: Term) -> None:
        """Lemmas are kept for other questions, so nothing that this one assumes plays a part. Nor do its own lemmas."""
        learnt, induction = self.learnt, self.machine.inductions[loop]
        learnt.closed[loop], learnt.too_little[loop], allowed = [], inf, max(self.budget.left, 0.01)
        earlier = learnt.lemmas.pop(loop, None)
        for each in earlier.of_any_key if earlier else ():
            learnt.of_any_key.pop(each, None)
        inquiry = Inquiry(self.machine, learnt, self.budget.part(0.7, at_most=5), self.opened)
        roots = [induction.goes_on, *(side for guess in induction.guesses for side in guess)]
        facts, terms = inquiry.facts(roots, smt.Detail.LEAST)
        lemmas = induced(loop, induction, smt.Problem(facts, terms, smt.Detail.LEAST, inquiry.budget))
        learnt.lemmas[loop] = lemmas if lemmas.is_complete else earlier or lemmas
        learnt.of_any_key |= learnt.lemmas[loop].of_any_key
        learnt.too_little[loop] = inf if lemmas.is_complete else allowed
        inside = t.made_from(loop, terms)
        learnt.closed[loop] = [call for call in self.closed(terms, "Node") if call in inside]
