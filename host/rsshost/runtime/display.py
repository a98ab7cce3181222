"""Values as text: what `print` and `{}` show."""

from collections.abc import Sequence

from rsshost.runtime.limits import MAX_VALUE_NESTING, Meter, too_nested
from rsshost.runtime.stack import retried
from rsshost.runtime.values import Value, admit, plain_key

SHOWN_BYTES = 16
MEMBER_STEPS = 60
COLLECTION_STEPS = 150
FLOAT_STEPS = 250  # Finding the shortest digits is slow when the exponent is large.


def display(meter: Meter, value: Value) -> str:
    return value if type(value) is str else retried(meter, lambda: Display(meter).show(value, 0))


def float_text(number: float) -> str:
    """The shortest digits that round-trip, with neither an exponent nor a trailing `.0`."""
    text = shortest(number)
    if "e" not in text:
        return "NaN" if text == "nan" else text.removesuffix(".0")
    mantissa, exponent = text.lstrip("-").split("e")
    digits, point = mantissa.replace(".", ""), int(exponent) + 1
    return "-" * (number < 0) + (digits.ljust(point, "0") if point > 0 else "0." + "0" * -point + digits)


def shortest(number: float) -> str:
    """As `repr`, but of two shortest forms that are equally near, Rust takes the larger and Python the even one."""
    text = repr(number)
    if len(text) > 16 and (number * 2**30).is_integer():
        mantissa, e, exponent = text.partition("e")
        exact = f"{number:.50e}".partition("e")[0]
        if exact.replace(".", "").strip("-0") == mantissa.replace(".", "").lstrip("-0") + "5":
            return f"{mantissa[:-1]}{int(mantissa[-1]) + 1}{e}{exponent}"
    return text


def join_text(meter: Meter, parts: Sequence[str]) -> str:
    """Pays before it joins, since one long part may occur many times."""
    meter.allocate(sum(map(len, parts)), 1 if all(map(str.isascii, parts)) else 4)
    return "".join(parts)


class Display:
    """One walk over a value. A collection met twice is rendered once, so one that doubles at each level fails early."""

    comma = ", "

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.shown: dict[int, str] = {}

    def show(self, value: Value, depth: int) -> str:
        kind = type(value)
        if kind is not list and kind is not dict:
            return self.scalar(value)
        if id(value) in self.shown:
            return self.shown[id(value)]
        if depth >= MAX_VALUE_NESTING:
            raise too_nested()
        meter = self.meter
        meter.charge(COLLECTION_STEPS + len(value) * MEMBER_STEPS * (2 if kind is dict else 1))
        parts: list[str] = []
        comma = self.comma
        if kind is list:
            for item in value:
                parts += comma, self.show(admit(meter, item), depth + 1)
        else:
            for key, item in value.items():
                parts += comma, self.scalar(plain_key(meter, key)), ": ", self.show(admit(meter, item), depth + 1)
        opening, closing = "[]" if kind is list else "{}"
        text = self.shown[id(value)] = self.enclose(opening, parts[1:], closing)
        return text

    def enclose(self, opening: str, parts: list[str], closing: str) -> str:
        return join_text(self.meter, [opening, *parts, closing])

    def scalar(self, value: Value) -> str:
        kind = type(value)
        if kind is str or kind is int:
            return str(value)
        if kind is bool:
            return "true" if value else "false"
        if value is None:
            return "null"
        self.meter.charge(FLOAT_STEPS)
        if kind is float:
            return float_text(value)
        if kind is bytes:
            return f"bytes[len={len(value)} hex={value[:SHOWN_BYTES].hex()}{'..' * (len(value) > SHOWN_BYTES)}]"
        return repr(value)
