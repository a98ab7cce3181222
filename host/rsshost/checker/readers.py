"""Finding the readers: small functions that only fetch a member, test its type and fall back to a default."""

from rsshost.checker.declarations import Function
from rsshost.checker.forms import calls_builtin, null_test
from rsshost.checker.program import Program
from rsshost.runtime.stack import deep
from rsshost.syntax import tree

MAX_NODES = 150

_NOT_IN_A_READER = (tree.While, tree.ForRange, tree.ForMap, tree.Put, tree.Closure, tree.Entry, tree.Slice)


def find_readers(program: Program) -> set[tree.Node]:
    callees: dict[tree.Node, set[tree.Node]] = {}
    for function in program.functions:
        if isinstance(function, tree.Fn) and function.body:
            nodes = list(tree.walk(function.body))
            if len(nodes) <= MAX_NODES and all(_may_read(program, node) for node in nodes):
                meanings = [program.meanings.get(node.callee) for node in nodes if isinstance(node, tree.Call)]
                called: set[tree.Node] = {meaning.node for meaning in meanings if isinstance(meaning, Function)}
                if called or any(lookup_key(node) for node in nodes):
                    callees[function] = called
    readers: set[tree.Node] = set()
    while more := {function for function in callees.keys() - readers if callees[function] <= readers}:
        readers |= more
    return readers


def lookup_key(node: tree.Node) -> tree.Expr | None:
    """If the node is `a[k]`, `a.k`, `a?.k` or `a.has(k)`."""
    if isinstance(node, tree.Index):
        return tree.bare(node.key)
    if isinstance(node, tree.Method) and node.name.text == "has" and node.argument:
        return tree.bare(node.argument)
    return None


def _may_read(program: Program, node: tree.Node) -> bool:
    if isinstance(node, tree.Branch):
        return _is_shape_test(program, node.condition)
    if isinstance(node, tree.Binary):
        added = tree.bare(node.right) if node.operator == "+" else None
        makes_a_float = isinstance(added, tree.Literal) and repr(added.value) == "0.0"
        return makes_a_float or _is_shape_test(program, node)
    if isinstance(node, tree.Match):
        by_value = any(isinstance(arm.pattern, tree.LiteralPattern) for arm in node.arms)
        return not by_value or calls_builtin(program, tree.bare(node.subject), "type")
    if isinstance(node, tree.Call):
        return calls_builtin(program, node, "type") or isinstance(program.meanings.get(node.callee), Function)
    return not isinstance(node, _NOT_IN_A_READER) and not (isinstance(node, tree.Array) and node.items)


@deep
def _is_shape_test(program: Program, test: tree.Expr) -> bool:
    """Whether it asks only what is there and of what type, and nothing about a value."""
    match tree.bare(test):
        case tree.Unary(operator="!", operand=operand):
            return _is_shape_test(program, operand)
        case tree.Binary(operator="&&" | "||", left=left, right=right):
            return _is_shape_test(program, left) and _is_shape_test(program, right)
        case tree.Binary(operator="==" | "!=", left=left, right=right) as comparison:
            is_type_test = any(calls_builtin(program, tree.bare(side), "type") for side in (left, right))
            return is_type_test or null_test(comparison) is not None
        case tree.Method(name=name):
            return name.text == "has"
    return False
