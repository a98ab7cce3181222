"""Between offsets in a text and the protocol's positions."""

import re
from bisect import bisect_right

from lsprotocol.types import Position, Range
from pygls.workspace import PositionCodec

from rsshost.runtime.source import Span


class Positions:
    """Lines end as the protocol says, at CR, LF or both; Python's `splitlines` knows more ends than those."""

    def __init__(self, text: str, codec: PositionCodec) -> None:
        self._text = text
        self._units = codec.client_num_units
        ends = list(re.finditer(r"\r\n?|\n", text))
        self._starts = [0, *(end.end() for end in ends)]
        self._ends = [*(end.start() for end in ends), len(text)]

    def position(self, offset: int) -> Position:
        line = bisect_right(self._starts, offset) - 1
        return Position(line, self._units(self._text[self._starts[line] : offset]))

    def range(self, span: Span) -> Range:
        return Range(self.position(span.start), self.position(span.end))

    def offset(self, position: Position) -> int:
        if position.line >= len(self._starts):
            return len(self._text)
        start, end = self._starts[position.line], self._ends[position.line]
        columns = range(start, end + 1)
        return start - 1 + bisect_right(columns, position.character, key=lambda at: self._units(self._text[start:at]))
