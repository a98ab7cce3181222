"""IEEE doubles, as Reals. Z3's own theory of floats is far slower, and cannot mix them with unbounded ints.

Four Reals beyond the largest float stand for the two infinities, NaN and -0.0. Comparisons, and rounding to whole
numbers, are exact. Arithmetic may give any result within its rounding error that keeps the order of numbers.
"""

import sys
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, partial
from itertools import combinations, product

from rsshost.runtime.stack import deep
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.terms import Term, and_, const, equal, implies, ite, not_, or_

_BEYOND = Fraction(2**1024)
INFINITY, MINUS_INFINITY, NAN, MINUS_ZERO = (const(_BEYOND * factor) for factor in (1, -1, 2, 3))
ZERO, HALF, ONE, LARGEST = (const(Fraction(number)) for number in (0, 0.5, 1, sys.float_info.max))
_SPECIAL = {"inf": INFINITY, "-inf": MINUS_INFINITY, "nan": NAN, "-0.0": MINUS_ZERO}
# The second is far above the true error of the tiniest floats, whose exact fraction would slow Z3 down.
RELATIVE_ERROR, ABSOLUTE_ERROR = const(Fraction(1, 2**53)), const(Fraction(1, 2**200))
EXACT_INTS = 2**53
MAX_ORDERED_PAIRS = 400


def of(value: float) -> Term:
    return _SPECIAL.get(repr(value)) or const(Fraction(value))


def value_of(real: Fraction) -> float:
    """The nearest float."""
    for text, special in _SPECIAL.items():
        if special.value == real:
            return float(text)
    return float(max(min(real, LARGEST.value), -LARGEST.value))


def unknown(name: object, *args: Term, is_json: bool = False, facts: t.Facts = lambda _: ()) -> Term:
    def all_facts(term: Term) -> list[Term]:
        special = [MINUS_ZERO] if is_json else _SPECIAL.values()
        return [or_(_is_in_range(term), *(equal(term, each) for each in special)), *facts(term)]

    return t.apply(name, "Real", *args, facts=all_facts)


def _is_in_range(real: Term) -> Term:
    return t.between(t.negated(LARGEST), real, LARGEST)


def number(term: Term) -> Term:
    """Its place among the numbers, unless it is NaN."""
    return ite(equal(term, MINUS_ZERO), ZERO, term)


def is_nan(term: Term) -> Term:
    return equal(term, NAN)


def is_finite(term: Term) -> Term:
    return _is_in_range(number(term))


def compare(test: Callable[[Term, Term], Term], left: Term, right: Term) -> Term:
    def compared(left: Term, right: Term) -> Term:
        return and_(not_(is_nan(left)), not_(is_nan(right)), test(number(left), number(right)))

    return t.each_way(compared, left, right)


def _exactly(definition: Callable[[Term], Term]) -> Callable[[Term], Term]:
    """Keeps a definition among the facts, where a formula that does not need it can leave it out."""

    def named(term: Term) -> Term:
        if term.is_const:
            return definition(term)
        return t.apply(definition, "Real", term, facts=lambda result: [equal(result, definition(term))])

    return partial(t.each_way, named)


@_exactly
def negate(term: Term) -> Term:
    ordinary = ite(is_nan(term), NAN, t.negated(term))
    return ite(equal(term, ZERO), MINUS_ZERO, ite(equal(term, MINUS_ZERO), ZERO, ordinary))


@_exactly
def absolute(term: Term) -> Term:
    return t.absolute(number(term))


def _from_int(whole: Term) -> Term:
    if whole.is_const:
        return of(float(whole.value))
    exact = t.to_real(whole)
    return ite(t.between(const(-EXACT_INTS), whole, const(EXACT_INTS)), exact, _rounded(exact))


from_int = _exactly(_from_int)


def _rounded(exact: Term) -> Term:
    def facts(near: Term) -> list[Term]:
        error = t.plus(t.times(t.absolute(exact), RELATIVE_ERROR), ABSOLUTE_ERROR)
        is_near = and_(_is_in_range(near), t.at_most(t.absolute(t.minus(near, exact)), error))
        overflowed = [
            implies(t.less(LARGEST, sign(exact)), or_(equal(sign(near), LARGEST), equal(sign(near), INFINITY)))
            for sign in (lambda real: real, t.negated)
        ]
        return [implies(_is_in_range(exact), is_near), *overflowed, _keeps_order(exact, near, ZERO, ZERO)]

    return t.apply("rounded", "Real", exact, facts=facts)


def _keeps_order(exact: Term, near: Term, other_exact: Term, other_near: Term) -> Term:
    return and_(
        implies(t.at_most(exact, other_exact), t.at_most(near, other_near)),
        implies(t.at_most(other_exact, exact), t.at_most(other_near, near)),
    )


def ordering_facts(cone: list[Term]) -> Iterator[Term]:
    """Rounding passes neither a float nor another rounded number. This says so for those that a formula has."""
    rounded = [(term.args[0], term) for term in cone if term.op == "apply" and term.value == "rounded"]
    reals = [term for term in cone if term.is_const and term.sort == "Real" and abs(term.value) < LARGEST.value]
    ignored = (ZERO, RELATIVE_ERROR, ABSOLUTE_ERROR)
    fixed = [(term, term) for term in reals if term not in ignored and float(term.value) == term.value]
    for pairs in (list(product(rounded, fixed)), list(combinations(rounded, 2))):
        yield from (_keeps_order(*one, *other) for one, other in pairs if len(pairs) <= MAX_ORDERED_PAIRS)


_EXACTLY: dict[str, Callable[[Term, Term], Term]] = {
    "+": t.plus,
    "-": t.minus,
    "*": t.times,
    "/": lambda left, right: t.make("/", "Real", left, right),
}


def arithmetic(symbol: str, left: Term, right: Term) -> Term:
    """The sign of a zero is mostly left open, and so is a result from an infinity. A remainder only has its range."""
    if symbol in "*/" and right is ONE:
        return left
    if symbol == "+" and right is ZERO:
        return _unsigned_zero(left)
    operands = number(left), number(right)

    def facts(result: Term) -> Iterator[Term]:
        yield implies(or_(is_nan(left), is_nan(right)), is_nan(result))
        is_ordinary = and_(
            is_finite(left), is_finite(right), not_(equal(operands[1], ZERO)) if symbol in "/%" else t.TRUE
        )
        if symbol == "%":
            yield implies(is_ordinary, t.less(t.absolute(number(result)), t.absolute(operands[1])))
        else:
            near = _rounded(exact := _EXACTLY[symbol](*operands))
            in_order = [_keeps_order(exact, near, operand, operand) for operand in operands]
            yield implies(is_ordinary, and_(equal(number(result), near), *in_order))

    return unknown(("float", symbol), left, right, facts=facts)


_unsigned_zero = _exactly(number)


def _toward_zero(rounding: Callable[[Term], Term]) -> Callable[[Term], Term]:
    return lambda real: ite(t.less(real, ZERO), t.negated(rounding(t.negated(real))), rounding(real))


def _to_whole(rounding: Callable[[Term], Term]) -> Callable[[Term], Term]:
    @_exactly
    def to_whole(term: Term) -> Term:
        whole = rounding(term)
        return ite(_is_in_range(term), ite(and_(equal(whole, ZERO), t.less(term, ZERO)), MINUS_ZERO, whole), term)

    return to_whole


ROUNDINGS = {
    "floor": _to_whole(t.floor),
    "ceil": _to_whole(lambda real: t.negated(t.floor(t.negated(real)))),
    "trunc": _to_whole(_toward_zero(t.floor)),
    "round": _to_whole(_toward_zero(lambda real: t.floor(t.plus(real, HALF)))),
}


@cache
@deep
def is_json(term: Term) -> bool:
    """Whether it is evidently finite."""
    if term.op == "ite":
        return is_json(term.args[1]) and is_json(term.args[2])
    return term.value in ("json float", _from_int) or (term.is_const and is_finite(term) is t.TRUE)
