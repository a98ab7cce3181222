"""Models of the ops for kinds and operators. Each takes `fail` and its operands, and gives its result."""

from collections.abc import Callable
from functools import partial
from types import NoneType
from typing import Any

from rsshost.compile import ops
from rsshost.compile.op import Op
from rsshost.compile.passes.prover import registered
from rsshost.runtime import operators as runtime
from rsshost.runtime.display import float_text
from rsshost.runtime.limits import new_meter
from rsshost.runtime.values import KIND_NAMES, MAX_INT, MIN_INT, Kinds
from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import equality, floats
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.terms import FALSE, ONE, TRUE, ZERO, Term, and_, const, ite, not_, or_
from rsshost.solve.symbolic.values import (
    WILD,
    Case,
    Fail,
    Value,
    each_case,
    guard_of,
    handle_of,
    looked_into,
    merge,
    oddness_of,
    one_of,
    only,
    payload_of,
    scalar,
    single,
    without,
)

Model = Callable[..., Value]
MODELS: dict[Op, Model] = {}
MISMATCH = "type_mismatch"
TEXTS, SEQUENCES = (str, bytes), (str, bytes, list)
PERIOD = 2**64
model = partial(registered, MODELS)


def require(fail: Fail, value: Value, *kinds: type, code: str = MISMATCH) -> Value:
    fail(not_(guard_of(value, *kinds)), code)
    return only(value, *kinds)


def under(fail: Fail, guard: Term) -> Fail:
    return lambda condition, code: fail(and_(guard, condition), code)


def by_kind(fail: Fail, value: Value, work: Callable[[Fail, type, Any], Value]) -> Value:
    return each_case(value, lambda case: work(under(fail, case.guard), case.kind, case.payload))


def boolean(term: Term) -> Value:
    return single(bool, term)


# Kinds


@model(ops.MOVE, ops.ADMIT, ops.END_BORROW)
def _move(fail: Fail, value: Value) -> Value:
    return value


@model(ops.EXPORT)
def _export(fail: Fail, value: Value) -> Value:
    looked_into(value)
    if oddness_of(value) == WILD:
        fail(t.apply("has keys that merge", "Bool", handle_of(value)), "invalid_value")
    return value


@model(ops.CHECK)
def _check(fail: Fail, value: Value, kinds: Kinds, _: str) -> Value:
    return require(fail, value, *kinds)


@model(ops.DEFINED)
def _defined(fail: Fail, value: Value, _: str) -> Value:
    fail(guard_of(value, NoneType), "undefined_function")
    return without(value, NoneType)


@model(ops.WIDEN)
def widen(fail: Fail, value: Value) -> Value:
    if not payload_of(value, int):
        return value
    return merge(guard_of(value, int), single(float, floats.from_int(payload_of(value, int))), without(value, int))


@model(ops.IS)
def _is(fail: Fail, value: Value, kinds: Kinds) -> Value:
    return boolean(guard_of(value, *kinds))


# So that `type(x) == "int"` becomes the very guard of that case.
_named: dict[Term, Value] = {}


@model(ops.KIND_NAME)
def _kind_name(fail: Fail, value: Value) -> Value:
    name = each_case(value, lambda case: scalar(KIND_NAMES[case.kind]))
    _named[name[0].payload] = value
    return name


# Operators


@model(ops.NOT)
def _not(fail: Fail, test: Value) -> Value:
    return boolean(not_(payload_of(test, bool)))


@model(ops.EQUAL)
def _equal(fail: Fail, left: Value, right: Value) -> Value:
    for one, other in (left, right), (right, left):
        if len(one) == 1 == len(other) and one[0].kind is other[0].kind is str and other[0].payload.is_const:
            kinds = [kind for kind, name in KIND_NAMES.items() if name == other[0].payload.value]
            if named := _named.get(one[0].payload):
                return boolean(guard_of(named, *kinds))
    return boolean(equality.equal(left, right))


def wrap(exact: Term) -> Term:
    low, high = const(MIN_INT), const(MAX_INT)
    if exact.low >= MIN_INT - PERIOD and exact.high <= MAX_INT + PERIOD:
        wrapped = ite(t.less(exact, low), t.plus(exact, const(PERIOD)), t.minus(exact, const(PERIOD)))
    elif exact.is_const:
        wrapped = const((exact.value - MIN_INT) % PERIOD + MIN_INT)
    else:
        wrapped = t.plus(t.make("mod", "Int", t.minus(exact, low), const(PERIOD), low=0, high=PERIOD - 1), low)
    return t.within(ite(t.between(low, exact, high), exact, wrapped), MIN_INT, MAX_INT)


def _divide(part: int, fail: Fail, left: Term, right: Term) -> Term:
    """The quotient is part 0, and the remainder part 1."""
    fail(t.equal(right, ZERO), "division_by_zero")
    fail(and_(t.equal(left, const(MIN_INT)), t.equal(right, const(-1))), "integer_overflow")
    size = t.divided(t.within(t.absolute(left), 0, PERIOD), t.most(t.absolute(right), ONE))[part]
    is_negative = t.less(left, ZERO) if part else not_(t.equal(t.less(left, ZERO), t.less(right, ZERO)))
    return wrap(ite(is_negative, t.negated(size), size))


def as_float(number: Value) -> Term:
    return widen(lambda *_: None, only(number, int, float))[0].payload  # type: ignore[no-any-return]


def numeric(fail: Fail, operands: list[Value], on_ints: Callable[..., Value], on_floats: Callable[..., Value]) -> Value:
    """`on_ints` takes `fail` and Ints. Unless all are ints, `on_floats` takes `fail` and floats."""
    numbers = [require(fail, operand, int, float) for operand in operands]
    if not all(numbers):
        return ()
    are_ints = and_(*(guard_of(number, int) for number in numbers))
    whole = () if are_ints is FALSE else on_ints(under(fail, are_ints), *(payload_of(each, int) for each in numbers))
    return (
        whole
        if are_ints is TRUE
        else merge(are_ints, whole, on_floats(under(fail, not_(are_ints)), *map(as_float, numbers)))
    )


def _arithmetic(
    symbol: str, name: str, exactly: Callable[[Fail, Term, Term], Term], fail: Fail, *operands: Value
) -> Value:
    def on_floats(_: Fail, left: Term, right: Term) -> Value:
        if left.is_const and right.is_const:
            return scalar(
                getattr(runtime, name)(new_meter(), floats.value_of(left.value), floats.value_of(right.value))
            )
        return single(float, floats.arithmetic(symbol, left, right))

    return numeric(fail, [*operands], lambda *args: single(int, exactly(*args)), on_floats)


def _ordering(test: Callable[[Term, Term], Term], fail: Fail, *operands: Value) -> Value:
    def on_floats(_: Fail, left: Term, right: Term) -> Value:
        return boolean(floats.compare(test, left, right))

    return numeric(fail, [*operands], lambda _, left, right: boolean(test(left, right)), on_floats)


_add_numbers = partial(_arithmetic, "+", "add", lambda _, left, right: wrap(t.plus(left, right)))
MODELS |= {
    ops.SUBTRACT: partial(_arithmetic, "-", "subtract", lambda _, left, right: wrap(t.minus(left, right))),
    ops.MULTIPLY: partial(_arithmetic, "*", "multiply", lambda _, left, right: wrap(t.times(left, right))),
    ops.DIVIDE: partial(_arithmetic, "/", "divide", partial(_divide, 0)),
    ops.REMAINDER: partial(_arithmetic, "%", "remainder", partial(_divide, 1)),
    ops.LESS: partial(_ordering, t.less),
    ops.AT_MOST: partial(_ordering, t.at_most),
    ops.GREATER: partial(_ordering, lambda left, right: t.less(right, left)),
    ops.AT_LEAST: partial(_ordering, lambda left, right: t.at_most(right, left)),
}


@model(ops.ADD)
def _add(fail: Fail, left: Value, right: Value) -> Value:
    joins = []
    for kind, guard, payload in left:
        if kind in SEQUENCES and (other := payload_of(right, kind)):
            both = (c.joined if kind is list else t.concat)(payload, other)
            joins.append((and_(guard, guard_of(right, kind)), single(kind, both)))
    is_sum = not_(or_(*(guard for guard, _ in joins)))
    return one_of([*joins, (is_sum, _add_numbers(under(fail, is_sum), left, right))])


@model(ops.NEGATE)
def _negate(fail: Fail, value: Value) -> Value:
    return numeric(
        fail,
        [value],
        lambda _, whole: single(int, wrap(t.negated(whole))),
        lambda _, real: single(float, floats.negate(real)),
    )


@model(ops.NUMBER_TEXT)
def _number_text(fail: Fail, value: Value) -> Value:
    def text(case: Case) -> Value:
        kind, _, number = case
        if kind not in (int, float):
            return single(kind, number)
        if number.is_const:
            return scalar(str(number.value) if kind is int else float_text(floats.value_of(number.value)))
        return single(str, t.apply(("text", kind), "String", number, facts=lambda text: [t.less(ZERO, t.length(text))]))

    return each_case(value, text) if any(case.kind in (int, float) for case in value) else value
