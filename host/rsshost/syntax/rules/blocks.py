"""The two kinds of block, which the grammar parses alike: those that give a value, and plain ones."""

from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.report import error, has_error
from rsshost.syntax.rules.lists import Parts
from rsshost.syntax.tokens import after

IF_VALUE = "an `if` gives a value only as `if condition => { a } else => { b }`"


def on_no_statements(parts: Parts) -> list[tree.Statement]:
    return []


def on_statements(parts: Parts) -> list[tree.Statement]:
    statements: list[tree.Statement] = parts[0]
    statements.append(parts[1])
    return statements


def on_start(parts: Parts) -> list[tree.Statement]:
    return _without_if_values(parts[0])


def on_block(parts: Parts) -> tree.Block:
    opening, statements, value, closing = parts
    return tree.Block(opening.span.to(closing.span), statements, value)


def valued(block: tree.Block, what: str) -> tree.Block:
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
        error("missing-semicolon", "expected `;` after this statement", after(value.span), "add `;`")
        block.statements.append(tree.Evaluate(value.span, value))
        block.value = None
    return block


def _without_if_values(statements: list[tree.Statement]) -> list[tree.Statement]:
    for statement in statements:
        if type(statement) is tree.Evaluate:
            first = statement.value
            while type(first) is tree.Binary:
                first = first.left
            if type(first) is tree.IfExpr:
                keyword = Span(first.span.source, first.span.start, first.span.start + 2)
                help = "drop each `=>` to make it a statement, or keep its value: `let value = if ...;`"
                error("misplaced-if-value", "an `if` with `=>` cannot start a statement here", keyword, help)
    return statements
