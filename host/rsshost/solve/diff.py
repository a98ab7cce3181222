"""Finds inputs on which two versions of a policy differ."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from rsshost.checker.contexts import context_table
from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.solve.budget import Budget
from rsshost.solve.search.findings import TOO_SLOW, failures_of
from rsshost.solve.search.searching import Search
from rsshost.solve.subject import Build, Input, Outcome, Subject
from rsshost.solve.symbolic.refining import Answer
from rsshost.solve.symbolic.scene import Scene
from rsshost.solve.symbolic.solver import Solver
from rsshost.solve.symbolic.terms import Term
from rsshost.solve.symbolic.values import UnsupportedError

# Names the way in which two outcomes differ, or gives None.
Title = Callable[[Outcome, Outcome], str | None]
MAX_GROUPS = 40


class Change(NamedTuple):
    title: str
    input: Input
    old: Outcome
    new: Outcome


def diff(
    old: Subject, new: Subject, title: Title, cases: Sequence[Input], budget: Budget
) -> tuple[list[Change], Answer]:
    """One change for each title that was found. With none, the answer says how sure it is that there are none."""

    def change_in(builds: Sequence[Build], given: Input) -> Change:
        before, after = (build.outcome(given) for build in builds)
        logs = [build.log for build in builds]
        if not (name := title(before, after)) and not isinstance(before, ScriptError) and title(*logs):
            return Change("the same decision, after other calls to the host", given, *({"calls": log} for log in logs))
        return Change(name or "", given, before, after)

    def trial(builds: Sequence[Build], given: Input) -> Iterator[Hashable]:
        name, _, before, after = change_in(builds, given)
        if isinstance(before, LimitError) or isinstance(after, LimitError):
            return iter([TOO_SLOW])
        return iter([("changed", name)]) if name else failures_of(before)

    def differ(scene: Scene) -> Term:
        if not is_provable:
            raise UnsupportedError("they declare different types of context")
        return scene.run(lowered[0]).differs_from(scene.run(lowered[1]))

    def change_on(given: Input) -> list[Change]:
        return [change] if (change := change_in([old.real, new.real], given)).title else []

    def confirm(given: Input) -> bool:
        return bool(change_on(given))

    old.optional_fields |= new.optional_fields
    shape, _ = old.context_shape, new.context_shape  # Each fails if there is no `run`.
    lowered, solver = (old.lowered(), new.lowered()), Solver(shape, new.hosts | old.hosts, compares=True)
    checks = [[row[1:] for row in context_table(each.program)] for each in (old, new)]
    is_provable = not checks[1] or checks[0] == checks[1]  # No model has the check of a context against its type.
    if is_provable and solver.are_same_by_parts(*lowered, ["run"], budget.part(0.1, at_most=0.9)):
        return [], Answer("proved")
    if (answer := solver.always(differ, confirm, budget.part(0.25, at_most=4))).verdict == "proved":
        return [], answer
    search = Search([old, new], trial, budget)
    for case in cases:
        search.add_case(case, budget)
    for is_last in False, True:
        if answer.input:
            search.offer(answer.input, budget)
        search.run(budget.part(0.5), patience=0.5 if answer.input else budget.left / 8)
        search.stretch(budget.part(0.2, at_most=1))
        found = sorted(feature for feature in search.found if type(feature) is tuple)[:MAX_GROUPS]
        if found or is_last or (answer := solver.within_bounds(differ, confirm, budget.part(0.9))).verdict != "refuted":
            break
    finishing = budget.for_finishing(1)
    inputs = [search.smallest(each, finishing.part(1 / (len(found) - at))) for at, each in enumerate(found)]
    inputs = inputs or [*filter(None, [answer.input]), *search.too_slow(finishing)]
    return [*{change.title: change for given in inputs for change in change_on(given)}.values()], answer
