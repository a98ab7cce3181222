"""Writing the decision log: JSON Lines of test cases, whose large values are lines of their own.

Any number of processes append to one log, each call in one write. An index beside the log says where each piece was
written. It is only a hint, checked against the log at every use, so either file may be cut, rotated or lost.
"""

import json
import os
import stat
from binascii import crc32
from contextlib import ExitStack, closing, suppress
from functools import partial
from io import FileIO
from typing import Any
from uuid import uuid4

import apsw

from rsshost.agent.outcome import RunnerError
from rsshost.agent.pieces import Packer
from rsshost.embed.policy import Policy
from rsshost.formats.parts import Json
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Limits
from rsshost.syntax.errors import CompileError

BUSY_TIMEOUT_MS = 5000

_private = partial(os.open, mode=0o600)
_SET_UP = """PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS pieces (name TEXT PRIMARY KEY, start INT, size INT, crc INT) WITHOUT ROWID"""

Entry = tuple[int, int, int]  # Where a piece's line starts, its size and its CRC-32.


class DecisionLog:
    """It holds no file open between calls, so that a process can have many."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._folder = os.path.realpath(os.path.dirname(self._path))
        self._index_path = f"{os.path.realpath(path)}.index"
        self._own_entries: dict[str, Entry] = {}
        try:
            self._file = self._open()
        except OSError as error:
            raise RunnerError("log_unavailable", f"cannot open {path}: {error.strerror}") from error
        if _is_regular(self._file):  # The reader of a pipe would take its closing for the end.
            self._file.close()

    def call(self, name: str, policy: Policy, context: Json) -> Any:
        """Runs the policy, and logs the call, also if it fails."""
        with policy.recording() as functions:
            try:
                decision = policy.run(context)
            except (ScriptError, CompileError) as error:
                cause = error if isinstance(error, ScriptError) else error.diagnostics[0]
                self._write(name, policy, functions, context=context, error=cause.code, note=cause.message)
                raise
        self._write(name, policy, functions, context=context, decision=decision)
        return decision

    def close(self) -> None:
        self._file.close()

    def _open(self) -> FileIO:
        with ExitStack() as on_failure:
            file = on_failure.enter_context(FileIO(self._path, "a+", opener=_private))
            if (mode := os.fstat(file.fileno()).st_mode) & 0o077 and stat.S_ISREG(mode):
                os.chmod(self._path, mode & 0o700)  # It holds conversations.
            on_failure.pop_all()
        return file

    def _write(self, name: str, policy: Policy, functions: Json, **parts: Any) -> None:
        try:
            with self._open() as file, closing(_Index(self._index_path, file, self._own_entries)) as index:
                packer = Packer(index.is_stored)
                parts = {"functions": functions, **parts} if functions else parts
                packed = {key: packer.pack(value) for key, value in parts.items()}
                case = self._heading(name, policy) | ({"packed": True} if packer.has_marks else {}) | packed
                start = _append(file, b"".join([*packer.lines.values(), json.dumps(case).encode(), b"\n"]))
                index.add(packer.lines, start)
        except OSError as error:
            raise RunnerError("log_unavailable", f"cannot write {self._path}: {error.strerror}") from error
        except RecursionError:
            raise RunnerError("log_unavailable", f"cannot log {name}: a value is nested too deeply") from None

    def _heading(self, name: str, policy: Policy) -> Json:
        folder, file = os.path.split(os.path.abspath(policy.path))
        relative = absolute = os.path.join(os.path.realpath(folder), file)
        with suppress(ValueError):  # It is on another drive.
            relative = os.path.relpath(absolute, self._folder)
        heading: Json = {"name": f"{name}/{uuid4().hex[:12]}", "policy": relative, "policy_hash": policy.digest}
        heading["policy_path"] = absolute
        limits = dict(policy.limits._asdict().items() - Limits()._asdict().items())
        return heading | {"limits": dict(sorted(limits.items()))} if limits else heading


def _is_regular(file: FileIO) -> bool:
    return stat.S_ISREG(os.fstat(file.fileno()).st_mode)


def _read(file: FileIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)


def _append(file: FileIO, lines: bytes) -> int:
    """Gives the offset at which the lines start, or 0 in a pipe."""
    if not _is_regular(file):
        while lines:
            lines = lines[file.write(lines) :]
        return 0
    while True:
        end = file.seek(0, os.SEEK_END)
        data = b"\n" + lines if end and _read(file, end - 1, 1) != b"\n" else lines  # A writer died in mid-line.
        # A disk that is filling up takes part of a write, and reports its error on the next. Another process may have
        # written by then, so the next is the whole again.
        if file.write(data) == len(data):
            return file.tell() - len(lines)


class _Index:
    """For one call. Where the shared one cannot be used, as for a pipe, this writer's `own` entries still serve."""

    def __init__(self, path: str, log: FileIO, own: dict[str, Entry]) -> None:
        self._path, self._log, self._own = path, log, own
        self._can_check = self._is_usable = _is_regular(log)
        self._db: apsw.Connection | None = None

    def is_stored(self, name: str) -> bool:
        entries = self._execute("SELECT start, size, crc FROM pieces WHERE name = ?", [(name,)])
        entries += [self._own[name]] if name in self._own else []
        return any(not self._can_check or crc32(_read(self._log, start, size)) == crc for start, size, crc in entries)

    def add(self, lines: dict[str, bytes], start: int) -> None:
        entries = {}
        for name, line in lines.items():
            entries[name] = start, len(line), crc32(line)
            start += len(line)
        if entries:
            self._execute("REPLACE INTO pieces VALUES (?, ?, ?, ?)", [(name, *entries[name]) for name in entries])
        if not self._is_usable:
            self._own |= entries

    def close(self) -> None:
        if self._db:
            self._db.close(force=True)

    def _execute(self, statement: str, rows: list[Any]) -> list[Any]:
        try:
            if self._is_usable:
                self._db = self._db or self._connect()
                with self._db:
                    return list(self._db.executemany(statement, rows))
        except (apsw.Error, OSError) as error:
            self._is_usable = False
            if isinstance(error, apsw.CorruptError | apsw.NotADBError):
                self.close()
                with suppress(OSError):
                    os.remove(self._path)
        return []

    def _connect(self) -> apsw.Connection:
        with suppress(FileExistsError):
            open(self._path, "xb", opener=_private).close()
        db = apsw.Connection(self._path, apsw.SQLITE_OPEN_READWRITE)
        db.set_busy_timeout(BUSY_TIMEOUT_MS)
        db.execute(_SET_UP).fetchall()
        if not os.fstat(self._log.fileno()).st_size:  # The log was rotated.
            db.execute("DELETE FROM pieces")
        return db
