"""Values whose type is only declared, so that they can hold something else."""

from rsshost.checker.declarations import Variable
from rsshost.checker.facts import ANYTHING
from rsshost.checker.forms import variable_of
from rsshost.checker.program import Program
from rsshost.syntax import tree


class Unproved:
    """Members that a written type speaks for, values of no known type, and variables that are given either."""

    def __init__(self, nodes: list[tree.Node], program: Program) -> None:
        self._program = program
        self._variables: set[Variable | None] = set()
        for node in nodes:
            if type(node) is tree.Let and self._is_unchecked(node.value):
                self._variables.add(program.variables[node.binding])
            elif type(node) is tree.Assign and self._is_unchecked(node.value):
                self._variables.add(variable_of(program, node.target))
        self._variables.discard(None)

    def __contains__(self, node: tree.Expr) -> bool:
        return self._is_unchecked(node) or variable_of(self._program, node) in self._variables

    def _is_unchecked(self, node: tree.Expr) -> bool:
        node = tree.bare(node)
        while isinstance(node, tree.Method) and node.name.text == "copy":
            node = tree.bare(node.subject)
        fact = self._program.facts.get(node, ANYTHING)
        return fact.kind == "unknown" or (isinstance(node, tree.Index) and fact.declared)
