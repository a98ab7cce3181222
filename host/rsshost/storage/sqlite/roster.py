"""Who holds a session, where a lock on a byte would belong to the process and end when any code closed the file.

`flock` belongs to one open file, but takes all of it. So each process locks a file of its own in `<database>-holders`,
and lists its sessions there. The list of a process that has died is no longer locked.
"""

import os
import secrets
import struct
import sys
import weakref
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl


class Roster:
    def __init__(self, database: Path) -> None:
        self._folder = Path(f"{database}-holders")
        self._folder.mkdir(0o700, exist_ok=True)
        self._path = self._folder / f"{secrets.token_hex(8)}.list"
        self._gate = os.open(f"{database}-lock", os.O_RDWR | os.O_CREAT, 0o600)
        self._descriptors = [self._gate]  # And then that of our list.
        self._keys: list[int] = []  # As in that list, where 0 is an empty place.
        self.close = weakref.finalize(self, _close, self._descriptors, self._path, os.getpid())

    def set_gate(self, is_shut: bool) -> bool:
        return _locked(self._gate, fcntl.LOCK_EX if is_shut else fcntl.LOCK_UN)

    def is_anyone_else_here(self) -> bool:
        return bool(self._others())

    def is_taken(self, key: int) -> bool:
        return key in self._others()

    def take(self, key: int) -> bool:
        if self.is_taken(key):
            return False
        if len(self._descriptors) == 1:
            # It gets its name once it is locked, or it would be taken for a dead one.
            self._descriptors.append(os.open(new := self._folder / "new", os.O_RDWR | os.O_CREAT, 0o600))
            fcntl.flock(self._descriptors[1], fcntl.LOCK_EX)
            new.rename(self._path)
        self._keys += [0] * (0 not in self._keys)
        self._replace(0, key)
        return True

    def release(self, key: int) -> None:
        if key in self._keys:
            self._replace(key, 0)

    def _replace(self, old: int, new: int) -> None:
        """Others may be reading, so no key moves."""
        self._keys[place := self._keys.index(old)] = new
        os.pwrite(self._descriptors[1], new.to_bytes(8), 8 * place)

    def _others(self) -> set[int]:
        keys: set[int] = set()
        for path in set(self._folder.glob("*.list")) - {self._path}:
            with suppress(FileNotFoundError), path.open("rb") as file:
                if _locked(file.fileno(), fcntl.LOCK_SH):
                    path.unlink()
                else:
                    keys.update(key for (key,) in struct.iter_unpack(">Q", file.read()))
        return keys - {0}


def _locked(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _close(descriptors: list[int], path: Path, owner: int) -> None:
    if os.getpid() == owner:
        path.unlink(missing_ok=True)
    for descriptor in descriptors:
        os.close(descriptor)
