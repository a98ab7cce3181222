"""Text to tokens, by the terminals of the grammar.

The tokens are those of Lark's basic lexer. One pass of one pattern finds them faster, and goes on after text that is
no token.
"""

import re
from functools import cache
from itertools import pairwise

from rsshost.runtime.source import Source, Span
from rsshost.syntax import tables
from rsshost.syntax.tokens import END, STRAY, Token

_JOINED = {(":", ":"): "::", ("-", ">"): "->"}
_AFTER_CR = re.compile(r"\r[^\S\r]*+(?!//)([^\r]+)")

# Each of these is one stray token, so that the quotes and brackets inside it mislead nobody.
_FOREIGN = "|".join(
    (
        r"/\*[\s\S]*",
        r"""["'][\s\S]*""",
        r"#[^\n]*",
        r"`[^`\n]{0,500}`",
        r"""[\u201c\u2018][^\n\u201d\u2019"']{0,500}[\u201d\u2019"']""",
    )
)
# A string that its line does not close, less the punctuation that seems meant to follow it.
_OPEN_STRING = r"""(?=b?(?:"(?:[^"\\\n]|\\.)*+|'(?:[^'\\\n]|\\.)*+)\\?(?:\n|\Z))b?.(?:[^\n]*[^\s;,)\]{}])?"""


def make_up(text: str, span: Span) -> Token:
    """A keyword or mark that is not in the source; or one of the terminals that only recovery feeds, by name."""
    return Token(tables.load().fixed_types.get(text, text.upper()), text, span)


@cache
def _pattern(single_line_strings: bool) -> re.Pattern[str]:
    terminals = tables.load().patterns
    marks = {text for text in tables.load().fixed_types if not text.isalpha()} - set(_JOINED.values())
    choices = {"OPEN": _OPEN_STRING} if single_line_strings else {}
    choices |= {name: terminals[name] for name in ("BYTES", "NAME", "NUMBER", "STRING", "COMMENT")}
    choices["MARK"] = r"(?!/\*)(?:" + "|".join(map(re.escape, sorted(marks, key=len, reverse=True))) + ")"
    choices[STRAY] = rf"{_FOREIGN}|\w+|[\s\S]"
    groups = "|".join(f"(?P<{name}>{pattern})" for name, pattern in choices.items())
    return re.compile(rf"(?:{terminals['SPACE']})?+(?:{groups}|\Z)")


def scan(
    source: Source, part: Span | None = None, *, single_line_strings: bool = False
) -> tuple[list[Token], list[Span]]:
    """The tokens of the source or of a part of it, of which the last is END, and the comments.

    With `single_line_strings`, a string that runs past its line is taken for one that lacks its closing quote.
    """
    types = tables.load().fixed_types
    tokens: list[Token] = []
    comments: list[Span] = []
    previous = ""
    part = part or Span(source, 0, len(source.text))
    for match in _pattern(single_line_strings).finditer(source.text, part.start, part.end):
        kind = match.lastgroup
        if kind is None:
            break
        text = match[kind]
        end = match.end()
        span = Span(source, end - len(text), end)
        if kind == "COMMENT":
            comments.append(span)
            continue
        if kind == "OPEN":
            kind = STRAY
        elif text in {":", ">", "mut"}:
            if (previous, text) in _JOINED:
                text, span = _JOINED[previous, text], tokens.pop().span.to(span)
            elif text == "mut" and previous in ("let", "for", "&"):
                kind = "MUT"
        tokens.append(Token(types.get(text, kind), text, span))
        previous = text
    end = tokens[-1].span.end if tokens else part.start
    tokens.append(Token(END, "", Span(source, end, end)))
    return tokens, comments


def has_cr_line_ends(text: str) -> bool:
    """By a majority, since an editor may have added an LF at the end."""
    return text.count("\r") - text.count("\r\n") > text.count("\n")


def hidden_line(comments: list[Span]) -> Span | None:
    """The first text that follows a lone CR in a `//` comment. It looks like code, but only an LF ends a comment."""
    for comment in comments:
        if comment.text.startswith("//") and (hidden := _AFTER_CR.search(comment.text.rstrip())):
            return Span(comment.source, comment.start + hidden.start(1), comment.start + hidden.end(1))
    return None


def lacks_a_quote(tokens: list[Token]) -> bool:
    """After a missing quote, code reads as strings that span lines, and the words of later strings as code."""
    return any(
        (token.type == STRAY and token.text[0] in "\"'")
        or (
            "\n" in token.text
            and following.type in ("NAME", "NUMBER", "STRING", STRAY)
            and not token.ends_line(following)
        )
        for token, following in pairwise(tokens)
    )
