"""What is typed at the prompt: when it is whole, and the steps that it holds."""

from collections.abc import Iterator
from itertools import groupby

from rsshost.runtime.source import Source
from rsshost.syntax import tree
from rsshost.syntax.errors import CompileError
from rsshost.syntax.parser import parse
from rsshost.syntax.rules.expressions import PRECEDENCE
from rsshost.syntax.scanner import scan
from rsshost.syntax.tokens import CLOSERS, STRAY

_WANT_MORE = (*PRECEDENCE, "=", "+=", "=>", "->", "else")


def is_unfinished(text: str) -> bool:
    *tokens, _ = scan(Source("", text))[0]
    if not tokens:
        return False
    last = tokens[-1]
    open_brackets = sum((token.text in CLOSERS) - (token.text in CLOSERS.values()) for token in tokens)
    is_open_text = last.type == STRAY and last.text.startswith(("/*", '"', "'"))
    # An empty line ends all but brackets, which may hold one.
    return open_brackets > 0 or ((is_open_text or last.text in _WANT_MORE) and not text.endswith("\n"))


def statements_of(text: str) -> list[tree.Statement]:
    """The last `;` may be left out, and an `if` that gives a value may start a statement."""
    file, diagnostics = parse(Source("<input>", text))
    end = scan(file.span.source)[0][-1].span.end
    forgiven = {("missing-semicolon", end)}
    if errors := [d for d in diagnostics if d.code != "misplaced-if-value" and (d.code, d.span.end) not in forgiven]:
        raise CompileError(errors)
    return file.statements


def is_declaration(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.Fn | tree.Struct | tree.Use)


def steps(statements: list[tree.Statement]) -> Iterator[list[tree.Statement]]:
    """Each statement alone, but declarations in a row together, since they may refer to one another."""
    for together, run in groupby(statements, is_declaration):
        group = list(run)
        yield from [group] if together else ([statement] for statement in group)
