"""Prepares a pattern in the syntax of Rust's `regex` for rurex, and estimates what it will cost.

rurex runs Rust's engine, but first refuses much that Python's `re` would: flags in mid-pattern, `a**`, and anything
that looks like those, in a nested class or as a digit or comma between two repeats. Each is rewritten to mean the
same. So is all that is not ASCII, since rurex can panic when it reports an error beside such a character. What is
simply wrong is left for the engine to report.
"""

import re
from functools import cache

MAX_WEIGHT = 1_000_000  # The engine refuses anything near this large.
WIDE_CLASS_WEIGHT = 500  # A Unicode class, such as `\w`, compiles to hundreds of states.
FOLDING_STEPS = 1_000_000  # To ignore case in a class, the engine visits each of its code points.

_BLANK = r"(?:[^\S\x1c-\x1f]|\#[^\n]*+)"
_WIDE = re.compile(r"\\[wWdDpPxuU]")


class _Syntax:
    """The tokens. Under the flag `x`, spaces and comments may stand between them, and inside some."""

    def __init__(self, is_verbose: bool) -> None:
        blank = _BLANK if is_verbose else "(?!)"
        gap = f"(?:{blank})*+"
        peek = r"\s*+\#?+\s*+" * is_verbose  # For the end of a range, Rust's parser looks into a comment, not past it.
        digit = f"{gap}[0-9A-Fa-f]"
        escape = rf"""\\[pPxuU]{gap}\{{(?:{blank}|[^{{}}])*+\}} | \\b\{{(?:{gap}[a-z-])+{gap}\}}
            | \\x(?:{digit}){{2}} | \\u(?:{digit}){{4}} | \\U(?:{digit}){{8}} | \\[pP]{gap}. | \\."""
        self.token = re.compile(
            rf"""(?P<flags>\({gap}\?[A-Za-z-]+[:)]) | (?P<open>\((?:{gap}(?:\?:|\?P?<[^<>=!\s\#]+>))?)
            | (?P<repeat>[*+?]\?? | \{{(?:{blank}|[0-9,]|[^\S\x1c-\x1f])++\}}(?:{gap}\?)?) | {escape} | .""",
            re.VERBOSE | re.DOTALL,
        )
        opening = rf"(?P<open>\[(?:{gap}\^)?(?:(?:{gap}-)+|{gap}\])?)"
        self.class_opening = re.compile(opening)
        self.class_token = re.compile(
            rf"""\[:\^?[a-z]+:\] | {opening} | \] | -- | && | ~~
            | (?P<first>{escape}|.) (?:{gap}-(?!{peek}[\]-]){gap}(?P<last>{escape}|.))?""",
            re.VERBOSE | re.DOTALL,
        )
        self.gap = re.compile(gap)
        self._blanks = re.compile(rf"(\\.)|{blank}", re.DOTALL)

    def next(self, tokens: re.Pattern[str], pattern: str, position: int) -> re.Match[str] | None:
        gap = self.gap.match(pattern, position)
        return tokens.match(pattern, gap.end() if gap else position)

    def bare(self, token: str) -> str:
        return self._blanks.sub(r"\1", token) if len(token) > 2 else token


_syntax = cache(_Syntax)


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
    while token := (syntax := _syntax("x" in flags)).next(syntax.token, pattern, position):
        text, position = syntax.bare(token[0]), token.end()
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
                text, position = _read_class(pattern, token.start(), syntax)
            wide = len(_WIDE.findall(text))
            if "i" in flags and (text[0] == "[" or text[1:2] in ("p", "P")):
                folding += FOLDING_STEPS * wide
            pieces.append(Piece(_ascii(text), 1, WIDE_CLASS_WEIGHT * wide + 10 + len(text)))
        elif text[0] == "?" and pieces and pieces[-1].text == "(" and "x" in flags:
            raise ValueError("`(?` must go on with `:`, a group's name or flags, and without a space")
        elif text == "|":
            pieces.append(Piece(text, 0.5, 0))
        elif text == "{":
            raise ValueError("a `{` starts a count such as {2} or {1,3}; for the character, write `\\{`")
        else:
            pieces.append(Piece(_coded(text) if text.isdigit() or text == "," else _ascii(text), 0.125, 2))
    return _join(pieces), folding


def group_name(name: str) -> str:
    """The name by which the engine knows a group."""
    return "".join(char if char.isascii() else f"_{ord(char)}_" if char.isalnum() else "-" for char in name)


def _ascii(token: str) -> str:
    if token.isascii():
        return token
    if token[:3] in ("\\p{", "\\P{"):
        return token.encode("ascii", "ignore").decode()  # As the engine reads the name of a property.
    if len(token) > 1:
        raise ValueError(f"`{token[:40]}` is not an escape")
    return _coded(token)


def _coded(character: str) -> str:
    return f"\\x{{{ord(character):x}}}"


def _set_flags(text: str, flags: set[str]) -> tuple[str, set[str]]:
    if unknown := set(text[2:-1]) - set("imsxUuR-"):
        raise ValueError(f"`{min(unknown)}` is not a flag; the flags are i, m, s, x, U, u and R")
    on, minus, off = text[2:-1].partition("-")
    flags = (flags | set(on)) - set(off)
    if not minus and "U" not in on:
        # rurex lets flags stand anywhere if they mention one that Python lacks, so restate that one.
        text = f"(?{on}{'U' if 'U' in flags else '-U'}{text[-1]}"
    return text, flags


def _read_class(pattern: str, position: int, syntax: _Syntax) -> tuple[str, int]:
    parts = []
    depth = 0
    while token := syntax.next(syntax.class_token if depth else syntax.class_opening, pattern, position):
        position = token.end()
        if token.lastgroup in ("first", "last"):
            parts.append("-".join(_class_member(syntax.bare(end)) for end in token.group("first", "last") if end))
        else:
            parts.append(syntax.bare(token[0]))
        depth += (token.lastgroup == "open") - (token[0] == "]")
        if depth <= 0:
            break
    return "".join(parts), position


def _class_member(text: str) -> str:
    return "\\" + text if len(text) == 1 and text in "*+?(){}[]^&~:-" else _ascii(text)


def _repeat(piece: Piece, operator: str) -> Piece:
    operator = re.sub(r"(?<![0-9\s])\s+(?=[0-9])|(?<=[0-9])\s+(?=[,}])", "", operator)
    times = max((int(count[:10]) for count in re.findall("[1-9][0-9]*", operator)), default=1)
    text = f"(?:{piece.text})" if piece.text[-1] in "*+?}" else piece.text
    return Piece(text + _ascii(operator), max(piece.width, 1) * times, (piece.weight + 1) * times)


def _join(pieces: list[Piece]) -> Piece:
    text = "".join(piece.text for piece in pieces)
    return Piece(text, sum(piece.width for piece in pieces), sum(piece.weight for piece in pieces))
