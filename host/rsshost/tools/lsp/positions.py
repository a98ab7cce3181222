"""Between offsets in a source and the protocol's positions.

A source's lines end as the protocol says, at CR, LF or both; Python's `splitlines` knows more ends than those.
"""

from bisect import bisect_right

from lsprotocol.types import Position, Range
from pygls.workspace import PositionCodec

from rsshost.runtime.source import Source, Span


class Positions:
    def __init__(self, codec: PositionCodec) -> None:
        self._units = codec.client_num_units

    def position(self, source: Source, offset: int) -> Position:
        line, column = source.position(offset)
        return Position(line - 1, self._units(source.lines[line - 1][: column - 1]))

    def range(self, span: Span) -> Range:
        return Range(self.position(span.source, span.start), self.position(span.source, span.end))

    def offset(self, source: Source, position: Position) -> int:
        if position.line >= len(source.lines):
            return len(source.text)
        line = source.lines[position.line].removesuffix("\r")
        column = bisect_right(range(len(line) + 1), position.character, key=lambda at: self._units(line[:at])) - 1
        return source.line_starts[position.line] + column
