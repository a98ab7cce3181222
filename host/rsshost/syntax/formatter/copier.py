"""Copies a source's tokens and comments, in order, into a layout. Since all text passes here, none can be lost."""

from bisect import bisect_left
from itertools import takewhile

from rsshost.runtime.source import Source, Span
from rsshost.syntax.formatter.layout import Layout
from rsshost.syntax.tokens import END, Token

_SPACE_AFTER = (",", ":", "->", "as", "use", "pub", "struct", "let", "for")
_SPACE_BEFORE = ("->", "as")


class Copier:
    def __init__(self, source: Source, tokens: list[Token], comments: list[Span]) -> None:
        self.layout = Layout()
        self._text = source.text
        self._tokens = tokens[::-1]
        self._comments = comments[::-1]
        self._end = 0  # of the last token or comment

    @property
    def next(self) -> Token:
        return self._tokens[-1]

    @property
    def is_expanded(self) -> bool:
        """Whether the author ended the line after the bracket that comes next."""
        return self.next.ends_line(self._tokens[-2])

    def copy(self, instead: str | None = None) -> None:
        text = self.next.text
        if self.has_comment():
            self.comments(hanging=text not in ("else", "{"))
        self.layout.text(instead or text)
        self._advance()

    def word(self) -> None:
        """The next token, and a space after it."""
        self.copy()
        self.layout.space()

    def infix(self) -> None:
        self.layout.space()
        self.word()

    def through(self, end: int) -> None:
        """Tokens that never break: those of names, types, patterns and imports."""
        previous = ""
        while self.next.span.end <= end and self.next.text:
            token = self.next
            if token.text == "," and self._tokens[-2].text == "]":
                self.leave_out(",")
                continue
            # `| |` stays apart, since only such a closure may call the variable that it initialises.
            is_apart = (previous == "fn" and token.type == "NAME") or previous == token.text == "|"
            if is_apart or previous in _SPACE_AFTER or token.text in _SPACE_BEFORE:
                self.layout.space()
            self.copy()
            previous = token.text

    def until(self, text: str) -> None:
        self.through(next(token for token in reversed(self._tokens) if token.text == text).span.start)

    def width_until(self, end: int) -> int:
        return sum(len(token.text) for token in takewhile(lambda token: token.span.start < end, reversed(self._tokens)))

    def has_comment_outside(self, inner: Span, outer: Span) -> bool:
        """Whether one that is still to come lies in `outer`, but not in `inner`."""
        if self._comments and self._comments[-1].start < inner.start:
            return True
        beyond = bisect_left(self._comments, -outer.end + 1, key=lambda comment: -comment.start)
        return beyond < len(self._comments) and self._comments[beyond].start >= inner.end

    def separator(self) -> None:
        """A `,` or `;`, which goes in front of any comment that would part it from its line."""
        if not self._has_comment_line():
            self.comments()
        self.layout.text(self.next.text)
        self._advance()

    def leave_out(self, text: str) -> None:
        if self.next.text == text:
            self._advance()

    def line(self, *, spaced: bool = True, hard: bool = False, keeps_blank: bool = False) -> None:
        """A break, or the chance of one, with the comments on either side of it."""
        self.end_line()
        blank = keeps_blank and self._follows_blank(self._comments[-1] if self.has_comment() else self.next.span)
        if hard:
            self.layout.newline(blank=blank)
        else:
            self.layout.possible_break(spaced=spaced, blank=blank)
        self.comments(keeps_blank=True)

    def line_and_operator(self) -> None:
        """The break goes before an operator, so the comments at the end of its line do too."""
        operator = self.next
        self._advance()
        follows = self.has_comment() and self._comments[-1].start > operator.span.start
        stays_after = follows and not self._has_comment_line()
        self.end_line()
        self.layout.possible_break(spaced=True)
        if not stays_after:
            self.comments()
        self.layout.text(operator.text)
        self.layout.space()

    def end_line(self) -> None:
        """The comments that the author put at the end of the line just copied."""
        if self._has_comment_line():
            while self.has_comment() and not self._starts_line(self._comments[-1]):
                self._comment(hanging=False)

    def last_comments(self) -> None:
        """Those before a closing bracket, or the end of the file."""
        self.end_line()
        while self.has_comment():
            if self._starts_line(self._comments[-1]) and self._has_comment_line():
                self.layout.newline(blank=self._follows_blank(self._comments[-1]))
            self._comment(hanging=False)

    def comments(self, *, hanging: bool = False, keeps_blank: bool = False) -> None:
        """All that come before the next token."""
        while self.has_comment():
            if self._starts_line(self._comments[-1]) and self._has_comment_line():
                self.layout.newline(hanging=hanging)
            if self._comment(hanging) and keeps_blank:
                following = self._comments[-1] if self.has_comment() else self.next.span
                self.layout.newline(blank=self._follows_blank(following))

    def has_comment(self) -> bool:
        token = self._tokens[-1]
        return bool(self._comments) and (self._comments[-1].start < token.span.end or token.type == END)

    def _comment(self, hanging: bool) -> bool:
        """Copies one, and says whether it ended its line."""
        comment = self._comments.pop()
        self.layout.comment(comment.text.rstrip())
        self._end = max(self._end, comment.end)
        following = self._comments[-1].start if self.has_comment() else self._limit()
        ends_line = comment.text.startswith("//") or "\n" in self._text[comment.end : following]
        if ends_line:
            self.layout.newline(hanging=hanging)
        return ends_line

    def _advance(self) -> None:
        token = self._tokens.pop()
        if not self._comments or self._comments[-1].start > token.span.start:
            self._end = token.span.end

    def _limit(self) -> int:
        return len(self._text) + 1 if self.next.type == END else self.next.span.end

    def _has_comment_line(self) -> bool:
        """Whether a line ends between the next comment and the next token."""
        if not self.has_comment():
            return False
        return self.next.type == END or self._text.find("\n", self._comments[-1].end, self.next.span.start) >= 0

    def _starts_line(self, comment: Span) -> bool:
        return not self._end or self._text.find("\n", self._end, comment.start) >= 0

    def _follows_blank(self, span: Span) -> bool:
        gap = self._text[self._end : span.start]
        return gap[len(gap.rstrip()) :].count("\n") > 1
