"""Folds constants, shares repeated work, drops needless checks, and swaps general ops for special ones.

The rules here are those for kinds, equality and calls.
"""

from rsshost.compile import ops
from rsshost.compile.facts import BOOL, FLOAT, INT, NULL, RAW, SCALAR, STRING, Fact
from rsshost.compile.ir import Const, Function, FunctionValue, constant
from rsshost.compile.passes import prove_collections, prove_numbers  # noqa: F401 (they register their rules)
from rsshost.compile.passes.prover import LESSONS, RULES, Prover, Value, registered
from rsshost.runtime.values import KIND_NAMES, NUMBER

_KINDS = {name: frozenset({kind}) for kind, name in KIND_NAMES.items()}


def prove(function: Function) -> None:
    prover = Prover(function)
    if prover.block(function.body):
        function.fact = prover.read(function.result).fact
    function.body = prover.out


# Kinds


@registered(RULES, ops.CHECK)
def _check(p: Prover, value: Value, kinds: Value, expected: Value) -> Value:
    if not value.fact.kinds <= constant(kinds.home):
        p.emit(ops.CHECK, value, kinds, expected)
        p.refine(value, value.fact.only(constant(kinds.home)))
    return value


@registered(RULES, ops.WIDEN)
def _widen(p: Prover, value: Value) -> Value:
    if int not in value.fact.kinds:
        return value
    return p.emit(ops.WIDEN, value, fact=Fact(value.fact.kinds - INT | FLOAT))


@registered(RULES, ops.IS)
def _is(p: Prover, value: Value, kinds: Value) -> Value | None:
    passing, failing = value.fact.kinds & constant(kinds.home), value.fact.kinds - constant(kinds.home)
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
                ops.NARROW, raw, kind, fact=value.fact.only(passing)._replace(kinds=passing | NULL), site=value.site
            )
            return p.apply(ops.NOT_NULL, narrowed)
    return None


@registered(LESSONS, ops.IS)
def _was(p: Prover, truth: bool, value: Value, kinds: Value) -> None:
    p.refine(value, value.fact.only(constant(kinds.home) if truth else value.fact.kinds - constant(kinds.home)))


@registered(RULES, ops.NOT_NULL)
def _not_null(p: Prover, value: Value) -> Value | None:
    kinds = value.fact.kinds
    return p.constant(kinds != NULL) if kinds == NULL or not kinds & NULL else None


@registered(LESSONS, ops.NOT_NULL)
def _was_not_null(p: Prover, truth: bool, value: Value) -> None:
    p.refine(value, value.fact.only(value.fact.kinds - NULL if truth else NULL))
    if truth and value.op is ops.NARROW:
        raw = value.args[0]
        if admitted := p.recall(ops.ADMIT, raw):
            p.remember(value, "same", admitted)
        p.remember(value, ops.ADMIT, raw)
        prove_collections.was_found(p, raw)


@registered(RULES, ops.KIND_NAME)
def _kind_name(p: Prover, value: Value) -> Value | None:
    return p.constant(KIND_NAMES[next(iter(value.fact.kinds))]) if len(value.fact.kinds) == 1 else None


@registered(RULES, ops.ADMIT)
def _admit(p: Prover, raw: Value) -> Value:
    return p.emit(ops.ADMIT, raw, fact=Fact(raw.fact.kinds - {object})) if object in raw.fact.kinds else raw


@registered(RULES, ops.NARROW)
def _narrow(p: Prover, raw: Value, kind: Value) -> Value | None:
    wanted = {constant(kind.home)}
    if raw.fact.kinds <= wanted | NULL:
        return raw
    return None if raw.fact.kinds & {object, *wanted} else p.constant(None)


@registered(RULES, ops.OR_ELSE)
def _or_else(p: Prover, value: Value, default: Value) -> Value:
    p.expect(value, default.fact.kinds)
    present = value.fact.only(value.fact.kinds - NULL)
    if not present.kinds or present == value.fact:
        return value if present.kinds else default
    return p.emit(ops.OR_ELSE, value, default, fact=present.join(default.fact))


@registered(RULES, ops.EXPORT)
def _export(p: Prover, value: Value) -> Value | None:
    return value if value.fact.kinds <= SCALAR else None


# Logic and equality


@registered(RULES, ops.NOT)
def _not(p: Prover, value: Value) -> Value | None:
    if value.fact.known:
        return p.constant(not value.fact.known[0])
    return value.args[0] if value.op is ops.NOT and p.reachable(value.args[0]) else None


@registered(LESSONS, ops.NOT)
def _was_not(p: Prover, truth: bool, value: Value) -> None:
    p.assume(value, not truth)


@registered(RULES, ops.EQUAL, ops.SAME, ops.SAME_TEXT, ops.SAME_SCALAR)
def _equal(p: Prover, left: Value, right: Value) -> Value | None:
    if isinstance(left.home, Const):
        left, right = right, left
    kinds = left.fact.kinds | right.fact.kinds
    if kinds <= SCALAR and isinstance(left.home, Const) and isinstance(right.home, Const):
        return p.constant(len(kinds) == 1 and left.home.value == right.home.value)
    if not left.fact.kinds & right.fact.kinds:
        return p.constant(False)
    if right.fact.kinds == NULL:
        return p.apply(ops.IS, left, p.constant(NULL))
    if right.fact.known and right.fact.kinds == STRING:
        if left.op is ops.KIND_NAME and p.reachable(left.args[0]):
            tested = p.find("same", left.args[0]) or left.args[0]
            return p.apply(ops.IS, tested, p.constant(_KINDS.get(right.fact.known[0], frozenset())))
        return p.emit(ops.SAME, left, right) if len(right.fact.known[0]) < 256 else None
    if kinds in (INT, FLOAT, BOOL, STRING):
        return p.emit(ops.SAME_TEXT if kinds == STRING else ops.SAME, left, right)
    if left.fact.kinds <= NUMBER | BOOL | NULL or right.fact.kinds <= NUMBER | BOOL | NULL:
        return p.emit(ops.SAME_SCALAR, left, right)
    return None


@registered(LESSONS, ops.SAME)
def _was_same(p: Prover, truth: bool, left: Value, right: Value) -> None:
    fact, other = left.fact, right.fact
    if fact.kinds == other.kinds == INT and other.low == other.high and not truth:
        p.refine(left, Fact(INT, fact.low + (fact.low == other.low), fact.high - (fact.high == other.low)))


# Calls and statics


@registered(RULES, ops.CALL)
def _call(p: Prover, function: Value, *args: Value) -> Value:
    return p.emit(ops.CALL, function, *args, fact=constant(function.home).fact)


@registered(RULES, ops.CALL_VALUE)
def _call_value(p: Prover, callee: Value, name: Value, count: Value, depth: Value, *args: Value) -> Value | None:
    if callee.op is ops.CLOSURE:
        function, arity = (constant(part.home) for part in callee.args[1:3])
    elif isinstance(callee.home, Const) and isinstance(callee.home.value, FunctionValue):
        function, arity = callee.home.value.function, callee.home.value.arity
    else:
        return None
    return p.apply(ops.CALL, p.constant(function), depth, callee, *args) if arity == len(args) else None


@registered(RULES, ops.CAPTURE)
def _capture(p: Prover, closure: Value, position: Value) -> Value | None:
    if closure.op is not ops.CLOSURE:
        return None
    captured = closure.args[3 + constant(position.home)]
    return captured if p.reachable(captured) else None


@registered(RULES, ops.CALL_BUILTIN)
def _call_builtin(p: Prover, function: Value, *args: Value) -> Value:
    builtin = constant(function.home)
    on_ints = builtin.keeps_kind and all(arg.fact.kinds == INT for arg in args)
    members = frozenset({builtin.makes}) if builtin.makes else RAW
    return p.emit(ops.CALL_BUILTIN, function, *args, fact=Fact(INT if on_ints else builtin.result, members=members))


@registered(RULES, ops.DESCEND)
def _descend(p: Prover, depth: Value, limit: Value) -> Value:
    if depth.fact.high >= limit.fact.low:
        p.emit(ops.DESCEND, depth, limit)
        p.refine(depth, depth.fact._replace(high=limit.fact.low - 1))
    return depth


@registered(RULES, ops.SET_STATIC)
def _set_static(p: Prover, static: Value, value: Value) -> None:
    constant(static.home).fact = value.fact


@registered(RULES, ops.GET_STATIC)
def _get_static(p: Prover, static: Value) -> Value:
    return p.emit(ops.GET_STATIC, static, fact=constant(static.home).fact)
