"""The record of one run: the choices made in each call, and where each value came from.

Calls from one place share a Visit, and the passes of a loop share its Choices, so the record grows with the source
and not with the context.
"""

from collections.abc import Iterator
from typing import Any

from attrs import Factory, define

from rsshost.syntax import tree
from rsshost.tools.explain.fields import Context, Field, Place


@define(eq=False)
class Choice:
    """A condition, a named test or a `match`. Each outcome has its count, and the values that first led to it."""

    node: tree.Expr
    label: str
    counts: dict[str, int] = Factory(dict)
    reasons: dict[str, str] = Factory(dict)


@define(eq=False)
class Visit:
    """All the calls of a function from one place."""

    function: tree.Fn | None
    call: tree.Call | None
    parent: "Visit | None"
    parts: "dict[object, Choice | Visit]" = Factory(dict)
    count: int = 0
    result: Any = ...  # Of the last call.

    def call_stack(self) -> "Iterator[Visit]":
        visit: Visit | None = self
        while visit:
            yield visit
            visit = visit.parent


@define
class Origin:
    """The expression that made a value. If that is a field of the context, or the type of one, it says which."""

    node: tree.Expr
    visit: Visit
    field: Field | None = None
    type_of: Field | None = None
    default_for: Field | None = None


@define
class Frame:
    """One call that is running."""

    run: "Run"
    visit: Visit
    reader_call: tree.Call | None = None  # In a reader, the call that entered it from other code.
    values: dict[tree.Node, Any] = Factory(dict)
    origins: dict[object, Origin] = Factory(dict)  # By expression, and by variable.
    calling: tree.Call | None = None
    returned: Origin | None = None
    looping_over: Place | None = None


class Run:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.root = Visit(None, None, None)
        self.frames = [Frame(self, self.root)]
        self.looked_up: list[Field] = []  # By the reader that is running.
