"""Operators of other languages."""

import re

from rsshost.syntax.fixes import Fix, Help, append, prepend, quote, replace
from rsshost.syntax.mistakes.place import Mistake, Place

_WORDS = {"and": "&&", "or": "||"}
_BITS = "RSS has no bit operators"

# An operator of two marks, and what to write for it. `{}` is the name before it.
_DOUBLED = {
    **{f"{mark}=": ("compound-assignment", f"write `{{0}} = {{0}} {mark} ...;`") for mark in "-*/%"},
    **{mark: ("compound-assignment", f"write `{{0}} = {{0}} {mark[:2]} ...;`") for mark in ("||=", "&&=")},
    "++": ("no-increment", "write `{0} += 1;`"),
    "--": ("no-increment", "write `{0} = {0} - 1;`"),
    "===": ("unknown-operator", "write `==`, which never converts types"),
    "!==": ("unknown-operator", "write `!=`, which never converts types"),
    "<>": ("unknown-operator", "write `!=`"),
    "=<": ("unknown-operator", "write `<=`"),
    ":=": ("unknown-operator", "write `let {0} = ...;`"),
    "**": ("unknown-operator", "write `math::powi(a, b)` or `math::powf(a, b)`, after `use math;`"),
    "??": ("unknown-operator", "write `{0}.unwrap_or(default)`"),
    "<<": ("unknown-operator", f"{_BITS}; multiply by a power of two"),
    ">>": ("unknown-operator", f"{_BITS}; divide by a power of two"),
}


def operator_word(place: Place) -> Mistake | None:
    token, previous = place.token, place.previous
    if token.text in _WORDS and place.allows("&&"):
        mark = _WORDS[token.text]
        return place.fixing(_word(place, 0, f"write `{mark}`"), 0, 1, mark)
    if previous.text == "not" and place[-2].text != "." and not previous.ends_line(token):
        return place.replacing(_word(place, -1, "write `!`, with a comparison in parentheses"), -1, 0, "!")
    if not place.allows("==") or previous.ends_line(token):
        return None
    if token.text == "in" or (token.text, place[1].text) == ("not", "in"):
        help = "write `map.has(key)`, `string_contains(text, part)`, or `arrays::contains::<T>(items, value)`"
        return _word(place, token.text == "not", f"{help} after `use std::arrays;`")
    if token.text in ("is", "instanceof"):
        return _word(place, 0, 'write `==` or `!=`; to test a type, `type(value) == "int"`')
    if token.text == "as":
        return Mistake("no-cast", "RSS has no casts", token.span, _cast_help(place))
    return None


def _cast_help(place: Place) -> str:
    """An annotation converts nothing, so it serves only for the types that no value is converted to."""
    start = -1
    while place[start - 1].text == "." and place[start - 2].type == "NAME":
        start -= 2
    is_plain = place.previous.type in ("NAME", "NUMBER") and place[start - 1].text != "."
    value, wanted = quote(place[start].span.to(place.previous.span)) if is_plain else "...", place[1].text
    if re.fullmatch(r"int|[iu](\d+|size)", wanted):
        parsed = f"numbers::parse_int({value}).unwrap_or(default)"
        return f"after `use std::numbers;`, write `numbers::to_int({value})` for a number, or `{parsed}` for a string"
    if wanted in ("float", "f32", "f64"):
        return f"write `numbers::to_float({value})`, after `use std::numbers;`"
    if wanted in ("string", "String", "str"):
        return f'join it to a literal: `"" + {value}`'
    return f"give it a type first: `let value: {wanted if wanted.isalpha() else 'T'} = {value}.copy();`"


def _word(place: Place, distance: int, help: str) -> Mistake:
    return Mistake("unknown-operator", f"`{place[distance].text}` is not an operator", place[distance].span, help)


def doubled_mark(place: Place) -> Mistake | None:
    # The parser may refuse the second mark, or the first, or what follows `--`.
    for distance in (-1, 0, -2):
        left, right = place[distance], place[distance + 1]
        operator = left.text + right.text
        if operator in _DOUBLED and left.touches(right) and (distance > -2 or operator == "--"):
            code, help = _DOUBLED[operator]
            before = place[distance - 1]
            name = before if before.type == "NAME" else place[distance + 2]
            is_plain = name.type == "NAME" and (name is not before or place[distance - 2].text != ".")
            help = help.format(name.text if is_plain else "x")
            span = left.span.to(right.span)
            advice: Help = help
            if operator in ("===", "!==", "<>"):
                advice = Fix(help, [replace(span, "==" if operator == "===" else "!=")])
            elif code in ("compound-assignment", "no-increment"):
                advice = _spelled_out(place, distance, operator) or help
            mistake = Mistake(code, f"RSS has no `{operator}`", span, advice)
            return place.replacing(mistake, 0, 1) if operator in ("===", "!==") else mistake
    return None


def _spelled_out(place: Place, distance: int, operator: str) -> Fix | None:
    """For a statement such as `n -= 1;` or `m.count++;`, with the operator at this distance."""
    target, end = place.first.span.to(place[distance - 1].span), place.statement_end()
    if not re.fullmatch(r"\w+(\.\w+|\[(\w+|\"\w*\")\])?", target.text):
        return None
    span, name = place[distance].span.to(place[distance + 1].span), target.text
    if operator in ("++", "--"):
        step = "+= 1" if operator == "++" and name.isidentifier() else f"= {name} {operator[0]} 1"
        is_whole = place[distance + 2].text == ";"
        return Fix(f"write `{name} {step};`", [replace(target.to(span), f"{name} {step}")]) if is_whole else None
    if end is None or end < distance + 3:
        return None
    value = place[distance + 2].span.to(place[end - 1].span)
    is_grouped = not re.fullmatch(r"[\w.]+", value.text)
    edits = [replace(span, f"= {name} {operator[:-1]}"), *[prepend(value, "("), append(value, ")")] * is_grouped]
    shown = f"({quote(value)})" if is_grouped else quote(value)
    return Fix(f"write `{name} = {name} {operator[:-1]} {shown};`", edits)


def foreign_operator(place: Place) -> Mistake | None:
    token, previous = place.token, place.previous
    follows_value = place.allows("*") and place.allows("==") and not previous.ends_line(token)
    if token.text in ("^", "~") or (token.text in ("&", "|") and follows_value):
        help = f"for bools, write `{token.text * 2}`" if token.text in ("&", "|") else None
        return Mistake("unknown-operator", _BITS, token.span, help)
    if token.text == "!" and previous.type == "NAME" and previous.touches(token) and place[1].text in ("(", "["):
        fixes = {"vec": "write `[a, b]`", "format": "join strings with `+`", "panic": "write `assert(false);`"}
        help = fixes.get(previous.text, f"write `{previous.text}(...)`")
        mistake = Mistake("no-macros", "RSS has no macros", previous.span.to(token.span), help)
        return place.fixing(mistake, 0, 1) if previous.text in ("print", "println", "assert") else mistake
    if previous.text == "?" and place.allows(".") and not place.allows("["):
        help = "write `if condition => { a } else => { b }` to choose, or `?.` to read what may be absent"
        return Mistake("unknown-operator", "`?` is not an operator", previous.span, help)
    if token.text == "=" and follows_value:
        mistake = Mistake("assignment-as-value", "an assignment gives no value", token.span, "to compare, write `==`")
        return place.fixing(mistake, 0, 1, "==", is_certain=False) if place.first.text in ("if", "while") else mistake
    if token.text in ("..", "..="):
        help = "a slice is `[start:end]`" if place.opened and place.opened[-1].text == "[" else "write `for i in a..b`"
        return Mistake("misplaced-range", "a range exists only in a `for`", token.span, help)
    return None
