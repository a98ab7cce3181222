"""The one style of RSS source. Formatting keeps the tree and every comment, and a second pass changes nothing."""

from itertools import pairwise

from rsshost.runtime.source import Source, Span, with_line_feeds
from rsshost.runtime.stack import roomy
from rsshost.syntax.errors import CompileError
from rsshost.syntax.formatter.style import Style
from rsshost.syntax.parser import parse
from rsshost.syntax.scanner import scan
from rsshost.syntax.tokens import Token


@roomy
def format_source(source: Source) -> str:
    """Raises CompileError if the source has syntax errors."""
    file, diagnostics = parse(source)
    if diagnostics:
        raise CompileError(diagnostics)
    tokens, comments = scan(source)
    if (text := _without_cr_line_ends(source.text, tokens, comments)) != source.text:
        return format_source(Source(source.path, text))
    style = Style(source, tokens, comments)
    style.file(file)
    return style.layout.render(_line_end(source.text, tokens))


def _without_cr_line_ends(text: str, tokens: list[Token], comments: list[Span]) -> str:
    """In a string or a `//` comment a lone CR is no line end, and stays."""
    if (changed := with_line_feeds(text)) == text:
        return text
    characters = list(changed)
    for span in [token.span for token in tokens] + [each for each in comments if each.text.startswith("//")]:
        characters[span.start : span.end] = span.text
    return "".join(characters)


def _line_end(text: str, tokens: list[Token]) -> str:
    """The first that is not part of a string."""
    edges = [0, *(edge for token in tokens if "\n" in token.text for edge in (token.span.start, token.span.end))]
    gaps = list(pairwise([*edges, len(text)]))[::2]
    at = next((start + text[start:end].index("\n") for start, end in gaps if "\n" in text[start:end]), 0)
    return "\r\n" if text[at - 1 : at] == "\r" else "\n"
