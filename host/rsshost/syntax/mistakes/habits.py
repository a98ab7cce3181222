"""Statements and expressions as other languages write them."""

from attrs import evolve

from rsshost.syntax import later
from rsshost.syntax.fixes import Edit, Fix, write
from rsshost.syntax.mistakes.place import MAX_LOOK_AHEAD, Mistake, Place
from rsshost.syntax.rules.blocks import IF_VALUE
from rsshost.syntax.rules.patterns import KINDS
from rsshost.syntax.tokens import Token

_RETURN = "a function's value is its last expression; to choose one, write `if condition => { a } else => { b }`"

# A word that starts a statement elsewhere: the code, the fix, and the tokens that mean the same here.
_STATEMENT_WORDS = {
    word: entry
    for words, entry in {
        "return": ("no-return", _RETURN, ""),
        "const val static": ("foreign-keyword", "write `let`", "let"),
        "var local": ("foreign-keyword", "write `let mut`, or `let` if it never changes", "let mut"),
        "function func fun": ("foreign-keyword", "write `fn`", "fn"),
        "def": ("foreign-keyword", "write `fn name(a: int) -> int { ... }`", ""),
        "export public": ("foreign-keyword", "write `pub fn`", "pub"),
        "elif elsif elseif": ("foreign-keyword", "write `else if`", ""),
        "loop": ("foreign-keyword", "write `while true`", "while true"),
        "import from include mod": ("foreign-keyword", "write `use name;`, which loads name.rss", ""),
        "switch": ("foreign-keyword", "write `match value { 1 => a, _ => b }`", ""),
        "class enum impl trait interface": ("foreign-keyword", "use a `struct` for data, and functions", ""),
        "try catch throw raise": ("foreign-keyword", "a failure cannot be caught; give an error as a value", ""),
    }.items()
    for word in words.split()
}
_NEW_NAME_WORDS = ("let", "let mut", "fn")


def may_declare(place: Place) -> bool:
    """Whether the broken statement looks like a declaration in some language."""
    first, second = place.first, place[place.start - place.at + 1]
    is_action = first.text in ("return", "throw", "raise", "elif", "elsif", "elseif", "switch")
    return first.type == "NAME" and not is_action and (second.type == "NAME" or second.text in (":", "fn"))


def statement_word(place: Place) -> Mistake | None:
    distance = -1 if place.previous.text == "return" and place[-2].text != "." else place.start - place.at
    word, second = place[distance], place[distance + 1]
    if not distance or word.type != "NAME" or second.text in ("=", "+=", "."):
        return None
    if word.text in _STATEMENT_WORDS:
        code, help, meaning = _STATEMENT_WORDS[word.text]
        if meaning in _NEW_NAME_WORDS and second.type != "NAME":
            return None
        mistake = Mistake(code, f"RSS has no `{word.text}`", word.span, help)
        if word.text == "return" and _ends_function(place, distance):
            return evolve(mistake, help=Fix(f"drop it: {help}", [Edit(word.span.start, second.span.start, "")]))
        if word.text.startswith("el"):
            return evolve(mistake, help=write(word.span, "else if"))
        return place.fixing(mistake, distance, distance + 1, *meaning.split()) if meaning else mistake
    if word.text in KINDS and second.type == "NAME" and distance == -1:
        help = f"write `let {second.text}: {word.text} = ...;`"
        return Mistake("type-first", "a type follows its name", word.span, help)
    return None


def _ends_function(place: Place, distance: int) -> bool:
    """Whether the statement that starts at this distance has a value, and is the last of a function's own."""
    end = place.statement_end()
    if end is None or place[end + 1].text != "}" or place[distance - 1].text not in (";", "{", "}"):
        return False
    depth = 0
    for back in range(distance - 1, max(-place.at, -MAX_LOOK_AHEAD) - 1, -1):
        if depth < 0 and place[back].text in ("fn", ";", "{", "}"):
            return place[back].text == "fn"
        depth += (place[back].text == "}") - (place[back].text == "{")
    return False


def later_form(place: Place) -> Mistake | None:
    token, previous = place.token, place.previous
    start = -1 if token.text == ")" else 0  # The parser refuses the `(` of a type, and the `)` of a value.
    is_unit = (place[start].text, place[start + 1].text) == ("(", ")") and place[start + 2].text != "=>"
    if is_unit and place.allows("null"):
        span = place[start].span.to(place[start + 1].span)
        return place.fixing(
            Mistake("later-rustscript", later.message("()"), span, later.UNIT), start, start + 2, "null"
        )
    if previous.text == "?" and place.allows(".") and not place.allows("[") and not _starts_choice(place):
        return place.replacing(Mistake("later-rustscript", later.message("?"), previous.span, later.QUESTION), -1, 0)
    if (place[-3].text, place[-2].text) == ("resource", "<") and token.text in (".", "::"):
        return Mistake("later-rustscript", later.message("resource<..>"), place[-3].span, later.RESOURCE)
    return None


def _starts_choice(place: Place) -> bool:
    """Whether the `?` before the refused token is that of `a ? b : c`."""
    is_attached = place[-2].touches(place.previous)
    return not is_attached or place.token.type in ("NAME", "NUMBER", "STRING") or place.token.text in ("true", "false")


def literal_form(place: Place) -> Mistake | None:
    token, previous = place.token, place.previous
    if previous.type == "NAME" and token.type == "STRING" and previous.touches(token):
        fixes = {"b": 'write `b"..."`, with double quotes', "r": r"write `\\` for each backslash"}
        help = fixes.get(previous.text, 'join the parts with `+`, as in `"n=" + n`')
        mistake = Mistake("string-prefix", f"this string cannot have the prefix `{previous.text}`", previous.span, help)
        return place.replacing(mistake, -1, 1, "INVALID")
    if token.text == "." and place[1].type == "NUMBER":
        return _float(place, 0, f"0.{place[1].text}")
    if previous.text == "." and place[-2].type == "NUMBER":
        return _float(place, -2, f"{place[-2].text}.0")
    if previous.text == "." and token.type == "NUMBER":
        return Mistake("numeric-field", "a number cannot follow `.`", token.span, f"write `[{token.text}]`")
    return None


def _float(place: Place, start: int, fixed: str) -> Mistake:
    span = place[start].span.to(place[start + 1].span)
    # As opposed to `2.max(n)`, `pair.0` or `1.2.3`.
    is_whole = place[start + 2].type != "NAME" and place[start - 1].type not in ("NAME", "NUMBER")
    is_whole &= fixed.replace(".", "", 1).isdecimal() and place[start - 1].text not in (")", "]", "}")
    help = write(span, fixed, is_certain=is_whole)
    mistake = Mistake("invalid-number", "a float has digits on both sides of its `.`", span, help)
    return place.replacing(mistake, start, start + 2, "INVALID")


def declaration_form(place: Place) -> Mistake | None:
    token, previous, first = place.token, place.previous, place.first
    in_header = first.text in ("fn", "pub")
    if previous.text == "pub" and place[1].text == "(":
        return place.replacing(Mistake("unexpected-token", "expected `fn`", token.span, "write `pub fn`"), 0, 0, "fn")
    if previous.text == "pub":
        mistake = Mistake("misplaced-pub", "only a `fn` can be `pub`", previous.span, "remove `pub`")
        return place.fixing(mistake, -1, 0)
    if previous.text == "mut" and previous.type == "NAME" and token.type == "NAME":
        help = "remove `mut`: a parameter can always be assigned" if place.opened else "write `let mut`"
        mistake = Mistake("misplaced-mut", "`mut` follows only `let`, `for` or `&`", previous.span, help)
        return place.fixing(mistake, -1, 0, *() if place.opened else ("let", "mut"))
    if token.text == "&" and previous.text in (":", "->") and not place.allows("NUMBER"):
        mistake = Mistake("invalid-type", "a type takes no `&`", token.span, "remove it: values are never shared")
        # Without `&mut` the caller would no longer be meant to see the writes.
        return place.fixing(mistake, 0, 1 + (place[1].text == "mut"), is_certain=place[1].text != "mut")
    if in_header and token.text in (":", "=>") and place.allows("->") and not token.ends_line(place[1]):
        mistake = Mistake("unexpected-token", "a result type follows `->`", token.span, "write `->`")
        return place.replacing(mistake, 0, 1, "->")
    if token.text == ">=" and place.allows(">") and not place.allows("<="):
        mistake = Mistake("unexpected-token", "`>=` is read as one operator", token.span, "write `> =`, with a space")
        return place.fixing(mistake, 0, 1, ">", "=")
    if first.text == "let" and token.text in ("(", "[", "{") and previous.text in ("let", "mut"):
        return Mistake("no-destructuring", "a `let` binds one name", token.span, "write a `let` for each part")
    if first.text == "let" and token.text == ";" and place.allows("=") and not place.opened:
        mistake = Mistake("missing-value", "a `let` needs a value", token.span, "add `=` and its first value")
        return place.replacing(mistake, 0, 0, "=", "INVALID")
    return None


def control_form(place: Place) -> Mistake | None:
    token, previous, first = place.token, place.previous, place.first
    if token.text == "let" and previous.text in ("if", "while"):
        help = "test with `!= null`, or write `match value { Some(name) => a, _ => b }`"
        return Mistake("no-if-let", f"RSS has no `{previous.text} let`", previous.span.to(token.span), help)
    if first.text == "for" and (place.allows("(") or place.allows(":") or place.at - place.start <= 2):
        help = "write `for i in 0..n`, or for a map, `for (key, value) in &map`"
        return Mistake("invalid-for", f"a `for` cannot have {place.found} here", token.span, help)
    if previous.text == "else" and token.text == "{":
        mistake = Mistake("missing-arrow", "expected `=>` after this `else`", previous.span, "write `else => {`")
        return place.fixing(mistake, 0, 0, "=>")
    if previous.text == "else" and token.text == "=>":
        mistake = Mistake("value-in-plain-if", "this `else` belongs to a plain `if`", token.span, IF_VALUE)
        return place.replacing(mistake, 0, 1)
    if token.text == "{" and place.allows("=>") and place.allows("+"):
        arrow = Fix(IF_VALUE, [Edit(token.span.start, token.span.start, "=> ")])
        return Mistake("missing-arrow", "expected `=>` after this condition", token.span, arrow)
    if place.allows("else") and not place.allows("let"):
        return Mistake("missing-else", "an `if` with `=>` needs an `else`", previous.span, "add `else => { value }`")
    if token.text == "if" and place.allows("=>") and not place.allows("+") and not place.allows("{"):
        return Mistake("invalid-pattern", "an arm cannot have a guard", token.span, "put an `if` after the `=>`")
    if token.text in (":", "then") and place.allows("{") and not place.allows("NUMBER"):
        return Mistake("missing-brace", f"expected `{{`, found {place.found}", token.span, "a block goes in braces")
    return None


def expression_form(place: Place) -> Mistake | None:
    token, previous = place.token, place.previous
    opener = place.opened[-1] if place.opened else None
    if token.text == "(" and place.allows("[") and place.allows("+"):
        help = "put the function in a variable first: `let f = ...; f(...)`"
        return Mistake("invalid-call", "only a name can be called", token.span, help)
    if token.text == "{" and previous.type == "NAME" and previous.text[0].isupper() and place.allows("+"):
        help = f"write a map with an annotation: `let value: {previous.text} = {{ ... }};`"
        mistake = Mistake("no-constructor", "a struct has no constructor", previous.span, help)
        return place.replacing(mistake, -1, 0)
    if token.text == "=>" and place.allows("+") and not (opener and opener.text == "{"):
        return Mistake(
            "unexpected-token", "`=>` does not make a function", token.span, "write a closure: `|a, b| a + b`"
        )
    if token.text == "," and opener and opener.text == "(" and place.allows(")") and place.allows("+"):
        return Mistake("no-tuples", "parentheses hold one value", token.span, "write an array: `[a, b]`")
    if opener and opener.text == "{" and _holds_statements(place, opener):
        help = "move the statements into a function, or into `if condition => { ... }`; blocks open no scope"
        return Mistake("braces-are-literal", "these braces make a map or an array, not a block", opener.span, help)
    return None


def _holds_statements(place: Place, opener: Token) -> bool:
    if place.previous is opener:
        return place.token.text in ("let", "while", "for", "break", "continue") and place.allows("(")
    closes = next((token for token in place.tokens[place.at :][:200] if token.text in ("{", "}")), None)
    return place.token.text == ";" and place.allows(",") and place.allows("+") and not (closes and closes.is_made_up)
