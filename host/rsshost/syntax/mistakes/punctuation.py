"""Missing and spare marks, reserved words, and the last resort."""

from rsshost.syntax.mistakes.place import Mistake, Place
from rsshost.syntax.tokens import CLOSERS, END, after

# In the order of their worth as advice.
_MARKS = ("=", "{", "=>", "(", ";", ",", ")", "]", "}", ">", "|", ":", "->", "::", "<", "if")


def reserved_word(place: Place) -> Mistake | None:
    token, previous = place.token, place.previous
    if (
        not token.text.isalpha()
        or token.type in ("NAME", "MUT")
        or (previous.ends_line(token) and place[1].text != ":")
    ):
        return None
    if previous.text == ".":
        help = f'write `["{token.text}"]`'
    elif place[1].text == ":" and place.allows("STRING"):
        help = f'write `"{token.text}"`, in quotes'
    elif place.allows("NAME") and not place.allows("NUMBER") and previous.text not in (":", "->"):
        help = "choose another name"
    else:
        return None
    return Mistake("reserved-word", f"`{token.text}` is a reserved word", token.span, help)


def separator(place: Place) -> Mistake | None:
    token, previous = place.token, place.previous
    if token.text == ";" and place.at == place.start and place.allows("let"):
        mistake = Mistake("extra-semicolon", "there is no statement before this `;`", token.span, "remove it")
        return place.fixing(mistake, 0, 1)
    starts_statement = token.text in ("let", "while", "for", "fn", "pub", "use", "struct", "}")
    if place.allows(";") and (starts_statement or (previous.ends_line(token) and token.text not in (")", "]"))):
        mistake = Mistake("missing-semicolon", "expected `;` after this statement", after(previous.span), "add `;`")
        # A line that is indented further may be meant to go on, with an operator that was left out.
        return place.fixing(mistake, 0, 0, ";", is_certain=starts_statement or token.indent <= place.first.indent)
    if token.type == "NAME" and place.allows(":") and not place.allows("+") and not previous.ends_line(token):
        help = f"write `{previous.text}: {token.text}`, with the name first"
        return Mistake("missing-colon", "expected `:` between a name and its type", after(previous.span), help)
    if place.allows(",") and token.type in ("NAME", "NUMBER", "STRING") and not _has_left_brackets(place):
        mistake = Mistake("missing-comma", f"expected `,` before {place.found}", after(previous.span), "add `,`")
        return place.fixing(mistake, 0, 0, ",", is_certain=False) if previous.ends_line(token) else mistake
    return None


def _has_left_brackets(place: Place) -> bool:
    return not place.opened or (place.previous.ends_line(place.token) and place.token.indent <= place.first.indent)


def bracket(place: Place) -> Mistake | None:
    token = place.token
    is_closer = token.text in CLOSERS.values()
    if place.opened and place.allows(closer := CLOSERS[place.opened[-1].text]):
        if is_closer or token.text in (";", "{") or token.type == END or _has_left_brackets(place):
            opener = place.opened[-1]
            help = f"add `{closer}` before {place.found}"
            return Mistake("unclosed-bracket", f"this `{opener.text}` is never closed", opener.span, help)
    elif is_closer and not place.opened and (place.allows(";") or place.allows("let") or place.allows("*")):
        return Mistake("unmatched-bracket", f"this `{token.text}` closes nothing", token.span, "remove it")
    return None


def unexpected(place: Place) -> Mistake:
    if place.allows("let"):
        expected = "a statement"
    elif place.allows("NUMBER"):
        expected = "a value" if place.allows("[") else "a pattern"
    elif place.allows("NAME") and not place.allows("+"):
        expected = "a type" if place.allows("fn") else "a name"
    else:
        marks = [mark for mark in _MARKS if place.allows(mark)]
        if place.allows("+"):
            marks = [mark for mark in marks if mark in ("{", ";", ",", ")", "]", "}")]
        expected = " or ".join(f"`{mark}`" for mark in marks[:3]) or "an operator"
    return Mistake("unexpected-token", f"expected {expected}, found {place.found}", place.token.span)
