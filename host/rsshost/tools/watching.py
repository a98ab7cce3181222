"""Noticing that a file which a run used has changed."""

import os
import time
from collections.abc import Callable, Iterable

from rsshost.runtime.source import read_file

POLL_SECONDS = 0.2

Stamp = tuple[int, int, int] | None


class Watch:
    """Each file is stamped before it is read, so that a change during the run counts too."""

    def __init__(self, search: Callable[[], Iterable[str]] = tuple) -> None:
        """`search` lists files among which a new one is a change."""
        self._search = search
        self._stamps = {path: _stamp(path) for path in search()}

    def add(self, path: str) -> None:
        self._stamps.setdefault(path, _stamp(path))

    def read(self, path: str) -> bytes:
        self.add(path)
        return read_file(path)

    def wait(self) -> None:
        """Until there is a change, and the files have come to rest."""
        before = self._stamps
        while (now := self._look()) == self._stamps or now != before:
            before = now
            time.sleep(POLL_SECONDS)

    def _look(self) -> dict[str, Stamp]:
        return {path: _stamp(path) for path in (*self._stamps, *self._search())}


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
