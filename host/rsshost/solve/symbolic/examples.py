"""From an example that Z3 found to JSON. What the formula does not mention is left out, or is as plain as can be."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import count, product
from math import isfinite
from string import ascii_lowercase
from typing import Any

from attrs import Factory, define

from rsshost.runtime.values import Callable
from rsshost.solve.symbolic import floats
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.operators import PERIOD
from rsshost.solve.symbolic.smt import Problem
from rsshost.solve.symbolic.terms import Term, const
from rsshost.solve.symbolic.values import KINDS, Absent

# The most items, and characters, in examples that are asked for in turn.
SIZES = ((3, 12), (100, 1000), (100_000, 1_000_000))
SMALL = 1000
_NOT_JSON = bytes, Callable
_PAYLOADS = {"int": int, "json float": float, "float": float, "bool": bool, "str": str}


def wishes(terms: list[Term], with_floats: bool) -> list[Term]:
    """Conditions for an example that is small and relies on no loose model, from the most wanted to the least."""

    def named(*names: str) -> list[Term]:
        return [term for term in terms if term.op == "apply" and term.value in names]

    lengths = [term for term in terms if term.op == "str.len"]
    short = [
        t.and_(
            *(t.at_most(each, const(items)) for each in named("length", "size")),
            *(t.at_most(each, const(characters)) for each in lengths),
        )
        for items, characters in SIZES
    ]
    is_json = [t.not_(t.equal(term, const(KINDS.index(kind)))) for term in named("kind") for kind in _NOT_JSON]
    plain = t.and_(short[0], *is_json, *(t.equal(term, term.args[0]) for term in named("lower")))
    wraps = [term.args for term in terms if term.op == "mod" and term.args[1].value == PERIOD]
    unwrapped = t.and_(*(t.and_(t.at_most(t.ZERO, shifted), t.less(shifted, period)) for shifted, period in wraps))
    low, modest = (
        t.and_(*(t.between(const(-most), term, const(most)) for term in named("int"))) for most in (SMALL, SMALL**4)
    )
    if with_floats:
        most = floats.of(SMALL)
        exact = t.and_(
            *(
                t.and_(t.equal(t.floor(term), term), t.at_most(t.absolute(term), most))
                for term in named("json float", "float")
            )
        )
    else:
        exact = t.and_(*(t.not_(t.equal(term, const(KINDS.index(float)))) for term in named("kind")))
    return [
        *dict.fromkeys(
            [t.and_(plain, exact, low), t.and_(plain, exact, unwrapped, modest), t.and_(plain, exact), plain, *short]
        )
    ]


@define
class _Spot:
    """One place in a context. Several Nodes may turn out to stand for it."""

    # By the names of the unknown functions.
    found: dict[str, Any] = Factory(dict)
    children: "dict[int | str, _Spot]" = Factory(dict)
    keys: dict[int, str] = Factory(dict)


class Example:
    def __init__(self, problem: Problem, roots: list[Term]) -> None:
        self._problem = problem
        self._spots = {root: _Spot() for root in roots}
        taken = {term.value for term in problem.terms if term.is_const}
        self._words = (word for word in _words() if word not in taken)
        self._texts: dict[int, str] = {}
        self._lengths = {
            problem.value(term.args[0]): problem.value(term) for term in problem.terms if term.op == "str.len"
        }
        for term in problem.terms:
            if term.op == "apply" and term.args and (spot := self._spots.get(term.args[0])):
                if term.value in ("member", "item"):
                    self._spots[term] = spot.children.setdefault(self._value(term.args[1]), _Spot())
                elif term.value == "key":
                    spot.keys[self._value(term.args[1])] = self._value(term)
                elif term.value in ("kind", "length", "size", *_PAYLOADS):
                    spot.found[term.value] = self._value(term)

    def _value(self, term: Term) -> Any:
        value = self._problem.value(term)
        if term.sort != "String" or type(value) is str:
            return _finite(floats.value_of(Fraction(value))) if term.sort == "Real" else value
        if value not in self._texts:
            word = next(self._words)
            size = min(self._lengths.get(value, len(word)), SIZES[-1][1])
            self._texts[value] = (word * size)[:size]
        return self._texts[value]

    def of(self, root: Term) -> Any:
        value = self._build(self._spots[root])
        return None if value is Absent else value

    def _build(self, spot: _Spot) -> Any:
        kind = KINDS[spot.found.get("kind", 0)]
        if kind in _NOT_JSON:
            return None
        if kind is list:
            size = min(
                spot.found.get("length", 1 + max([-1, *(at for at in spot.children if type(at) is int)])), SIZES[-1][0]
            )
            return [self._build(spot.children[at]) if at in spot.children else None for at in range(size)]
        if kind is not dict:
            return (
                kind
                if kind is Absent
                else next((spot.found[name] for name in spot.found if _PAYLOADS.get(name) is kind), kind())
            )
        size = min(spot.found.get("size", 0), SIZES[-1][0])
        entries = {spot.keys[at]: None for at in sorted(spot.keys) if 0 <= at < size}
        entries |= {key: self._build(child) for key, child in spot.children.items() if type(key) is str}
        entries = {key: member for key, member in entries.items() if member is not Absent}
        return entries | {next(self._words): None for _ in range(size - len(entries))}


def _finite(number: float) -> float:
    return number if isfinite(number) else 0.0


def _words() -> Iterator[str]:
    return ("".join(letters) for size in count(1) for letters in product(ascii_lowercase, repeat=size))
