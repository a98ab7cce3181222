"""Text to tokens, by the terminals of the grammar.

The tokens are those of Lark's basic lexer. One pass of one pattern finds them in a third of its time, and goes on
after a character that is no token.
"""

import re
from functools import cache

from rsshost.runtime.source import Source, Span
from rsshost.syntax import tables
from rsshost.syntax.tokens import Token

END = "$END"
STRAY = "STRAY"  # Text that is no token.

_JOINED = {(":", ":"): "::", ("-", ">"): "->"}


@cache
def fixed_types() -> dict[str, str]:
    """The terminal of each keyword and punctuation mark."""
    return {each.pattern.value: each.name for each in tables.load().terminals if each.pattern.type == "str"}


@cache
def _pattern() -> re.Pattern[str]:
    terminals = {each.name: each.pattern.to_regexp() for each in tables.load().terminals}
    marks = sorted((text for text in fixed_types() if not text.isalpha() and text != "::"), key=len, reverse=True)
    choices = {name: terminals[name] for name in ("BYTES", "NAME", "NUMBER", "STRING", "COMMENT")}
    choices["UNCLOSED"] = r"/\*[\s\S]*"
    choices["MARK"] = "|".join(map(re.escape, marks))
    choices[STRAY] = r"[\s\S]"
    groups = "|".join(f"(?P<{name}>{pattern})" for name, pattern in choices.items())
    return re.compile(rf"(?:{terminals['SPACE']})?+(?:{groups}|\Z)")


def scan(source: Source) -> tuple[list[Token], list[Span]]:
    """The tokens, of which the last is END, and the comments."""
    types = fixed_types()
    tokens: list[Token] = []
    comments: list[Span] = []
    previous = ""
    for match in _pattern().finditer(source.text):
        kind = match.lastgroup
        if kind is None:
            break
        text = match[kind]
        end = match.end()
        span = Span(source, end - len(text), end)
        if kind == "COMMENT":
            comments.append(span)
            continue
        if text in (":", ">", "mut"):
            if (previous, text) in _JOINED:
                text, span = _JOINED[previous, text], tokens.pop().span.to(span)
            elif text == "mut" and previous in ("let", "for", "&"):
                kind = "MUT"
        tokens.append(Token(types.get(text, kind), text, span))
        previous = text
    end = tokens[-1].span.end if tokens else 0
    tokens.append(Token(END, "", Span(source, end, end)))
    return tokens, comments
