"""Indexes, slices, fields and the five methods."""

from functools import partial
from typing import Any

from rsshost.syntax import tree
from rsshost.syntax.advice import Known, method_help
from rsshost.syntax.fixes import Fix, append, prepend, quote
from rsshost.syntax.report import error, provisional_error, skip
from rsshost.syntax.rules.lists import comma_refused, word
from rsshost.syntax.tokens import Token

PROPERTIES = ("length", "keys")
METHODS = {"copy": "copy()", "has": "has(key)", "unwrap_or": "unwrap_or(default)"}


def _subject(subject: tree.Expr) -> tree.Expr:
    if type(subject) in (tree.Literal, tree.IfExpr, tree.Match):
        help = Fix(f"write `({quote(subject.span)})`", [prepend(subject.span, "("), append(subject.span, ")")])
        error("needs-parentheses", "this needs parentheses before `.` or `[`", subject.span, help)
    return subject


def _key(name: Token) -> tree.Literal:
    return tree.Literal(name.span, name.text)


def on_index(*parts: Any) -> tree.Expr:
    subject, mark, *_, key, closing = parts
    return tree.Index(subject.span.to(closing.span), _subject(subject), key, mark.text == "?")


def on_slice(*parts: Any) -> tree.Expr:
    subject, _, start, _, end, closing = parts
    return tree.Slice(subject.span.to(closing.span), _subject(subject), start, end)


def on_optional_field(subject: tree.Expr, _mark: Token, _dot: Token, name: Token) -> tree.Expr:
    return tree.Index(subject.span.to(name.span), _subject(subject), _key(name), True)


def on_field(subject: tree.Expr, _: Token, name: Token) -> tree.Expr:
    span = subject.span.to(name.span)
    if name.text in PROPERTIES:
        return tree.Method(span, _subject(subject), word(name))
    field = tree.Index(span, _subject(subject), _key(name))
    if name.text in ("copy", "unwrap_or", "unwrap"):
        # As the target of an assignment, no name is special.
        help = f'write `.{METHODS.get(name.text, METHODS["unwrap_or"])}`, or `["{name.text}"]` for the field'
        provisional_error(field, "reserved-field", f"`.{name.text}` cannot read a field", name.span, help)
    return field


def on_method(*parts: Any) -> tree.Expr:
    subject, _, name, _, arguments, closing = parts
    span = subject.span.to(closing.span)
    arguments = comma_refused(arguments, "a list of arguments")
    if name.text not in METHODS:
        advise = partial(method_help, subject, name.text, arguments, span)
        error("unknown-method", f"there is no method `{name.text}()`", name.span.to(closing.span), advise(Known()))
        return tree.Misuse(skip(span).span, subject, name.span.start, advise)
    if len(arguments) != (name.text != "copy"):
        message = f"`{name.text}` takes {'no arguments' if name.text == 'copy' else 'one argument'}"
        error("method-arguments", message, name.span.to(closing.span), f"write `.{METHODS[name.text]}`")
        return skip(span)
    return tree.Method(span, _subject(subject), word(name), *arguments)
