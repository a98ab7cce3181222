"""What is known where the parser got stuck, and what can be said about it."""

from collections.abc import Callable

from attrs import evolve, frozen

from rsshost.runtime.source import Span
from rsshost.syntax.scanner import make_up
from rsshost.syntax.tokens import END, Token, after


@frozen
class Mistake:
    code: str
    message: str
    span: Span
    help: str | None = None
    # Tokens to put in place of others, so that the statement parses.
    correction: tuple[slice, list[Token]] | None = None


@frozen
class Place:
    tokens: list[Token]
    at: int  # of the token that was refused
    start: int  # of the first token of its statement
    opened: list[Token]  # the brackets that the statement has yet to close
    allows: Callable[[str], bool]  # whether a keyword, mark or terminal would have been taken

    def __getitem__(self, distance: int) -> Token:
        """The token so far from the refused one. Beyond either end of the file is END."""
        at = self.at + distance
        return self.tokens[at if 0 <= at < len(self.tokens) else -1]

    @property
    def token(self) -> Token:
        return self[0]

    @property
    def previous(self) -> Token:
        return self[-1]

    @property
    def first(self) -> Token:
        return self.tokens[self.start]

    @property
    def found(self) -> str:
        return "the end of the file" if self.token.type == END else f"`{self.token.text.splitlines()[0][:40]}`"

    def replacing(self, mistake: Mistake, start: int, end: int, *texts: str) -> Mistake:
        """The mistake, corrected by putting `texts` for the tokens between these distances from the refused one."""
        span = self[start].span.to(self[end - 1].span) if end > start else after(self[start - 1].span)
        return evolve(mistake, correction=(slice(self.at + start, self.at + end), [make_up(t, span) for t in texts]))
