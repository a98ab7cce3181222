"""What checking finds out about a program: all that the compiler and the editor tools are given."""

from attrs import Factory, define

from rsshost.checker.declarations import Function, Meaning, Module, Variable
from rsshost.checker.facts import Fact
from rsshost.checker.shapes import Shape
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic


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

    def called_by(self, caller: Meaning) -> list[Meaning]:
        """What the calls directly in a function's body name."""
        calls = caller.calls if isinstance(caller, Function) else ()
        return [self.meanings[call.callee] for call in calls if call.callee in self.meanings]
