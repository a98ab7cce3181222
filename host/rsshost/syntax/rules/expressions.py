"""Operators, names, calls, collections and closures."""

from typing import Any

from rsshost.syntax import tree
from rsshost.syntax.fixes import quote
from rsshost.syntax.report import error, provisional_error, withdraw
from rsshost.syntax.rules.blocks import leftmost, valued
from rsshost.syntax.rules.lists import at_least_one, comma_refused, word
from rsshost.syntax.rules.literals import MIN_MAGNITUDE
from rsshost.syntax.tokens import Token

_BRANCH = "a branch of an `if` with `=>`"
_LEVELS = ["||", "&&", "== != < <= > >=", "+ -", "* / %"]
PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators.split()}

# Left operands, each with the operator that still waits for its right one; the operators bind ever tighter.
Terms = list[tuple[tree.Expr, str]]


def on_terms(terms: Terms | None, operand: tree.Expr, operator: Token) -> Terms:
    terms = terms or []
    terms.append((_fold(terms, operand, PRECEDENCE[operator.text]), operator.text))
    return terms


def on_binary(terms: Terms, last: tree.Expr) -> tree.Expr:
    return _fold(terms, last, 0)


def _fold(terms: Terms, right: tree.Expr, level: int) -> tree.Expr:
    while terms and PRECEDENCE[terms[-1][1]] >= level:
        left, operator = terms.pop()
        right = tree.Binary(left.span.to(right.span), operator, left, right)
    return right


def on_unary(*parts: Any) -> tree.Expr:
    operator, operand = "&mut" if len(parts) == 3 else parts[0].text, parts[-1]
    span = parts[0].span.to(operand.span)
    literal = operand.value if type(operand) is tree.Literal else None
    if operator == "-" and type(literal) is int and literal == MIN_MAGNITUDE:
        withdraw(operand)
        return tree.Literal(span, -MIN_MAGNITUDE)
    return tree.Unary(span, operator, operand)


def on_invalid(token: Token) -> tree.Expr:
    return tree.Invalid(token.span)


def on_name(token: Token) -> tree.Name:
    return tree.Name(token.span, [tree.Word(token.span, token.text)], [])


def _as_name(part: Token | tree.Name) -> tree.Name:
    return part if isinstance(part, tree.Name) else on_name(part)


def on_segments(first: Token | tree.Name, _: Token, last: Token) -> tree.Name:
    name = _as_name(first)
    name.path.append(word(last))
    name.span = name.span.to(last.span)
    return name


def on_type_arguments(*parts: Any) -> tree.Name:
    first, _, opening, arguments, closing = parts
    name = _as_name(first)
    name.type_arguments = at_least_one(arguments, "a list of type arguments", opening, closing)
    name.span = name.span.to(closing.span)
    return name


def on_path_value(name: tree.Name) -> tree.Expr:
    if len(name.path) == 1:
        return name
    help = f"write `{quote(name.span)}(...)`; to pass it on, wrap it in a closure"
    invalid = tree.Invalid(name.span)
    provisional_error(invalid, "uncalled-path", "a name with `::` can only be called", name.span, help)
    return invalid


def on_call(callee: Token | tree.Name, _: Token, arguments: list[tree.Expr], closing: Token) -> tree.Expr:
    return tree.Call(callee.span.to(closing.span), _as_name(callee), comma_refused(arguments, "a list of arguments"))


def on_group(opening: Token, inner: tree.Expr, closing: Token) -> tree.Expr:
    return tree.Group(opening.span.to(closing.span), inner)


def on_array(opening: Token, items: list[tree.Expr], closing: Token) -> tree.Expr:
    return tree.Array(opening.span.to(closing.span), comma_refused(items, "an array"))


def on_braces(opening: Token, entries: list[tree.Entry], closing: Token) -> tree.Expr:
    span = opening.span.to(closing.span)
    if entries and not any(entry.key for entry in entries):
        return tree.Array(span, [entry.value for entry in entries])
    return tree.Map(span, list(entries))


def on_entry(key: tree.Expr | None, _: Token | None, value: tree.Expr) -> tree.Entry:
    if key is None:
        if isinstance(first := leftmost(value), tree.Call | tree.Name) and _has_colons(first):
            help = "put it in parentheses, or for an array, write `[ ]`"
            error("needs-parentheses", "in braces, a name before `::` reads as a key", first.span, help)
        return tree.Entry(value.span, None, value)
    return tree.Entry(key.span.to(value.span), _key(key), value)


def _has_colons(expr: tree.Call | tree.Name) -> bool:
    name = expr.callee if isinstance(expr, tree.Call) else expr
    return len(name.path) > 1 or bool(name.type_arguments)


def _key(key: tree.Expr) -> tree.Expr:
    if type(key) is tree.Name and not key.type_arguments:
        return tree.Literal(key.span, key.path[0].text)
    if isinstance(key, tree.Literal | tree.Invalid) and not key.span.text.startswith("-"):
        return key
    if type(key) is tree.Array and len(key.items) == 1 and key.span.text.startswith("["):
        return key.items[0]
    help = f"write `[{quote(key.span)}]` to compute the key, or put it in quotes"
    return error("invalid-key", "a key is a name, a literal or an expression in `[ ]`", key.span, help)


def on_value_branch(keyword: Token, condition: tree.Expr, _: Token, body: tree.Block) -> tree.Branch:
    return tree.Branch(keyword.span.to(body.span), condition, valued(body, _BRANCH))


def on_if_expr(branches: list[tree.Branch], _else: Token, _arrow: Token, otherwise: tree.Block) -> tree.Expr:
    return tree.IfExpr(branches[0].span.to(otherwise.span), branches, valued(otherwise, _BRANCH))


def on_closure(*parts: Any) -> tree.Expr:
    parameters = comma_refused(parts[1], "a list of parameters") if len(parts) == 4 else []
    for parameter in parameters:
        if parameter.type:
            help = "annotate its variable instead: `let f: fn(int) -> int = |n| ...;`"
            error("typed-closure", "a closure's parameters take no types", parameter.type.span, help)
            break
    return tree.Closure(parts[0].span.to(parts[-1].span), parameters, parts[-1])
