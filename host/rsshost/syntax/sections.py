"""Cuts a file into sections that are parsed one by one, so that an edit costs only the section that holds it.

A section starts at each line that opens with a `fn` or a `struct`, outside all strings, comments and closed braces. In
a file without errors, those are places between two statements of the top level.
"""

import re
from functools import cache, cached_property
from itertools import pairwise

from attrs import define

from rsshost.runtime.source import Source, Span
from rsshost.syntax import tables, tree

_LINE_STRING = r"""["](?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""


@define(eq=False, slots=False)
class Section:
    """What a section without errors parses to."""

    span: Span
    statements: list[tree.Statement]
    comments: list[Span]

    @cached_property
    def _spans(self) -> list[Span]:
        """Each once, though nodes share them."""
        spans = (node.span for statement in self.statements for node in tree.walk(statement))
        return [*dict.fromkeys([self.span, *self.comments, *spans])]

    def move_to(self, place: Span) -> None:
        """The same text stands there now. The tree that it was part of is spoilt."""
        source, distance = place.source, place.start - self.span.start
        for span in self._spans:
            span.source = source
            span.start += distance
            span.end += distance


@cache
def _landmarks(single_line_strings: bool) -> re.Pattern[str]:
    terminals = tables.load().patterns
    string, comment = _LINE_STRING if single_line_strings else terminals["STRING"], terminals["COMMENT"]
    public = rf"pub(?:\s|{comment})++fn\b"  # Read as one, so that no section starts between the two words.
    start = rf"{public}|fn\s+\w|struct\s"
    passed = rf"""[^{{}}"'/#\np]++|\n(?!{start})|{string}|{comment}|{public}|p|#.*|/\*[\s\S]*|/"""
    return re.compile(rf"""(?:{passed})*+(?:(?P<open>\{{)|(?P<close>\}})|\n(?P<start>{start})|(?P<quote>["'])|\Z)""")


def sections_of(source: Source, single_line_strings: bool = False) -> list[Span]:
    starts = [0]
    opened: list[int] = []  # For each open brace, how many sections had started before it.
    for match in _landmarks(single_line_strings).finditer(source.text):
        if (kind := match.lastgroup) == "open":
            opened.append(len(starts))
        elif kind == "close" and opened:
            del starts[opened.pop() :]
        elif kind == "start":
            starts.append(match.start(kind))
        elif kind == "quote":  # It is never closed, so what has passed for strings may be code.
            return sections_of(source, single_line_strings=True)
    return [Span(source, start, end) for start, end in pairwise([*starts, len(source.text)])]
