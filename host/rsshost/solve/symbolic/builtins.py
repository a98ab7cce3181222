"""The builtins. One without a model here may give any value of its type, and may fail."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import product
from math import prod
from typing import Any

from rsshost.checker.shapes import PLAIN, UNKNOWN, array_of
from rsshost.compile import ops
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import new_meter
from rsshost.runtime.stack import deep
from rsshost.runtime.values import KIND_NAMES, MAX_INT, MIN_INT
from rsshost.solve.symbolic import collections as c
from rsshost.solve.symbolic import floats, members, patterns  # noqa: F401 (members registers itself)
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.concrete import NotKnownError, concrete, lift
from rsshost.solve.symbolic.operators import MODELS, Model, boolean, model, numeric, under, wrap
from rsshost.solve.symbolic.terms import (
    EMPTY,
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Term,
    and_,
    const,
    equal,
    implies,
    ite,
    not_,
    or_,
)
from rsshost.solve.symbolic.unknowns import Known, unknown
from rsshost.solve.symbolic.values import (
    JSON,
    NULL,
    ODD,
    Choice,
    Fail,
    Value,
    handle_of,
    looked_into,
    merge,
    oddness_of,
    one_of,
    single,
)

MAX_COMBINATIONS = 64
# Up to this place, a part of a split text is tied to all those before it.
MAX_PARTS = 16
BUILTINS: dict[str, Model] = {}


@model(ops.CALL_BUILTIN)
def _call(fail: Fail, builtin: Builtin, *arguments: Value) -> Value:
    with suppress(NotKnownError):
        return _run_each(fail, builtin, arguments)
    if builtin.name in BUILTINS:
        return BUILTINS[builtin.name](fail, *arguments)
    if builtin.name == "json::encode" and [case.kind for case in arguments[0]] == [int]:
        return MODELS[ops.NUMBER_TEXT](fail, *arguments)
    if builtin.name == "json::decode":
        return _decode(fail, builtin, arguments[0][0].payload)
    if builtin.name == "re::match" and len(arguments) == 2 and not _may_fail(builtin, arguments):
        pattern, text = (argument[0].payload for argument in arguments)
        if language := patterns.matching(pattern.value):
            return boolean(t.is_in(text, language))
    return _anything(fail, builtin, *arguments)


def _decode(fail: Fail, decode: Builtin, text: Term, room: int = 4) -> Value:
    """The text of a whole number has a model, since that is RSS's only way from a float to an int."""
    if text.op == "ite" and room:
        test, then, otherwise = text.args
        sides = (test, then), (not_(test), otherwise)
        return merge(test, *(_decode(under(fail, guard), decode, side, room - 1) for guard, side in sides))
    if text.is_const:
        return _run_each(fail, decode, (single(str, text),))
    if text.value not in (("text", int), ("text", float)):
        return _anything(fail, decode, single(str, text))
    if (number := text.args[0]).sort == "Int":
        return single(int, number)
    is_whole = and_(equal(t.floor(number), number), t.at_most(t.absolute(number), floats.of(floats.EXACT_INTS)))
    whole = t.apply(
        "as int",
        "Int",
        number,
        low=MIN_INT,
        high=MAX_INT,
        facts=lambda it: [implies(is_whole, equal(t.to_real(it), number))],
    )
    other = _anything(under(fail, not_(is_whole)), decode, single(str, text))
    return merge(is_whole, single(int, whole), other)


def _anything(fail: Fail, builtin: Builtin, *arguments: Value) -> Value:
    looked_into(*arguments)
    handles = [*map(handle_of, arguments)]
    if _may_fail(builtin, arguments):
        can_fail = _is_odd(arguments[0]) if builtin.name == "json::encode" else TRUE
        fails, error = (t.apply((builtin.name, sort), sort, *handles) for sort in ("Bool", "String"))
        fail(and_(can_fail, fails), error)
    if builtin.name == "print" and len(arguments) == 1:
        return arguments[0]
    oddness = JSON if builtin.name == "json::decode" or builtin.makes else max([ODD, *map(oddness_of, arguments)])
    known = Known(array_of(PLAIN[KIND_NAMES[builtin.makes]]) if builtin.makes else UNKNOWN, oddness)
    kinds = [kind for kind in known.kinds if kind in builtin.result]
    return unknown(t.apply((builtin.name, known), "Node", *handles), known, kinds)


def _is_odd(value: Value) -> Term:
    """It is false only of JSON."""
    return or_(*(and_(case.guard, _has_oddity(case.kind, case.payload)) for case in value))


@cache
@deep
def _has_oddity(kind: type, payload: Any) -> Term:
    if oddness_of(single(kind, payload)) == JSON:
        return FALSE
    if type(payload) is Choice:
        return ite(payload.test, _has_oddity(kind, payload.then), _has_oddity(kind, payload.otherwise))
    if kind is float:
        return not_(floats.is_finite(payload))
    if not isinstance(payload, c.Built) or (type(payload) is c.Written and payload.key.kind is not str):
        return TRUE
    parts = (part for part in payload.parts() if type(part) is not Term)
    return or_(*(_is_odd(part) if type(part) is tuple else _has_oddity(kind, part) for part in parts))


def _run_each(fail: Fail, builtin: Builtin, arguments: tuple[Value, ...]) -> Value:
    """Calls the real builtin, for each of the few values that its arguments can have."""
    choices = [_choices(argument) for argument in arguments]
    if prod(map(len, choices)) > MAX_COMBINATIONS:
        raise NotKnownError
    results = []
    for chosen in product(*choices):
        condition = and_(*(condition for condition, _ in chosen))
        try:
            results.append(
                (condition, lift(builtin.code(*[new_meter()] * builtin.metered, *(value for _, value in chosen))))
            )
        except ScriptError as error:
            fail(condition, error.code)
    return one_of(results)


def _choices(value: Value) -> list[tuple[Term, object]]:
    if len(value) == 1 and type(term := value[0].payload) is Term:
        return [(equal(term, each), concrete(single(value[0].kind, each))) for each in t.constants(term) or [term]]
    return [(TRUE, concrete(value))]


def _may_fail(builtin: Builtin, arguments: tuple[Value, ...]) -> bool:
    namespace, _, name = builtin.name.rpartition("::")
    if namespace == "re":  # Only a pattern or its flags can be wrong.
        with suppress(NotKnownError, ScriptError):
            named = zip(builtin.parameters, arguments, strict=False)
            builtin.code(
                new_meter(), *(concrete(value) if name in ("pattern", "flags") else "" for name, value in named)
            )
            return False
    if builtin.name == "json::encode":
        return oddness_of(arguments[0]) != JSON
    is_total = (builtin.pure and not builtin.fails) or name == "to_array_u8"
    return not (is_total or (name in ("print", "println") and len(arguments) == 1))


def _on_payloads(name: str) -> Callable[[Callable[..., Value]], None]:
    """For a builtin whose arguments each have one kind, and which never fails."""

    def declare(function: Callable[..., Value]) -> None:
        BUILTINS[name] = lambda fail, *arguments: function(*(argument[0].payload for argument in arguments))

    return declare


def _assert(fail: Fail, condition: Value) -> Value:
    fail(not_(condition[0].payload), "assertion_failed")
    return NULL


# Strings


@_on_payloads("string_contains")
def _contains(text: Term, needle: Term) -> Value:
    return boolean(t.contains(text, needle))


@_on_payloads("string_lower_ascii")
def _lower(text: Term) -> Value:
    def facts(lowered: Term) -> list[Term]:
        return [equal(t.length(lowered), t.length(text))]

    return single(
        str, text if text.value == "lower" and not text.is_const else t.apply("lower", "String", text, facts=facts)
    )


@_on_payloads("string_replace_literal")
def _replace(text: Term, needle: Term, replacement: Term) -> Value:
    return single(str, ite(_occurs(text, needle), t.apply("replaced", "String", text, needle, replacement), text))


def _occurs(text: Term, needle: Term) -> Term:
    return and_(not_(equal(needle, EMPTY)), t.contains(text, needle))


@_on_payloads("string_split_literal")
def _split(text: Term, delimiter: Term) -> Value:
    return single(list, c.built(Parts, text, delimiter))


class Parts(c.Built):
    """Of a text that was split. Joined again they give the text, and each ends where the delimiter first comes."""

    text: Term
    delimiter: Term

    def member(self, key: c.Key) -> Value:
        return single(str, t.apply("item", "String", self.handle, key.term, facts=lambda it: self._facts(it, key.term)))

    def length(self) -> Term:
        def facts(count: Term) -> list[Term]:
            return [equal(_occurs(self.text, self.delimiter), t.less(ONE, count))]

        return t.apply("parts", "Int", self.handle, low=1, high=t.MAX_LENGTH, facts=facts)

    def _rest(self, at: Term) -> Term:
        """From a part to the end of the text."""
        return self.text if at is ZERO else t.apply("rest", "String", self.handle, at)

    def _facts(self, part: Term, at: Term) -> Iterator[Term]:
        count, delimiter, rest = c.length(self), self.delimiter, self._rest(at)
        has_more, is_inside = t.less(t.plus(at, ONE), count), and_(t.at_most(ZERO, at), t.less(at, count))
        after = ite(has_more, t.concat(delimiter, self._rest(t.plus(at, ONE))), EMPTY)
        overlap = const(delimiter.value[:-1]) if delimiter.is_const else EMPTY
        yield implies(is_inside, equal(rest, t.concat(part, after)))
        yield implies(is_inside, not_(_occurs(t.concat(part, ite(has_more, overlap, EMPTY)), delimiter)))
        is_contained = implies(is_inside, t.contains(self.text, part))
        yield t.hint(is_contained) if at.is_const else is_contained
        if not at.is_const:
            yield implies(equal(at, ZERO), equal(rest, self.text))
        elif 0 < at.value <= MAX_PARTS:
            yield from self._facts(c.item(self, t.minus(at, ONE))[0].payload, t.minus(at, ONE))


@_on_payloads("bytes::from_utf8")
def _from_utf8(text: Term) -> Value:
    def facts(data: Term) -> list[Term]:
        return [t.between(t.length(text), t.length(data), t.times(t.length(text), const(4)))]

    return single(bytes, t.apply("utf8", "String", text, facts=facts))


# Numbers


def _math(on_ints: Callable[..., Term], on_floats: Callable[..., Term], kind: type | None = None) -> Model:
    return lambda fail, *arguments: numeric(
        fail,
        [*arguments],
        lambda _, *ints: single(kind or int, on_ints(*ints)),
        lambda _, *reals: single(kind or float, on_floats(*reals)),
    )


def _pick(is_better: Callable[[Term, Term], Term], one: Term, other: Term) -> Term:
    return ite(or_(floats.compare(is_better, other, one), floats.is_nan(one)), other, one)


def _clamp(fail: Fail, *arguments: Value) -> Value:
    def clamp(kind: type, compare: Callable[..., Term], fail: Fail, value: Term, low: Term, high: Term) -> Value:
        fail(not_(compare(t.at_most, low, high)), "invalid_argument")
        return single(kind, ite(compare(t.less, value, low), low, ite(compare(t.less, high, value), high, value)))

    on_ints = partial(clamp, int, lambda test, *ints: test(*ints))
    return numeric(fail, [*arguments], on_ints, partial(clamp, float, floats.compare))


BUILTINS |= {
    "assert": _assert,
    "math::abs": _math(lambda whole: wrap(t.absolute(whole)), floats.absolute),
    "math::min": _math(t.least, partial(_pick, t.less)),
    "math::max": _math(t.most, partial(_pick, lambda one, other: t.less(other, one))),
    "math::clamp": _clamp,
    "math::is_nan": _math(lambda _: t.FALSE, floats.is_nan, bool),
    "math::is_finite": _math(lambda _: TRUE, floats.is_finite, bool),
    "math::is_infinite": _math(lambda _: t.FALSE, lambda real: equal(floats.absolute(real), floats.INFINITY), bool),
    **{f"math::{name}": _math(lambda whole: whole, rounding) for name, rounding in floats.ROUNDINGS.items()},
    # These are called only through a variable.
    **{"type": MODELS[ops.KIND_NAME], "len": MODELS[ops.LENGTH], "count": MODELS[ops.LENGTH], "get": MODELS[ops.INDEX]},
    **{"has": MODELS[ops.HAS], "keys": MODELS[ops.KEYS], "set": MODELS[ops.PUT]},
}
