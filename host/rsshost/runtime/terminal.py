"""Showing other people's text in a terminal, as text."""

import re

# A database's URL with a password, or libpq's form with keywords. `NO_SCHEME` is such a URL that has lost its start.
PASSWORD = re.compile(r"://[^/]*:.*@|(?:\A|[\s?&;])password\s*=", re.IGNORECASE | re.DOTALL)
NO_SCHEME = re.compile(r"\A[\s\"']*(?::?//)?(?![A-Za-z]:[/\\])[^/\\:@]*:.*@", re.DOTALL)

_CONTROLS = [*range(0x09), *range(0x0B, 0x20), *range(0x7F, 0xA0)]
_LAYOUT = [*range(0x2028, 0x202F), *range(0x2066, 0x206A)]  # These break a line, or reorder what follows.
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROLS + _LAYOUT}


def printable(text: str) -> str:
    """Spells out control characters and lone surrogates as escapes, keeping newlines and tabs."""
    if text.isprintable():
        return text
    return text.translate(_ESCAPES).encode(errors="backslashreplace").decode()
