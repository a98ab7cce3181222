"""Reading a runner's decision log, in which lines may be torn, and cases refer to pieces on earlier lines."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from typing import Any

import apsw

from rsshost.agent.pieces import unpack
from rsshost.tools.inputs import UNPARSED, Document, UsageError
from rsshost.tools.style import paint

CACHED_SIZE = 128 * 1024 * 1024  # Roughly, in bytes, of the pieces that are kept decoded.

_PIECE = re.compile(r'\{"piece": "([0-9a-f]{32})", "value": ')
_TEXT = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
_CASE = re.compile(
    rf'\{{"name": "{_TEXT}(?<=/[0-9a-f]{{12}})", "policy": "{_TEXT}", "policy_hash": "'
    rf'(?P<packed>\w+", "policy_path": "{_TEXT}", (?:"limits": \{{[^{{}}]*\}}, )?"packed": true)?'
)
_START = re.compile(f"{_PIECE.pattern}|{_CASE.pattern}")


def is_log(first_lines: list[str]) -> bool:
    """It starts as the runner starts a line, perhaps after a line that was torn too early to tell."""
    text = "".join(line[:10_000] for line in first_lines)
    if not (start := _START.search(text)):
        return False
    torn = text[: start.start()]
    with suppress(ValueError):
        json.loads(torn)
        return False
    return "[" not in torn


def is_torn(line: str) -> bool:
    """It stops short. A whole line with a mistake in it was edited, and must not be passed over."""
    line = line.rstrip()
    try:
        json.loads(line)
    except json.JSONDecodeError as error:
        return not line.endswith("}") or error.pos == len(line) or error.msg.startswith("Unterminated")
    except (ValueError, RecursionError):
        pass
    return False


def warn_of_torn_line(where: str) -> None:
    print(paint(f"warning: {where}: left out a line of the log that is torn"), file=sys.stderr)


def log_documents(lines: Iterable[str], file: str) -> Iterator[Document]:
    """The cases. Those that refer to no piece are not yet parsed, and may still turn out to be torn."""
    with closing(_Pieces()) as pieces:
        size, has_torn_lines = 0, False
        for number, line in enumerate(lines, 1):
            size += len(line)
            if line.isspace():
                continue
            document = Document(UNPARSED, line, file, number)
            try:
                is_case = _read(document, pieces)
            except _MissingPiece:
                if not has_torn_lines:
                    cause = "the case refers to a piece that is not on an earlier line; give the log from its start"
                    raise UsageError(f"{document.where}: {cause}") from None
                is_case = None
            if is_case is None or document.text is not line:
                warn_of_torn_line(document.where)
                has_torn_lines = True
            if is_case:
                document.size, size = size, 0
                yield document


def _read(document: Document, pieces: "_Pieces") -> bool | None:
    """Whether the line is a case, or None if it is torn. What was written on after a tear is kept."""
    line = document.text
    case = _CASE.match(line)
    if case and not case["packed"] and line.count('"policy_hash": ') == 1 and '{"piece": "' not in line:
        return True
    with suppress(ValueError, TypeError, RecursionError, UsageError):
        if piece := _PIECE.match(line):
            json.loads(line)
            pieces.add(piece[1], line)
            return False
        document.value = pieces.unpack(line) if case and case["packed"] else document.parsed()
        return True
    start = max((found.start() for found in _START.finditer(line)), default=0)
    if not line[:start].strip():
        if is_torn(line):
            return None
        document.parsed()  # To say what is wrong with it, if that is its JSON.
        raise UsageError(f"{document.where}: this line of the log is damaged")
    document.text = " " * start + line[start:]  # `--update` finds a case by its column.
    whole = Document(UNPARSED, line[start:], document.file, document.line)
    is_case = _read(whole, pieces)
    document.value = whole.value
    return is_case


class _MissingPiece(Exception):
    pass


class _Pieces:
    """In a temporary database, so that a log of any size can stream through a pipe."""

    def __init__(self) -> None:
        self._db = apsw.Connection("")
        self._db.execute("CREATE TABLE pieces (name TEXT PRIMARY KEY, line TEXT); BEGIN")
        self._values: dict[str, Any] = {}
        self._size = 0

    def add(self, name: str, line: str) -> None:
        try:
            self._db.execute("INSERT OR IGNORE INTO pieces VALUES (?, ?)", (name, line))
        except apsw.Error as error:
            raise OSError(f"cannot keep the log's pieces in the temporary folder: {error}") from None

    def unpack(self, line: str) -> Any:
        if self._size > CACHED_SIZE:
            self._values, self._size = {}, 0
        return unpack(line, self._value)

    def close(self) -> None:
        self._db.close()

    def _value(self, name: str) -> Any:
        if name not in self._values:
            if not (line := self._db.execute("SELECT line FROM pieces WHERE name = ?", (name,)).get):
                raise _MissingPiece
            value = self._values[name] = unpack(line, self._value)["value"]
            self._size += len(line) + 200 + (8 * len(value) if type(value) is list else 0)
        return self._values[name]
