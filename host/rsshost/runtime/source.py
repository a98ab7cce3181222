"""Source files and places in them."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from rsshost.runtime.terminal import printable

EXCERPT_WIDTH = 120


def read_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def with_line_feeds(text: str) -> str:
    """Each lone CR becomes an LF, so every offset stays as it was."""
    return "\r\n".join(part.replace("\r", "\n") for part in text.split("\r\n"))


class Source:
    """The text of one file, under the path by which messages name it."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text

    @cached_property
    def lines(self) -> list[str]:
        """They end at an LF or a lone CR, as in an editor. The CR of a CRLF stays on its line."""
        return with_line_feeds(self.text).split("\n")

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines[:-1])]

    def position(self, offset: int) -> tuple[int, int]:
        """Line and column, both counted from 1, the column in code points."""
        line = bisect_right(self.line_starts, offset)
        return line, offset - self.line_starts[line - 1] + 1


class Span:
    """The code points of a source from `start` up to, but without, `end`."""

    __slots__ = ("end", "source", "start")

    def __init__(self, source: Source, start: int, end: int) -> None:
        self.source = source
        self.start = start
        self.end = end

    @property
    def path(self) -> str:
        return self.source.path

    @property
    def line(self) -> int:
        return self.source.position(self.start)[0]

    @property
    def column(self) -> int:
        return self.source.position(self.start)[1]

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def to(self, last: "Span") -> "Span":
        return Span(self.source, self.start, last.end)

    def excerpt(self) -> str:
        """The span's first line with the span underlined; a long line is cut to the part around it."""
        from unicodedata import combining, east_asian_width

        def shown(text: str) -> str:
            return printable(text.replace("\t", "    "))

        def width(text: str) -> int:
            return sum(0 if combining(char) else 1 + (east_asian_width(char) in "WF") for char in shown(text))

        number, column = self.source.position(self.start)
        skipped = max(0, column - 1 - EXCERPT_WIDTH * 2 // 3)
        line = self.source.lines[number - 1].removesuffix("\r")[skipped : skipped + EXCERPT_WIDTH]
        start = column - 1 - skipped
        underline = " " * width(line[:start]) + "^" * max(1, width(line[start : start + self.end - self.start]))
        return f"{number:>4} | {shown(line)}\n{'':>{max(4, len(str(number)))}} | {underline}"

    def __repr__(self) -> str:
        return f"{printable(self.path)}:{self.line}:{self.column}"
