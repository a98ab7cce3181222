"""Reading and writing strings, bytes, arrays and maps. Compiled code comes here when it cannot tell which it has."""

from io import SEEK_END, BytesIO

from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import BYTES_PER_STEP, SCANNED_PER_STEP, SHORT, Meter
from rsshost.runtime.values import Value, admit, describe, plain_key, to_key

# Steps for coming here rather than staying in compiled code.
SLOW_PATH_STEPS = 15
NUMERIC_KEY_STEPS = 50
# Resizing a block beyond this size may take calls to the operating system.
MAPPED_BYTES = 100_000
REMAP_STEPS = 550
# Bytes that only change places pass very fast, as long as they fit the processor's cache.
MOVED_PER_STEP = 400
CACHED_BYTES = 2**21
SLOT_BYTES = 8
ENTRY_BYTES = 40
# A character takes one byte or, in a string that is not ASCII, up to four.
_BYTES_EACH: dict[type, int] = {list: SLOT_BYTES, dict: ENTRY_BYTES, bytes: 1}


def has(meter: Meter, collection: Value, key: Value) -> bool:
    meter.charge(SLOW_PATH_STEPS)
    if type(collection) is dict:
        return paid_key(meter, key) in collection
    if type(collection) not in (list, bytes):
        raise ScriptError("type_mismatch", f"`.has` needs a map, an array or bytes, not {describe(collection)}")
    return 0 <= _position(collection, key) < len(collection)


def index(meter: Meter, collection: Value, key: Value) -> Value:
    meter.charge(SLOW_PATH_STEPS)
    if type(collection) is dict:
        try:
            return admit(meter, collection[paid_key(meter, key)])
        except KeyError:
            raise missing(collection, key) from None
    if type(collection) not in (list, str, bytes):
        raise ScriptError("type_mismatch", f"cannot look up {describe(key)} in {describe(collection)}")
    if not 0 <= _position(collection, key) < len(collection):
        raise _outside(collection, key)
    return admit(meter, collection[key])


def peek(meter: Meter, collection: Value, key: Value) -> Value:
    """`collection?.[key]`"""
    meter.charge(SLOW_PATH_STEPS)
    if type(collection) is dict:
        return admit(meter, collection.get(paid_key(meter, key)))
    if type(collection) in (list, str) and type(key) is int and 0 <= key < len(collection):
        return admit(meter, collection[key])
    return None


def keys(meter: Meter, collection: Value) -> list[Value]:
    if type(collection) not in (dict, list):
        raise ScriptError("type_mismatch", f"`.keys` needs a map or an array, not {describe(collection)}")
    meter.charge(SLOW_PATH_STEPS)
    if type(collection) is list:
        meter.allocate(len(collection), ENTRY_BYTES)
        return list(range(len(collection)))
    meter.allocate(len(collection), SLOT_BYTES)
    if set(map(type, collection)) <= {str}:
        return list(collection)
    meter.charge(len(collection) * NUMERIC_KEY_STEPS)
    return [plain_key(meter, key) for key in collection]


def loop_keys(meter: Meter, collection: dict[Value, Value]) -> list[str]:
    """The keys that `for (k, v)` visits."""
    meter.steps -= len(collection) * (SLOT_BYTES // BYTES_PER_STEP)
    if meter.steps < 0:
        meter.exhausted()
    for key in collection:
        if type(key) is not str:
            return [paid_key(meter, _loop_key(plain)) for plain in keys(meter, collection)]
    return [*collection]


def _loop_key(key: Value) -> str:
    if type(key) is not str:
        raise ScriptError("invalid_key", f"a map loop needs string keys, but one is {describe(key)}")
    return key


def cut(meter: Meter, collection: Value, start: Value, end: Value) -> Value:
    """`collection[start:end]`"""
    meter.charge(SLOW_PATH_STEPS)
    start, end = _bounds(collection, start, end)
    return pay_for(meter, collection[start:end])


def _bounds(sequence: Value, start: Value, end: Value) -> tuple[int, int]:
    if type(sequence) not in (str, list, bytes):
        raise ScriptError("type_mismatch", f"cannot slice {describe(sequence)}")
    if type(start) is not int or type(end) is not int:
        start, end = _position(sequence, start), _position(sequence, end)
    return (start, end) if start >= 0 else (0, 0)


def pay_for(meter: Meter, collection: Value) -> Value:
    """Pay for a new string, bytes, array or map."""
    meter.allocate(len(collection), _width(collection))
    return collection


def pay_to_keep(meter: Meter, text: str) -> None:
    """Pay for the part of a string that was free to make."""
    meter.charge(min(len(text), SHORT) * _width(text) // BYTES_PER_STEP)


def pay_for_appended(meter: Meter, text: str, addition: str) -> None:
    """Pay for a string that has just grown in place."""
    meter.allocate(len(text), 0)
    end, widened = len(text) - len(addition), 0
    if not addition.isascii():
        # All the ASCII before it may have been widened. Each run is looked at once, so this stays linear.
        while widened < end and text[max(end - 2 * widened - 64, 0) : end].isascii():
            widened = 2 * widened + 64
    meter.charge(SLOW_PATH_STEPS + (min(2 * widened, end) + len(addition)) * _width(text) // BYTES_PER_STEP)


def pay_to_append(meter: Meter, sequence: Value, addition: Value) -> None:
    """Pay for appending to a string or an array in place."""
    meter.allocate(len(sequence) + len(addition), 0)
    is_wide = type(sequence) is str and not sequence.isascii()
    width = 4 if is_wide else _width(addition)
    widened = len(sequence) if width == 4 and not is_wide else 0
    meter.charge(SLOW_PATH_STEPS + (widened + len(addition)) * width // BYTES_PER_STEP)


def append_bytes(meter: Meter, stream: BytesIO, addition: bytes) -> bytes:
    """Appends to bytes. A stream that is their only holder grows them in place, and gives them back without a copy."""
    meter.allocate(length := stream.seek(0, SEEK_END) + len(addition), 0)
    meter.charge((REMAP_STEPS if length > MAPPED_BYTES else 4 * SLOW_PATH_STEPS) + len(addition) // BYTES_PER_STEP)
    stream.write(addition)
    return stream.getvalue()


def prepend(meter: Meter, sequence: Value, addition: Value) -> Value:
    """`addition + sequence`, where nothing else holds the sequence."""
    pay_to_append(meter, sequence, addition)
    _pay_to_move(meter, sequence)
    if type(sequence) is not list:
        return addition + sequence
    sequence[:0] = addition
    return sequence


def trim(meter: Meter, sequence: Value, start: Value, end: Value) -> Value:
    """As `cut`, where nothing else holds the sequence. So it takes no new memory."""
    meter.charge(3 * SLOW_PATH_STEPS)
    start, end = _bounds(sequence, start, end)
    if type(sequence) is list:
        del sequence[end:]
        if not start:
            return sequence
        del sequence[:start]
    else:
        sequence = sequence[start:end]
    _pay_to_move(meter, sequence)
    return sequence


def _pay_to_move(meter: Meter, sequence: Value) -> None:
    size = len(sequence) * _width(sequence)
    is_scanned = type(sequence) is str and not sequence.isascii()  # Python looks for the widest character.
    meter.charge(size // (MOVED_PER_STEP if size <= CACHED_BYTES and not is_scanned else SCANNED_PER_STEP))


def _width(collection: Value) -> int:
    return _BYTES_EACH.get(type(collection)) or (1 if collection.isascii() else 4)


def unshare(meter: Meter, collection: Value) -> Value:
    """A collection that may be changed in place. Python itself copies shared text when it is appended to."""
    kind = type(collection)
    if kind is dict or kind is list:
        meter.allocate(len(collection), ENTRY_BYTES if kind is dict else SLOT_BYTES)
        return collection.copy()
    return pay_for(meter, collection) if kind is str or kind is bytes else collection


def put(meter: Meter, collection: Value, key: Value, value: Value) -> None:
    """`collection[key] = value`, in place."""
    meter.charge(SLOW_PATH_STEPS)
    if type(collection) is dict:
        if value is None:
            _remove(meter, collection, key)
        else:
            collection[key if type(key) is int and key not in collection else paid_key(meter, key)] = value
    elif type(collection) is not list:
        raise ScriptError("type_mismatch", f"only a map or an array can be written to, not {describe(collection)}")
    elif 0 <= _position(collection, key) <= len(collection):
        collection[key : key + 1] = [value]
    else:
        raise _outside(collection, key)
    if len(collection) > meter.limits.size:
        pay_for(meter, collection)


def take(meter: Meter, collection: Value, key: Value) -> None:
    """Write null where a member was just read. Strings and bytes stay whole."""
    if type(collection) is dict or type(collection) is list:
        put(meter, collection, key, None)


def build_map(meter: Meter, *keys_and_values: Value) -> dict[Value, Value]:
    built: dict[Value, Value] = {}
    for position in range(0, len(keys_and_values), 2):
        put(meter, built, keys_and_values[position], keys_and_values[position + 1])
    return built


def without_nulls(meter: Meter, record: dict[str, Value]) -> dict[str, Value]:
    meter.charge(SLOW_PATH_STEPS + 4 * len(record))
    return {key: value for key, value in record.items() if value is not None}


def paid_key(meter: Meter, key: Value) -> Value:
    """A plain value as a dict holds it for a key. Finding a long one may hash and compare all of it."""
    if type(key) is str or type(key) is bytes:
        if len(key) > SHORT:
            meter.charge(len(key) * _width(key) // SCANNED_PER_STEP)
        return key
    meter.charge(NUMERIC_KEY_STEPS)
    return to_key(key)


def _remove(meter: Meter, entries: dict[Value, Value], key: Value) -> None:
    """A dict keeps the room of removed entries, and every walk over it passes them. Each removal pays for its share."""
    entries.pop(paid_key(meter, key), None)
    if entries.__sizeof__() > 5 * ENTRY_BYTES * (len(entries) + 8):
        kept = list(entries.items())
        entries.clear()
        entries.update(kept)


def _position(collection: Value, key: Value) -> int:
    if type(key) is not int:
        raise ScriptError("type_mismatch", f"a position in {describe(collection)} must be an int, not {describe(key)}")
    return key


def _outside(collection: Value, position: int) -> ScriptError:
    message = f"index {position} is outside {describe(collection)} of length {len(collection)}"
    return ScriptError("index_out_of_bounds", message)


def missing(collection: dict[Value, Value], key: Value) -> ScriptError:
    message = f"the map has no key {describe(key).split(' ', 2)[-1]}"
    if type(key) is str and len(key) < 100 and len(collection) < 1000:
        from difflib import get_close_matches

        names = [name for name in collection if type(name) is str and len(name) < 100]
        message += "".join(f'; did you mean "{name}"?' for name in get_close_matches(key, names, 1, 0.75))
    return ScriptError("key_not_found", message)
