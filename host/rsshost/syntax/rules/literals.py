"""Numbers, strings and bytes."""

import re

from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.fixes import Help, write
from rsshost.syntax.report import error, provisional_error
from rsshost.syntax.tokens import Token

MIN_MAGNITUDE = 2**63

_WORDS = {"true": True, "false": False, "null": None}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0", "\\": "\\", '"': '"', "'": "'"}
_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{2}|u\{[0-9A-Fa-f]{1,6}\}|u[0-9A-Fa-f]{4}|.)", re.DOTALL)
_NUMBER = re.compile(r"(?P<float>[0-9]+\.[0-9]+)|(?P<decimal>[0-9]+)|0[xX](?P<hex>[0-9A-Fa-f]+)")
_SIGNED = re.compile(r"[+-][0-9]+")
_RANGE = ("int-too-large", "this integer does not fit in 64 bits")
_RANGE_HELP = "the largest is 9223372036854775807; add `.0` to make it a float"


def on_literal(token: Token) -> tree.Expr:
    if token.type == "STRING":
        return tree.Literal(token.span, _unescape(token, 1))
    if token.type == "NUMBER":
        return _number(token)
    if token.type == "BYTES":
        if not token.text.isascii():
            help = r'write each byte as `\xHH`, or use `bytes::from_utf8("...")`'
            return error("invalid-bytes", "a bytes literal holds only ASCII", token.span, help)
        return tree.Literal(token.span, _unescape(token, 2).encode("latin-1"))
    return tree.Literal(token.span, _WORDS[token.text])


def _unescape(token: Token, opening: int) -> str:
    def replace(match: re.Match[str]) -> str:
        escape = match[1]
        if escape in _ESCAPES:
            return _ESCAPES[escape]
        if len(escape) == 3:
            return chr(int(escape[1:], 16))
        help = {
            "x": r"`\x` takes two hex digits, as in `\x0a`",
            "u": "type the character itself: source files are UTF-8",
        }.get(escape[0], r"for a backslash write `\\`; the escapes are \n \r \t \0 \\ \" \' and \xHH")
        start = token.span.start + opening
        span = Span(token.span.source, start + match.start(), start + match.end())
        error("invalid-escape", f"`{match[0].rstrip()}` is not an escape", span, help)
        return ""

    text = token.text[opening:-1]
    return _ESCAPE.sub(replace, text) if "\\" in text else text


def _number(token: Token) -> tree.Expr:
    match = _NUMBER.fullmatch(token.text)
    if not match:
        return _bad_number(token)
    if match["float"]:
        return tree.Literal(token.span, float(token.text))
    digits = (match["decimal"] or match["hex"]).lstrip("0") or "0"
    # Twenty digits are already too many, and `int` refuses a few thousand.
    value = int(digits[:20], 16 if match["hex"] else 10)
    if value > MIN_MAGNITUDE:
        return error(*_RANGE, token.span, _RANGE_HELP)
    literal = tree.Literal(token.span, value)
    if value == MIN_MAGNITUDE:
        provisional_error(literal, *_RANGE, token.span, _RANGE_HELP)
    return literal


def _bad_number(token: Token) -> tree.Invalid:
    text, span = token.text[:60], token.span
    if text[-1] in "eE" and (exponent := _SIGNED.match(span.source.text, span.end)):
        text, span = text + exponent[0], Span(span.source, span.start, exponent.end())
    help: Help
    if _NUMBER.fullmatch(plain := text.replace("_", "")):
        message, help = "numbers have no `_` separators", write(span, plain, is_certain=text == span.text)
    elif re.fullmatch(r"[0-9]+(\.[0-9]+)?[eE]([+-]?[0-9]{1,2})", plain):
        from decimal import Decimal

        digits = f"{Decimal(plain):f}"
        message, help = "numbers have no exponent", write(span, digits if "." in digits else digits + ".0")
    elif re.fullmatch(r"0[bB][01]+|0[oO][0-7]+", plain):
        message, help = "numbers are decimal or hex", write(span, f"{int(plain, 0):#x}", is_certain=text == span.text)
    elif match := re.fullmatch(r"([0-9.]+)([iuf](8|16|32|64|128|size)|[fFlLnu])", plain):
        lacks_point = match[2][0] in "fF" and "." not in match[1]
        message, help = "numbers have no suffix", write(span, match[1] + ".0" * lacks_point)
    else:
        message, help = "this is not a number", "write one like `42`, `0xff` or `2.5`; a name cannot start with a digit"
    return error("invalid-number", message, span, help)
