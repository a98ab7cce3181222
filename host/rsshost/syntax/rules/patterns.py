"""`match` and its patterns."""

from typing import Any

from rsshost.runtime.source import Span
from rsshost.syntax import later, tree
from rsshost.syntax.report import error, skip
from rsshost.syntax.rules.lists import word
from rsshost.syntax.rules.literals import on_literal
from rsshost.syntax.tokens import Token

KINDS = ("int", "float", "number", "bool", "string", "bytes", "array", "map")

_KIND_OF = {spelling: kind for kind in KINDS for spelling in (kind, kind.capitalize())}
_USE_IF = "test it with `if condition => { ... } else => { ... }`"


class _Wrong(tree.Pattern):
    """A pattern that has been reported. It never reaches the tree."""


def on_match(keyword: Token, subject: tree.Expr, _: Token, arms: list[tree.Arm], closing: Token) -> tree.Expr:
    span = keyword.span.to(closing.span)
    if any(isinstance(arm.pattern, _Wrong) for arm in arms):
        return skip(span)
    wildcard = next((at for at, arm in enumerate(arms) if isinstance(arm.pattern, tree.Wildcard)), None)
    if wildcard is None:
        ends_in_none = arms and isinstance(arms[-1].pattern, tree.NonePattern)
        advice = "write `_` in place of `None`" if ends_in_none else "add `_ => value` as the last arm"
        error("missing-wildcard", "a `match` must end with a `_` arm", keyword.span, advice)
        arms = [*arms, tree.Arm(closing.span, tree.Wildcard(closing.span), tree.Invalid(closing.span))]
    elif wildcard < len(arms) - 1:
        pattern = arms[wildcard + 1].pattern
        error("arm-after-wildcard", "no arm can follow `_`", pattern.span, "move the `_` arm to the end")
        arms = arms[: wildcard + 1]
    return tree.Match(span, subject, list(arms))


def on_arm(pattern: tree.Pattern, _: Token, value: tree.Expr) -> tree.Arm:
    return tree.Arm(pattern.span.to(value.span), pattern, value)


def on_group_pattern(opening: Token, pattern: tree.Pattern, closing: Token) -> tree.Pattern:
    pattern.span = opening.span.to(closing.span)
    return pattern


def on_compound_pattern(left: tree.Pattern, operator: Token, right: tree.Pattern) -> tree.Pattern:
    if not isinstance(left, _Wrong):
        if operator.text.startswith("|"):
            _wrong("a pattern cannot have alternatives", operator.span, "give each value an arm of its own")
        else:
            _wrong("a pattern cannot be a range", operator.span, _USE_IF)
    return _Wrong(left.span.to(right.span))


def on_literal_pattern(minus: Token | None, token: Token) -> tree.Pattern:
    if minus:
        return _wrong("a pattern cannot be negative", minus.span.to(token.span), _USE_IF)
    literal = on_literal(token)
    if not isinstance(literal, tree.Literal):
        return _Wrong(token.span)
    if isinstance(literal.value, bool | float):
        return _wrong(f"a pattern cannot be a {type(literal.value).__name__}", token.span, _USE_IF)
    return tree.LiteralPattern(token.span, literal.value)


def on_named_pattern(*parts: Any) -> tree.Pattern:
    prefix, _, name, _, inner, closing = parts
    span = (prefix or name).span.to((closing or name).span)
    spelling = f"{prefix.text}::{name.text}".removeprefix("Option::") if prefix else name.text
    if span.text == "_":
        return tree.Wildcard(span)
    if spelling == "None" and not inner:
        return tree.NonePattern(span)
    if spelling.removeprefix("Result::") in ("Ok", "Err"):
        error("later-rustscript", later.message(name.text), span, later.RESULT)
        return _Wrong(span)
    if spelling != "Some":
        help = "a pattern is an int, a string, bytes, `null`, `None`, `Some(name)` or `_`, which fits anything"
        return _wrong(f"`{name.text}` is not a pattern", span, help)
    if not inner or inner.type != "NAME" or inner.text == "_":
        return _wrong("`Some` takes a name or a type", span, "write `Some(value)`, or `Some(int)` to test the type")
    if inner.text in _KIND_OF:
        return tree.KindPattern(span, _KIND_OF[inner.text])
    return tree.SomePattern(span, tree.Binding(inner.span, word(inner)))


def _wrong(message: str, span: Span, help: str) -> _Wrong:
    error("invalid-pattern", message, span, help)
    return _Wrong(span)
