"""The two kinds of block, which the grammar parses alike: those that give a value, and plain ones."""

from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, append, prepend
from rsshost.syntax.report import error, has_error
from rsshost.syntax.tokens import Token, after

IF_VALUE = "an `if` gives a value only as `if condition => { a } else => { b }`"


def on_start(statements: list[tree.Statement]) -> list[tree.Statement]:
    return _without_if_values(statements)


def on_block(opening: Token, statements: list[tree.Statement], value: tree.Expr | None, closing: Token) -> tree.Block:
    return tree.Block(opening.span.to(closing.span), statements, value)


def valued(block: tree.Block, what: str) -> tree.Block:
    for part in (*block.statements, block.value):
        _check_form(part)
    if block.value is None:
        last = block.statements[-1] if block.statements else None
        if isinstance(last, tree.Evaluate):
            block.statements.pop()
            block.value = last.value
        elif last and has_error(last.span):
            block.value = tree.Invalid(after(last.span))
        else:
            closing = Span(block.span.source, block.span.end - 1, block.span.end)
            help = IF_VALUE if isinstance(last, tree.If) else "end it with an expression; `null` will do"
            block.value = error("missing-value", f"{what} must end with a value", closing, help)
    return block


def plain(block: tree.Block) -> tree.Block:
    _without_if_values(block.statements)
    if value := block.value:
        help = Fix("add `;`", [append(value.span, ";")])
        error("missing-semicolon", "expected `;` after this statement", after(value.span), help)
        block.statements.append(tree.Evaluate(value.span, value))
        block.value = None
    return block


def leftmost(expr: tree.Expr) -> tree.Expr:
    while isinstance(expr, (tree.Binary, tree.Index, tree.Slice, tree.Method)):
        expr = expr.left if isinstance(expr, tree.Binary) else expr.subject
    return expr


def _without_if_values(statements: list[tree.Statement]) -> list[tree.Statement]:
    for statement in statements:
        if type(statement) is tree.Evaluate and isinstance(first := leftmost(statement.value), tree.IfExpr):
            keyword = Span(first.span.source, first.span.start, first.span.start + 2)
            help = "drop each `=>` to make it a statement, or keep its value: `let value = if ...;`"
            error("misplaced-if-value", "an `if` with `=>` cannot start a statement here", keyword, help)
    return statements


def _check_form(part: tree.Node | None) -> None:
    """Where both forms of `if` may stand, RSS tells them apart by whether `=>` or `{` comes first."""
    part = part.value if isinstance(part, tree.Evaluate) else part
    first = leftmost(part) if isinstance(part, tree.Expr) else part
    if isinstance(first, (tree.If, tree.IfExpr)):
        condition = first.branches[0].condition
        if _first_mark(condition) == ("=>" if isinstance(first, tree.If) else "{"):
            message = "this condition hides which form of `if` it belongs to"
            help = Fix("put it in parentheses", [prepend(condition.span, "("), append(condition.span, ")")])
            error("needs-parentheses", message, condition.span, help)


def _first_mark(condition: tree.Expr) -> str | None:
    """The first `{` or `=>` outside all brackets."""
    pending: list[tree.Expr | str] = [condition]
    while pending:
        match pending.pop():
            case str(mark):
                return mark
            case tree.Binary(left=left, right=right):
                pending += right, left
            case tree.Map(span=span) | tree.Array(span=span) if span.source.text[span.start] == "{":
                return "{"
            case tree.IfExpr(branches=[branch, *_]):
                pending += "=>", branch.condition
            case tree.Match(subject=subject):
                pending += "{", subject
            case tree.Index(subject=inner) | tree.Slice(subject=inner) | tree.Method(subject=inner):
                pending.append(inner)
            case tree.Unary(operand=inner) | tree.Closure(body=inner):
                pending.append(inner)
    return None
