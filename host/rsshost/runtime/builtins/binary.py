"""The `bytes` namespace."""

import binascii

from rsshost.runtime.builtins.registry import builtin
from rsshost.runtime.builtins.text import utf8
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Meter
from rsshost.runtime.values import Value, admit, describe


@builtin(
    "bytes::from_utf8", 50, pure=True, fails=True, inline="text.encode()", when=("len(text) <= 32", "text.isascii()")
)
def from_utf8(meter: Meter, text: str) -> bytes:
    """The text in UTF-8."""
    data = utf8(meter, text)
    meter.allocate(len(data), 0)
    return data


@builtin("bytes::to_utf8", 45, pure=True, fails=True)
def to_utf8(meter: Meter, data: bytes) -> str:
    """The text that the bytes encode. Fails unless they are valid UTF-8."""
    meter.allocate(len(data), 1 if data.isascii() else 4)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise ScriptError("invalid_encoding", f"the bytes are not UTF-8: {error.reason} at {error.start}") from None


@builtin("bytes::to_utf8_lossy", 45, pure=True)
def to_utf8_lossy(meter: Meter, data: bytes) -> str:
    """As `to_utf8`, with U+FFFD for each broken sequence."""
    meter.allocate(len(data), 1 if data.isascii() else 4)
    return data.decode(errors="replace")


@builtin("bytes::to_hex", 40, pure=True)
def to_hex(meter: Meter, data: bytes) -> str:
    """Two lower-case hex digits for each byte."""
    meter.allocate(2 * len(data))
    return data.hex()


@builtin("bytes::from_hex", 40, pure=True, fails=True)
def from_hex(meter: Meter, text: str) -> bytes:
    """Reads pairs of hex digits in either case. Fails on anything else, white space included."""
    meter.allocate(len(text) // 2)
    try:
        return binascii.a2b_hex(text)
    except ValueError:
        raise ScriptError("invalid_encoding", f"{describe(text)} is not pairs of hex digits") from None


@builtin("bytes::to_base64", 50, pure=True)
def to_base64(meter: Meter, data: bytes) -> str:
    """Base64 in the standard alphabet, with padding."""
    meter.allocate((len(data) + 2) // 3 * 4)
    return binascii.b2a_base64(data, newline=False).decode()


@builtin("bytes::from_base64", 70, pure=True, fails=True)
def from_base64(meter: Meter, text: str) -> bytes:
    """Reads exactly what `to_base64` writes. Fails on missing padding, white space and spare bits that are not zero."""
    meter.allocate(len(text) * 3 // 4)
    try:
        data = binascii.a2b_base64(text)
        if to_base64(meter, data) == text:
            return data
    except ValueError:
        pass
    raise ScriptError("invalid_encoding", f"{describe(text)} is not standard base64 with padding")


@builtin("bytes::to_array_u8", 50, makes=int)
def to_array_u8(meter: Meter, data: bytes) -> list[Value]:
    """An int for each byte."""
    meter.allocate(len(data), 8)
    return list(data)


@builtin("bytes::from_array_u8", 60)
def from_array_u8(meter: Meter, array: list[Value]) -> bytes:
    """A byte for each element. Fails unless all are ints from 0 to 255."""
    meter.allocate(len(array), 20)
    data = bytearray()
    for item in array:
        byte = item if type(item) is int and 0 <= item <= 255 else admit(meter, item)
        if type(byte) is not int or not 0 <= byte <= 255:
            code = "invalid_argument" if type(byte) is int else "type_mismatch"
            raise ScriptError(code, f"element {len(data)} is {describe(byte)}, but a byte is an int from 0 to 255")
        data.append(byte)
    return bytes(data)
