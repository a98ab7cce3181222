"""The state of one walk over one body: what each variable holds, and how paths join."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from attrs import Factory, define

from rsshost.checker import shapes
from rsshost.checker.declarations import Function, HostFunction, Variable
from rsshost.checker.facts import ANYTHING, ClosureValue, Fact, common_kind, common_member, of_type
from rsshost.checker.flow import Flow
from rsshost.checker.forms import uncopied
from rsshost.checker.inference.fitting import alike, kind_fits, misfit, signatures_clash
from rsshost.checker.inference.world import World
from rsshost.checker.reporting import quote
from rsshost.checker.shapes import Shape
from rsshost.checker.visitor import Visitor
from rsshost.runtime.stack import deep
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.syntax.fixes import Help, write

Write = tuple[Fact, tree.Node]

# These hold whatever the types are, so they are also reported in code that is otherwise left unchecked.
_ERRORS_OF_FORM = ("argument-count", "type-arguments", "bad-template")


@define(eq=False)
class Record:
    """What a walk keeps of a body and of the closures in it."""

    errors: list[Diagnostic] = Factory(list)
    # Each value that each variable was given, in text order.
    writes: list[tuple[Variable, Fact, tree.Node]] = Factory(list)
    facts: dict[tree.Expr | tree.Binding, Fact] = Factory(dict)
    # Variables with an error of their own, which no further rule should report.
    faulty: set[Variable] = Factory(set)
    # The result of a closure for each start that it was checked or recorded from.
    closures: dict[Function, dict[object, Fact]] = Factory(dict)


class Mode(NamedTuple):
    reports: bool = False
    records: bool = False
    # Notes which operators demand a kind.
    demands: bool = False
    # In a generic function, unknown kinds join with anything and satisfy builtins.
    lenient: bool = False
    typed_sums: bool = False


class Walker(Visitor[Fact]):
    def __init__(self, world: World, record: Record, mode: Mode, type_arguments: Mapping[str, Shape]) -> None:
        self.world = world
        self.program = world.program
        self.record = record
        self.mode = mode
        self.type_arguments = type_arguments
        self.facts = record.facts if mode.records else {}
        self.flow: Flow[Fact] = Flow()
        self.statement: tree.Node | None = None
        self.last_write: dict[Variable, tree.Node] = {}
        # Counts the `if` statements and loops on the way here. Some facts do not outlast one.
        self.joins = 0
        self.set_after: dict[Variable, int] = {}

    @deep
    def visit(self, node: tree.Node) -> Fact:
        fact: Fact = self.rules[type(node)](self, node)
        self.facts[node] = fact  # type: ignore[index]
        return fact

    def error(self, code: str, message: str, node: tree.Node, help: Help = None) -> Fact:
        if self.mode.reports or (self.mode.records and code in _ERRORS_OF_FORM):
            self.record.errors.append(Diagnostic(code, message, node.span, help))
        return ANYTHING

    def suggest(self, word: str, names: Iterable[str], node: tree.Node) -> Help:
        return self.world.reporter.suggest(word, names, node.span) if self.mode.reports else None

    def shape(self, written: tree.Type) -> Shape:
        return shapes.substitute(self.program.shapes[written], self.type_arguments)

    def annotation(self, binding: tree.Binding) -> Shape | None:
        return self.shape(binding.type) if binding.type else None

    # Variables

    def read(self, variable: Variable) -> Fact:
        fact = self.flow.known.get(variable)
        if variable in self.record.faulty:
            return ANYTHING
        if fact is None:
            return self.world.latest.get(variable, ANYTHING)._replace(imprecise=True)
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
        self.set(variable, fact)
        self.last_write[variable] = place
        if self.mode.records:
            self.record.writes.append((variable, fact, place))
        return fact

    def set(self, variable: Variable, fact: Fact) -> None:
        self.flow.set(variable, fact)
        self.world.latest[variable] = fact
        self.set_after[variable] = self.joins

    def declare(self, binding: tree.Binding, value: Fact, annotation: Shape | None = None) -> None:
        variable = self.program.variables[binding]
        self.world.annotations[variable] = annotation
        self.facts[binding] = self.bind(variable, value, binding.name, annotation)

    def annotation_of(self, variable: Variable) -> Shape | None:
        while variable.outer:
            variable = variable.outer
        return self.world.annotations.get(variable)

    def takes_null(self, variable: Variable) -> bool:
        annotation = self.annotation_of(variable)
        return annotation is not None and annotation.form == "optional"

    def capture(self, function: Function) -> tuple[Fact, ...]:
        return tuple([ANYTHING if one.itself or not one.outer else self.read(one.outer) for one in function.captures])

    # Joins

    def compatible(self, one: Fact, other: Fact) -> bool:
        kinds = (one.kind, other.kind)
        if "faulty" in kinds or (
            (one.imprecise or one.kind == "unknown") and (other.imprecise or other.kind == "unknown")
        ):
            return True
        if "unknown" in kinds:
            return self.mode.lenient
        return "null" in kinds or (common_kind(*kinds) != "unknown" and not signatures_clash(one, other))

    def join_variables(self, paths: list[dict[Variable, Fact]], place: tree.Node) -> None:
        """A variable that some path leaves unset is dropped."""
        self.joins += 1
        for variable, ends in self.flow.alternatives(paths):
            facts = [fact for fact in ends if fact]
            if len(facts) < len(ends):
                continue
            facts.sort(key=lambda fact: fact.kind != "null")  # A null would hide the kind of those after it.
            joined = first = facts.pop()
            for fact in reversed(facts):
                fits = self.compatible(first if fact.kind == "null" else joined, fact)
                if not fits and self.mode.reports and variable not in self.record.faulty:
                    self.record.faulty.add(variable)
                    message = f"`{variable.name}` is {joined.described()} on one path and {fact.described()} on another"
                    help = one_type_help(variable, [joined, fact])
                    self.error("mixed-types", message, self.last_write.get(variable, place), help)
                joined = merge(joined, fact)
            self.flow.set(variable, joined)

    # Fitting

    def store(self, value: Fact, wanted: Shape, node: tree.Expr, what: str) -> None:
        """Checks a value for an annotated variable, or a declared result."""
        if value.kind == "null" and wanted.form == "optional":
            return
        if value.kind == wanted.kind in ("map", "array") and self.is_from_host(node):
            return  # No Python type names a struct of the script's.
        fits = value.kind == "unknown" or value.imprecise or kind_fits(wanted.kind, value.kind)
        self.require(value, wanted, node, what, kind_is_right=fits)

    def is_from_host(self, node: tree.Expr) -> bool:
        callee = self.program.meanings.get(call.callee) if isinstance(call := uncopied(node), tree.Call) else None
        return isinstance(callee, HostFunction) and callee.signature is not None

    def pass_on(self, value: Fact, wanted: Shape, node: tree.Expr, what: str) -> None:
        """Checks an argument for an annotated parameter, or a closure's result."""
        fits = value.shape is not None or wanted is shapes.UNKNOWN
        fits = fits or (value.kind != "unknown" and kind_fits(wanted.kind, value.kind))
        self.require(value, wanted, node, what, kind_is_right=fits or (value.kind, wanted.form) == ("null", "optional"))

    def require(self, value: Fact, wanted: Shape, node: tree.Expr, what: str, *, kind_is_right: bool) -> None:
        if not self.mode.reports or value.kind == "faulty" or wanted.kind == "faulty":
            return
        if value.optional and wanted.form != "optional" and wanted is not shapes.UNKNOWN:
            self.error("optional-use", f"{what} must be `{wanted}`, but this may be null", node, unwrap_help(node))
            return
        detail = misfit(wanted, value.shape) if value.shape else None
        if kind_is_right and detail is None:
            return
        message = f"{what} must be `{wanted}`, but " + (detail or f"this is {value.described()}")
        self.error("type-mismatch", message, node, None if detail else _mismatch_help(value, wanted, node))


def merge(one: Fact, other: Fact) -> Fact:
    """What holds of a variable whichever of two paths was taken."""
    if one == other or "faulty" in (one.kind, other.kind):
        return one if one == other else ANYTHING
    return Fact(
        common_kind(one.kind, other.kind),
        one.shape if alike(one.shape, other.shape) else None,
        one.optional or other.optional,
        one.declared and other.declared,
        common_member(one.member, other.member),
        one.callee if one.callee is other.callee and type(one.callee) is not ClosureValue else None,
        one.imprecise or other.imprecise,
    )


def combine(one: Fact, other: Fact) -> Fact:
    """The kind and shape of two values that should agree. Where nothing is known of one, the other decides."""
    kind = other.kind if one.kind == "unknown" else one.kind
    shape = one.shape or other.shape
    return Fact(
        kind if other.kind == "unknown" else common_kind(kind, other.kind),
        shape if not other.shape or alike(shape, other.shape) else None,
    )


def unwrap_help(node: tree.Expr) -> str:
    if isinstance(node, tree.Name):
        return f"write `{node.text}.unwrap_or(default)`, or use it in the first branch of `if {node.text} != null`"
    return f"give a default: `{quote(node.span, '(...)')}.unwrap_or(default)`"


def annotate_help(node: tree.Expr, label: str) -> str:
    """How to give a dynamic value a type."""
    node, name, value = tree.bare(node), "value", quote(node.span)
    if isinstance(node, tree.Index) and not node.optional:
        value += ".copy()"  # Without it, the `let` would take the member out.
        if isinstance(node.key, tree.Literal) and node.key.span.text.isidentifier():
            name = node.key.span.text
    return f"give it a type first: `let {name}: {label} = {value};`"


def one_type_help(variable: Variable, facts: Sequence[Fact]) -> str:
    kinds = {fact.kind for fact in facts}
    known = kinds - {"null", "unknown"}
    if len(known) == 1 or known <= {"int", "float", "number"}:
        label = ("number" if len(known) > 1 else known.pop() if known else "T") + "?" * ("null" in kinds)
        return f"write its type where it is declared: `{variable.name}: {label}`"
    return "a name is one variable in its whole function, even across blocks, so use another name"


def _mismatch_help(value: Fact, wanted: Shape, node: tree.Expr) -> Help:
    inner = tree.bare(node)
    number = inner.operand if isinstance(inner, tree.Unary) and inner.operator == "-" else inner
    if wanted.kind == "float" and isinstance(number, tree.Literal) and number.span.text.isdecimal():
        return write(number.span, f"{number.span.text}.0")
    if isinstance(inner, tree.Method) and inner.name.text in ("length", "keys") and wanted.kind != "float":
        return f'`.{inner.name.text}` never reads a field; for that, write `["{inner.name.text}"]`'
    if isinstance(inner, tree.Array) and inner.span.text[0] == "{" and len(inner.items) == 1:
        return "braces here make an array, not a block: drop them"
    if value.kind == "unknown":
        return annotate_help(node, str(wanted))
    if value.kind == "null":
        return f"to allow null, write the type as `{wanted}?`"
    if wanted.form == "struct" and value.kind == "map":
        return "a map does not pass for a struct: write a literal with the struct's fields"
    return {
        ("float", "int"): "an int is not a float: multiply by `1.0`, or declare it as `number`",
        ("int", "float"): f"write `numbers::to_int({quote(node.span)})`, after `use std::numbers;`",
        ("int", "number"): f"write `numbers::to_int({quote(node.span)})`, after `use std::numbers;`",
        ("string", "int"): 'to make text of a number, join it to a literal: `"" + n`',
    }.get((wanted.kind, value.kind))
