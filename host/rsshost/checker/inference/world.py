"""What all walks over a program's bodies share."""

from attrs import Factory, define

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.facts import ClosureValue, Fact
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.checker.shapes import Shape
from rsshost.syntax import tree


@define(eq=False)
class Passed:
    """What the calls so far gave to a parameter."""

    fact: Fact
    statement: tree.Node | None
    # The first argument of another kind, and whether that leaves the parameter without a type.
    conflict: tree.Expr | None = None
    untyped: bool = False


@define(eq=False)
class World:
    program: Program
    reporter: Reporter
    called: set[Function] = Factory(set)
    # Only for parameters with no annotation, or `number`.
    passed: dict[tree.Binding, Passed] = Factory(dict)
    # What each `fn` captured where it was declared.
    captured: dict[Function, tuple[Fact, ...]] = Factory(dict)
    closures: dict[tuple[Function, tuple[Fact, ...]], ClosureValue] = Factory(dict)
    # The result of a body for each start that it was walked from.
    results: dict[Function, dict[object, Fact]] = Factory(dict)
    # The bodies that are being walked for a call, and whether some call was too deep to follow.
    active: list[Function] = Factory(list)
    truncated: bool = False
    recursive: set[Function] = Factory(set)
    # Each variable as it was last set, and the type last written on it.
    latest: dict[Variable, Fact] = Factory(dict)
    annotations: dict[Variable, Shape | None] = Factory(dict)
    implied: dict[tree.Name, list[Shape]] = Factory(dict)
    # None where two passes over a loop disagreed.
    demands: dict[tree.Node, type | None] = Factory(dict)
