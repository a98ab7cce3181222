"""The part of a checked program that can run, and its branches.

A condition, or each side of `&&` and `||`, is true or false; a `match` has a branch for each arm.
"""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rsshost.checker.declarations import Function
from rsshost.checker.program import Program
from rsshost.runtime import library
from rsshost.runtime.source import Span
from rsshost.runtime.walks import reached
from rsshost.syntax import tree


class Branch(NamedTuple):
    """It is taken when a probe of the node reports the outcome. That of an arm is None."""

    node: tree.Node
    outcome: bool | None
    span: Span


def reachable(program: Program) -> Iterator[tree.Node]:
    """Every node of the root file, of the other top levels, and of the imported functions that those lead to."""

    def parts(node: tree.Node) -> list[tree.Node]:
        if isinstance(node, tree.File) and node is not program.modules[-1].file:
            return [part for part in node.statements if not isinstance(part, tree.Fn)]
        meaning = program.meanings.get(node) if isinstance(node, tree.Name) else None
        return [meaning.node] if isinstance(meaning, Function) else tree.children(node)

    return reached([module.file for module in program.modules], parts)


def branches_of(node: tree.Node) -> list[Branch]:
    if isinstance(node, tree.Match):
        return [Branch(arm, None, arm.pattern.span) for arm in node.arms]
    return [Branch(tree.bare(each), truth, each.span) for each in conditions_of(node) for truth in (True, False)]


def conditions_of(node: tree.Node) -> list[tree.Expr]:
    """One that is made with `&&` or `||` is left to its sides, which decide it."""
    match node:
        case tree.Branch() | tree.While():
            parts = [node.condition]
        case tree.Binary(operator="&&" | "||"):
            parts = [node.left, node.right]
        case _:
            return []
    return [part for part in parts if not _has_sides(part)]


def _has_sides(condition: tree.Expr) -> bool:
    while isinstance(condition := tree.bare(condition), tree.Unary) and condition.operator == "!":
        condition = condition.operand
    return isinstance(condition, tree.Binary) and condition.operator in ("&&", "||")


@cache
def is_library(path: str) -> bool:
    """Whether a file is of the standard library, or of a copy of it."""
    folder, name = Path(os.path.abspath(path)).parent.name, Path(os.path.realpath(path)).stem
    return folder == library.NAME and name in library.modules()
