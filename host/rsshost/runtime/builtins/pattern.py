"""Prepares a pattern in the syntax of Rust's `regex` for rurex, and estimates what it will cost.

rurex runs Rust's engine, but first refuses much that Python's `re` would: flags in mid-pattern, `a**`, and anything
that looks like those inside a nested class. Each is rewritten to mean the same. So is all that is not ASCII, since
rurex can panic when it reports an error beside such a character. What is simply wrong is left for the engine to report.
"""

import re

MAX_WEIGHT = 1_000_000  # The engine refuses anything near this large.
WIDE_CLASS_WEIGHT = 500  # A Unicode class, such as `\w`, compiles to hundreds of states.
FOLDING_STEPS = 1_000_000  # To ignore case in a class, the engine visits each of its code points.

_ESCAPE = r"\\[pPxuU]\{[^{}]*\}|\\b\{[a-z-]+\}|\\x..|\\u.{4}|\\U.{8}|\\[pP].|\\."
_TOKEN = re.compile(
    rf"""(?P<flags>\(\?[A-Za-z-]+[:)]) | (?P<open>\((?:\?:|\?P?<[^<>=!]+>)?)
    | (?P<repeat>(?:[*+?]|\{{[\d\s,]+\}})\??) | {_ESCAPE} | .""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_CLASS_TOKEN = re.compile(
    rf"""\[:\^?[a-z]+:\] | (?P<open>\[\^?\]?) | \] | -- | && | ~~
    | (?P<first>{_ESCAPE}|.) (?:-(?P<last>{_ESCAPE}|[^\]-]))?""",
    re.VERBOSE | re.DOTALL,
)
_BLANK = re.compile(r"(?:[^\S\x1c-\x1f]|#.*)*")
_WIDE = re.compile(r"\\[wWdDpPxuU]")


class Piece:
    """Some of a pattern. `width` estimates the work of a search for each character, and `weight` the compiled size."""

    def __init__(self, text: str, width: float = 0, weight: float = 0) -> None:
        self.text = text
        self.width = min(width, MAX_WEIGHT)
        self.weight = min(weight, MAX_WEIGHT)


def translate(pattern: str) -> tuple[Piece, int]:
    """The pattern for rurex, and the steps for its case folding. Raises ValueError on some bad patterns."""
    pieces: list[Piece] = []
    groups: list[tuple[int, set[str]]] = []  # Where each open one starts, and the flags outside it.
    flags: set[str] = set()
    folding = position = 0
    while token := _next(_TOKEN, pattern, position, flags):
        text, position = token[0], token.end()
        if token.lastgroup in ("flags", "open"):
            if text[-1] != ")":
                groups.append((len(pieces), flags))
            if token.lastgroup == "flags":
                text, flags = _set_flags(text, flags)
            pieces.append(Piece(group_name(text.replace("(?P<", "(?<"))))
        elif text == ")" and groups:
            start, flags = groups.pop()
            pieces[start:] = [_join([*pieces[start:], Piece(")", 0.5, 2)])]
        elif token.lastgroup == "repeat" and pieces and pieces[-1].weight:
            pieces[-1] = _repeat(pieces[-1], text)
        elif text in ("[", ".") or re.match(r"\\[wWdDsSpP]", text):
            if text == "[":
                text, position = _read_class(pattern, token.start(), flags)
            wide = len(_WIDE.findall(text))
            if "i" in flags and (text[0] == "[" or text[1:2] in ("p", "P")):
                folding += FOLDING_STEPS * wide
            pieces.append(Piece(text, 1, WIDE_CLASS_WEIGHT * wide + 10 + len(text)))
        else:
            pieces.append(Piece(text, 0.5, 0) if text == "|" else Piece(_ascii(text), 0.125, 2))
    return _join(pieces), folding


def group_name(name: str) -> str:
    """The name by which the engine knows a group."""
    return "".join(char if char.isascii() else f"_{ord(char)}_" if char.isalnum() else "-" for char in name)


def _ascii(token: str) -> str:
    if token.isascii():
        return token
    if len(token) > 1:
        raise ValueError(f"`{token[:40]}` is not an escape")
    return f"\\x{{{ord(token):x}}}"


def _next(tokens: re.Pattern[str], pattern: str, position: int, flags: set[str]) -> re.Match[str] | None:
    if "x" in flags and (blank := _BLANK.match(pattern, position)):
        position = blank.end()
    return tokens.match(pattern, position)


def _set_flags(text: str, flags: set[str]) -> tuple[str, set[str]]:
    if unknown := set(text[2:-1]) - set("imsxUuR-"):
        raise ValueError(f"`{min(unknown)}` is not a flag; the flags are i, m, s, x, U, u and R")
    on, minus, off = text[2:-1].partition("-")
    flags = (flags | set(on)) - set(off)
    if not minus and "U" not in on:
        # rurex lets flags stand anywhere if they mention one that Python lacks, so restate that one.
        text = f"(?{on}{'U' if 'U' in flags else '-U'}{text[-1]}"
    return text, flags


def _read_class(pattern: str, position: int, flags: set[str]) -> tuple[str, int]:
    parts = []
    depth = 0
    while token := _next(_CLASS_TOKEN, pattern, position, flags):
        position = token.end()
        if token["first"]:
            parts.append("-".join(map(_class_member, filter(None, token.group("first", "last")))))
        else:
            parts.append(token[0])
        depth += (token.lastgroup == "open") - (token[0] == "]")
        if depth <= 0:
            break
    return "".join(parts), position


def _class_member(text: str) -> str:
    return "\\" + text if text in "*+?(){}[" else _ascii(text)


def _repeat(piece: Piece, operator: str) -> Piece:
    times = max((int(digits[:10]) for digits in re.findall("[1-9][0-9]*", operator)), default=1)
    text = f"(?:{piece.text})" if piece.text[-1] in "*+?}" else piece.text
    return Piece(text + operator, max(piece.width, 1) * times, (piece.weight + 1) * times)


def _join(pieces: list[Piece]) -> Piece:
    text = "".join(piece.text for piece in pieces)
    return Piece(text, sum(piece.width for piece in pieces), sum(piece.weight for piece in pieces))
