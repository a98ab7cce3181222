"""The nodes of a program that are watched, and the hooks that run when each has its value."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from rsshost.checker.program import Program
from rsshost.checker.shapes import Shape
from rsshost.runtime.stack import deep
from rsshost.syntax import tree
from rsshost.tools.explain.readers import find_readers
from rsshost.tools.explain.record import Frame, Origin

Hook = Callable[[Frame, Any], None]


class Probes:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.readers = find_readers(program)
        self.hooks: dict[tree.Node, list[Hook]] = defaultdict(list)
        self.arguments: dict[tree.Call, list[Callable[[Frame], Origin]]] = {}  # The origin of each.
        self.names: set[str] = set()  # The strings in the source that could be names of fields.

    def on(self, node: tree.Node, *hooks: Hook) -> None:
        self.hooks[tree.bare(node) if isinstance(node, tree.Expr) else node] += hooks

    def value_of(self, expr: tree.Expr) -> Callable[[Frame], Any]:
        node = tree.bare(expr)
        if isinstance(node, tree.Literal):
            return lambda frame: node.value
        self.on(node)
        return lambda frame: frame.values.get(node)

    @deep
    def origin_of(self, expr: tree.Expr) -> Callable[[Frame], Origin]:
        match node := tree.bare(expr):
            case tree.Unary(operator="&" | "&mut", operand=inner):
                return self.origin_of(inner)
            case tree.Method(name=tree.Word(text="copy"), subject=inner):
                return self.origin_of(inner)
        key = self.program.meanings.get(node) if isinstance(node, tree.Name) else node
        return lambda frame: frame.origins.get(key) or Origin(node, frame.visit)


def declared_shape(program: Program, binding: tree.Binding) -> Shape | None:
    return program.shapes.get(binding.type) if binding.type else None
