"""A pure call that cannot be run exactly is first taken as an unknown function of its arguments.

Most questions hold whatever it does. Its body is run only when one does not, and then gives facts about the call.
"""

from collections.abc import Callable
from functools import cached_property
from types import NoneType
from typing import NamedTuple

from attrs import frozen

from rsshost.compile.ir import IRFunction
from rsshost.solve.symbolic import equality, fingerprints
from rsshost.solve.symbolic import terms as t
from rsshost.solve.symbolic.state import LIMIT, Effects
from rsshost.solve.symbolic.terms import Term, and_, implies, not_
from rsshost.solve.symbolic.unknowns import Form, form_of
from rsshost.solve.symbolic.values import KINDS, ODD, Value, handle_of

# What a result must be, for a fact to say that it equals another.
SCALARS = {NoneType, bool, int, str}


class InexactError(Exception):
    """Ends the trial of a call, which is then deferred."""


class Signature(NamedTuple):
    """A function, with what its arguments may be."""

    function: IRFunction
    forms: tuple[Form, ...]


@frozen(eq=False, slots=False)
class Deferred:
    function: IRFunction
    arguments: tuple[Value, ...]
    run: Callable[[IRFunction, tuple[Value, ...]], tuple[Value, Effects]]

    @cached_property
    def call(self) -> Term:
        return t.apply(fingerprints.of_function(self.function).name, "Node", *map(handle_of, self.arguments))

    @cached_property
    def fails(self) -> Term:
        return t.apply("call fails", "Bool", self.call)

    @cached_property
    def form(self) -> Form:
        return Form(tuple(kind for kind in KINDS if kind in self.function.domain.kinds), ODD)

    @cached_property
    def node(self) -> Term:
        return t.apply(("result", self.form), "Node", self.call)

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.function, tuple(map(form_of, self.arguments[1:])))

    def effects(self) -> Effects:
        """No fact binds a call that is off the path, whose arguments may be meaningless: it is taken to run on."""
        effects = Effects()
        effects.fail(self._runs_on, LIMIT)
        effects.fail(self.fails, self._error)
        return effects

    def definition(self, term: Term) -> Term:
        """The fact about its `node`, or about `fails`."""
        result, effects = self._body
        if term is self.fails:
            return implies(
                and_(self.fails, not_(self._runs_on)), and_(effects.failed, t.equal(self._error, effects.error))
            )
        is_same = equality.equal(self.form.unknown(self.node), result)
        return implies(and_(not_(self.fails), not_(self._runs_on)), and_(not_(effects.failed), is_same))

    @cached_property
    def _body(self) -> tuple[Value, Effects]:
        return self.run(self.function, self.arguments)

    @property
    def _runs_on(self) -> Term:
        return t.apply("call runs on", "Bool", self.call)

    @property
    def _error(self) -> Term:
        return t.apply("call's error", "String", self.call)
