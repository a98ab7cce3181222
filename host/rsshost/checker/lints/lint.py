"""What the lints of single statements share."""

from functools import cached_property

from rsshost.checker.declarations import Variable
from rsshost.checker.facts import ANYTHING, Fact
from rsshost.checker.forms import uncopied, variable_of
from rsshost.checker.outline import Outline
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.checker.visitor import rules_in
from rsshost.syntax import tree


class Lint:
    """A method such as `on_call` is given each node of its class, parents first."""

    def __init__(self, outline: Outline, nodes: list[tree.Node], program: Program, reporter: Reporter) -> None:
        """`nodes` are all those of some statements of the file's top level."""
        self.outline = outline
        self.nodes = nodes
        self.program = program
        self.reporter = reporter

    def run(self) -> None:
        rules = rules_in(type(self))
        for node in self.nodes:
            if rule := rules.get(type(node)):
                rule(self, node)

    def fact(self, node: tree.Expr) -> Fact:
        return self.program.facts.get(node, ANYTHING)

    def is_unproved(self, node: tree.Expr) -> bool:
        """Whether its type is only declared, so that it can hold something else."""
        return self._is_unchecked(node) or variable_of(self.program, node) in self._given_unchecked

    @cached_property
    def _given_unchecked(self) -> set[Variable | None]:
        variables: set[Variable | None] = set()
        for node in self.nodes:
            if type(node) is tree.Let and self._is_unchecked(node.value):
                variables.add(self.program.variables[node.binding])
            elif type(node) is tree.Assign and self._is_unchecked(node.value):
                variables.add(variable_of(self.program, node.target))
        return variables - {None}

    def _is_unchecked(self, node: tree.Expr) -> bool:
        """A member that a written type speaks for, or a value of no known type."""
        fact = self.fact(node := uncopied(node))
        return fact.kind == "unknown" or (isinstance(node, tree.Index) and fact.declared)
