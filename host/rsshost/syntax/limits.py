"""How large and how deep a source may be. Later passes recurse over the tree, and rely on these."""

from contextlib import suppress

from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.report import GiveUp, error, skip

MAX_SOURCE_SIZE = 2 * 1024 * 1024
# Blocks, types, and expressions that hold others. Else-if chains and match arms are flat.
MAX_TREE_DEPTH = 150
# Operators in a row, as in `a + b + c`, where each is the left operand of the next.
MAX_CHAIN = 2000
# In one function or top level. CPython compiles no more.
MAX_LOOPS = 20
# Of the parser's stack. No rule of the grammar is longer than 12.
MAX_STACK = MAX_TREE_DEPTH * 12

_LOOPS = (tree.While, tree.ForRange, tree.ForMap)
_SHORTEST_LOOP = len("while a{}")
_LEVELS = (tree.Expr, tree.Block, tree.Type)
_LEAVES = (tree.Name, tree.Literal, tree.Invalid)

_TOO_DEEP = (
    "too-deep",
    f"this is nested more than {MAX_TREE_DEPTH} levels deep",
    "move a part into a variable or a function",
)
_TOO_LONG = "chain-too-long", f"more than {MAX_CHAIN} operators in a row", "split it over several statements"
_TOO_MANY_LOOPS = "too-many-loops", f"more than {MAX_LOOPS} nested loops", "move the inner loops into a function"


def within_limits(statements: list[tree.Statement]) -> list[tree.Statement]:
    """The statements, with each that passes a limit reported and replaced."""
    for at, statement in enumerate(statements):
        if fault := _fault(statement):
            (code, message, help), span = fault
            with suppress(GiveUp):
                error(code, message, span, help)
            statements[at] = tree.Evaluate(statement.span, skip(statement.span))
    return statements


def give_up_as_too_deep(span: Span) -> None:
    """For a parser whose stack is higher than any source within the limits could make it."""
    code, message, help = _TOO_DEEP
    error(code, message, span, help)
    raise GiveUp


def _fault(root: tree.Node) -> tuple[tuple[str, str, str], Span] | None:
    pending = [(root, 0, 0, 0)]
    while pending:
        node, depth, chain, loops = pending.pop()
        # Each level takes at least one character, so most nodes are too short to need a look.
        size = node.span.end - node.span.start
        if depth + size <= MAX_TREE_DEPTH and chain + size <= MAX_CHAIN and loops + size // _SHORTEST_LOOP <= MAX_LOOPS:
            continue
        depth += isinstance(node, _LEVELS) and not isinstance(node, _LEAVES)
        loops = 0 if isinstance(node, tree.Fn | tree.Closure) else loops + isinstance(node, _LOOPS)
        if depth > MAX_TREE_DEPTH:
            return _TOO_DEEP, node.span
        if loops > MAX_LOOPS:
            return _TOO_MANY_LOOPS, node.span
        if isinstance(node, tree.Binary):
            if chain == MAX_CHAIN:
                return _TOO_LONG, node.span
            continues = isinstance(node.left, tree.Binary)
            pending += (node.right, depth, chain, loops), (node.left, depth - continues, chain + continues, loops)
        else:
            pending += [(child, depth, chain, loops) for child in reversed(tree.children(node))]
    return None
