"""Parsing a file that has syntax errors: each is reported, and the parser goes on as if it had not been there.

A mistake with an evident correction is corrected in the tokens. Any other costs the statement that holds it, though
never the block that follows a broken `fn`, `if` or loop header.
"""

from bisect import bisect_left
from functools import partial
from typing import Any

from rsshost.syntax import braces, mistakes, report, tree
from rsshost.syntax.driver import Driver, allows
from rsshost.syntax.mistakes.place import Place
from rsshost.syntax.scanner import make_up
from rsshost.syntax.tables import State
from rsshost.syntax.tokens import CLOSERS, END, Token, after, opens_block

# These keep recovery linear in the size of the file.
MAX_REFED = 2000  # tokens, after a correction
MAX_REFUSALS = 10 * report.MAX_ERRORS  # those that only echo an error included

_HEADS = {"fn", "pub", "if", "else", "while", "for", "elif", "elsif", "elseif", "loop", "try", "catch", "function"}
_STARTS = {"let", "while", "for", "pub", "use", "struct", "break", "continue"}


class Recovery:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = tokens
        self.driver = Driver()
        self.reported = -1  # The offset of the last token that was refused.
        self.refusals = 0
        self.unbalanced_lines: set[int] = set()  # The lines with a missing or spare brace.

    def run(self) -> list[tree.Statement]:
        at = 0
        try:
            self.tokens = braces.balanced(self.tokens)
            self.unbalanced_lines = {found.span.line for found in report.current.get().errors.values()}
            while at < len(self.tokens):
                # LALR may reduce before it refuses a token, and then no longer knows what else would have fitted.
                states = self.driver.stack.copy()
                at = at + 1 if self.driver.feed([self.tokens[at]]) else self._recover(at, states)
        except report.GiveUp:
            reported = report.current.get()
            reported.is_abandoned, reported.damaged, reported.skipped_words = True, True, None
        return self.driver.values[0] if self.driver.values else []

    def _recover(self, at: int, states: list[State]) -> int:
        """Deals with the token that the parser refused, and returns the place from which to feed it again."""
        token = self.tokens[at]
        self.refusals += 1
        if self.refusals > MAX_REFUSALS:
            raise report.GiveUp
        dropped = self._drop_until("SKIPPED", "SKIPPED_HEAD")
        first = self._place_of(dropped[0], at) if dropped else at
        report.withdraw_from(self.tokens[first].span.start)
        place = Place(self.tokens, at, first, _open_brackets(dropped), partial(allows, states))
        is_news = token.span.start > self.reported and not token.is_made_up
        self.reported = max(self.reported, token.span.start)
        if is_news:
            mistake = mistakes.explain(place)
            may_echo = place.previous.is_made_up or {mistake.span.line, token.span.line} & self.unbalanced_lines
            if not (may_echo and mistake.code in mistakes.VAGUE):
                report.error(mistake.code, mistake.message, mistake.span, mistake.help)
            if mistake.correction and mistake.correction[0].start >= first >= at - MAX_REFED:
                where, replacement = mistake.correction
                self.tokens[where] = replacement
                return first
        return self._skip(place, dropped)

    def _drop_until(self, *wanted: str) -> list[Any]:
        """Takes what is unfinished off the parser's stack, and returns it."""
        dropped = []
        while not any(allows(self.driver.stack, text) for text in wanted):
            self.driver.stack.pop()
            dropped.append(self.driver.values.pop())
        return dropped[::-1]

    def _place_of(self, value: Any, before: int) -> int:
        while isinstance(value, list | tuple):
            value = value[0]
        if isinstance(value, Token):
            return next(at for at in range(before, -1, -1) if self.tokens[at] is value)
        return bisect_left(self.tokens, value.span.start, hi=before, key=lambda token: token.span.end - 1)

    def _skip(self, place: Place, dropped: list[Any]) -> int:
        end, is_head = _statement_end(place)
        last = self.tokens[max(end - 1, place.start)].span
        span = place.first.span.to(last)
        if is_head:
            report.skip(span, declares=mistakes.may_declare(place))
            self.driver.feed([make_up("SKIPPED_HEAD", span)])
            return end
        self._drop_until("SKIPPED")
        equals = next((part for part in dropped[2:4] if isinstance(part, Token) and part.text == "="), None)
        if place.first.text == "let" and equals:
            # The variable survives its value.
            value = report.skip(after(equals.span).to(last)).span
            head = self.tokens[place.start : self._place_of(equals, place.at) + 1]
            self.driver.feed([*head, make_up("INVALID", value), make_up(";", after(value))])
        else:
            report.skip(span, declares=mistakes.may_declare(place))
            self.driver.feed([make_up("SKIPPED", span)])
        if self.tokens[end].type == END and not allows(self.driver.stack, END):
            raise report.GiveUp
        return end


def _open_brackets(values: list[Any]) -> list[Token]:
    opened: list[Token] = []
    for value in values:
        if isinstance(value, Token) and value.text in CLOSERS:
            opened.append(value)
        elif isinstance(value, Token) and value.text in CLOSERS.values() and opened:
            opened.pop()
    return opened


def _statement_end(place: Place) -> tuple[int, bool]:
    """The place after the broken statement; or, with True, that of the block which follows its broken header."""
    tokens, first = place.tokens, place.first
    braces = sum(token.text == "{" for token in place.opened)
    brackets = len(place.opened) - braces
    is_head = first.text in _HEADS
    for at in range(place.at, len(tokens) - 1):
        previous, token = tokens[at - 1], tokens[at]
        if not braces and at > place.start:
            if token.text == "}" or _starts_statement(previous, token, first):
                return at, False
            if token.text == "{" and is_head and opens_block(previous):
                return at, True
        braces += (token.text == "{") - (token.text == "}")
        brackets += (token.text in ("(", "[")) - (token.text in (")", "]"))
        # A `for (a; b; c)` holds semicolons.
        if braces < 0 or (token.text == ";" and not braces and not (first.text == "for" and brackets > 0)):
            return at + 1, False
    return len(tokens) - 1, False


def _starts_statement(previous: Token, token: Token, first: Token) -> bool:
    if not (previous.text == "}" or previous.ends_line(token)):
        return False
    if token.text in _STARTS:
        return True
    return (
        previous.text != ","
        and (token.type == "NAME" or token.text in ("if", "fn", "match"))
        and token.indent <= first.indent
    )
