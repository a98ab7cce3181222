"""The state of inference: a `Walk` for each pass over a body, and what all walks share."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from attrs import Factory, define

from rsshost.checker import shapes
from rsshost.checker.declarations import Function, Variable
from rsshost.checker.facts import ANYTHING, ClosureValue, Fact, of_type
from rsshost.checker.flow import Flow
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.checker.shapes import Shape
from rsshost.checker.visitor import Descent, Rules
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.syntax.fixes import Help

Write = tuple[Fact, tree.Node]

# These hold whatever the types are, so they are also reported in code that is otherwise left unchecked.
_ERRORS_OF_FORM = ("argument-count", "type-arguments", "bad-template")


class Mode(NamedTuple):
    """What a walk is for. With none of these set, it only finds the result of a call."""

    # Reports type errors.
    reports: bool = False
    # Keeps each expression's fact and each variable's writes.
    records: bool = False
    # Notes which operators demand a kind.
    demands: bool = False
    # In a generic function, unknown kinds join with anything and satisfy builtins.
    lenient: bool = False
    # Each `+` must have a known kind.
    typed_sums: bool = False


@define(eq=False)
class Output:
    """What a walk keeps of a body and of the closures in it."""

    errors: list[Diagnostic] = Factory(list)
    # Each value that each variable was given, in text order.
    writes: list[tuple[Variable, Fact, tree.Node]] = Factory(list)
    facts: dict[tree.Expr | tree.Binding, Fact] = Factory(dict)
    # Variables with an error of their own, which no further rule should report.
    faulty: set[Variable] = Factory(set)
    # The result of a closure for each call context that it was checked or recorded in.
    closures: dict[Function, dict[object, Fact]] = Factory(dict)


@define(eq=False)
class PassedArguments:
    """What the calls so far gave to a parameter."""

    fact: Fact
    statement: tree.Node | None
    # The first argument of another kind, and whether that leaves the parameter without a type.
    conflict: tree.Expr | None = None
    untyped: bool = False


@define(eq=False)
class Shared:
    """What all walks over a program share."""

    program: Program
    reporter: Reporter
    rules: Rules
    # The functions that are called in the top levels, and later in the function that is being checked.
    called: set[Function] = Factory(set)
    # Only for parameters with no annotation, or `number`.
    passed: dict[tree.Binding, PassedArguments] = Factory(dict)
    # The same as it stood once the top levels were checked.
    from_top_level: dict[tree.Binding, Fact] = Factory(dict)
    # What each `fn` captured where it was declared.
    captured: dict[Function, tuple[Fact, ...]] = Factory(dict)
    closures: dict[tuple[Function, tuple[Fact, ...]], ClosureValue] = Factory(dict)
    # The result of a body for each call context that it was walked in.
    results: dict[Function, dict[object, Fact]] = Factory(dict)
    # The bodies that are being walked for a call, and whether some call was too deep to follow.
    active: list[Function] = Factory(list)
    truncated: bool = False
    recursive: set[Function] = Factory(set)
    # Each variable as it was last set, and the type last written on it.
    latest: dict[Variable, Fact] = Factory(dict)
    annotations: dict[tree.Binding, Shape | None] = Factory(dict)
    # The type arguments that a generic function takes from the type that is expected of it.
    implied: dict[tree.Name, list[Shape]] = Factory(dict)
    # The kind that each operator demands of its operands. None where two passes over a loop disagreed.
    demands: dict[tree.Node, type | None] = Factory(dict)


class Walk(Descent[Fact]):
    """One pass over one body. Every rule takes this as its first argument."""

    def __init__(self, shared: Shared, output: Output, mode: Mode, type_arguments: Mapping[str, Shape]) -> None:
        self.shared = shared
        self.program = shared.program
        self.rules = shared.rules
        self.output = output
        self.mode = mode
        self.type_arguments = type_arguments
        self.facts = output.facts if mode.records else {}
        self.flow: Flow[Fact] = Flow()
        self.statement: tree.Node | None = None
        self.loop_depth = 0
        self.last_write: dict[Variable, tree.Node] = {}
        # The count of `if` statements and loops on the way here, and what it was when each variable was set.
        self.joins = 0
        self.set_after: dict[Variable, int] = {}

    def visit(self, node: tree.Node) -> Fact:
        fact = self.facts[node] = Descent.visit(self, node)  # type: ignore[index]
        return fact

    def error(self, code: str, message: str, node: tree.Node, help: Help = None) -> Fact:
        if self.mode.reports or (self.mode.records and code in _ERRORS_OF_FORM):
            self.output.errors.append(Diagnostic(code, message, node.span, help))
        return ANYTHING

    def suggest(self, word: str, names: Iterable[str], node: tree.Node) -> Help:
        return self.shared.reporter.suggest(word, names, node.span) if self.mode.reports else None

    def shape(self, written: tree.Type) -> Shape:
        return shapes.substitute(self.program.shapes[written], self.type_arguments)

    def annotation(self, binding: tree.Binding) -> Shape | None:
        return self.shape(binding.type) if binding.type else None

    # What a variable holds when it is declared, assigned, read and captured.

    def read_variable(self, variable: Variable) -> Fact:
        fact = self.flow.known.get(variable)
        if variable in self.output.faulty:
            return ANYTHING
        if fact is None:
            return self.shared.latest.get(variable, ANYTHING)._replace(imprecise=True)
        if (fact.callee or fact.kind == "unknown") and self.set_after.get(variable, 0) != self.joins:
            if type(fact.callee) is ClosureValue:
                return fact._replace(callee=None)
            return fact._replace(imprecise=True) if fact.kind == "unknown" else fact
        return fact

    def bind(self, variable: Variable, value: Fact, place: tree.Node, annotation: Shape | None = None) -> Fact:
        """A variable that is declared keeps its type, whatever is stored."""
        held = self.flow.known.get(variable)
        if annotation:
            fact = of_type(annotation, declared=True)
        elif held and held.declared and held.shape:
            emptied = value.kind == "null" and self.takes_null(variable)
            fact = Fact(held.shape.kind, held.shape, held.optional or value.optional or emptied, True)
        else:
            fact = value._replace(declared=True) if held and held.declared else value
        if value.callee and (not annotation or fact.kind == "callable"):
            fact = fact._replace(kind="callable", callee=value.callee)
        self.set_variable(variable, fact)
        self.last_write[variable] = place
        if self.mode.records:
            self.output.writes.append((variable, fact, place))
        return fact

    def set_variable(self, variable: Variable, fact: Fact) -> None:
        self.flow.set(variable, fact)
        self.shared.latest[variable] = fact
        self.set_after[variable] = self.joins

    def declare(self, binding: tree.Binding, value: Fact, annotation: Shape | None = None) -> None:
        variable = self.program.variables[binding]
        self.shared.annotations[variable.declaration] = annotation
        self.facts[binding] = self.bind(variable, value, binding.name, annotation)

    def annotation_of(self, variable: Variable) -> Shape | None:
        return self.shared.annotations.get(variable.declaration)

    def takes_null(self, variable: Variable) -> bool:
        annotation = self.annotation_of(variable)
        return annotation is not None and annotation.form == "optional"

    def captured_facts(self, function: Function) -> tuple[Fact, ...]:
        sources = [None if one.itself else one.outer for one in function.captures]
        return tuple([self.read_variable(source) if source else ANYTHING for source in sources])
