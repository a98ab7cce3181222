"""Functions, structs and imports."""

from typing import Any

from rsshost.syntax import tree
from rsshost.syntax.report import error
from rsshost.syntax.rules.blocks import valued
from rsshost.syntax.rules.lists import at_least_one, comma_refused, word
from rsshost.syntax.rules.statements import skipped_statement
from rsshost.syntax.tokens import Token


def on_binding(name: Token, _: Token | None, annotation: tree.Type | None) -> tree.Binding:
    return tree.Binding(name.span.to(annotation.span) if annotation else name.span, word(name), annotation)


def on_generics(opening: Token, names: list[Token], closing: Token) -> list[tree.Word]:
    return [word(name) for name in at_least_one(names, "a list of type parameters", opening, closing)]


def on_signature(*parts: Any) -> tree.Fn:
    public, keyword, name, generics, _, parameters, _, _, result = parts
    parameters = comma_refused(parameters, "a list of parameters")
    return tree.Fn((public or keyword).span, word(name), public is not None, generics or [], parameters, result, None)


def _finished(function: tree.Fn, body: tree.Block | None, last: Token | tree.Node) -> tree.Fn:
    function.body, function.span = body, function.span.to(last.span)
    return function


def on_fn(function: tree.Fn, body: tree.Block, end: Token | None) -> tree.Fn:
    return _finished(function, valued(body, "a function"), end or body)


def on_short_fn(function: tree.Fn, _: Token, value: tree.Expr, end: Token) -> tree.Fn:
    return _finished(function, tree.Block(value.span, [], value), end)


def on_host_fn(function: tree.Fn, end: Token) -> tree.Fn:
    return _finished(function, None, end)


def on_struct(*parts: Any) -> tree.Statement:
    keyword, name, generics, _, fields, closing = parts
    span = keyword.span.to(closing.span)
    untyped = [field for field in fields if not field.type]
    for field in untyped:
        error("missing-type", "a struct's field needs a type", field.span, f"write `{field.name.text}: int`, say")
    return skipped_statement(span) if untyped else tree.Struct(span, word(name), generics or [], list(fields))


def on_use(keyword: Token, path: list[Token], *rest: Any) -> tree.Use:
    use = tree.Use(keyword.span.to(rest[-1].span), [word(name) for name in path])
    match rest[:-1]:
        case [Token(text="as"), alias]:
            use.alias = word(alias)
        case [_, Token(text="*")]:
            use.star = True
        case [_, opening, items, closing]:
            use.items = at_least_one(list(items), "a list of imports", opening, closing)
    return use


def on_use_item(name: Token, _: Token | None, alias: Token | None) -> tree.UseItem:
    return tree.UseItem(name.span.to((alias or name).span), word(name), word(alias) if alias else None)
