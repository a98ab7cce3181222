"""Indexes, slices, fields and the five methods."""

from rsshost.syntax import tree
from rsshost.syntax.report import doubt, error, lose, quoted
from rsshost.syntax.rules.lists import Parts, comma_refused, word
from rsshost.syntax.tokens import Token

PROPERTIES = ("length", "keys")
METHODS = {"copy": "copy()", "has": "has(key)", "unwrap_or": "unwrap_or(default)"}

# What RSS has for the methods of other languages. `{0}` is the subject, and `{1}` the first argument.
_INSTEAD = {
    name: fix
    for names, fix in {
        "push append add push_back": "write `{0}[{0}.length] = {1};`",
        "len length size count": "write `{0}.length`",
        "keys": "write `{0}.keys`",
        "is_empty isEmpty": "write `{0}.length == 0`",
        "unwrap expect": "write `{0}.unwrap_or(default)`",
        "clone to_owned": "write `{0}.copy()`",
        "get": "write `{0}[{1}]`, or `{0}?.[{1}]` to get null when it is absent",
        "insert set put": "write `{0}[{1}] = value;`",
        "remove delete": "write `{0}[{1}] = null;` to remove a map's key",
        "pop": "write `{0} = {0}[:-1];`",
        "contains_key containsKey hasOwnProperty": "write `{0}.has({1})`",
        "contains includes": "write `string_contains({0}, {1})` for a string, or `{0}.has({1})` for a map's key",
        "split": "write `string_split_literal({0}, {1})`",
        "replace": "write `string_replace_literal({0}, {1}, with)`",
        "lower to_lowercase toLowerCase": "write `string_lower_ascii({0})`",
        "is_some": "write `{0} != null`",
        "is_none": "write `{0} == null`",
        "to_string toString": 'write `"" + {0}` for a number',
        "slice substring": "write `{0}[start:end]`",
        "iter items entries values": "loop with `for (key, value) in &{0}`, or over an array, `for i in 0..{0}.length`",
    }.items()
    for name in names.split()
}


def _subject(subject: tree.Expr) -> tree.Expr:
    if type(subject) in (tree.Literal, tree.IfExpr, tree.Match):
        help = f"write `({quoted(subject.span)})`"
        error("needs-parentheses", "this needs parentheses before `.` or `[`", subject.span, help)
    return subject


def _key(name: Token) -> tree.Literal:
    return tree.Literal(name.span, name.text)


def on_index(parts: Parts) -> tree.Expr:
    subject, _, key, closing = parts
    return tree.Index(subject.span.to(closing.span), _subject(subject), key)


def on_slice(parts: Parts) -> tree.Expr:
    subject, _, start, _, end, closing = parts
    return tree.Slice(subject.span.to(closing.span), _subject(subject), start, end)


def on_optional_index(parts: Parts) -> tree.Expr:
    subject, _, _, _, key, closing = parts
    return tree.Index(subject.span.to(closing.span), _subject(subject), key, True)


def on_optional_field(parts: Parts) -> tree.Expr:
    subject, _, _, name = parts
    return tree.Index(subject.span.to(name.span), _subject(subject), _key(name), True)


def on_field(parts: Parts) -> tree.Expr:
    subject, _, name = parts
    span = subject.span.to(name.span)
    if name.text in PROPERTIES:
        return tree.Method(span, _subject(subject), word(name))
    field = tree.Index(span, _subject(subject), _key(name))
    if name.text in ("copy", "unwrap_or", "unwrap"):
        # As the target of an assignment, no name is special.
        help = f'write `.{METHODS.get(name.text, METHODS["unwrap_or"])}`, or `["{name.text}"]` for the field'
        doubt(field, "reserved-field", f"`.{name.text}` cannot read a field", name.span, help)
    return field


def on_method(parts: Parts) -> tree.Expr:
    subject, _, name, _, arguments, closing = parts
    span = subject.span.to(closing.span)
    arguments = comma_refused(arguments, "a list of arguments")
    if name.text not in METHODS:
        first = quoted(arguments[0].span) if arguments else "..."
        help = _INSTEAD.get(name.text, "call a function as `{2}({0})`; a module's functions follow `::`")
        help = help.format(quoted(subject.span, "value"), first, name.text)
        error("unknown-method", f"there is no method `{name.text}()`", name.span.to(closing.span), help)
    elif len(arguments) != (name.text != "copy"):
        message = f"`{name.text}` takes {'no arguments' if name.text == 'copy' else 'one argument'}"
        error("method-arguments", message, name.span.to(closing.span), f"write `.{METHODS[name.text]}`")
    else:
        return tree.Method(span, _subject(subject), word(name), *arguments)
    return lose(span)
