"""Hands a formula to Z3, with the facts of every unknown function in it.

Z3 is slow with strings, floats and products, and most formulas hold whatever those do. So a formula is first tried with
less detail. What is impossible with less detail is impossible with more.
"""

from collections.abc import Callable, Iterable
from enum import IntEnum
from fractions import Fraction
from functools import cache
from hashlib import sha256
from itertools import islice
from time import monotonic
from typing import Any

from rsshost.runtime.builtins.core import string_lower_ascii
from rsshost.runtime.limits import new_meter
from rsshost.solve.budget import Budget
from rsshost.solve.symbolic import floats, unknowns
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.remote import Remote
from rsshost.solve.symbolic.terms import Term

# Z3 counts its own work, in units that are the same on every run. These are its rates at each detail.
UNITS_PER_SECOND = (5_000_000, 2_500_000, 2_500_000)
SECONDS_PER_TERM = 25e-6
SECONDS_PER_PROBLEM = 4e-3
SECONDS_PER_CHECK = 2e-3
# Some of its work is not counted. The clock stops a check that takes this many times its share.
OVERRUN = 4
LAST_CHARACTER = 0x2FFFF


class Detail(IntEnum):
    # A string or a float is a mere name, which is written as an Int. Its operations are unknown functions, and so are
    # the product and the quotient of two unknown Ints.
    LEAST = 0
    NUMBERS = 1
    STRINGS = 2


def _needs(term: Term) -> Detail:
    """The least detail at which Z3 is told what the term's operator means."""
    if term.op.startswith("str."):
        return Detail.STRINGS
    is_linear = (
        term.op not in ("*", "div", "mod") or term.args[1].is_const or (term.op == "*" and term.args[0].is_const)
    )
    is_real = term.sort == "Real" or (term.op == "<" and term.args[0].sort == "Real")
    return Detail.NUMBERS if is_real or not is_linear else Detail.LEAST


@cache
def _facts(term: Term) -> list[Term]:
    if term.op in ("div", "mod") and not term.args[1].is_const:
        return [t.at_most(term, term.args[0]), *[t.less(term, term.args[1])] * (term.op == "mod")]
    return [*term.facts(term)] if term.facts else []


def _lowering_facts(cone: list[Term]) -> list[Term]:
    """What becomes of each text that the formula names."""
    if not any(term.op == "apply" and term.value == "lower" for term in cone):
        return []
    texts, meter = [term for term in cone if term.is_const and term.sort == "String"], new_meter()
    return [t.equal(t.apply("lower", "String", text), t.const(string_lower_ascii(meter, text.value))) for text in texts]


def with_facts(
    roots: list[Term], detail: Detail, more: Callable[[Term], Iterable[Term]]
) -> tuple[list[Term], list[Term]]:
    """The facts that bear on some formulas, and all the terms of both."""
    hidden = "Real" if detail == Detail.LEAST else ""
    facts: list[Term] = []
    found, seen = t.cone(roots, {}, hidden), 0
    for is_last in False, True:
        while new := [term for term in islice(found, seen, None) if term.sort != hidden]:
            seen = len(found)
            facts += (added := [fact for term in new for fact in (*_facts(term), *more(term))])
            t.cone(added, found, hidden)
        if not is_last:
            facts += (
                added := [
                    *unknowns.listing_facts([*found]),
                    *_lowering_facts([*found]),
                    *(() if hidden else floats.ordering_facts([*found])),
                ]
            )
            t.cone(added, found, hidden)
    return facts, [*found]


# A wider bound that no array of the formula meets gives the same question again.
_impossible: set[tuple[object, ...]] = set()


class Problem:
    """Some facts, which can be checked together with any Bools among the terms."""

    def __init__(self, facts: list[Term], terms: list[Term], detail: Detail, budget: Budget) -> None:
        budget.spend(SECONDS_PER_PROBLEM + SECONDS_PER_TERM * len(terms))
        self.terms, self.detail, self._budget = terms, detail, budget
        self._places = {term: at for at, term in enumerate(terms)}
        self.has_example = False
        self._names = {"": 0}
        self._functions: dict[object, str] = {}
        self._lines = ["(declare-sort Node 0)"]
        self._asserted = [f"t{self._places[fact]}" for fact in facts]
        for at, term in enumerate(terms):
            expression = self._expression_text(term, at)
            self._lines.append(f"(define-fun t{at} () {self._sort(term)} {expression})")
        if length := self._functions.get(("str.len", "Int", "Int")):
            self._asserted += [f"(= ({length} {name}) {len(text)})" for text, name in self._names.items()]
        # A formula for each term is the only way to get hold of what the parser makes of it.
        held = "".join(f"(assert (= t{at} t{at}))" for at in range(len(terms)))
        script = "\n".join([*self._lines, held, f"(assert (and true {' '.join(self._asserted)}))"])
        self._remote, self._digest = Remote(script), sha256(script.encode()).digest()

    def more_detail(self) -> Detail | None:
        """The next that would tell Z3 anything new."""
        needed = {_needs(term) for term in self.terms if term.op != "str.len"}
        if any(ord(max(text, default=" ")) > LAST_CHARACTER for text in self._names):
            needed.discard(Detail.STRINGS)
        return min((detail for detail in needed if detail > self.detail), default=None)

    def _sort(self, term: Term) -> str:
        is_name = self.detail < {"String": Detail.STRINGS, "Real": Detail.NUMBERS}.get(term.sort, Detail.LEAST)
        return "Int" if is_name else term.sort

    def _expression_text(self, term: Term, at: int) -> str:
        if term.sort == "Real" and self.detail == Detail.LEAST:
            return self._function(term, [], "Int")
        if term.is_const and term.sort == "String" and self.detail < Detail.STRINGS:
            return str(self._names.setdefault(term.value, len(self._names)))
        if term.is_const:
            return _literal(term.value)
        operator, args = term.op, [f"t{self._places[arg]}" for arg in term.args]
        if operator == "hint":
            return args[0] if self.detail < Detail.STRINGS else "true"
        if operator == "apply" or _needs(term) > self.detail:
            name = (operator, term.value) if operator in ("apply", "str.in_re") else operator
            operator = self._function(name, [*map(self._sort, term.args)], self._sort(term))
            if term.sort == "Int":
                self._asserted.append(f"(<= {_literal(term.low)} t{at} {_literal(term.high)})")
            if term.op == "str.len":
                self._asserted.append(f"(= (= t{at} 0) (= {args[0]} 0))")
        elif operator == "str.in_re":
            args.append(term.value)
        return f"({operator} {' '.join(args)})" if args else operator

    def _function(self, name: object, parameters: list[str], result: str) -> str:
        if (key := (name, *parameters, result)) not in self._functions:
            self._functions[key] = f"f{len(self._functions)}"
            self._lines.append(f"(declare-fun {self._functions[key]} ({' '.join(parameters)}) {result})")
        return self._functions[key]

    def check(self, *formulas: Term, but_not: list[Term] | None = None, share: float = 1) -> bool | None:
        """Whether they can all hold while not all the others do. None if a share of the budget does not tell."""
        if not (budget := self._budget.part(share)):
            return None
        seconds = max(min(budget.clock.deadline - monotonic(), 1 + OVERRUN * budget.left, 1e6), 0.001)
        units = min(1 + int(budget.left * UNITS_PER_SECOND[self.detail]), 2**32 - 1)
        wanted, unwanted = ([self._places[each] for each in part] for part in (formulas, but_not or ()))
        if (question := (self._digest, *wanted, None, *unwanted)) in _impossible:
            return False
        is_possible, work = self._remote.check(budget.clock, seconds, units, wanted, unwanted)
        budget.spend(budget.left if is_possible is None else SECONDS_PER_CHECK + work / UNITS_PER_SECOND[self.detail])
        self.has_example |= bool(is_possible)
        _impossible.update([question] * (is_possible is False))
        return is_possible

    def holding(self, tests: list[Term]) -> list[bool]:
        """In the last example found."""
        return self._remote.read("holding", [self._places[each] for each in tests]) or [False] * len(tests)

    def known_value(self, term: Term) -> Any:
        """None if the term is not among the problem's, or no example was found."""
        return term.value if term.is_const else self.value(term) if self.has_example and term in self._places else None

    def value(self, term: Term) -> Any:
        """In the last example found. A name that is none of the formula's strings stays an int."""
        if (found := self._remote.read("value", self._places[term])) is None:  # The example is tried in any case.
            return {"String": "", "Bool": False}.get(term.sort, 0)
        is_named = term.sort == "String" and type(found) is int and 0 <= found < len(self._names)
        return [*self._names][found] if is_named else found


def _literal(value: Any) -> str:
    if type(value) is bool:
        return str(value).lower()
    if type(value) is str:
        return t.text_literal(value)
    size = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)" if type(value) is Fraction else str(abs(value))
    return f"(- {size})" if value < 0 else size
