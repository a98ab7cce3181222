"""An RSS value that depends on the context: one case for each kind that it may have.

On every path exactly one case's guard holds, even on a path that has failed. A value with no cases is never made by a
path that goes on.
"""

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from types import NoneType
from typing import Any, NamedTuple, dataclass_transform

from attrs import frozen

from rsshost.runtime import values as runtime
from rsshost.runtime.stack import deep
from rsshost.solve.symbolic import floats
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.terms import FALSE, TRUE, Term, and_, ite, not_, or_


class Absent:
    """The kind of a member that is not there."""


class UnsupportedError(Exception):
    """The policy does something that has no model, not even a loose one."""


KINDS: tuple[type, ...] = (NoneType, bool, int, float, str, bytes, list, dict, runtime.Callable, Absent)
# How odd a value and its members may be. JSON always encodes. An ODD value may hold bytes, callables, NaN and int keys.
# A WILD one may have float or bool keys too, so that even returning it can fail. CODE may hold a function that the
# script made, whose identity has no model.
JSON, ODD, WILD, CODE = range(4)


class Case(NamedTuple):
    kind: type
    guard: Term
    # A Term for a scalar, and otherwise a Compound.
    payload: Any


Value = tuple[Case, ...]
# Notes that the script fails with an error code, if a condition holds.
Fail = Callable[[Term, str | Term], None]


def single(kind: type, payload: object = TRUE) -> Value:
    return (Case(kind, TRUE, payload),)


NULL, ABSENT = single(NoneType), single(Absent)
# The payload of a field that is absent though its struct requires it.
REQUIRED = FALSE


@dataclass_transform(eq_default=False, frozen_default=True)
class Compound:
    """An array, a map or a callable. Equal ones are one object, since only cached functions make them."""

    def __init_subclass__(cls) -> None:
        frozen(cls, eq=False, slots=False)

    @cached_property
    def handle(self) -> Term:
        """A Node that is equal only for equal values, by which unknown functions can take it as an argument."""
        raise NotImplementedError

    @cached_property
    def oddness(self) -> int:
        raise NotImplementedError


class Choice(Compound):
    test: Term
    then: Any
    otherwise: Any

    @cached_property
    @deep
    def handle(self) -> Term:
        return ite(self.test, self.then.handle, self.otherwise.handle)

    @cached_property
    @deep
    def oddness(self) -> int:
        return int(max(self.then.oddness, self.otherwise.oddness))


@cache
def choose(test: Term, then: Any, otherwise: Any) -> Any:
    """Between two payloads of one kind."""
    if type(then) is Term:
        return ite(test, then, otherwise)
    return then if then is otherwise or test is TRUE else otherwise if test is FALSE else Choice(test, then, otherwise)


def merge(test: Term, then: Value, otherwise: Value) -> Value:
    if then == otherwise or not otherwise or (test is TRUE and then):
        return then
    if not then or test is FALSE:
        return otherwise
    if len(then) == 1 == len(otherwise) and then[0].kind is otherwise[0].kind:
        return single(then[0].kind, choose(test, then[0].payload, otherwise[0].payload))
    left, right = {case.kind: case for case in then}, {case.kind: case for case in otherwise}
    cases = []
    for kind in KINDS:
        one, other = left.get(kind), right.get(kind)
        if one and other:
            cases.append(Case(kind, ite(test, one.guard, other.guard), choose(test, one.payload, other.payload)))
        elif case := one or other:
            cases.append(Case(kind, and_(test if one else not_(test), case.guard), case.payload))
    possible = tuple(case for case in cases if case.guard is not FALSE)
    return single(possible[0].kind, possible[0].payload) if len(possible) == 1 else possible


def one_of(options: Iterable[tuple[Term, Value]]) -> Value:
    """The first whose condition holds, or else the last."""
    result: Value = ()
    for condition, value in reversed([*options]):
        result = result if condition is FALSE else merge(condition, value, result)
    return result


def guard_of(value: Value, *kinds: type) -> Term:
    guards = [case.guard for case in value if case.kind in kinds]
    return TRUE if len(guards) == len(value) else or_(*guards)


def only(value: Value, *kinds: type) -> Value:
    """For a path on which it has one of these kinds. On other paths, the first of them stands in for the rest."""
    kept = [case for case in value if case.kind in kinds]
    if len(kept) == len(value) or not kept:
        return tuple(kept)
    dropped = [case.guard for case in value if case.kind not in kinds]
    return (kept[0]._replace(guard=or_(kept[0].guard, *dropped) if kept[1:] else TRUE), *kept[1:])


def without(value: Value, *kinds: type) -> Value:
    return only(value, *(case.kind for case in value if case.kind not in kinds))


def payload_of(value: Value, kind: type) -> Any:
    return next((case.payload for case in value if case.kind is kind), None)


def each_case(value: Value, model: Callable[[Case], Value]) -> Value:
    return one_of([(case.guard, model(case)) for case in value])


def handle_of(value: Value) -> Term:
    handle = None
    for kind, guard, payload in reversed(value):
        boxed = t.apply(("boxed", kind), "Node", payload if type(payload) is Term else payload.handle)
        handle = ite(guard, boxed, handle) if handle else boxed
    return handle or t.apply("nothing", "Node")


def oddness_of(value: Value) -> int:
    def of(kind: type, _: Term, payload: Any) -> int:
        if type(payload) is not Term:
            return int(payload.oddness)
        return ODD if kind is bytes or (kind is float and not floats.is_json(payload)) else JSON

    return max((of(*case) for case in value), default=JSON)


def looked_into(*values: Value) -> None:
    """Comparing or showing a function can tell it from another with the same code."""
    if CODE in map(oddness_of, values):
        raise UnsupportedError("it compares, shows or returns functions")


def scalar(value: object) -> Value:
    if value is None:
        return NULL
    if type(value) is float:
        return single(float, floats.of(value))
    assert isinstance(value, int | str | bytes)
    return single(type(value), t.const(value.decode("latin-1") if isinstance(value, bytes) else value))
