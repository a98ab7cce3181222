"""What all walks over a program's bodies share."""

from attrs import Factory, define

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.facts import Closure, Fact
from rsshost.checker.findings import Findings
from rsshost.checker.program import Program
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
    findings: Findings
    called: set[Function] = Factory(set)
    # Only for parameters with no annotation, or `number`.
    passed: dict[tree.Binding, Passed] = Factory(dict)
    # What each `fn` captured where it was declared.
    captured: dict[Function, tuple[Fact, ...]] = Factory(dict)
    closures: dict[tuple[Function, tuple[Fact, ...]], Closure] = Factory(dict)
    # The result of a body for each start that it was walked from.
    results: dict[Function, dict[object, Fact]] = Factory(dict)
    # The bodies that are being walked for a call, and whether some call was too deep to follow.
    active: list[Function] = Factory(list)
    cut_short: bool = False
    recursive: set[Function] = Factory(set)
    # Each variable as it was last set, and the type last written on it.
    latest: dict[Variable, Fact] = Factory(dict)
    annotations: dict[Variable, Shape | None] = Factory(dict)
    implied: dict[tree.Name, list[Shape]] = Factory(dict)
    # None where two passes over a loop disagreed.
    demands: dict[tree.Node, type | None] = Factory(dict)
