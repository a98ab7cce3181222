"""The `json` namespace. Python's C codec does the work, once the input is known to be valid and affordable."""

import json
import re
from itertools import accumulate
from json.encoder import c_make_encoder, encode_basestring  # type: ignore[attr-defined]
from math import isfinite

from rsshost.runtime.builtins.registry import builtin
from rsshost.runtime.builtins.text import char_bytes, utf8
from rsshost.runtime.display import FLOAT_STEPS, float_text, join_text
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import MAX_VALUE_NESTING, Meter, too_nested
from rsshost.runtime.stack import retried
from rsshost.runtime.strict_json import NotFiniteError, RepeatedKeyError, decoder, finite_float
from rsshost.runtime.values import MAX_INT, MIN_INT, Value, admit, describe, plain_key

MAX_DECODED_NESTING = 127  # As in the Rust VM.
MEMBER_STEPS = 25
COLLECTION_STEPS = 50
LARGE_MAP = 1000
SORTING_STEPS = 120  # For each key of a large map.
SAFE_LENGTH = 1_000_000  # Escapes may make this much text six times as long without harm, so they are not counted.

# `JSONEncoder.encode` builds one of these on every call, which takes longer than encoding a small map.
_encode = c_make_encoder(None, None, encode_basestring, None, ":", ",", True, False, False)

_CONTROLS = bytes(range(0x20))
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_NESTING_CHANGE = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_STRING_OR_SMALL_FLOAT = r'"(?:[^"\\]++|\\.)*+"|(\d(?:\.\d++)?)e-0(\d)'
_SURROGATES = rb"(?i)\\ud(?:[89ab]..\\ud[c-f]|([89a-f]))"


@builtin("json::encode", 110)
def encode(meter: Meter, value: Value) -> str:
    """Compact JSON with sorted keys. Fails on NaN, infinities, bytes, callables and keys that are not strings."""
    if type(value) is str and len(value) <= SAFE_LENGTH and value.isascii():
        meter.allocate(len(text := encode_basestring(value)), 2)
        return text
    strings, has_small_float = _survey(meter, value)
    if sum(map(len, strings)) > SAFE_LENGTH:
        _afford_escapes(meter, join_text(meter, strings))
    text = "".join(retried(meter, _encode, value, 0))
    if has_small_float:
        meter.charge(MEMBER_STEPS * len(strings) + 4 * len(text))
        text = re.sub(_STRING_OR_SMALL_FLOAT, _respell, text)
    if not text.isascii():
        utf8(meter, text)
    meter.allocate(len(text), 2)
    return text


def _survey(meter: Meter, value: Value) -> tuple[list[str], bool]:
    """Checks and pays for every member, a level at a time, with the common kinds first.

    Returns the strings and keys, and whether there is a float that Python and Rust spell differently.
    """
    strings: list[str] = []
    has_small_float = False
    members = [value]
    for _ in range(MAX_VALUE_NESTING + 1):
        deeper: list[Value] = []
        for member in members:
            kind = type(member)
            if kind is str:
                strings.append(member)
            elif kind is dict or kind is list:
                meter.steps -= COLLECTION_STEPS + len(member) * (2 * MEMBER_STEPS if kind is dict else MEMBER_STEPS)
                if meter.steps < 0:
                    meter.exhausted()
                if kind is dict:
                    if len(member) > LARGE_MAP:
                        meter.charge(SORTING_STEPS * len(member))
                    for key in member:
                        strings.append(key if type(key) is str else _string_key(meter, key))
                    member = member.values()
                deeper += member
            elif (kind is int and MIN_INT <= member <= MAX_INT) or kind is bool or member is None:
                pass
            elif kind is float and isfinite(member):
                meter.charge(FLOAT_STEPS)
                has_small_float |= 0 < abs(member) < 1e-4
            elif (plain := admit(meter, member)) is not member:
                members.append(plain)
            else:
                raise ScriptError("invalid_json", f"JSON cannot hold {describe(member)}")
        if not deeper:
            return strings, has_small_float
        members = deeper
    raise too_nested()


def _string_key(meter: Meter, key: object) -> str:
    plain = plain_key(meter, key)
    if type(plain) is not str:
        raise ScriptError("invalid_json", f"a key in JSON must be a string, not {describe(plain)}")
    return plain


def _afford_escapes(meter: Meter, text: str) -> None:
    data = utf8(meter, text)
    controls = len(data) - len(data.translate(None, _CONTROLS))
    meter.allocate(len(text) + 5 * (controls - data.count(b"\n")), char_bytes(text))


def _respell(match: re.Match[str]) -> str:
    """Python's 1e-05 and 1e-06 are Rust's 0.00001 and 1e-6."""
    digits, exponent = match.groups()
    if digits is None:
        return match[0]
    return float_text(float(match[0])) if exponent == "5" else f"{digits}e-{exponent}"


@builtin("json::decode", 300)
def decode(meter: Meter, text: str) -> Value:
    """Reads strict JSON. Fails on a repeated key, a lone surrogate, a number too large for a float and nesting deeper
    than 127. An integer outside 64 bits becomes a float. The `T` of `decode::<T>(text)` is not checked."""
    meter.charge(3 * len(text))
    data = utf8(meter, text)
    collections = data.count(b"[") + data.count(b"{")
    meter.charge(100 * collections + 50 * (data.count(b",") + data.count(b":")))
    if b"\\" in data:
        data = data.replace(b"\\\\", b"_").replace(b'\\"', b"_")
        if any(re.findall(_SURROGATES, data)):
            raise _invalid("it has an escape for a lone surrogate")
    if collections > MAX_DECODED_NESTING and _nesting(meter, data) > MAX_DECODED_NESTING:
        raise _invalid(f"it is nested more than {MAX_DECODED_NESTING} levels deep")
    try:
        return retried(meter, _decode, text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise _invalid(f"{cause} at line {error.lineno}, column {error.colno} of {describe(text)}") from None
    except RepeatedKeyError as error:
        raise _invalid(f"{describe(error.key)} is a key twice in one object") from None
    except NotFiniteError as error:
        raise _invalid(str(error)) from None


def _nesting(meter: Meter, data: bytes) -> int:
    """Of JSON without escaped quotes. It is found before parsing, since Python's parser recurses on the C stack."""
    structure = data.translate(_NESTING_CHANGE, _NOT_STRUCTURE).replace(b'""', b"")
    meter.charge(20 * len(structure))
    changes = b"".join(structure.split(b'"')[::2])
    return max(accumulate(memoryview(changes).cast("b")), default=0)


def _invalid(cause: str) -> ScriptError:
    return ScriptError("invalid_json", f"cannot decode JSON: {cause}")


def _int(text: str) -> float:
    if len(text) <= 20 and text != "-0" and MIN_INT <= (number := int(text)) <= MAX_INT:
        return number
    return finite_float(text)


_decode = decoder(parse_int=_int)
