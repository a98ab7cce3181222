"""What checking finds out about a program: all that the compiler and the editor tools are given."""

from typing import Literal

from attrs import Factory, define

from rsshost.checker.facts import Fact
from rsshost.checker.shapes import Shape
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.signatures import Signature
from rsshost.runtime.source import Source
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic


@define(eq=False)
class Module:
    source: Source
    file: tree.File
    # Its syntax errors, in text order.
    mistakes: list[Diagnostic] = Factory(list)


@define(eq=False)
class Variable:
    """A variable of one body: a file's top level, a function or a closure.

    A body that uses an outer variable has a Variable of its own for it, whose `outer` belongs to the body directly
    around it; bodies in between capture it in turn. A capture is a snapshot, or if `shared`, the very same cell.
    """

    name: str
    declaration: tree.Binding
    outer: "Variable | None" = None
    shared: bool = False
    # The capture by which the closure of `let f = |x| ...` calls `f`. It holds that closure; `outer` may be unset.
    itself: bool = False
    # "pattern" is a name of `for (k, v)` or `Some(name)`; a range variable is a "let".
    role: Literal["let", "parameter", "capture", "pattern"] = "let"
    # A capture that is read other than under `.copy()` or `&`.
    read_plainly: bool = False
    # It is given a value after its first.
    reassigned: bool = False
    # Where it is named, in this body or through a capture.
    uses: list[tree.Name] = Factory(list)
    # The statement of its `declaration`, if that is a `let`.
    let: tree.Let | None = None


@define(eq=False)
class Function:
    """A `fn` with a body, or a closure. `parent` is the function in whose body it stands, if any."""

    node: tree.Fn | tree.Closure
    module: Module
    parent: "Function | None"
    captures: list[Variable] = Factory(list)
    # The calls directly in its body.
    calls: list[tree.Call] = Factory(list)
    # It has a `+` or `+=` with an operand that mentions a parameter.
    adds_parameter: bool = False


@define(eq=False)
class HostFunction:
    """A function that the embedder supplies under `name`, such as `clock::now_ms`."""

    name: str
    declaration: tree.Fn | None
    # From its Python annotations. A declaration in the script takes their place.
    signature: Signature | None = None


Meaning = Variable | Function | Builtin | HostFunction


@define(eq=False)
class Program:
    """The tables are whole only when no diagnostic is an error."""

    diagnostics: list[Diagnostic] = Factory(list)
    # In the order in which their top levels run, so the root is last.
    modules: list[Module] = Factory(list)
    # Each path that was tried, with its bytes, or None where there was no file.
    files: dict[str, bytes | None] = Factory(dict)
    # Where paths lead, through symbolic links. Nothing else on disk matters.
    real_paths: dict[str, str] = Factory(dict)
    # The file that each `use` names, if it names one.
    imports: dict[tree.Use, Module] = Factory(dict)
    meanings: dict[tree.Name, Meaning] = Factory(dict)
    # For each Binding but a struct's fields and the parameters of a host function.
    variables: dict[tree.Binding, Variable] = Factory(dict)
    functions: dict[tree.Fn | tree.Closure, Function] = Factory(dict)
    # The static kind, as a Python type, of each expression that has one. It is declared, not proved: only a hint.
    kinds: dict[tree.Expr, type] = Factory(dict)
    # Operators that fail unless their operands are of this kind: Binary, Unary, Assign (`+=`), and ForRange (its test).
    demands: dict[tree.Node, type] = Factory(dict)
    # Reads that also write null into the member that they read.
    takes: set[tree.Index] = Factory(set)
    # Type arguments of a generic function used as a value without any, as its expected type gave them.
    implied_type_arguments: dict[tree.Name, list[frozenset[type]]] = Factory(dict)
    # What each written type stands for.
    shapes: dict[tree.Type, Shape] = Factory(dict)
    # What is known of each expression and of each variable where it is declared. `str` of one is a readable type.
    facts: dict[tree.Expr | tree.Binding, Fact] = Factory(dict)
    # Each `let` or `for` that overwrites a variable of an outer block, with the text that block scope would give it.
    overwrites: dict[tree.Binding, range] = Factory(dict)
