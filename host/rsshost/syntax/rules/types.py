"""Type annotations."""

from rsshost.syntax import tree
from rsshost.syntax.report import error
from rsshost.syntax.rules.lists import Parts, at_least_one, comma_allowed, comma_refused, word


def on_named_type(parts: Parts) -> tree.Type:
    return tree.NamedType(parts[0].span, word(parts[0]), [])


def on_generic_type(parts: Parts) -> tree.Type:
    name, opening, arguments, closing = parts
    arguments = at_least_one(arguments, "a list of type arguments", opening, closing)
    return tree.NamedType(name.span.to(closing.span), word(name), arguments)


def on_bracket_type(parts: Parts) -> tree.Type:
    opening, items, closing = parts
    span = opening.span.to(closing.span)
    if not items:
        error("invalid-type", "this array type names no element type", span, "write `[int]`, say, or plain `array`")
        return tree.NamedType(span, tree.Word(span, "array"), [])
    return tree.BracketType(span, comma_allowed(items), False)


def on_repeating_type(parts: Parts) -> tree.Type:
    return tree.BracketType(parts[0].span.to(parts[-1].span), parts[1], True)


def on_array_type(parts: Parts) -> tree.Type:
    item, opening, closing = parts
    if isinstance(item, tree.OptionalType):
        error("invalid-type", "`[]` cannot follow `?`", opening.span.to(closing.span), "write `[T?]` for `T?[]`")
    return tree.ArrayType(item.span.to(closing.span), item)


def on_optional_type(parts: Parts) -> tree.Type:
    inner, mark = parts
    if isinstance(inner, tree.OptionalType):
        error("invalid-type", "this type is already optional", mark.span, "remove the second `?`")
    return tree.OptionalType(inner.span.to(mark.span), inner)


def on_function_type(parts: Parts) -> tree.Type:
    keyword, _, parameters, _, _, result = parts
    return tree.FunctionType(keyword.span.to(result.span), comma_refused(parameters, "a list of parameters"), result)
