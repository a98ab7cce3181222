"""The rules for arithmetic and order. The range of each int decides whether it can wrap."""

import operator
from collections.abc import Callable
from functools import partial

from rsshost.compile import ops
from rsshost.compile.domain import ARRAY, FLOAT, INT, STRING, Domain
from rsshost.compile.ir import Const, constant
from rsshost.compile.op import Op
from rsshost.compile.passes.prover import IMPLICATIONS, RULES, Prover, Value, registered
from rsshost.runtime.limits import SHORT
from rsshost.runtime.values import MAX_INT, MIN_INT, NUMBER, Kinds, wrap

# Python compares an int with a float exactly, and RSS as two floats. Up to here, that comes to the same.
EXACT_AS_FLOAT = 2**53


def _are(kinds: frozenset[type], left: Value, right: Value) -> bool:
    return left.domain.kinds == right.domain.kinds == kinds


def _give_float(left: Value, right: Value) -> bool:
    return FLOAT in (left.domain.kinds, right.domain.kinds) and left.domain.kinds | right.domain.kinds <= NUMBER


def _as_numbers(p: Prover, left: Value, right: Value) -> bool:
    """Demands that the operands of a general op are numbers, unless one is sure not to be."""
    if not (left.domain.kinds & NUMBER and right.domain.kinds & NUMBER):
        return False
    # The other one stays raw, so that each is admitted just before its own test.
    for value, other, operands in (left, right, "a, admit(meter, d)"), (right, left, "admit(meter, d), a"):
        if not value.domain.kinds <= NUMBER:
            p.expect(value, other.domain.kinds & INT)
            p.demand(value, NUMBER, f"{p.current.op.name}(meter, {operands})", p.unadmitted(other))
    return True


def _arithmetic(exact: Op, p: Prover, left: Value, right: Value) -> Value | None:
    return p.apply(ops.WRAP, p.apply(exact, left, right)) if _as_numbers(p, left, right) else None


def _exact(op: Op, combine: Callable[[int, int], int], p: Prover, left: Value, right: Value) -> Value | None:
    kinds = left.domain.kinds | right.domain.kinds
    if not kinds <= NUMBER:
        return None
    if _give_float(left, right):
        return p.emit(op, left, right, domain=Domain(FLOAT))
    ends = [combine(x, y) for x in (left.domain.low, left.domain.high) for y in (right.domain.low, right.domain.high)]
    low, high = min(ends), max(ends)
    if p.current.op is op and (earlier := p.current.domain):
        low, high = max(low, earlier.low), min(high, earlier.high)
    return p.emit(op, left, right, domain=Domain(kinds, low, high))


RULES[ops.SUBTRACT] = partial(_arithmetic, ops.MINUS)
RULES[ops.MULTIPLY] = partial(_arithmetic, ops.TIMES)
RULES[ops.PLUS] = partial(_exact, ops.PLUS, operator.add)
RULES[ops.MINUS] = partial(_exact, ops.MINUS, operator.sub)
RULES[ops.TIMES] = partial(_exact, ops.TIMES, operator.mul)


@registered(RULES, ops.WRAP)
def _wrap(p: Prover, exact: Value) -> Value:
    kinds, low, high = exact.domain[:3]
    if low == high and kinds == INT:
        return p.constant(wrap(low))
    return exact if low >= MIN_INT and high <= MAX_INT else p.emit(ops.WRAP, exact, domain=Domain(kinds))


@registered(RULES, ops.ADD, ops.CONCAT)
def _add(p: Prover, left: Value, right: Value) -> Value | None:
    kinds, known = left.domain.kinds, [side.location.value for side in (left, right) if type(side.location) is Const]
    if [*map(type, known)] in ([str, str], [bytes, bytes]) and len(text := known[0] + known[1]) <= SHORT:
        return p.constant(text)
    sequence = next((each for each in (kinds, right.domain.kinds) if each in (STRING, ARRAY, {bytes})), None)
    if sequence and sequence <= kinds & right.domain.kinds:
        return _join(p, left, right, sequence)
    is_sum = p.current.op is ops.ADD and (kinds <= NUMBER or right.domain.kinds <= NUMBER)
    return _arithmetic(ops.PLUS, p, left, right) if is_sum else None


def _join(p: Prover, left: Value, right: Value, kinds: Kinds) -> Value:
    p.apply(ops.JOINABLE, left, right)
    return p.emit(ops.CONCAT, left, right, domain=Domain(kinds, members=left.domain.members | right.domain.members))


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
    return p.emit(ops.NUMBER_TEXT, value, domain=Domain(kinds - NUMBER | STRING)) if kinds & NUMBER else value


@registered(RULES, ops.NEGATE)
def _negate(p: Prover, value: Value) -> Value | None:
    if value.domain.kinds == FLOAT:
        is_literal = isinstance(value.location, Const)
        return p.constant(-constant(value.location)) if is_literal else p.emit(ops.NEGATE, value, domain=Domain(FLOAT))
    return p.apply(ops.SUBTRACT, p.constant(0), value) if value.domain.kinds == INT else None


@registered(RULES, ops.DIVIDE)
def _divide(p: Prover, left: Value, right: Value) -> Value | None:
    _as_numbers(p, left, right)
    if not _are(INT, left, right):
        return p.emit(ops.RATIO, left, right) if _give_float(left, right) else None
    if right.domain.low <= 0:
        return p.emit(ops.DIVIDE, left, right, domain=Domain(INT))
    low, high = min(0, -(-left.domain.low // right.domain.low)), max(0, left.domain.high // right.domain.low)
    return p.emit(ops.QUOTIENT, left, right, domain=Domain(INT, low, high))


@registered(RULES, ops.REMAINDER)
def _remainder(p: Prover, left: Value, right: Value) -> Value | None:
    _as_numbers(p, left, right)
    if not _are(INT, left, right):
        return p.emit(ops.REMAINDER, left, right, domain=Domain(FLOAT)) if _give_float(left, right) else None
    if right.domain.low <= 0:
        return p.emit(ops.REMAINDER, left, right, domain=Domain(INT))
    largest = right.domain.high - 1
    return p.emit(ops.MODULO, left, right, domain=Domain(INT, -largest if left.domain.low < 0 else 0, largest))


def _order(op: Op, swapped: bool, p: Prover, left: Value, right: Value) -> Value | None:
    if p.current.op is not op and not _as_numbers(p, left, right):
        return None
    if swapped:
        left, right = right, left
    if _are(INT, left, right):
        gap = op is ops.BELOW
        if left.domain.high + gap <= right.domain.low or left.domain.low + gap > right.domain.high:
            return p.constant(left.domain.high + gap <= right.domain.low)
        return p.emit(op, left, right)
    sides = left.domain, right.domain
    are_exact = [int not in side.kinds or max(-side.low, side.high) <= EXACT_AS_FLOAT for side in sides]
    if all(are_exact) or any(is_exact and side.kinds == INT for is_exact, side in zip(are_exact, sides, strict=True)):
        return p.emit(op, left, right)
    return p.emit(op, p.apply(ops.WIDEN, left), p.apply(ops.WIDEN, right)) if _give_float(left, right) else None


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
