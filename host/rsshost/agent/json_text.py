"""JSON that storage, a policy and a provider can all take. Anything else, once stored, would jam its session."""

import json
from typing import Any

from rsshost.agent.outcome import Rejection
from rsshost.runtime.strict_json import Decode, decode_shallow, decoder
from rsshost.runtime.values import MAX_INT, MAX_PAYLOAD_NESTING, MIN_INT


def _int(text: str) -> int:
    if len(text) > 20 or not MIN_INT <= int(text) <= MAX_INT:
        raise ValueError(f"{text[:40]} does not fit in 64 bits")
    return int(text)


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
_decode = decoder(parse_int=_int, allow_repeated_keys=True)
_decode_arguments = decoder(allow_repeated_keys=True)


def encode(value: object, what: str, mend: bool = False) -> str:
    """With `mend`, half a surrogate pair is replaced, and not refused."""
    try:
        text = _encode(value)
        if not text.isascii():
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if mend else text
            text.encode()  # Finds a lone surrogate.
    except (TypeError, ValueError, RecursionError) as error:
        raise _not_json(what, error) from None
    return text


def decode(text: str, parse: Decode = _decode) -> Any:
    """Raises ValueError."""
    value = decode_shallow(parse, text, MAX_PAYLOAD_NESTING)
    if "\\ud" in text or "\\uD" in text:
        _encode(value).encode()
    return value


def copied(value: object, what: str, mend: bool = False) -> Any:
    """A plain copy, which the embedder's later changes do not reach."""
    try:
        return decode(encode(value, what, mend))
    except ValueError as error:
        raise _not_json(what, error) from None


def fault_in_arguments(text: str) -> str:
    """Why a call's arguments are no JSON object, or ""."""
    try:
        return "" if type(decode(text, _decode_arguments)) is dict else "they are another kind of value"
    except ValueError as error:
        return str(error)


def _not_json(what: str, error: Exception) -> Rejection:
    return Rejection("invalid_payload", f"{what} is not JSON data: {error}")
