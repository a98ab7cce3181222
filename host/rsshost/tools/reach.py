"""The part of a checked program that can run."""

from collections.abc import Iterator

from rsshost.checker.declarations import Function
from rsshost.checker.program import Program
from rsshost.syntax import tree


def reachable(program: Program) -> Iterator[tree.Node]:
    """Every node of the root file, of the other top levels, and of the imported functions that those lead to."""
    root = program.modules[-1]
    pending: list[tree.Node] = [module.file for module in program.modules]
    entered: set[tree.Node] = set()
    while pending:
        node = pending.pop()
        yield node
        parts = tree.children(node)
        if isinstance(node, tree.File) and node is not root.file:
            parts = [part for part in parts if not isinstance(part, tree.Fn)]
        elif isinstance(node, tree.Name) and isinstance(meaning := program.meanings.get(node), Function):
            parts = [meaning.node]
        for part in parts:
            if part not in entered:
                entered.add(part)
                pending.append(part)
