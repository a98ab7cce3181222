"""Recognises the forms of expression that several passes treat specially."""

from rsshost.checker.program import Program, Variable
from rsshost.runtime.builtins.registry import Builtin
from rsshost.syntax import tree


def variable_of(program: Program, node: tree.Expr | None) -> Variable | None:
    """The variable that an expression is, if it is a bare one."""
    node = node and tree.bare(node)
    meaning = program.meanings.get(node) if type(node) is tree.Name else None
    return meaning if type(meaning) is Variable else None


def literal_key(key: tree.Expr | None) -> str | int | None:
    """A string or int written out. Any other key counts as computed."""
    key = key and tree.bare(key)
    value = key.value if type(key) is tree.Literal else None
    return value if type(value) is str or type(value) is int else None


def calls_builtin(program: Program, node: tree.Node, name: str) -> bool:
    callee = program.meanings.get(node.callee) if type(node) is tree.Call else None
    return type(callee) is Builtin and callee.name == name
