"""Lists, most of which have commas between their items."""

from typing import Any

from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, replace
from rsshost.syntax.report import error
from rsshost.syntax.tokens import Token


class WithComma(list[Any]):
    """A list that ended in `comma`."""

    comma: Token


def on_none() -> list[Any]:
    return []


def on_first(item: Any) -> list[Any]:
    return [item]


def on_next(items: list[Any], *rest: Any) -> list[Any]:
    items.append(rest[-1])
    return items


def on_trailing_comma(items: list[Any], comma: Token) -> WithComma:
    items = WithComma(items)
    items.comma = comma
    return items


def comma_refused(items: list[Any], what: str) -> list[Any]:
    if type(items) is not WithComma:
        return items
    help = Fix("remove the comma", [replace(items.comma.span, "")])
    error("trailing-comma", f"{what} cannot end in a comma", items.comma.span, help)
    return list(items)


def at_least_one(items: list[Any], what: str, opening: Token, closing: Token) -> list[Any]:
    if not items:
        error("empty-list", f"{what} cannot be empty", opening.span.to(closing.span))
    return comma_refused(items, what)


def word(token: Token) -> tree.Word:
    return tree.Word(token.span, token.text)
