"""What is known where the parser got stuck, and what can be said about it."""

from collections.abc import Callable

from attrs import evolve, frozen

from rsshost.runtime.source import Span
from rsshost.syntax.fixes import Edit, Fix, Help
from rsshost.syntax.scanner import make_up
from rsshost.syntax.tokens import CLOSERS, END, Token, after

MAX_LOOK_AHEAD = 2000


@frozen
class Mistake:
    code: str
    message: str
    span: Span
    help: Help = None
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

    def fixing(self, mistake: Mistake, start: int, end: int, *texts: str, is_certain: bool = True) -> Mistake:
        """As `replacing`, where the correction is also what the author should write."""
        text, before, beyond = " ".join(texts), self[start - 1].span, self[end].span
        if end == start:
            edit = Edit(before.end, before.end, " " * (text not in (";", ",")) + text)
        else:
            first, last = self[start].span, self[end - 1].span
            # A word that is dropped takes the space after it along.
            is_spaced = not texts and first.source.text[last.end : beyond.start] == " " and first.text != ";"
            edit = Edit(first.start, last.end + is_spaced, text)
        fixed = evolve(mistake, help=Fix(str(mistake.help), [edit], is_certain))
        return self.replacing(fixed, start, end, *texts)

    def statement_end(self) -> int | None:
        """The distance to the `;` that ends the statement, if that is near and plain to see."""
        depth = 0
        for distance, token in enumerate(self.tokens[self.at : self.at + MAX_LOOK_AHEAD]):
            depth += (token.text in CLOSERS) - (token.text in CLOSERS.values())
            if depth < 0 or (depth == 0 and token.text in (";", "=", "+=", "let") and distance > 0):
                return distance if token.text == ";" else None
        return None
