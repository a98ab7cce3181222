"""Type annotations."""

from typing import Any

from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.limits import MAX_TREE_DEPTH
from rsshost.syntax.report import error, provisional_error, withdraw
from rsshost.syntax.rules.lists import at_least_one, comma_refused, word
from rsshost.syntax.tokens import Token


def on_named_type(name: Token) -> tree.Type:
    return tree.NamedType(name.span, word(name), [])


def on_generic_type(name: Token, opening: Token, arguments: list[tree.Type], closing: Token) -> tree.Type:
    arguments = at_least_one(arguments, "a list of type arguments", opening, closing)
    return tree.NamedType(name.span.to(closing.span), word(name), arguments)


def on_bracket_type(opening: Token, items: list[tree.Type], closing: Token) -> tree.Type:
    span = opening.span.to(closing.span)
    if not items:
        error("invalid-type", "this array type names no element type", span, "write `[int]`, say, or plain `array`")
        return tree.NamedType(span, tree.Word(span, "array"), [])
    return tree.BracketType(span, list(items), False)


def on_repeating_type(*parts: Any) -> tree.Type:
    return tree.BracketType(parts[0].span.to(parts[-1].span), parts[1], True)


def on_array_type(item: tree.Type, opening: Token, closing: Token) -> tree.Type:
    array = tree.ArrayType(item.span.to(closing.span), item)
    if isinstance(item, tree.OptionalType):
        brackets = opening.span.to(closing.span)
        provisional_error(array, "invalid-type", "`[]` cannot follow `?`", brackets, "write `[T?]` for `T?[]`")
    return array


def on_optional_type(inner: tree.Type, mark: Token) -> tree.Type:
    optional = tree.OptionalType(inner.span.to(mark.span), inner)
    if isinstance(inner, tree.OptionalType):
        provisional_error(optional, "invalid-type", "this type is already optional", mark.span, "remove the second `?`")
    return optional


def on_function_type(*parts: Any) -> tree.Type:
    keyword, _, parameters, _, _, result = parts
    # The first `?` ends the result, so any suffixes after it belong to the function type.
    suffixes: list[tree.Type] = []
    own, inner = 0, result
    while isinstance(inner, tree.ArrayType | tree.OptionalType) and len(suffixes) < MAX_TREE_DEPTH:
        if isinstance(inner, tree.OptionalType):
            own, result = len(suffixes), inner
        suffixes.append(inner)
        inner = inner.item if isinstance(inner, tree.ArrayType) else inner.inner
    parameters = comma_refused(parameters, "a list of parameters")
    whole: tree.Type = tree.FunctionType(keyword.span.to(result.span), parameters, result)
    for suffix in reversed(suffixes[:own]):
        withdraw(suffix)
        end = Token("", "", Span(suffix.span.source, suffix.span.end - 1, suffix.span.end))
        whole = on_array_type(whole, end, end) if isinstance(suffix, tree.ArrayType) else on_optional_type(whole, end)
    return whole
