"""The values that decided a test."""

from collections.abc import Iterator, Mapping
from typing import Any

from rsshost.checker.declarations import Function
from rsshost.checker.program import Program
from rsshost.syntax import tree
from rsshost.tools.style import brief, one_line

SHOWN_VALUES = 6

_TESTS = {"!", "&&", "||", "==", "!=", "<", "<=", ">", ">="}


def is_test(expr: tree.Expr) -> bool:
    node = tree.bare(expr)
    return isinstance(node, tree.Binary | tree.Unary) and node.operator in _TESTS


def operands(expr: tree.Expr) -> Iterator[tree.Expr]:
    """The expression and, through its operators, all the parts whose values `reasons` needs."""
    pending = [expr]
    while pending:
        node = tree.bare(pending.pop())
        if not isinstance(node, tree.Literal):
            yield node
            pending += _parts(node)


def reasons(program: Program, readers: set[tree.Node], test: tree.Expr, values: Mapping[tree.Node, Any]) -> str:
    """Such as `turn = 3, max_turns = 1`. Empty where the outcome says it all."""
    whole = tree.bare(test)
    while isinstance(whole, tree.Unary):
        whole = tree.bare(whole.operand)
    found: dict[str, str] = {}
    pending = _deciding_parts(whole, values)[::-1]
    while pending and len(found) < SHOWN_VALUES:
        node = tree.bare(pending.pop())
        if parts := _deciding_parts(node, values):
            pending += reversed(parts)
        elif not isinstance(node, tree.Literal):
            found[_name(program, readers, node)] = brief(values.get(node), 40)
    return ", ".join(f"{name} = {value}" for name, value in found.items())


def _parts(node: tree.Expr) -> list[tree.Expr]:
    if isinstance(node, tree.Binary):
        return [node.left, node.right]
    return [node.operand] if isinstance(node, tree.Unary) else []


def _deciding_parts(node: tree.Expr, values: Mapping[tree.Node, Any]) -> list[tree.Expr]:
    """One false side decides an `&&`, and one true side an `||`."""
    if isinstance(node, tree.Binary) and node.operator in ("&&", "||") and values.get(node) is (node.operator == "||"):
        left = tree.bare(node.left)
        left_value = left.value if isinstance(left, tree.Literal) else values.get(left)
        return [left if left_value is values[node] else node.right]
    return _parts(node)


def _name(program: Program, readers: set[tree.Node], node: tree.Expr) -> str:
    """A reader's call goes by the field that it fetches, unless it only tests that."""
    if isinstance(node, tree.Call) and isinstance(callee := program.meanings.get(node.callee), Function):
        literals = [argument.value for argument in node.arguments if isinstance(argument, tree.Literal)]
        result = callee.node.result if isinstance(callee.node, tree.Fn) else None
        if callee.node in readers and literals and type(literals[0]) is str and result and result.span.text != "bool":
            return literals[0]
    if isinstance(node, tree.Method) and node.name.text in ("copy", "unwrap_or"):
        node = node.subject
    return one_line(node.span, 50)
