"""Folds constants, shares repeated work, drops needless checks, and swaps general ops for special ones.

The rules here are those for kinds, equality and calls.
"""

from functools import partial

from rsshost.compile import ops
from rsshost.compile.domain import BOOL, FLOAT, INT, NULL, RAW, SCALAR, STRING, Domain
from rsshost.compile.ir import Const, IRFunction, constant
from rsshost.compile.op import Op
from rsshost.compile.passes import prove_collections, prove_numbers  # noqa: F401 (they register their rules)
from rsshost.compile.passes.prover import IMPLICATIONS, RULES, Prover, Value, registered
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import SHORT, Limits, new_meter
from rsshost.runtime.values import KIND_NAMES, NUMBER

_KINDS = {name: frozenset({kind}) for kind, name in KIND_NAMES.items()}
# Bounds the work and the result of a builtin that is called while compiling.
_FOLDING = Limits(steps=10_000, size=SHORT)


def prove(function: IRFunction) -> None:
    prover = Prover(function)
    if prover.block(function.body):
        function.domain = prover.read(function.result).domain
    function.body = prover.out


# Kinds


def _check(op: Op, p: Prover, value: Value, kinds: Value, *failure: Value) -> Value:
    if not value.domain.kinds <= constant(kinds.location):
        p.emit(op, value, kinds, *failure)
        p.refine(value, value.domain.only(constant(kinds.location)))
    return value


RULES[ops.CHECK], RULES[ops.DEMAND] = partial(_check, ops.CHECK), partial(_check, ops.DEMAND)


@registered(RULES, ops.WIDEN)
def _widen(p: Prover, value: Value) -> Value:
    if int not in value.domain.kinds:
        return value
    return p.emit(ops.WIDEN, value, domain=Domain(value.domain.kinds - INT | FLOAT))


@registered(RULES, ops.IS)
def _is(p: Prover, value: Value, kinds: Value) -> Value | None:
    passing, failing = value.domain.kinds & constant(kinds.location), value.domain.kinds - constant(kinds.location)
    if not passing or not failing:
        return p.constant(bool(passing))
    if failing == NULL:
        return p.emit(ops.NOT_NULL, value)
    if passing == NULL:
        return p.emit(ops.NOT, p.emit(ops.NOT_NULL, value))
    # The first test of a member can do the work of admitting it. Later ones are cheaper on the admitted value.
    if value.op is ops.ADMIT and len(passing) == 1 and p.reachable(raw := value.args[0]):
        kind = p.constant(*passing)
        if p.recall(ops.NARROW, raw, kind) or not p.recall("narrowed", raw):
            p.remember(value, "narrowed", raw)
            narrowed = p.emit(
                ops.NARROW, raw, kind, domain=value.domain.only(passing)._replace(kinds=passing | NULL), site=value.site
            )
            return p.apply(ops.NOT_NULL, narrowed)
    return None


@registered(IMPLICATIONS, ops.IS)
def _was(p: Prover, truth: bool, value: Value, kinds: Value) -> None:
    p.refine(
        value, value.domain.only(constant(kinds.location) if truth else value.domain.kinds - constant(kinds.location))
    )


@registered(RULES, ops.NOT_NULL)
def _not_null(p: Prover, value: Value) -> Value | None:
    kinds = value.domain.kinds
    return p.constant(kinds != NULL) if kinds == NULL or not kinds & NULL else None


@registered(IMPLICATIONS, ops.NOT_NULL)
def _was_not_null(p: Prover, truth: bool, value: Value) -> None:
    p.refine(value, value.domain.only(value.domain.kinds - NULL if truth else NULL))
    if truth and value.op is ops.NARROW:
        raw = value.args[0]
        p.remember(value, ops.ADMIT, raw)
        if raw.op is ops.GET:
            p.remember(p.constant(True), ops.HAS_KEY, *raw.args)


@registered(RULES, ops.ADMIT)
def _admit(p: Prover, raw: Value) -> Value:
    return p.emit(ops.ADMIT, raw, domain=Domain(raw.domain.kinds - {object})) if object in raw.domain.kinds else raw


@registered(RULES, ops.OR_ELSE)
def _or_else(p: Prover, value: Value, default: Value) -> Value:
    p.expect(value, default.domain.kinds)
    present = value.domain.only(value.domain.kinds - NULL)
    if not present.kinds or present == value.domain:
        return value if present.kinds else default
    return p.emit(ops.OR_ELSE, value, default, domain=present.join(default.domain))


@registered(RULES, ops.EXPORT)
def _export(p: Prover, value: Value) -> Value | None:
    return value if value.domain.kinds <= SCALAR else None


# Logic and equality


@registered(RULES, ops.EQUAL, ops.SAME, ops.SAME_TEXT, ops.SAME_SCALAR)
def _equal(p: Prover, left: Value, right: Value) -> Value | None:
    if isinstance(left.location, Const):
        left, right = right, left
    kinds = left.domain.kinds | right.domain.kinds
    if kinds <= SCALAR and isinstance(left.location, Const) and isinstance(right.location, Const):
        return p.constant(len(kinds) == 1 and left.location.value == right.location.value)
    if not left.domain.kinds & right.domain.kinds:
        return p.constant(False)
    if right.domain.kinds == NULL:
        return p.apply(ops.IS, left, p.constant(NULL))
    if left.op is ops.KIND_NAME and right.domain.known and p.reachable(left.args[0]):
        return p.apply(ops.IS, left.args[0], p.constant(_KINDS.get(right.domain.known[0], frozenset())))
    p.expect(left, right.domain.kinds)
    p.expect(right, left.domain.kinds)
    if any(side.domain.kinds == STRING and side.domain.is_small for side in (left, right)):
        return p.emit(ops.SAME, left, right)
    if STRING in (left.domain.kinds, right.domain.kinds):
        return p.emit(ops.SAME_TEXT, *((left, right) if left.domain.kinds == STRING else (right, left)))
    if kinds in (INT, FLOAT, BOOL):
        return p.emit(ops.SAME, left, right)
    if left.domain.kinds <= NUMBER | BOOL | NULL or right.domain.kinds <= NUMBER | BOOL | NULL:
        return p.emit(ops.SAME_SCALAR, left, right)
    return None


# Calls and statics


@registered(RULES, ops.CALL)
def _call(p: Prover, function: Value, *args: Value) -> Value:
    return p.emit(ops.CALL, function, *args, domain=constant(function.location).domain)


@registered(RULES, ops.CALL_VALUE)
def _call_value(p: Prover, callee: Value, name: Value, count: Value, depth: Value, *args: Value) -> Value | None:
    if not callee.domain.code:
        return None
    function, arity, _ = callee.domain.code
    return p.apply(ops.CALL, p.constant(function), depth, callee, *args) if arity == len(args) else None


@registered(RULES, ops.CLOSURE)
def _closure(p: Prover, name: Value, function: Value, arity: Value, *captures: Value) -> Value:
    code = constant(function.location), constant(arity.location), tuple([each.domain.kinds for each in captures])
    return p.emit(ops.CLOSURE, name, function, arity, *captures, domain=Domain(ops.CLOSURE.result, code=code))


@registered(RULES, ops.CAPTURE)
def _capture(p: Prover, closure: Value, position: Value) -> Value | None:
    index: int = constant(position.location)
    if closure.op is ops.CLOSURE and p.reachable(captured := closure.args[3 + index]):
        return captured
    code = closure.domain.code
    return p.emit(ops.CAPTURE, closure, position, domain=Domain(code[2][index])) if code and code[2] else None


@registered(RULES, ops.CALL_BUILTIN, ops.CALL_PURE)
def _call_builtin(p: Prover, function: Value, *args: Value) -> Value:
    builtin: Builtin = constant(function.location)
    if builtin.pure and all(type(arg.location) is Const for arg in args) and (result := _folded(p, builtin, args)):
        return result
    kinds, given = builtin.result, {arg.domain.kinds for arg in args}
    if builtin.keeps_kind:
        kinds = INT if given == {INT} else FLOAT if FLOAT in given else kinds
    domain = Domain(kinds, members=frozenset({builtin.makes}) if builtin.makes else RAW)
    op = ops.CALL_PURE if builtin.pure and not builtin.fails else ops.CALL_BUILTIN
    return p.emit(op, function, *args, domain=domain)


def _folded(p: Prover, builtin: Builtin, args: tuple[Value, ...]) -> Value | None:
    values = [constant(arg.location) for arg in args]
    # Otherwise a check before the call has failed.
    if not all(type(value) in kinds for value, kinds in zip(values, builtin.parameters.values(), strict=True)):
        return None
    try:
        result = builtin.code(*[new_meter(_FOLDING)] * builtin.metered, *values)
    except ScriptError:
        return None
    return p.constant(result) if result == result else None  # Constants do not keep the sign of a NaN.


@registered(RULES, ops.CHECK_DEPTH)
def _check_depth(p: Prover, depth: Value, limit: Value) -> Value:
    if depth.domain.high >= limit.domain.low:
        p.emit(ops.CHECK_DEPTH, depth, limit)
        p.refine(depth, depth.domain._replace(high=limit.domain.low - 1))
    return depth


@registered(RULES, ops.SET_STATIC)
def _set_static(p: Prover, static: Value, value: Value) -> None:
    constant(static.location).domain = value.domain


@registered(RULES, ops.GET_STATIC)
def _get_static(p: Prover, static: Value) -> Value:
    return p.emit(ops.GET_STATIC, static, domain=constant(static.location).domain)
