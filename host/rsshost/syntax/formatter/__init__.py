"""The one style of RSS source. Formatting keeps the tree and every comment, and a second pass changes nothing."""

from itertools import pairwise

from rsshost.runtime.errors import CompileError
from rsshost.runtime.limits import make_room
from rsshost.runtime.source import Source
from rsshost.syntax.formatter.style import Style
from rsshost.syntax.parser import parse
from rsshost.syntax.scanner import scan
from rsshost.syntax.tokens import Token


def format_source(source: Source) -> str:
    """Raises CompileError if the source has syntax errors."""
    file, diagnostics = parse(source)
    if diagnostics:
        raise CompileError(diagnostics)
    make_room()
    tokens, comments = scan(source)
    style = Style(source, tokens, comments)
    style.file(file)
    return style.layout.render(_line_end(source.text, tokens))


def _line_end(text: str, tokens: list[Token]) -> str:
    """The first that is not part of a string."""
    edges = [0, *(edge for token in tokens if "\n" in token.text for edge in (token.span.start, token.span.end))]
    gaps = list(pairwise([*edges, len(text)]))[::2]
    at = next((start + text[start:end].index("\n") for start, end in gaps if "\n" in text[start:end]), 0)
    return "\r\n" if text[at - 1 : at] == "\r" else "\n"
