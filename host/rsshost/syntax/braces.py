"""Finds a missing or spare brace by the indentation. The parser would notice only far on, after false errors."""

from rsshost.syntax.report import error
from rsshost.syntax.scanner import make_up
from rsshost.syntax.tokens import END, Token, after, opens_block


def balanced(tokens: list[Token]) -> list[Token]:
    """The tokens, with as many braces put in or left out as the layout accounts for."""
    surplus = sum((token.text == "{") - (token.text == "}") for token in tokens)
    if not surplus:
        return tokens
    is_indented = any(line[:1] in (" ", "\t") for line in tokens[0].span.source.lines)
    kept: list[Token] = []
    opened: list[tuple[int, int]] = []  # The place of each open brace, and the indent of its statement.
    line_ends: dict[int, int] = {}  # The place after the last line of each indent.
    indent = statement_indent = 0
    for token in tokens:
        starts_line = not kept or kept[-1].ends_line(token)
        if starts_line:
            line_ends[indent] = len(kept)
            indent = -1 if token.type == END else token.indent
            outdent = indent + (token.text == "}")
            while surplus > 0 and opened and outdent <= opened[-1][1] and (is_indented or token.type == END):
                _close(kept, opened.pop()[0])
                surplus -= 1
        if not kept or kept[-1].text in (";", "{", "}"):
            statement_indent = indent
        if token.text == "{":
            opened.append((len(kept), min(indent, statement_indent)))
        elif token.text == "}":
            if surplus < 0 and (not opened or (starts_line and indent > opened[-1][1])):
                surplus += 1
                if not _open(kept, line_ends.get(indent, 0) if starts_line else 0, token):
                    continue
            elif opened:
                opened.pop()
        kept.append(token)
    return kept


def _close(kept: list[Token], opener: int) -> None:
    error("unclosed-bracket", "this `{` is never closed", kept[opener].span, "add `}`")
    is_block = opener > 0 and (opens_block(kept[opener - 1]) or kept[opener - 1].text == "=>")
    place = len(kept) - (not is_block and kept[-1].text == ";")
    kept.insert(place, make_up("}", after(kept[place - 1].span)))


def _open(kept: list[Token], place: int, closer: Token) -> bool:
    """Puts a `{` at the end of the line that the closer lines up with, if that line lacks one."""
    if place and kept[place - 1].text not in (";", "{", "}", ","):
        span = after(kept[place - 1].span)
        error("missing-brace", "expected `{`", span, f"add `{{` for the `}}` on line {closer.span.line}")
        kept.insert(place, make_up("{", span))
        return True
    error("unmatched-bracket", "this `}` closes nothing", closer.span, "remove it, or add the `{` that it should close")
    return False
