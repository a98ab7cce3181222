"""Recognises the forms of expression that several passes treat specially."""

from rsshost.checker.declarations import Variable
from rsshost.checker.program import Program
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.stack import deep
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


def uncopied(node: tree.Expr) -> tree.Expr:
    """The expression inside any parentheses, `&` and `.copy()`, none of which changes a value."""
    while True:
        match node:
            case (
                tree.Group(inner=inner)
                | tree.Unary(operator="&" | "&mut", operand=inner)
                | tree.Method(name=tree.Word(text="copy"), subject=inner)
            ):
                node = inner
            case _:
                return node


def null_test(node: tree.Binary) -> tree.Expr | None:
    """What is compared with a literal `null`."""
    left, right = tree.bare(node.left), tree.bare(node.right)
    for one, other in ((left, right), (right, left)):
        if isinstance(other, tree.Literal) and other.value is None:
            return one
    return None


@deep
def literal_kind(expr: tree.Expr, known: dict[tree.Expr, type | None]) -> type | None:
    """`str` for a literal string, the only kind beside which `+` turns a number into text; `int` for a constant."""
    kind: type | None = None
    match tree.bare(expr):
        case _ if expr in known:
            return known[expr]
        case tree.Literal(value=value) if type(value) in (str, int):
            kind = type(value)
        case tree.Unary(operator="-", operand=inner) if literal_kind(inner, known) is int:
            kind = int
        case tree.Unary(operator="&", operand=inner) | tree.Method(name=tree.Word(text="copy"), subject=inner):
            kind = literal_kind(inner, known)
        case tree.Binary(operator="+" | "-" | "*" | "/" as operator, left=left, right=right):
            if (last := literal_kind(right, known)) and (first := literal_kind(left, known)):
                kind = int if first is last is int else str if operator == "+" else None
    known[expr] = kind
    return kind
