"""The templates of `print` and `println`, which follow Rust's `format!`."""

import re
from collections import namedtuple
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from math import isfinite

from rsshost.runtime.builtins.text import char_bytes
from rsshost.runtime.display import FLOAT_STEPS, Display, display, float_text, join_text, shortest
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Meter
from rsshost.runtime.stack import retried
from rsshost.runtime.values import KIND_NAMES, Value, describe

FIELD_STEPS = 300
SYNTAX = "{[index][:[<^>][+][#][0][width][.precision][? x X o b e E]]}"

_PIECE = r"\{\{|\}\}|\{[^{}]*\}|[{}]|[^{}]+"
_FIELD = r"(?a)\{(\d{1,19})?(?::([<^>])?(\+)?(#)?(0(?!\$))?(\d{1,19}\$?)?(?:\.(\d{1,19}\$?|\*))?([?xXobeE])?)?\}"
_ESCAPES = {"\0": r"\0", "\t": r"\t", "\n": r"\n", "\r": r"\r", '"': r"\"", "\\": r"\\"}
# Besides its non-spacing and enclosing marks, Unicode says that these extend the character before them.
_JOINING = (
    "\u09be\u09d7\u0b3e\u0b57\u0bbe\u0bd7\u0cc0\u0cc2\u0cc7\u0cc8\u0cca\u0ccb\u0cd5\u0cd6\u0d3e\u0d57\u0dcf\u0ddf"
    "\u1715\u1734\u1b35\u1b3b\u1b3d\u1b43\u1b44\u1baa\u1bf2\u1bf3\u302e\u302f\ua953\ua9c0\uff9e\uff9f"
    "\U000111c0\U00011235\U0001133e\U0001134d\U00011357\U000114b0\U000114bd\U000115af\U000116b6\U00011930\U0001193d"
    "\U00016ff0\U00016ff1\U0001d165\U0001d166\U0001d16d\U0001d16e\U0001d16f\U0001d170\U0001d171\U0001d172"
)

Field = namedtuple("Field", ["argument", "align", "plus", "alternate", "zero", "width", "precision", "style"])
FromArgument = namedtuple("FromArgument", ["position"])
FromArgument.__doc__ = "A width or precision that an argument gives."


@lru_cache(maxsize=1024)
def parse_template(text: str, argument_count: int) -> tuple[str | Field, ...]:
    """The template's texts and fields, for this many values after it. A bad one raises ValueError."""
    following = count()

    def argument(position: int) -> int:
        if position >= argument_count:
            given = "1 follows" if argument_count == 1 else f"{argument_count} follow"
            raise ValueError(f"the template needs at least {position + 1} values, but {given} it")
        return position

    def size(written: str) -> int | FromArgument | None:
        if written == "*" or written.endswith("$"):
            return FromArgument(argument(next(following) if written == "*" else int(written[:-1])))
        return int(written) if written else None

    pieces: list[str | Field] = []
    for piece in re.findall(_PIECE, text):
        if piece in ("{{", "}}"):
            pieces.append(piece[0])
        elif piece[0] not in "{}":
            pieces.append(piece)
        elif field := re.fullmatch(_FIELD, piece):
            index, align, plus, alternate, zero, width, precision, style = field.groups("")
            sizes = size(width), size(precision)  # A `*` takes its value before the field does.
            position = argument(int(index) if index else next(following))
            pieces.append(Field(position, align, plus, alternate, zero, *sizes, style))
        else:
            raise ValueError(_fault(piece))
    return tuple(pieces)


def _fault(piece: str) -> str:
    if len(piece) == 1:
        return f"the template has an unmatched `{piece}`; write `{piece * 2}` to show a brace"
    shown = piece if len(piece) < 40 else piece[:36] + "...}"
    if re.match(r"\{[^\W\d]\w*[:}]", piece):
        return f"a template cannot name a value, as `{shown}` does; write `{{}}` and pass the value after the template"
    if re.match(r"\{\d*:.[<^>]", piece):
        return f"`{shown}` has a fill character, but a template pads only with spaces, or with zeros as in `{{:05}}`"
    return f"`{shown}` is not a template field; the form is `{SYNTAX}`, and `{{{{` shows a brace"


def fill_template(meter: Meter, template: Value, values: Sequence[Value]) -> list[str]:
    """The parts of the text."""
    if type(template) is not str:
        raise ScriptError("type_mismatch", f"a template must be a string, not {describe(template)}")
    try:
        pieces = parse_template(template, len(values))
    except ValueError as error:
        raise ScriptError("invalid_format", str(error)) from None
    meter.charge(20 * len(pieces))
    return [piece if isinstance(piece, str) else _fill(meter, piece, values) for piece in pieces]


def _fill(meter: Meter, field: Field, values: Sequence[Value]) -> str:
    meter.charge(FIELD_STEPS)
    if type(field.width) is FromArgument or type(field.precision) is FromArgument:
        field = field._replace(width=_size(field.width, values), precision=_size(field.precision, values))
    value = values[field.argument]
    kind = type(value)
    if kind is int or (kind is float and field.style in "?eE"):
        return _number(meter, field, value)
    if field.style not in "?":
        needed = "a number" if field.style in "eE" else "an int"
        raise ScriptError("invalid_format", f"`{{:{field.style}}}` needs {needed}, not {describe(value)}")
    if field.style and (kind is list or kind is dict):
        return retried(meter, lambda: _Debug(meter, field).show(value, 0))
    return _scalar(meter, field, value)


def _size(size: int | FromArgument | None, values: Sequence[Value]) -> int | None:
    if not isinstance(size, FromArgument):
        return size
    value = values[size.position]
    if type(value) is not int or value < 0:
        raise ScriptError("invalid_format", f"a width or precision must be an int from 0 up, not {describe(value)}")
    return value


def _scalar(meter: Meter, field: Field, value: Value) -> str:
    kind = type(value)
    if kind is int or kind is float:
        return _number(meter, field, value)
    if kind is str and field.style:
        return _quote(meter, value)
    text = display(meter, value)
    return _pad(meter, text[: field.precision], field.width, field.align or "<") if kind in (str, bool) else text


def _pad(meter: Meter, text: str, width: int | None, align: str) -> str:
    meter.allocate(max(width or 0, len(text)), char_bytes(text))
    return format(text, f"{align}{width}") if width else text


def _number(meter: Meter, field: Field, number: float) -> str:
    prefix = ""
    if type(number) is int and field.style in ("x", "X", "o", "b"):
        digits = format(number % 2**64, field.style)
        prefix = "0" + field.style.lower() if field.alternate else ""
    else:
        digits = _decimal(meter, number, field.precision, field.style)
    sign = "-" if digits[0] == "-" else "" if digits == "NaN" else field.plus
    digits = digits.removeprefix("-")
    if field.zero and field.width:
        meter.allocate(field.width)
        digits = digits.rjust(field.width - len(sign + prefix), "0")
    return _pad(meter, sign + prefix + digits, field.width, field.align or ">")


def _decimal(meter: Meter, number: float, precision: int | None, style: str) -> str:
    scientific = style in ("e", "E")
    if type(number) is int and not scientific:
        return str(number)
    meter.charge(FLOAT_STEPS)
    if not isfinite(number):
        return float_text(number)
    if precision is not None:
        meter.allocate(precision, 4)
        meter.charge(16 * FLOAT_STEPS)  # The exact value has up to 767 digits.
    if scientific or (style and precision is None and number and not 1e-4 <= abs(number) < 1e16):
        from decimal import Decimal

        exact = Decimal(shortest(number) if precision is None and type(number) is float else number)
        return _scientific(*exact.as_tuple(), precision).replace("e", "E" if style == "E" else "e")
    if precision is not None:
        return f"{number:.{precision}f}"
    return shortest(number) if style else float_text(number)


def _scientific(negative: int, places: tuple[int, ...], scale: Value, precision: int | None) -> str:
    whole = int("".join(map(str, places)))
    if precision is not None and precision + 1 < len(places):
        whole = round(whole, precision + 1 - len(places))
    digits = str(whole)
    exponent = len(digits) - 1 + scale if whole else 0
    fraction = digits[1:].rstrip("0").ljust(precision or 0, "0")
    return f"{'-' * negative}{digits[0]}{'.' * bool(fraction)}{fraction}e{exponent}"


def _quote(meter: Meter, text: str) -> str:
    from unicodedata import category

    def escape(char: str) -> str:
        if char in _ESCAPES:
            return _ESCAPES[char]
        joins = category(char) in ("Mn", "Me") or char in _JOINING
        return char if char.isprintable() and not joins else f"\\u{{{ord(char):x}}}"

    meter.allocate(len(text), 40 * char_bytes(text))
    return '"' + "".join(map(escape, text)) + '"'


class _Debug(Display):
    """A collection under `{:?}`. Members are tagged with their types, and `{:#?}` gives each a line."""

    def __init__(self, meter: Meter, field: Field) -> None:
        super().__init__(meter)
        self.field = field
        self.comma = ",\n" if field.alternate else ", "

    def show(self, value: Value, depth: int) -> str:
        text = super().show(value, depth)
        return self.tagged(value, text) if depth and type(value) in (list, dict) else text

    def scalar(self, value: Value) -> str:
        if type(value) is bytes:
            self.meter.allocate(len(value), 2 * FIELD_STEPS)
            numbers = self.comma.join(_number(self.meter, self.field, byte) for byte in value)
            return self.tagged(value, self.enclose("[", [numbers] if value else [], "]"))
        return "Null" if value is None else self.tagged(value, _scalar(self.meter, self.field, value))

    def tagged(self, value: Value, text: str) -> str:
        return self.enclose(KIND_NAMES[type(value)].title() + "(", [text], ")")

    def enclose(self, opening: str, parts: list[str], closing: str) -> str:
        self.meter.charge(FIELD_STEPS)
        if self.field.alternate and parts:
            lines = join_text(self.meter, ["\n", *parts])
            self.meter.allocate(len(lines) + 4 * lines.count("\n"), char_bytes(lines))
            parts = [lines.replace("\n", "\n    "), ",\n"]
        return super().enclose(opening, parts, closing)
