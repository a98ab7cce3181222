"""Reading a runner's decision log, in which lines may be torn, and cases refer to pieces on earlier lines."""

import json
import re
import sys
from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import apsw

from rsshost.tools.inputs import UNPARSED, Document, UsageError
from rsshost.tools.style import paint

CACHED_SIZE = 128 * 1024 * 1024  # Roughly, in bytes, of the pieces that are kept decoded.

# How the runner starts a line.
_START = re.compile(r'\{"piece": "[0-9a-f]{32}", "value": |\{"name": "(?:[^"\\]|\\.)*+(?<=/[0-9a-f]{12})", "policy": "')


def is_log(first_lines: list[str]) -> bool:
    """It starts as the runner starts a line, perhaps after a line that was torn too early to tell."""
    text = "".join(line[:10_000] for line in first_lines)
    # In a case file, a logged line could come only after a `[` or a whole header.
    return (start := _START.search(text)) is not None and not {"[", "}"} & {*text[: start.start()]}


def log_documents(lines: Iterable[str], file: str) -> Iterator[Document]:
    """The cases."""
    with closing(_Pieces()) as pieces:
        size, has_torn_lines = 0, False
        for number, line in enumerate(lines, 1):
            size += len(line)
            if line.isspace():
                continue
            document = Document(UNPARSED, line, file, number, size)
            is_whole = _parse(document)
            try:
                is_case = document.value is not UNPARSED and pieces.take(document)
            except KeyError:
                if not has_torn_lines:
                    cause = "the case refers to a piece that is not on an earlier line; give the log from its start"
                    raise UsageError(f"{document.where}: {cause}") from None
                is_whole = is_case = False
            except (ValueError, TypeError, RecursionError):
                raise UsageError(f"{document.where}: this line of the log is damaged") from None
            if not is_whole:
                print(paint(f"warning: {document.where}: left out a line of the log that is torn"), file=sys.stderr)
                has_torn_lines = True
            if is_case:
                size = 0
                yield document


def _parse(document: Document) -> bool:
    """Whether the line is whole. Of a torn one, it keeps any line that was written straight after the tear."""
    line = document.text.rstrip()
    try:
        document.value = json.loads(line)
        return True
    except json.JSONDecodeError as error:
        stops_short = not line.endswith("}") or error.pos == len(line) or error.msg.startswith("Unterminated")
    except (ValueError, RecursionError):
        stops_short = False
    start = max((found.start() for found in _START.finditer(line)), default=0)
    if line[:start].strip():
        document.text = " " * start + line[start:]  # `--update` finds a case by its column.
        _parse(document)
    elif not stops_short:  # It was edited, and must not be passed over.
        document.value = document.parsed()
    return False


class _Pieces:
    """In a temporary database, so that a log of any size can stream through a pipe."""

    def __init__(self) -> None:
        self._db = apsw.Connection("")
        self._db.execute("CREATE TABLE pieces (name TEXT PRIMARY KEY, line TEXT); BEGIN")
        self._values: dict[str, Any] = {}
        self._size = 0

    def take(self, document: Document) -> bool:
        """Keeps a piece, or unpacks a case and gives True. Raises KeyError for a piece that it has not met."""
        match document.value:
            case {"piece": str(name), "value": _}:
                try:
                    self._db.execute("INSERT OR IGNORE INTO pieces VALUES (?, ?)", (name, document.text))
                except apsw.Error as error:
                    raise OSError(f"cannot keep the log's pieces in the temporary folder: {error}") from None
                return False
            case {"packed": True}:
                if self._size > CACHED_SIZE:
                    self._values, self._size = {}, 0
                document.value = json.loads(document.text, object_hook=self._unmarked)
        return True

    def close(self) -> None:
        self._db.close()

    def _unmarked(self, value: dict[str, Any]) -> Any:
        match value if len(value) == 1 else None:
            case {"$piece": name}:
                return self._value(name)
            case {"$joined": names}:
                return list(chain.from_iterable(map(self._value, names)))
            case {"$map": entries}:
                return dict(entries)
            case {"$bytes": encoded}:
                return b64decode(encoded)
            case {"$float": spelling}:
                return float(spelling)
            case {"$other": _}:
                return object()
        return value

    def _value(self, name: str) -> Any:
        if name not in self._values:
            if not (line := self._db.execute("SELECT line FROM pieces WHERE name = ?", (name,)).get):
                raise KeyError(name)
            value = self._values[name] = json.loads(line, object_hook=self._unmarked)["value"]
            self._size += len(line) + 200 + (8 * len(value) if type(value) is list else 0)
        return self._values[name]
