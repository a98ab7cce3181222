"""Reading the JSON that users hand to commands: one document, or JSON Lines.

`rss run` imports this on every start, so it keeps to light modules.
"""

import argparse
import io
import json
import os
import sys
from collections.abc import Iterator

from rsshost.runtime.errors import PolicyError
from rsshost.runtime.limits import MAX_VALUE_NESTING
from rsshost.runtime.strict_json import NotFiniteError, RepeatedKeyError, TooDeepError, decode_shallow, decoder
from rsshost.runtime.terminal import NO_SCHEME, PASSWORD, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_SIZE = 256 * 1024 * 1024  # Of one document; a file of JSON Lines may be any size.
MAX_DIGITS = 400  # Reading an integer takes quadratic time.

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

UNPARSED = ...


class UsageError(Exception):
    """A wrong call or unreadable input: the command prints it and exits with 2."""


FAILURES = (UsageError, PolicyError, OSError)


def describe_failure(error: Exception) -> tuple[int, str]:
    """The exit status and the message for one of `FAILURES`."""
    if isinstance(error, OSError):
        name = without_urls(str(error.filename or "input or output"))
        return 2, printable(f"error: {name}: {error.strerror or error}")
    if isinstance(error, UsageError):
        return 2, printable(f"error: {error}")
    advice = '\nnote: give host functions with --functions MODULE:NAME, or their results under a case\'s "functions"'
    return 1, str(error) + advice * lacks_a_function(error)


def without_urls(text: str) -> str:
    """A database's URL may hold a password, and may be typed in any argument's place."""
    if os.path.exists(text):
        return text
    words = text.partition("://")[0].split(" ")
    if hidden := [at for at, word in enumerate(words) if NO_SCHEME.match(word) or PASSWORD.search(word)]:
        return " ".join([*words[: hidden[0]], "..."])
    return f"{' '.join(words)}://..." if "://" in text else text


def named_hooks(written: list[str]) -> dict[str, str]:
    """Each is `NAME=FILE`, or a file that gives it its name."""
    hooks = {}
    for each in written:
        name, is_named, path = each.partition("=")
        if not is_named or os.path.exists(each):
            name, path = os.path.basename(each).removesuffix(".rss"), each
        if name in hooks:
            raise UsageError(f"two hooks are named {name!r}: give one another name, as NAME=FILE")
        hooks[name] = path
    return hooks


def lacks_a_function(error: Exception) -> bool:
    from rsshost.syntax.errors import CompileError

    return isinstance(error, CompileError) and any(each.code == "missing-host-function" for each in error.diagnostics)


class Document:
    """A JSON value, its text, and the place where that starts."""

    __slots__ = ("file", "line", "size", "text", "value")

    def __init__(self, value: "Any", text: str, file: str, line: int, size: int = 0) -> None:
        self.value = value
        self.text = text
        self.file = file
        self.line = line
        self.size = size or len(text)  # In a log, with the pieces before it.

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    def parsed(self) -> "Any":
        """The value, even of a document that was read lazily."""
        if self.value is not UNPARSED:
            return self.value
        try:
            return _parse(self.text, self.file, self.line)
        except json.JSONDecodeError as error:
            raise _broken(error, self.file, self.line) from None


def policy_path(path: str) -> str:
    """An argument's type. Read as RSS, JSON would get syntax errors that hide a swap of the arguments."""
    if path.lower().endswith(JSON_SUFFIXES):
        raise argparse.ArgumentTypeError(printable(f"{path} is JSON, but a policy (.rss) goes here"))
    return path


def read_documents(path: str) -> Iterator[Document]:
    """Yields each document of a file ("-" is stdin) as soon as it is whole. Any fault is a `UsageError`."""
    return documents_in(read_lines(path), name_of(path))


def read_object(path: str, role: str) -> "dict[str, Any]":
    documents = read_documents(path)
    first, second = next(documents), next(documents, None)
    if second or type(first.value) is not dict:
        raise UsageError(f"{(second or first).where}: {role} takes one JSON object")
    return first.value


def merged(base: "Any", override: "Any") -> "Any":
    """JSON Merge Patch: objects merge, null removes a key, and anything else replaces."""
    if type(override) is not dict:
        return override
    result = dict(base) if type(base) is dict else {}
    for key, value in override.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def name_of(path: str) -> str:
    return "<stdin>" if path == "-" else without_urls(path)


def read_lines(path: str) -> Iterator[str]:
    name, number = name_of(path), 1
    if path == "-" and sys.stdin is None:
        raise UsageError("cannot read <stdin>: it is closed")
    try:
        with sys.stdin.buffer if path == "-" else open(path, "rb") as binary:
            encoding = json.detect_encoding(binary.peek(4)[:4])  # type: ignore[union-attr]
            with io.TextIOWrapper(binary, encoding) as text:
                while line := text.readline(MAX_SIZE + 1):
                    yield line
                    number += 1
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        number += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        raise UsageError(f"{name}:{number}: not {error.encoding} text ({error.reason}); save it as UTF-8") from None
    except UnicodeError as error:
        raise UsageError(f"{name}: not text ({error}); save it as UTF-8") from None


def documents_in(lines: Iterator[str], name: str, *, lazily: bool = False) -> Iterator[Document]:
    """`lazily` leaves all but the first to `Document.parsed`, so that other processes can share that work."""
    first = True
    try:
        for start, text in enumerate(lines, 1):
            if text.isspace():
                continue
            try:
                value = UNPARSED if lazily and not first else _parse(text, name, start)
            except json.JSONDecodeError as error:
                # No token spans lines, so the first line of a longer document can only fail at its end.
                if not first or error.pos < len(text):
                    raise
                rest = io.StringIO()
                rest.write(text)
                while rest.tell() <= MAX_SIZE and (line := next(lines, "")):
                    rest.write(line)
                value = _parse(text := rest.getvalue(), name, start)
            first = False
            yield Document(value, text, name, start)
    except json.JSONDecodeError as error:
        raise _broken(error, name, start) from None
    if first:
        raise UsageError(f"{name} is empty: expected a JSON document, or one on each line")


def _parse(text: str, name: str, line: int) -> "Any":
    try:
        if len(text) <= min(2 * MAX_VALUE_NESTING, MAX_DIGITS):  # Too short to pass any limit.
            return _decode_short(text)
        if len(text) > MAX_SIZE:
            raise UsageError(f"the document is larger than {MAX_SIZE >> 20} MiB")
        return decode_shallow(_decode, text)
    except TooDeepError as error:
        cause = f"the document is {error}"
    except RepeatedKeyError as error:
        cause = f"the key {json.dumps(error.key[:80])} appears twice in one object; keep one"
    except NotFiniteError as error:
        cause = f"{error.text[:80]} is not a finite number, and JSON holds no other"
    except UsageError as error:
        cause = str(error)
    raise UsageError(f"{name}:{line}: {cause}")


def _broken(error: json.JSONDecodeError, name: str, start: int) -> UsageError:
    cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at").removesuffix(" starting")
    if error.msg == "Extra data":
        cause = "more follows the document; give one document, or one on each line"
    elif error.pos == len(error.doc):
        cause = f"the document ends too soon ({cause})"
        error = json.JSONDecodeError(cause, error.doc, len(error.doc.rstrip()))
    return UsageError(f"{name}:{start + error.lineno - 1}:{error.colno}: not JSON: {cause}")


def _int(text: str) -> int:
    if len(text) > MAX_DIGITS:
        raise UsageError(f"an integer is longer than {MAX_DIGITS} digits")
    return int(text)


_decode_short = decoder()
_decode = decoder(parse_int=_int)
