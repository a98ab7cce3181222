"""Help that a tool can carry out."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from typing import NamedTuple

from attrs import frozen

from rsshost.runtime.source import Span
from rsshost.syntax import tree


class Edit(NamedTuple):
    """Puts `text` for the code points from `start` up to `end`, in the file of the diagnostic."""

    start: int
    end: int
    text: str


@frozen(eq=False)
class Fix:
    """`rss check --fix` applies one that is certain. An editor also offers the others, which the author must judge."""

    help: str
    edits: list[Edit]
    is_certain: bool = True


Help = str | Fix | None


def quote(span: Span, otherwise: str = "...") -> str:
    """Source text for a message, unless it is too long to read there."""
    return otherwise if span.end - span.start > 48 or "\n" in span.text else span.text


def replace(span: Span, text: str) -> Edit:
    return Edit(span.start, span.end, text)


def prepend(span: Span, text: str) -> Edit:
    return Edit(span.start, span.start, text)


def append(span: Span, text: str) -> Edit:
    return Edit(span.end, span.end, text)


def write(span: Span, text: str, *, is_certain: bool = True) -> Fix:
    return Fix(f"write `{text}`", [replace(span, text)], is_certain)


def remove(span: Span) -> Edit:
    """Takes the whole line, if nothing else is on it."""
    text = span.source.text
    start, end = text.rfind("\n", 0, span.start) + 1, text.find("\n", span.end) + 1 or len(text)
    return replace(span, "") if (text[start : span.start] + text[span.end : end]).strip() else Edit(start, end, "")


def statement_before(span: Span, statement: str) -> Edit:
    """On a line of its own, if the statement at the span starts one."""
    text = span.source.text
    indent = text[text.rfind("\n", 0, span.start) + 1 : span.start]
    return prepend(span, statement + (" " if indent.strip() else _newline(span) + indent))


def _newline(span: Span) -> str:
    return "\r\n" if span.source.lines[0].endswith("\r") else "\n"


def add_use(file: tree.File, path: str) -> Edit:
    """Among the imports that open the file, or else above its first statement and the comments on that."""
    source, line = file.span.source, f"use {path};"
    first = file.statements[0].span
    if isinstance(file.statements[0], tree.Use):
        return statement_before(first, line)
    start = first.start
    for comment in reversed(file.comments):
        if comment.end <= start and source.text.count("\n", comment.end, start) < 2:
            start = comment.start
    return Edit(start, start, line + 2 * _newline(first))


def merged(fixes: Iterable[Fix]) -> tuple[list[Edit], int]:
    """The edits, in text order, of as many fixes as do not touch one another; and the count of those fixes."""
    taken: list[Edit] = []
    count = 0
    for fix in fixes:
        neighbours = {edit: taken[max(0, (at := bisect_left(taken, edit)) - 1) : at + 1] for edit in fix.edits}
        new = [edit for edit, near in neighbours.items() if edit not in near]
        if new and not any(edit.start <= it.end and it.start <= edit.end for edit in new for it in neighbours[edit]):
            count += 1
            for edit in new:
                insort(taken, edit)
    return taken, count


def edited(text: str, edits: Iterable[Edit]) -> str:
    pieces: list[str] = []
    done = 0
    for edit in sorted(edits):
        pieces += text[done : edit.start], edit.text
        done = edit.end
    return "".join(pieces) + text[done:]
