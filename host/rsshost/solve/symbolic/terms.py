"""Formulas. Equal terms are one object, and each constructor folds what it can, so most never reach Z3."""

from collections.abc import Callable, Container, Hashable, Iterable
from fractions import Fraction
from functools import cache, reduce
from math import inf
from typing import Any, Literal

from rsshost.runtime.stack import deep

# A Node stands for a whole unknown value, of any kind.
Sort = Literal["Bool", "Int", "Real", "String", "Node"]
Facts = Callable[["Term"], Iterable["Term"]]

# No machine holds a longer string or collection.
MAX_LENGTH = 2**48


class Term:
    """`op` is an operator of SMT-LIB, or "const" with a `value`, or "apply" with the name of an unknown function.

    An Int lies between `low` and `high`. `facts` gives what is true of an applied function, whichever path is taken.
    """

    __slots__ = ("args", "facts", "high", "low", "op", "sort", "value")

    def __init__(self, op: str, sort: Sort, args: "tuple[Term, ...]", value: Any, low: float, high: float) -> None:
        self.op, self.sort, self.args, self.value, self.low, self.high = op, sort, args, value, low, high
        self.facts: Facts | None = None

    @property
    def is_const(self) -> bool:
        return self.op == "const"


_made: dict[tuple[object, ...], Term] = {}
_SORTS: dict[type, Sort] = {bool: "Bool", int: "Int", Fraction: "Real", str: "String"}


def make(op: str, sort: Sort, *args: Term, value: Hashable = None, low: float = -inf, high: float = inf) -> Term:
    if low == high and op != "const":
        return const(int(low))
    key = op, sort, args, value
    if (term := _made.get(key)) is None:
        term = _made[key] = Term(op, sort, args, value, low, high)
    return term


def count() -> int:
    return len(_made)


def const(value: bool | int | Fraction | str) -> Term:
    if type(value) is int:
        return make("const", "Int", value=value, low=value, high=value)
    return make("const", _SORTS[type(value)], value=value)


def apply(
    name: Hashable, sort: Sort, *args: Term, low: float = -inf, high: float = inf, facts: Facts | None = None
) -> Term:
    """All that is known of the function is that the same arguments give the same result, its range and its facts."""
    term = make("apply", sort, *args, value=name, low=low, high=high)
    if facts and not term.is_const:
        term.facts = facts
    return term


def cone(roots: Iterable[Term], found: dict[Term, None], closed: str = "") -> dict[Term, None]:
    """Adds the terms and all their parts to `found`, each after its parts. Terms of the `closed` sort have none."""
    pending = [(root, False) for root in roots][::-1]
    while pending:
        term, is_ready = pending.pop()
        if is_ready or term.sort == closed:
            found[term] = None
        elif term not in found:
            pending += [(term, True), *((arg, False) for arg in term.args if arg not in found)]
    return found


def made_from(part: Term, terms: Iterable[Term]) -> dict[Term, None]:
    """It, and those of the terms that it is a part of. Each must come after its parts, as in a cone."""
    found = {part: None}
    for term in terms:
        if not found.keys().isdisjoint(term.args):
            found[term] = None
    return found


# For each term that `substituted` has made: the one that it came from, and what was replaced by what.
_origins: dict[Term, tuple[Term, Term, Term]] = {}


@cache
@deep
def substituted(term: Term, old: Term, new: Term) -> Term:
    """`old` must be an unknown that may be anything, so that ranges and facts carry over."""
    args = tuple(substituted(arg, old, new) for arg in term.args if term is not old)
    if term is not old and args == term.args:
        return term
    made = new if term is old else make(term.op, term.sort, *args, value=term.value, low=term.low, high=term.high)
    if made.op == "apply" and made.sort != "String" and made is not term:
        _origins.setdefault(made, (term, old, new))
    if (facts := term.facts) and not made.facts and not made.is_const:
        made.facts = lambda _: [substituted(fact, old, new) for fact in facts(term)]
    return made


def original(term: Term, among: Container[Term]) -> Term | None:
    """The term itself, or the one that it was made from by substitutions."""
    while term not in among and term in _origins:
        term = _origins[term][0]
    return term if term in among else None


def moved(fact: Term, source: Term, copy: Term) -> Term:
    """What was said of `source`, said of a term that was made from it."""
    if copy is source:
        return fact
    earlier, old, new = _origins[copy]
    return substituted(moved(fact, source, earlier), old, new)


TRUE, FALSE, ZERO, ONE, EMPTY = const(True), const(False), const(0), const(1), const("")

# Logic


def not_(term: Term) -> Term:
    if term.is_const:
        return const(not term.value)
    return term.args[0] if term.op == "not" else make("not", "Bool", term)


def _opposes(one: Term, other: Term) -> bool:
    return (one.op == "not" and one.args[0] is other) or (other.op == "not" and other.args[0] is one)


def _both(left: Term, right: Term) -> Term:
    if left is TRUE or right is FALSE or left is right or (right.op == "and" and left in right.args):
        return right
    if right is TRUE or left is FALSE or (left.op == "and" and right in left.args):
        return left
    return FALSE if _opposes(left, right) else make("and", "Bool", left, right)


def and_(*terms: Term) -> Term:
    return reduce(_both, terms, TRUE)


def or_(*terms: Term) -> Term:
    return not_(and_(*map(not_, terms)))


def implies(premise: Term, conclusion: Term) -> Term:
    return or_(not_(premise), conclusion)


def ite(test: Term, then: Term, otherwise: Term) -> Term:
    if test.op == "not":
        test, then, otherwise = test.args[0], otherwise, then
    if then.op == "ite" and then.args[0] is test:
        then = then.args[1]
    if otherwise.op == "ite" and otherwise.args[0] is test:
        otherwise = otherwise.args[2]
    if test.is_const or then is otherwise:
        return then if test is TRUE else otherwise
    if then.sort == "Bool" and (then.is_const or then is test):
        return and_(not_(test), otherwise) if then is FALSE else or_(test, otherwise)
    if then.sort == "Bool" and (otherwise.is_const or otherwise is test):
        return implies(test, then) if otherwise is TRUE else and_(test, then)
    low, high = min(then.low, otherwise.low), max(then.high, otherwise.high)
    return make("ite", then.sort, test, then, otherwise, low=low, high=high)


def equal(left: Term, right: Term) -> Term:
    if left is right:
        return TRUE
    if left.is_const:
        left, right = right, left
    if left.is_const or left.high < right.low or right.high < left.low:
        return FALSE
    if left.sort == "Bool":
        return ite(right, left, not_(left))
    if right.is_const and left.op == "ite":
        return _distributed(equal, left, right)
    for part, other in (left, right), (right, left):
        if part.op == "str.substr" and (
            part.args[1] is ZERO or part.value
        ):  # Z3 is far better at these than at slices.
            is_affix = make("str.prefixof" if part.args[1] is ZERO else "str.suffixof", "Bool", other, part.args[0])
            return and_(equal(length(part), length(other)), is_affix)
    # Z3 is quicker with a counter's few cases than with arithmetic.
    if (mine := constants(left)) and (theirs := constants(right)):
        return or_(*(and_(equal(left, each), equal(right, each)) for each in mine if each in theirs))
    return make("=", "Bool", left, right)


@cache
@deep
def _distributed(work: Callable[[Term, Term], Term], choice: Term, constant: Term) -> Term:
    test, then, otherwise = choice.args
    return ite(test, work(then, constant), work(otherwise, constant))


@cache
@deep
def constants(term: Term) -> tuple[Term, ...] | None:
    """Its possible values, if it is a choice among a few constants."""
    if term.op != "ite":
        return (term,) if term.is_const else None
    then, otherwise = constants(term.args[1]), constants(term.args[2])
    found = tuple(dict.fromkeys(then + otherwise)) if then and otherwise else ()
    return found if 0 < len(found) <= 32 else None


def each_way(work: Callable[..., Term], *terms: Term, room: int = 5) -> Term:
    """Does the work on each side of a choice, so that it sees the constants there."""
    test = next((term.args[0] for term in terms if term.op == "ite"), None)
    if not test or not room:
        return work(*terms)
    then, otherwise = (
        [each.args[side] if each.op == "ite" and each.args[0] is test else each for each in terms] for side in (1, 2)
    )
    return ite(test, each_way(work, *then, room=room - 1), each_way(work, *otherwise, room=room - 1))


# Exact arithmetic, on Ints or on Reals


# Those that `less` has spelled out, case by case.
counter_tests: set[Term] = set()


def less(left: Term, right: Term) -> Term:
    if left.is_const and right.is_const:
        return const(left.value < right.value)
    if left.high < right.low:
        return TRUE
    if left.sort == "Int" and (mine := constants(left)) and (theirs := constants(right)):
        cases = [and_(equal(left, a), or_(*(equal(right, b) for b in theirs if a.value < b.value))) for a in mine]
        counter_tests.update((test := or_(*cases), not_(test)))
        return test
    return FALSE if left is right or left.low >= right.high else make("<", "Bool", left, right)


def at_most(left: Term, right: Term) -> Term:
    return not_(less(right, left))


def between(low: Term, term: Term, high: Term) -> Term:
    return and_(at_most(low, term), at_most(term, high))


def plus(left: Term, right: Term) -> Term:
    if left.is_const:
        left, right = right, left
    if left.is_const:
        return const(left.value + right.value)
    if right.is_const and left.op == "+" and left.args[1].is_const:
        return plus(left.args[0], plus(left.args[1], right))
    if right.is_const and not right.value:
        return left
    if right.is_const and left.op == "ite" and constants(left):
        return _distributed(plus, left, right)
    return make("+", left.sort, left, right, low=left.low + right.low, high=left.high + right.high)


def minus(left: Term, right: Term) -> Term:
    if right.is_const:
        return plus(left, const(-right.value))
    if left is right and left.sort == "Int":
        return ZERO
    return make("-", left.sort, left, right, low=left.low - right.high, high=left.high - right.low)


def negated(term: Term) -> Term:
    return minus(ZERO if term.sort == "Int" else const(Fraction(0)), term)


def absolute(term: Term) -> Term:
    return most(term, negated(term))


def times(left: Term, right: Term) -> Term:
    if left.is_const and right.is_const:
        return const(left.value * right.value)
    if left.sort == "Real":
        return make("*", "Real", left, right)
    corners = [one * other for one in (left.low, left.high) for other in (right.low, right.high)]
    return make("*", "Int", left, right, low=min(corners), high=max(corners))


def divided(dividend: Term, divisor: Term) -> tuple[Term, Term]:
    """The quotient and the remainder of Ints, where the first is not negative and the second is positive."""
    if dividend.is_const and divisor.is_const:
        return const(dividend.value // divisor.value), const(dividend.value % divisor.value)
    quotient = make("div", "Int", dividend, divisor, low=0, high=dividend.high // max(divisor.low, 1))
    return quotient, make("mod", "Int", dividend, divisor, low=0, high=min(dividend.high, divisor.high - 1))


def within(term: Term, low: float, high: float) -> Term:
    """Notes a range that holds on every path."""
    if term.sort == "Int":
        term.low, term.high = max(term.low, low), min(term.high, high)
    return const(int(term.low)) if term.low == term.high else term


def least(one: Term, other: Term) -> Term:
    if one.high <= other.low or other.high <= one.low:
        return one if one.high <= other.low else other
    return within(ite(less(other, one), other, one), -inf, min(one.high, other.high))


def most(one: Term, other: Term) -> Term:
    if one.low >= other.high or other.low >= one.high:
        return one if one.low >= other.high else other
    return within(ite(less(one, other), other, one), max(one.low, other.low), inf)


def to_real(term: Term) -> Term:
    return const(Fraction(term.value)) if term.is_const else make("to_real", "Real", term)


def floor(term: Term) -> Term:
    """Of a Real, as a Real."""
    return to_real(const(term.value // 1) if term.is_const else make("to_int", "Int", term))


# Strings. Bytes are strings of the characters below 256.


@cache
@deep
def length(text: Term) -> Term:
    if text.is_const:
        return const(len(text.value))
    if text.op == "ite":
        return ite(text.args[0], length(text.args[1]), length(text.args[2]))
    if text.op == "str.++":
        return plus(*map(length, text.args))
    return text.args[2] if text.op == "str.substr" else make("str.len", "Int", text, low=0, high=MAX_LENGTH)


def concat(left: Term, right: Term) -> Term:
    if left.is_const and right.is_const:
        return const(left.value + right.value)
    return right if left is EMPTY else left if right is EMPTY else make("str.++", "String", left, right)


def substring(text: Term, start: Term, count: Term, is_rest: bool = False) -> Term:
    """The part must lie within the text. With `is_rest`, it runs to the end or is empty."""
    if text.is_const and start.is_const and count.is_const:
        return const(text.value[start.value : start.value + count.value])
    return (
        EMPTY
        if count is ZERO
        else text
        if count is length(text)
        else make("str.substr", "String", text, start, count, value=is_rest)
    )


def contains(text: Term, needle: Term) -> Term:
    if text.is_const and needle.is_const:
        return const(needle.value in text.value)
    return TRUE if needle is EMPTY or needle is text else make("str.contains", "Bool", text, needle)


def hint(fact: Term) -> Term:
    """A fact that follows from the theory of strings, and only slows Z3 down when it uses that."""
    return make("hint", "Bool", fact)


def is_in(text: Term, language: str) -> Term:
    """`language` is a regular expression of SMT-LIB."""
    return make("str.in_re", "Bool", text, value=language)


def text_literal(text: str) -> str:
    return '"' + "".join(f"\\u{{{ord(character):x}}}" for character in text) + '"'
