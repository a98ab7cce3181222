"""The rules for arithmetic and order. The range of each int decides whether it can wrap."""

import operator
from collections.abc import Callable
from functools import partial

from rsshost.compile import ops
from rsshost.compile.domain import ARRAY, FLOAT, INT, STRING, Domain
from rsshost.compile.ir import Const, constant
from rsshost.compile.op import Op
from rsshost.compile.passes.prover import IMPLICATIONS, RULES, Prover, Value, registered
from rsshost.runtime.namespace import SMALL
from rsshost.runtime.values import MAX_INT, MIN_INT, NUMBER, Kinds, wrap

# Python compares an int with a float exactly, and RSS as two floats. Up to here, that comes to the same.
EXACT_AS_FLOAT = 2**53


def _are(kinds: frozenset[type], left: Value, right: Value) -> bool:
    return left.domain.kinds == right.domain.kinds == kinds


def _give_float(left: Value, right: Value) -> bool:
    return FLOAT in (left.domain.kinds, right.domain.kinds) and left.domain.kinds | right.domain.kinds <= NUMBER


def _arithmetic(exact: Op, p: Prover, left: Value, right: Value) -> Value | None:
    if _are(INT, left, right):
        return p.apply(ops.WRAP, p.apply(exact, left, right))
    p.expect(left, right.domain.kinds & INT)
    return p.emit(exact, left, right, domain=Domain(FLOAT)) if _give_float(left, right) else None


def _exact(op: Op, combine: Callable[[int, int], int], p: Prover, left: Value, right: Value) -> Value | None:
    if not _are(INT, left, right):
        return None
    ends = [combine(x, y) for x in (left.domain.low, left.domain.high) for y in (right.domain.low, right.domain.high)]
    low, high = min(ends), max(ends)
    if p.current.op is op and (earlier := p.current.domain):
        low, high = max(low, earlier.low), min(high, earlier.high)
    return p.emit(op, left, right, domain=Domain(INT, low, high))


RULES[ops.SUBTRACT] = partial(_arithmetic, ops.MINUS)
RULES[ops.MULTIPLY] = partial(_arithmetic, ops.TIMES)
RULES[ops.PLUS] = partial(_exact, ops.PLUS, operator.add)
RULES[ops.MINUS] = partial(_exact, ops.MINUS, operator.sub)
RULES[ops.TIMES] = partial(_exact, ops.TIMES, operator.mul)


@registered(RULES, ops.WRAP)
def _wrap(p: Prover, exact: Value) -> Value | None:
    low, high = exact.domain.low, exact.domain.high
    if low == high:
        return p.constant(wrap(low))
    return exact if low >= MIN_INT and high <= MAX_INT else None


@registered(RULES, ops.ADD, ops.CONCAT)
def _add(p: Prover, left: Value, right: Value) -> Value | None:
    kinds, known = left.domain.kinds, left.domain.known + right.domain.known
    if _are(STRING, left, right) and len(known) == 2 and len(text := known[0] + known[1]) <= SMALL:
        return p.constant(text)
    sequence = next((each for each in (kinds, right.domain.kinds) if each in (STRING, ARRAY, {bytes})), None)
    if sequence and sequence <= kinds & right.domain.kinds:
        return _join(p, left, right, sequence)
    return _arithmetic(ops.PLUS, p, left, right)


def _join(p: Prover, left: Value, right: Value, kinds: Kinds) -> Value:
    p.apply(ops.JOINABLE, left, right)
    # A key that is spelled out twice is then known to be the same.
    is_key = kinds == STRING and not p.is_growing(left) and not p.is_growing(right)
    if is_key and (earlier := p.find(ops.CONCAT, left, right)):
        return earlier
    joined = p.emit(ops.CONCAT, left, right, domain=Domain(kinds, members=left.domain.members | right.domain.members))
    p.remember(joined, ops.CONCAT, left, right)
    return joined


@registered(RULES, ops.JOINABLE)
def _joinable(p: Prover, left: Value, right: Value) -> Value:
    kinds = left.domain.kinds & right.domain.kinds
    if len(kinds) != 1 or not _are(kinds, left, right):
        p.emit(ops.JOINABLE, left, right)
        for side in (left, right):
            p.refine(side, side.domain.only(kinds))
    return left


@registered(RULES, ops.NUMBER_TEXT)
def _number_text(p: Prover, value: Value) -> Value:
    kinds = value.domain.kinds
    if kinds == INT:
        return p.emit(ops.INT_TEXT, value)
    return p.emit(ops.NUMBER_TEXT, value, domain=Domain(kinds - NUMBER | STRING)) if kinds & NUMBER else value


@registered(RULES, ops.NEGATE)
def _negate(p: Prover, value: Value) -> Value | None:
    if value.domain.kinds == FLOAT:
        is_literal = isinstance(value.location, Const)
        return p.constant(-constant(value.location)) if is_literal else p.emit(ops.NEGATE, value, domain=Domain(FLOAT))
    return p.apply(ops.SUBTRACT, p.constant(0), value) if value.domain.kinds == INT else None


@registered(RULES, ops.DIVIDE)
def _divide(p: Prover, left: Value, right: Value) -> Value | None:
    if not _are(INT, left, right):
        return p.emit(ops.RATIO, left, right) if _give_float(left, right) else None
    if right.domain.low <= 0:
        return p.emit(ops.DIVIDE, left, right, domain=Domain(INT))
    low, high = min(0, -(-left.domain.low // right.domain.low)), max(0, left.domain.high // right.domain.low)
    return p.emit(ops.QUOTIENT, left, right, domain=Domain(INT, low, high))


@registered(RULES, ops.REMAINDER)
def _remainder(p: Prover, left: Value, right: Value) -> Value | None:
    if not _are(INT, left, right):
        return p.emit(ops.REMAINDER, left, right, domain=Domain(FLOAT)) if _give_float(left, right) else None
    if right.domain.low <= 0:
        return p.emit(ops.REMAINDER, left, right, domain=Domain(INT))
    largest = right.domain.high - 1
    return p.emit(ops.MODULO, left, right, domain=Domain(INT, -largest if left.domain.low < 0 else 0, largest))


def _order(op: Op, swapped: bool, p: Prover, left: Value, right: Value) -> Value | None:
    if swapped:
        left, right = right, left
    if _are(INT, left, right):
        gap = op is ops.BELOW
        if left.domain.high + gap <= right.domain.low or left.domain.low + gap > right.domain.high:
            return p.constant(left.domain.high + gap <= right.domain.low)
        return p.emit(op, left, right)
    domains = left.domain, right.domain
    exact = all(
        domain.kinds == FLOAT or (domain.kinds == INT and max(-domain.low, domain.high) <= EXACT_AS_FLOAT)
        for domain in domains
    )
    return p.emit(op, left, right) if exact else None


def _was_ordered(op: Op, p: Prover, truth: bool, left: Value, right: Value) -> None:
    if not _are(INT, left, right):
        return
    if not truth:
        op, left, right = ops.NOT_ABOVE if op is ops.BELOW else ops.BELOW, right, left
        p.remember(p.constant(True), op, left, right)
    gap, lower, upper = op is ops.BELOW, left.domain, right.domain
    p.refine(left, Domain(INT, lower.low, min(lower.high, upper.high - gap)))
    p.refine(right, Domain(INT, max(upper.low, lower.low + gap), upper.high))


RULES[ops.LESS] = RULES[ops.BELOW] = partial(_order, ops.BELOW, False)
RULES[ops.AT_MOST] = RULES[ops.NOT_ABOVE] = partial(_order, ops.NOT_ABOVE, False)
RULES[ops.GREATER] = partial(_order, ops.BELOW, True)
RULES[ops.AT_LEAST] = partial(_order, ops.NOT_ABOVE, True)
IMPLICATIONS[ops.BELOW] = partial(_was_ordered, ops.BELOW)
IMPLICATIONS[ops.NOT_ABOVE] = partial(_was_ordered, ops.NOT_ABOVE)
