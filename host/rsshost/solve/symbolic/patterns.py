"""Literal patterns as Z3's regular expressions. Only a plain part of the syntax is taken, where no engine differs."""

import re
from functools import cache

from rsshost.solve.symbolic.terms import text_literal

_CHARACTER = r"(?:\\[!-/:;=?@\[-`{-~]|[^\\\[\]{}()|*+?.^$])"
_MEMBER = r"(?:\\[\]\[\\.^-]|[^\\\[\]&~-])"
_TOKEN = re.compile(
    rf"""(?P<text>{_CHARACTER}) | (?P<set>\[(?P<but>\^)?+(?P<members>(?:{_MEMBER}(?:-{_MEMBER})?)+-?)\])
    | (?P<repeat>[*+?]|\{{(?P<least>\d{{1,3}})(?P<comma>,(?P<most>\d{{1,3}})?)?\}})\?? | \((?:\?:|(?!\?)) | [)|.^$]""",
    re.VERBOSE | re.ASCII,
)
_RANGE = re.compile(rf"({_MEMBER}|-)(?:-({_MEMBER}))?")
_NOTHING = '(str.to_re "")'


@cache
def matching(pattern: str) -> str | None:
    """The texts in which a valid pattern finds a match. None if it has no model."""
    tokens = [*_TOKEN.finditer(pattern)]
    if not pattern.isascii() or "".join(token[0] for token in tokens) != pattern:
        return None
    # The open groups, each as its alternatives, each as its pieces.
    groups: list[list[list[str]]] = [[[]]]
    for token in tokens:
        pieces = groups[-1][-1]
        if token[0] in ("(", "(?:"):
            groups.append([[]])
        elif token[0] == ")":
            closed = _either(groups.pop())
            groups[-1][-1].append(closed)
        elif token[0] == "|":
            groups[-1].append([])
        elif token["repeat"]:
            pieces[-1] = _repeated(pieces[-1], token)
        else:
            pieces.append(_one(token))
    whole = _either([_anywhere(pieces) for pieces in groups[0]])
    return None if "^" in whole or "$" in whole else whole  # An anchor that is not at an end is left in.


def _one(token: re.Match[str]) -> str:
    if token["set"]:
        ends = [(first[-1], (last or first)[-1]) for first, last in _RANGE.findall(token["members"])]
        members = _either([[f"(re.range {text_literal(first)} {text_literal(last)})"] for first, last in ends])
        return f"(re.diff re.allchar {members})" if token["but"] else members
    if token["text"]:
        return f"(str.to_re {text_literal(token[0][-1])})"
    return f"(re.diff re.allchar (str.to_re {text_literal(chr(10))}))" if token[0] == "." else token[0]


def _repeated(piece: str, token: re.Match[str]) -> str:
    if not (least := token["least"]):
        return f"(re.{token['repeat'].replace('?', 'opt')} {piece})"
    counted = f"((_ re.loop {int(least)} {int(token['most'] or least)}) {piece})"
    return f"(re.++ {counted} (re.* {piece}))" if token["comma"] and not token["most"] else counted


def _anywhere(pieces: list[str]) -> list[str]:
    pieces = pieces[1:] if pieces[:1] == ["^"] else ["re.all", *pieces]
    return pieces[:-1] if pieces[-1:] == ["$"] else [*pieces, "re.all"]


def _either(alternatives: list[list[str]]) -> str:
    joined = (f"(re.++ {_NOTHING} {_NOTHING} {' '.join(pieces)})" for pieces in alternatives)
    return f"(re.union re.none {' '.join(joined)})"
