"""Where a symbolic run stands, and what has happened on the way."""

from collections.abc import Hashable
from typing import Any

from attrs import Factory, define

from rsshost.compile.ir import Var
from rsshost.solve.symbolic.terms import EMPTY, FALSE, TRUE, Term, and_, const, equal, ite, not_, or_
from rsshost.solve.symbolic.values import UnsupportedError, Value, guard_of, merge, only, payload_of, single

# The code of a run that passes its bounds, or never ends.
LIMIT = "limit"
# That of a run which needs a required field that is absent. No claim is about such a run.
OUTSIDE = "outside the type"

# A probe's index with its outcome: a condition's value, or None for any. With None for the index, it is every probe.
Reach = tuple[int | None, bool | None]


@define
class State:
    locals: dict[Var, Value]
    # What outlives a call: cells, statics, and the count of calls to each host function.
    shared: dict[Hashable, Value]
    # Whether a path gets here from the start of the function, if it has not failed.
    guard: Term = TRUE
    # Some conditions that the guard settles.
    known: dict[Term, bool] = Factory(dict)

    def assuming(self, condition: Term) -> "State":
        known, pending = {**self.known}, [(condition, True)]
        while pending:
            term, truth = pending.pop()
            if term.op == "not":
                pending.append((term.args[0], not truth))
            elif term not in known:
                known[term] = truth
                pending += [(part, True) for part in term.args if truth and term.op == "and"]
        return State({**self.locals}, {**self.shared}, and_(self.guard, condition), known)

    def decide(self, condition: Term, room: int = 3) -> Term:
        """A constant if the path evidently settles it."""
        if condition in self.known:
            return const(self.known[condition])
        if room and condition.op in ("not", "and"):
            parts = [self.decide(part, room - (condition.op == "and")) for part in condition.args]
            if (decided := not_(parts[0]) if condition.op == "not" else and_(*parts)).is_const:
                return decided
        return condition

    def read(self, variable: Var) -> Value:
        if not (value := self.locals.get(variable)):
            raise UnsupportedError("a variable is read that a loop may not have set")
        if len(value) == 1 or not self.known:
            return value
        decided = [self.decide(case.guard) for case in value]
        if TRUE in decided:
            kind, _, payload = value[decided.index(TRUE)]
            return single(kind, payload)
        return (
            only(value, *(case.kind for case, guard in zip(value, decided, strict=True) if guard is not FALSE)) or value
        )


def join(test: Term, then: State, otherwise: State, guard: Term, known: dict[Term, bool]) -> State:
    """It uses the two up. A variable that only one has set is read only on that one's paths."""

    def merged(one: dict[Any, Value], other: dict[Any, Value]) -> dict[Any, Value]:
        for key, value in one.items():
            if (rival := other.get(key, ())) is not value:
                other[key] = merge(test, value, rival)
        return other

    return State(merged(then.locals, otherwise.locals), merged(then.shared, otherwise.shared), guard, known)


def join_all(states: list[State], known: dict[Term, bool]) -> State | None:
    if not states:
        return None
    result = states[-1]
    for state in reversed(states[:-1]):
        result = join(state.guard, state, result, or_(state.guard, result.guard), known)
    return result


@define
class Exits:
    """The paths that have left one pass of a loop, and the conditions that were tested for a `break`."""

    breaks: list[State] = Factory(list)
    continues: list[State] = Factory(list)
    tests: list[Term] = Factory(list)


@define
class Effects:
    failed: Term = FALSE
    # The code of the first failure, if there was one.
    error: Term = EMPTY
    reached: dict[Reach, Term] = Factory(dict)

    def fail(self, condition: Term, code: str | Term) -> None:
        if condition is not FALSE:
            self.error = ite(self.failed, self.error, const(code) if isinstance(code, str) else code)
            self.failed = or_(self.failed, condition)

    def fails_with(self, code: str) -> Term:
        return and_(self.failed, equal(self.error, const(code)))

    def probe(self, index: int, value: Value, state: State) -> None:
        conditions: dict[bool | None, Term] = {None: TRUE}
        if test := payload_of(value, bool):
            conditions = {
                truth: and_(guard_of(value, bool), state.decide(equal(test, const(truth)))) for truth in (True, False)
            }
        self._reach({(index, outcome): condition for outcome, condition in conditions.items()}, state.guard)

    def include(self, inner: "Effects", guard: Term) -> None:
        self._reach(inner.reached, guard)
        self.fail(and_(guard, inner.failed), inner.error)

    def _reach(self, conditions: dict[Reach, Term], guard: Term) -> None:
        for key, condition in conditions.items():
            self.reached[key] = or_(self.reached.get(key, FALSE), and_(guard, not_(self.failed), condition))

    def reaches(self, index: int, outcome: bool | None) -> Term:
        return or_(*(self.reached.get(key, FALSE) for key in ((index, outcome), (index, None), (None, None))))
