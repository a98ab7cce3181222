"""What the builtins that handle strings share."""

from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Meter

STRING_BYTES = 80  # What one more string in an array takes, beyond its characters.


def char_bytes(text: str) -> int:
    """The most memory that one of its characters takes."""
    return 1 if text.isascii() else 4


def utf8(meter: Meter, text: str) -> bytes:
    """Fails on a lone surrogate, which only the host can put in a string."""
    meter.charge(len(text) * char_bytes(text) // 2)
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        code = ord(text[error.start])
        raise ScriptError(
            "invalid_value", f"a string holds the lone surrogate U+{code:04X}, which is not text"
        ) from None
