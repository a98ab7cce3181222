"""Which variables may be written. That depends on text order alone, so it is checked as names are resolved."""

from rsshost.checker.declarations import Variable
from rsshost.checker.reporting import Reporter
from rsshost.checker.scopes import Scope
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, Help, prepend


class Mutability:
    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        # The maps that the open `for (k, v)` loops go over.
        self.iterated: list[Variable] = []
        # By a variable's first declaration: its latest `let` or range loop, which is where a `mut` would help.
        self.latest: dict[tree.Binding, tree.Binding] = {}

    def check_declaration(self, variable: Variable, binding: tree.Binding) -> None:
        self.latest[variable.declaration] = binding
        self.refuse_if_iterated(variable, binding.name)

    def check_write(self, variable: Variable, name: tree.Name, scope: Scope) -> None:
        if self.refuse_if_iterated(variable, name) or variable in scope.mutable:
            return
        help: Help = f"change a copy of it: `let mut changed: T = {variable.name};`, with its type for T"
        if binding := self.latest.get(variable.declaration):
            advice = f"declare it with `mut {variable.name}` on line {binding.span.line}"
            help = Fix(advice, [prepend(binding.span, "mut ")])
        self.reporter.error("immutable", f"`{variable.name}` is not mutable", name.span, help)

    def refuse_if_iterated(self, variable: Variable, place: tree.Node) -> bool:
        if variable not in self.iterated:
            return False
        message = f"`{variable.name}` cannot change while a `for` loop goes over it"
        self.reporter.error("changed-in-loop", message, place.span, "write to a second map instead")
        return True
