"""The rules for arithmetic and order. The range of each int decides whether it can wrap."""

import operator
from collections.abc import Callable
from functools import partial

from rsshost.compile import ops
from rsshost.compile.facts import ARRAY, FLOAT, INT, STRING, Fact
from rsshost.compile.ir import Const, constant
from rsshost.compile.op import Op
from rsshost.compile.passes.prover import LESSONS, RULES, Prover, Value, registered
from rsshost.runtime.namespace import SMALL
from rsshost.runtime.values import MAX_INT, MIN_INT, NUMBER, Kinds, wrap

# Python compares an int with a float exactly, and RSS as two floats. Up to here, that comes to the same.
EXACT_AS_FLOAT = 2**53


def _are(kinds: frozenset[type], left: Value, right: Value) -> bool:
    return left.fact.kinds == right.fact.kinds == kinds


def _give_float(left: Value, right: Value) -> bool:
    return FLOAT in (left.fact.kinds, right.fact.kinds) and left.fact.kinds | right.fact.kinds <= NUMBER


def _arithmetic(exact: Op, p: Prover, left: Value, right: Value) -> Value | None:
    if _are(INT, left, right):
        return p.apply(ops.WRAP, p.apply(exact, left, right))
    p.expect(left, right.fact.kinds & INT)
    return p.emit(exact, left, right, fact=Fact(FLOAT)) if _give_float(left, right) else None


def _exact(op: Op, combine: Callable[[int, int], int], p: Prover, left: Value, right: Value) -> Value | None:
    if not _are(INT, left, right):
        return None
    ends = [combine(x, y) for x in (left.fact.low, left.fact.high) for y in (right.fact.low, right.fact.high)]
    low, high = min(ends), max(ends)
    if p.current.op is op and (earlier := p.current.fact):
        low, high = max(low, earlier.low), min(high, earlier.high)
    return p.emit(op, left, right, fact=Fact(INT, low, high))


RULES[ops.SUBTRACT] = partial(_arithmetic, ops.MINUS)
RULES[ops.MULTIPLY] = partial(_arithmetic, ops.TIMES)
RULES[ops.PLUS] = partial(_exact, ops.PLUS, operator.add)
RULES[ops.MINUS] = partial(_exact, ops.MINUS, operator.sub)
RULES[ops.TIMES] = partial(_exact, ops.TIMES, operator.mul)


@registered(RULES, ops.WRAP)
def _wrap(p: Prover, exact: Value) -> Value | None:
    low, high = exact.fact.low, exact.fact.high
    if low == high:
        return p.constant(wrap(low))
    return exact if low >= MIN_INT and high <= MAX_INT else None


@registered(RULES, ops.ADD, ops.CONCAT)
def _add(p: Prover, left: Value, right: Value) -> Value | None:
    kinds, known = left.fact.kinds, left.fact.known + right.fact.known
    if _are(STRING, left, right) and len(known) == 2 and len(text := known[0] + known[1]) <= SMALL:
        return p.constant(text)
    sequence = next((each for each in (kinds, right.fact.kinds) if each in (STRING, ARRAY, {bytes})), None)
    if sequence and sequence <= kinds & right.fact.kinds:
        return _join(p, left, right, sequence)
    return _arithmetic(ops.PLUS, p, left, right)


def _join(p: Prover, left: Value, right: Value, kinds: Kinds) -> Value:
    p.apply(ops.JOINABLE, left, right)
    # A key that is spelled out twice is then known to be the same.
    is_key = kinds == STRING and not p.is_growing(left) and not p.is_growing(right)
    if is_key and (earlier := p.find(ops.CONCAT, left, right)):
        return earlier
    joined = p.emit(ops.CONCAT, left, right, fact=Fact(kinds, members=left.fact.members | right.fact.members))
    p.remember(joined, ops.CONCAT, left, right)
    return joined


@registered(RULES, ops.JOINABLE)
def _joinable(p: Prover, left: Value, right: Value) -> Value:
    kinds = left.fact.kinds & right.fact.kinds
    if len(kinds) != 1 or not _are(kinds, left, right):
        p.emit(ops.JOINABLE, left, right)
        for side in (left, right):
            p.refine(side, side.fact.only(kinds))
    return left


@registered(RULES, ops.NUMBER_TEXT)
def _number_text(p: Prover, value: Value) -> Value:
    kinds = value.fact.kinds
    if kinds == INT:
        return p.emit(ops.INT_TEXT, value)
    return p.emit(ops.NUMBER_TEXT, value, fact=Fact(kinds - NUMBER | STRING)) if kinds & NUMBER else value


@registered(RULES, ops.NEGATE)
def _negate(p: Prover, value: Value) -> Value | None:
    if value.fact.kinds == FLOAT:
        is_literal = isinstance(value.home, Const)
        return p.constant(-constant(value.home)) if is_literal else p.emit(ops.NEGATE, value, fact=Fact(FLOAT))
    return p.apply(ops.SUBTRACT, p.constant(0), value) if value.fact.kinds == INT else None


@registered(RULES, ops.DIVIDE)
def _divide(p: Prover, left: Value, right: Value) -> Value | None:
    if not _are(INT, left, right):
        return p.emit(ops.RATIO, left, right) if _give_float(left, right) else None
    if right.fact.low <= 0:
        return p.emit(ops.DIVIDE, left, right, fact=Fact(INT))
    low, high = min(0, -(-left.fact.low // right.fact.low)), max(0, left.fact.high // right.fact.low)
    return p.emit(ops.QUOTIENT, left, right, fact=Fact(INT, low, high))


@registered(RULES, ops.REMAINDER)
def _remainder(p: Prover, left: Value, right: Value) -> Value | None:
    if not _are(INT, left, right):
        return p.emit(ops.REMAINDER, left, right, fact=Fact(FLOAT)) if _give_float(left, right) else None
    if right.fact.low <= 0:
        return p.emit(ops.REMAINDER, left, right, fact=Fact(INT))
    largest = right.fact.high - 1
    return p.emit(ops.MODULO, left, right, fact=Fact(INT, -largest if left.fact.low < 0 else 0, largest))


def _order(op: Op, swapped: bool, p: Prover, left: Value, right: Value) -> Value | None:
    if swapped:
        left, right = right, left
    if _are(INT, left, right):
        gap = op is ops.BELOW
        if left.fact.high + gap <= right.fact.low or left.fact.low + gap > right.fact.high:
            return p.constant(left.fact.high + gap <= right.fact.low)
        return p.emit(op, left, right)
    facts = left.fact, right.fact
    exact = all(
        fact.kinds == FLOAT or (fact.kinds == INT and max(-fact.low, fact.high) <= EXACT_AS_FLOAT) for fact in facts
    )
    return p.emit(op, left, right) if exact else None


def _was_ordered(op: Op, p: Prover, truth: bool, left: Value, right: Value) -> None:
    if not _are(INT, left, right):
        return
    if not truth:
        op, left, right = ops.NOT_ABOVE if op is ops.BELOW else ops.BELOW, right, left
        p.remember(p.constant(True), op, left, right)
    gap, lower, upper = op is ops.BELOW, left.fact, right.fact
    p.refine(left, Fact(INT, lower.low, min(lower.high, upper.high - gap)))
    p.refine(right, Fact(INT, max(upper.low, lower.low + gap), upper.high))


RULES[ops.LESS] = RULES[ops.BELOW] = partial(_order, ops.BELOW, False)
RULES[ops.AT_MOST] = RULES[ops.NOT_ABOVE] = partial(_order, ops.NOT_ABOVE, False)
RULES[ops.GREATER] = partial(_order, ops.BELOW, True)
RULES[ops.AT_LEAST] = partial(_order, ops.NOT_ABOVE, True)
LESSONS[ops.BELOW] = partial(_was_ordered, ops.BELOW)
LESSONS[ops.NOT_ABOVE] = partial(_was_ordered, ops.NOT_ABOVE)
