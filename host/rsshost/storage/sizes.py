"""The limits on the size of a payload."""

from collections.abc import Iterable
from json.encoder import encode_basestring

from rsshost.storage.envelope import Refusal

MAX_PAYLOAD = 4 * 1024 * 1024  # As compact JSON in UTF-8.
MAX_JSON_FIELD = 1024 * 1024


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def check_size(payload: object, json_fields: Iterable[str]) -> None:
    if isinstance(payload, dict):
        for name in json_fields:
            if isinstance(text := payload.get(name), str) and utf8_size(text) > MAX_JSON_FIELD:
                raise Refusal("payload_too_large", f"`{name}` is over {MAX_JSON_FIELD >> 20} MiB")
    if _is_too_large(payload):
        raise Refusal("payload_too_large", f"the payload is over {MAX_PAYLOAD >> 20} MiB")


def _is_too_large(payload: object) -> bool:
    """Measures without encoding, and stops at the limit: ignored fields may hold anything, even a cycle."""
    size = 0
    pending = [payload]
    while pending and size <= MAX_PAYLOAD:
        value = pending.pop()
        if isinstance(value, str):
            size += utf8_size(encode_basestring(value[:MAX_PAYLOAD]))
        elif isinstance(value, (dict, list, tuple)):
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            size += max(len(parts) + 1, 2)
            pending += parts
        elif isinstance(value, bytes):
            size += len(value)
        elif value is None or isinstance(value, float) or (isinstance(value, int) and value.bit_length() <= 64):
            size += len(str(value))
    return size > MAX_PAYLOAD
