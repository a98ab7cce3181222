"""Fits text into lines, by Oppen's method, in linear time.

A group's possible breaks are all taken or none. It stays on one line if that line has room for it, and for whatever
must follow up to the next possible break.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from attrs import Factory, define

WIDTH = 120
INDENT = 4

_Step = Literal["text", "comment", "space", "comma", "break", "newline", "indent", "open", "close"]


@define
class _Group:
    start: int
    is_broken: bool
    size: int = 0


class Layout:
    """Spaces and line breaks merge with their neighbours, so asking twice for one does no harm."""

    def __init__(self) -> None:
        self._steps: list[tuple[_Step, Any]] = []
        self._position = 0  # as if all were on one line
        self._has_space = False
        self._newlines = 0
        self._unmeasured: list[_Group] = []

    def text(self, text: str) -> None:
        self._steps.append(("text", text))
        self._position += self._has_space + (text.index("\n") if "\n" in text else len(text))
        self._has_space = False

    def comment(self, text: str) -> None:
        """It takes no room: code is laid out alike with and without its comments."""
        self._steps.append(("comment", text))

    def space(self) -> None:
        self._steps.append(("space", None))
        self._has_space = True

    def comma_if_broken(self) -> None:
        # It counts for the groups just before it, whose size matters only if the group around them is broken.
        self._measure(extra=1)
        self._steps.append(("comma", None))

    def possible_break(self, *, spaced: bool, blank: bool = False) -> None:
        self._measure()
        self._steps.append(("break", (spaced, blank)))
        self._has_space |= spaced

    def newline(self, *, blank: bool = False, hanging: bool = False) -> None:
        """Breaks every group around it. A `hanging` line is indented one step more."""
        self._measure()
        self._steps.append(("newline", (blank, hanging)))
        self._newlines += 1

    @contextmanager
    def indented(self) -> Iterator[None]:
        self._steps.append(("indent", INDENT))
        yield
        self._steps.append(("indent", -INDENT))

    @contextmanager
    def group(self, *, broken: bool = False) -> Iterator[None]:
        newlines = self._newlines
        self._newlines += broken
        group = _Group(self._position + self._has_space, broken)
        self._steps.append(("open", group))
        yield
        self._steps.append(("close", None))
        group.is_broken = self._newlines > newlines
        self._unmeasured.append(group)

    def _measure(self, extra: int = 0) -> None:
        for group in self._unmeasured:
            group.size = self._position + extra - group.start
        self._unmeasured.clear()

    def render(self, line_end: str) -> str:
        self._measure()
        page = _Page(line_end)
        broken = [True]
        for step, value in self._steps:
            match step:
                case "text":
                    page.text(value)
                case "space":
                    page.has_space = True
                case "break" if broken[-1]:
                    page.newline(blank=value[1], hanging=False)
                case "break":
                    page.has_space |= value[0]
                case "newline":
                    page.newline(*value)
                case "open":
                    broken.append(value.is_broken or (broken[-1] and page.next_column + value.size > WIDTH))
                case "close":
                    broken.pop()
                case "indent":
                    page.indent += value
                case "comma" if broken[-1]:
                    page.text(",")
                case "comment":
                    page.comment(value)
        return "".join(page.pieces) + line_end if page.pieces else ""


@define
class _Page:
    """The text so far. White space is held back until something follows it."""

    line_end: str
    pieces: list[str] = Factory(list)
    indent: int = 0
    column: int = 0
    has_space: bool = False
    newlines: int = 0
    hang: int = 0
    after_comment: bool = False

    @property
    def next_column(self) -> int:
        return self.indent + self.hang if self.newlines else self.column + self.has_space

    def newline(self, blank: bool, hanging: bool) -> None:
        self.newlines, self.hang = max(self.newlines, 1 + blank), INDENT * hanging

    def text(self, text: str) -> None:
        self.column = self.next_column
        self._put(text, spaced=self.has_space or (self.after_comment and text not in (")", "]", ",", ";")))
        self.column = len(text) - text.rindex("\n") - 1 if "\n" in text else self.column + len(text)
        self.has_space = self.after_comment = False

    def comment(self, text: str) -> None:
        if self.newlines:
            self.column, self.has_space = self.next_column, False
        is_first = self.pieces[-1:] in (["("], ["["]) and not text.startswith("//")
        self._put(self.line_end.join(line.rstrip() for line in text.split("\n")), spaced=not is_first)
        self.after_comment = True

    def _put(self, text: str, spaced: bool) -> None:
        if self.pieces and self.newlines:
            self.pieces.append(self.line_end * self.newlines + " " * self.column)
        elif self.pieces and spaced:
            self.pieces.append(" ")
        self.pieces.append(text)
        self.newlines = 0
