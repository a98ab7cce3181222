"""The operators on operands of any kind. Compiled code comes here when it cannot tell which."""

import math
import operator
from collections.abc import Callable

from rsshost.runtime.collections import SLOW_PATH_STEPS, paid_key, pay_for
from rsshost.runtime.display import FLOAT_STEPS, float_text
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import MAX_VALUE_NESTING, SCANNED_PER_STEP, SHORT, Meter, too_nested
from rsshost.runtime.stack import retried
from rsshost.runtime.values import MAX_INT, MIN_INT, NUMBER, Value, admit, describe, plain_key, wrap

Operator = Callable[[Meter, Value, Value], Value]

COMPARISON_STEPS = 40


def _numeric(symbol: str, on_ints: Callable[[int, int], Value], on_floats: Callable[[float, float], Value]) -> Operator:
    def apply(meter: Meter, left: Value, right: Value) -> Value:
        meter.charge(SLOW_PATH_STEPS)
        if type(left) is int and type(right) is int:
            result = on_ints(left, right)
            return result if result.bit_length() < 64 else wrap(result)
        if type(left) in NUMBER and type(right) in NUMBER:
            return on_floats(float(left), float(right))
        message = f"`{symbol}` cannot be applied to {describe(left)} and {describe(right)}"
        if symbol == "+" and {type(left), type(right)} in ({str, int}, {str, float}):
            message += '; a number becomes text only if the other operand is a literal string, as in ("" + n)'
        raise ScriptError("type_mismatch", message)

    return apply


def _quotient(left: int, right: int) -> int:
    if right == 0:
        raise ScriptError("division_by_zero", f"{left} cannot be divided by zero")
    if left == MIN_INT and right == -1:
        raise ScriptError("integer_overflow", f"{left} divided by -1 does not fit 64 bits")
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def _ratio(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _float_remainder(left: float, right: float) -> float:
    return math.fmod(left, right) if right and math.isfinite(left) else math.nan


_add_numbers = _numeric("+", operator.add, operator.add)
subtract = _numeric("-", operator.sub, operator.sub)
multiply = _numeric("*", operator.mul, operator.mul)
divide = _numeric("/", _quotient, _ratio)
remainder = _numeric("%", lambda left, right: left - right * _quotient(left, right), _float_remainder)
less = _numeric("<", operator.lt, operator.lt)
at_most = _numeric("<=", operator.le, operator.le)
greater = _numeric(">", operator.gt, operator.gt)
at_least = _numeric(">=", operator.ge, operator.ge)


def add(meter: Meter, left: Value, right: Value) -> Value:
    if type(left) is type(right) and type(left) in (str, list, bytes):
        meter.charge(SLOW_PATH_STEPS)
        return pay_for(meter, left + right)
    return _add_numbers(meter, left, right)


def negate(value: Value) -> Value:
    if type(value) not in NUMBER:
        raise ScriptError("type_mismatch", f"`-` cannot be applied to {describe(value)}")
    return value if type(value) is int and value == MIN_INT else -value


def number_text(meter: Meter, value: Value) -> Value:
    """What a value becomes beside a literal string."""
    meter.charge(SLOW_PATH_STEPS)
    if type(value) is float:
        meter.charge(FLOAT_STEPS)
        return float_text(value)
    return str(value) if type(value) is int else value


def equal(meter: Meter, left: Value, right: Value, nesting: int = 0) -> bool:
    kind = type(left)
    if kind is not list and kind is not dict:
        is_text = (kind is str or kind is bytes) and type(right) is kind and len(left) == len(right)
        meter.charge(SLOW_PATH_STEPS + (len(left) // SCANNED_PER_STEP if is_text else 0))
        return kind is type(right) and left == right
    is_alike = kind is type(right) and len(left) == len(right)
    meter.steps -= 2 * SLOW_PATH_STEPS
    if meter.steps < 0:
        meter.exhausted()
    if not is_alike:
        return False
    if nesting == MAX_VALUE_NESTING:
        raise too_nested()
    position = 0
    for key in left:
        if kind is list:
            mine, theirs = key, right[position]
            position += 1
        elif (found := paid_key(meter, key if type(key) is str else plain_key(meter, key))) in right:
            mine, theirs = left[key], right[found]
        else:
            return False
        meter.steps -= COMPARISON_STEPS
        if meter.steps < 0:
            meter.exhausted()
        if type(mine) is type(theirs) and (
            len(mine) <= SHORT if type(mine) is str else type(mine) is int and (abs(mine) | abs(theirs)) <= MAX_INT
        ):
            is_same = mine == theirs
        elif nesting:
            is_same = equal(meter, admit(meter, mine), admit(meter, theirs), nesting + 1)
        else:
            is_same = retried(meter, equal, meter, admit(meter, mine), admit(meter, theirs), 1)
        if not is_same:
            return False
    return True
