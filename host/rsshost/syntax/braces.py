"""Finds a missing or spare brace by the layout. The parser would notice only far on, after false errors."""

from itertools import pairwise

from attrs import Factory, define

from rsshost.syntax.report import error
from rsshost.syntax.scanner import make_up
from rsshost.syntax.tokens import END, Token, after, opens_block


@define
class _Opener:
    place: int
    indent: int  # that of its statement
    ends_line: bool
    line_indent: int


@define
class _Balancer:
    surplus: int  # of `{` over `}`, and still to be accounted for
    is_indented: bool
    kept: list[Token] = Factory(list)
    opened: list[_Opener] = Factory(list)
    line_ends: dict[int, int] = Factory(dict)  # The place after the last line of each indent.
    line_start: int = 0
    indent: int = 0
    statement_indent: int = 0

    def take(self, token: Token, following: Token) -> None:
        previous = self.kept[-1] if self.kept else None
        starts_line = not previous or previous.ends_line(token)
        if starts_line:
            self.start_line(token)
        if token.text == "else" and previous and self.kept[-1].text != "}" and self.surplus > 0 and self.opened:
            self.close()
        if not previous or self.kept[-1].text in (";", "{", "}"):
            self.statement_indent = self.indent
        if token.text == "{":
            indent = min(self.indent, self.statement_indent)
            self.opened.append(_Opener(len(self.kept), indent, token.ends_line(following), self.indent))
        elif token.text == "}" and self.is_spare(starts_line):
            self.surplus += 1
            if not self.open(token, starts_line):
                return
        elif token.text == "}" and self.opened:
            self.opened.pop()
        self.kept.append(token)

    def start_line(self, token: Token) -> None:
        self.line_ends[self.indent] = len(self.kept)
        self.indent = -1 if token.type == END else token.indent
        outdent = self.indent + (token.text == "}") - (token.text == "else")
        if self.is_indented or token.type == END or token.text in ("pub", "fn", "struct"):
            while self.surplus > 0 and self.opened and outdent <= self.opened[-1].indent:
                self.close()
        self.line_start = len(self.kept)

    def is_spare(self, starts_line: bool) -> bool:
        if self.surplus >= 0 or not self.opened:
            return self.surplus < 0
        return self.indent > self.opened[-1].line_indent and (starts_line or self.opened[-1].ends_line)

    def close(self) -> None:
        kept, opener = self.kept, self.opened.pop().place
        error("unclosed-bracket", "this `{` is never closed", kept[opener].span, "add `}`")
        is_block = opener > 0 and (opens_block(kept[opener - 1]) or kept[opener - 1].text in ("=>", "else"))
        is_inline = not kept[opener].ends_line(kept[-1])
        # Before the `;` or `,` of whatever holds the braces.
        is_held = (is_inline and kept[-1].text == ",") or (kept[-1].text == ";" and not is_block)
        place = len(kept) - is_held
        kept.insert(place, make_up("}", after(kept[place - 1].span)))
        self.surplus -= 1

    def open(self, closer: Token, starts_line: bool) -> bool:
        """Puts in the `{` that the closer lacks, if it is evident where."""
        if starts_line:
            place = self.line_ends.get(self.indent, 0)
        else:
            line = range(len(self.kept) - 1, self.line_start, -1)
            place = next((at for at in line if self.kept[at - 1].text == "=>" and self.kept[at].text != "{"), 0)
        if place and self.kept[place - 1].text not in (";", "{", "}", ","):
            span = after(self.kept[place - 1].span)
            error("missing-brace", "expected `{`", span, f"add `{{` for the `}}` on line {closer.span.line}")
            self.kept.insert(place, make_up("{", span))
            return True
        error("unmatched-bracket", "this `}` closes nothing", closer.span, "remove it, or add the `{` that it lacks")
        return False


def balanced(tokens: list[Token]) -> list[Token]:
    """The tokens, with as many braces put in or left out as the layout accounts for."""
    surplus = sum((token.text == "{") - (token.text == "}") for token in tokens)
    if not surplus:
        return tokens
    balancer = _Balancer(surplus, any(line[:1] in (" ", "\t") for line in tokens[0].span.source.lines))
    for token, following in pairwise([*tokens, tokens[-1]]):
        balancer.take(token, following)
    return balancer.kept
