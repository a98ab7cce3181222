"""Text that is no token."""

import unicodedata

from attrs import evolve

from rsshost.runtime.source import Span
from rsshost.syntax.fixes import Fix, replace
from rsshost.syntax.mistakes.place import Mistake, Place
from rsshost.syntax.tokens import STRAY, Token

_CURLY_QUOTES = "\u201c\u201d\u2018\u2019"


def stray_text(place: Place) -> Mistake | None:
    text, span = place.token.text, place.token.span
    if place.token.type != STRAY or text in ("^", "~"):
        return None
    if text.startswith("/*"):
        opening = Span(span.source, span.start, span.start + 2)
        return place.replacing(Mistake("unclosed-comment", "this comment is never closed", opening, "add `*/`"), 0, 1)
    if text.startswith("#["):
        return place.replacing(Mistake("no-attributes", "RSS has no attributes", span, "remove it"), 0, 1)
    if text[0] == "#":
        mark = Span(span.source, span.start, span.start + 1)
        help = Fix("write `//`", [replace(mark, "//")], is_certain=text[1:2] in " \t\r#")
        return place.replacing(Mistake("hash-comment", "`#` does not start a comment", mark, help), 0, 1)
    if (quote := text.removeprefix("b")[0]) in "\"'":
        mistake = Mistake("unclosed-string", "this string is never closed", span, f"add the closing `{quote}`")
        return place.replacing(mistake, 0, 1, "INVALID")
    if text[0] in _CURLY_QUOTES or text[0] == "`":
        what = "backticks" if text[0] == "`" else "curly quotes"
        mistake = Mistake("wrong-quotes", f"{what} do not make a string", span, 'write straight quotes: `"`')
        return place.replacing(mistake, 0, 1, "INVALID")
    if text[0].isalpha():
        joined = place.previous.type == "NAME" and place.previous.touches(place.token)
        span = place[-joined].span.to(span)
        mistake = Mistake("invalid-name", "a name holds only ASCII letters, digits and `_`", span, "rename it")
        return evolve(mistake, correction=(slice(place.at - joined, place.at + 1), [Token("NAME", span.text, span)]))
    shown = f"U+{ord(text[0]):04X} {unicodedata.name(text[0], '')}".rstrip()
    if text.isascii() and text.isprintable():
        shown = f"`{text}`"
    mistake = Mistake("stray-character", f"{shown} has no meaning outside a string", span, "remove it")
    return place.replacing(mistake, 0, 1)
