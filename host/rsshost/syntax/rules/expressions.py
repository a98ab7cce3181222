"""Operators, names, calls, collections and closures."""

from rsshost.syntax import tree
from rsshost.syntax.fixes import quote
from rsshost.syntax.report import error, provisional_error, withdraw
from rsshost.syntax.rules.blocks import leftmost, valued
from rsshost.syntax.rules.lists import Parts, at_least_one, comma_refused, word
from rsshost.syntax.rules.literals import MIN_MAGNITUDE
from rsshost.syntax.tokens import Token

_BRANCH = "a branch of an `if` with `=>`"
_LEVELS = ["||", "&&", "== != < <= > >=", "+ -", "* / %"]
PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators.split()}

# Left operands, each with the operator that still waits for its right one; the operators bind ever tighter.
Terms = list[tuple[tree.Expr, str]]


def on_terms(parts: Parts) -> Terms:
    terms: Terms = parts[0] or []
    operator = parts[2].text
    terms.append((_fold(terms, parts[1], PRECEDENCE[operator]), operator))
    return terms


def on_binary(parts: Parts) -> tree.Expr:
    return _fold(parts[0], parts[1], 0)


def _fold(terms: Terms, right: tree.Expr, level: int) -> tree.Expr:
    while terms and PRECEDENCE[terms[-1][1]] >= level:
        left, operator = terms.pop()
        right = tree.Binary(left.span.to(right.span), operator, left, right)
    return right


def on_unary(parts: Parts) -> tree.Expr:
    operator, operand = "&mut" if len(parts) == 3 else parts[0].text, parts[-1]
    span = parts[0].span.to(operand.span)
    literal = operand.value if type(operand) is tree.Literal else None
    if operator == "-" and type(literal) is int and literal == MIN_MAGNITUDE:
        withdraw(operand)
        return tree.Literal(span, -MIN_MAGNITUDE)
    return tree.Unary(span, operator, operand)


def on_invalid(parts: Parts) -> tree.Expr:
    return tree.Invalid(parts[0].span)


def on_name(parts: Parts) -> tree.Name:
    token = parts[0]
    return tree.Name(token.span, [tree.Word(token.span, token.text)], [])


def _as_name(part: Token | tree.Name) -> tree.Name:
    return part if isinstance(part, tree.Name) else on_name([part])


def on_segments(parts: Parts) -> tree.Name:
    name = _as_name(parts[0])
    name.path.append(word(parts[2]))
    name.span = name.span.to(parts[2].span)
    return name


def on_type_arguments(parts: Parts) -> tree.Name:
    first, _, opening, arguments, closing = parts
    name = _as_name(first)
    name.type_arguments = at_least_one(arguments, "a list of type arguments", opening, closing)
    name.span = name.span.to(closing.span)
    return name


def on_path_value(parts: Parts) -> tree.Expr:
    name: tree.Name = parts[0]
    if len(name.path) == 1:
        return name
    help = f"write `{quote(name.span)}(...)`; to pass it on, wrap it in a closure"
    invalid = tree.Invalid(name.span)
    provisional_error(invalid, "uncalled-path", "a name with `::` can only be called", name.span, help)
    return invalid


def on_call(parts: Parts) -> tree.Expr:
    callee, _, arguments, closing = parts
    return tree.Call(callee.span.to(closing.span), _as_name(callee), comma_refused(arguments, "a list of arguments"))


def on_group(parts: Parts) -> tree.Expr:
    return tree.Group(parts[0].span.to(parts[2].span), parts[1])


def on_array(parts: Parts) -> tree.Expr:
    return tree.Array(parts[0].span.to(parts[2].span), comma_refused(parts[1], "an array"))


def on_braces(parts: Parts) -> tree.Expr:
    opening, entries, closing = parts
    span = opening.span.to(closing.span)
    if entries and not any(entry.key for entry in entries):
        return tree.Array(span, [entry.value for entry in entries])
    return tree.Map(span, list(entries))


def on_entry(parts: Parts) -> tree.Entry:
    key, _, value = parts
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


def on_value_branch(parts: Parts) -> tree.Branch:
    keyword, condition, _, body = parts
    return tree.Branch(keyword.span.to(body.span), condition, valued(body, _BRANCH))


def on_if_expr(parts: Parts) -> tree.Expr:
    branches, _, _, otherwise = parts
    return tree.IfExpr(branches[0].span.to(otherwise.span), branches, valued(otherwise, _BRANCH))


def on_closure(parts: Parts) -> tree.Expr:
    parameters = comma_refused(parts[1], "a list of parameters") if len(parts) == 4 else []
    for parameter in parameters:
        if parameter.type:
            help = "annotate its variable instead: `let f: fn(int) -> int = |n| ...;`"
            error("typed-closure", "a closure's parameters take no types", parameter.type.span, help)
            break
    return tree.Closure(parts[0].span.to(parts[-1].span), parameters, parts[-1])
