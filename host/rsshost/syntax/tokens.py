"""Tokens, and what their layout says."""

from attrs import define

from rsshost.runtime.source import Span

END = "$END"
STRAY = "STRAY"  # Text that is no token of RSS.
CLOSERS = {"(": ")", "[": "]", "{": "}"}


@define(eq=False)
class Token:
    """`type` is a terminal of the grammar."""

    type: str
    text: str
    span: Span

    @property
    def is_made_up(self) -> bool:
        """Whether recovery put it in for something that was missing or wrong."""
        return self.type == "INVALID" or (self.type != END and self.span.start == self.span.end)

    @property
    def indent(self) -> int:
        """That of its line."""
        source = self.span.source
        line = source.lines[self.span.line - 1][:200]
        return len(line[: len(line) - len(line.lstrip())].expandtabs(4))

    def touches(self, later: "Token") -> bool:
        return self.span.end == later.span.start

    def ends_line(self, following: "Token") -> bool:
        return following.type == END or self.span.source.text.find("\n", self.span.end, following.span.start) >= 0


def after(span: Span) -> Span:
    """The empty span at the end of this one."""
    return Span(span.source, span.end, span.end)


def opens_block(previous: Token) -> bool:
    """Whether a `{` after this token starts a block, as opposed to a map or an array."""
    return previous.type in ("NAME", "NUMBER", "STRING", "INVALID") or previous.text in _BEFORE_BLOCK


_BEFORE_BLOCK = (")", "]", "}", ">", "?", "else", "true", "false", "null")
