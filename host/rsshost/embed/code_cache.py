"""Compiled code in the per-user cache. An entry serves only the very compiler, Python and sources that made it."""

import marshal
import os
import sys
from binascii import crc32
from collections.abc import Callable, Iterator
from functools import cache as once
from importlib import import_module

from rsshost.runtime import cache
from rsshost.runtime.compiled import Compiled

COMPILER = "runtime", "syntax", "checker", "compile"  # The packages that make or serve compiled code.


def key(path: str, source: bytes, *options: object) -> str:
    # The folder and the checksum only keep like-named policies from evicting each other; `find` compares the sources.
    return repr(("code", sys.version, stamp(*COMPILER), path, os.path.abspath(path), crc32(source), options))


def find(key: str, read: Callable[[str], bytes], resolve: Callable[[str], str]) -> Compiled | None:
    data = cache.read(key)
    if data is None:
        return None
    return compiled if is_current(compiled := Compiled(*marshal.loads(data)), read, resolve) else None


def is_current(compiled: Compiled, read: Callable[[str], bytes], resolve: Callable[[str], str]) -> bool:
    same_files = all(_contents(path, read) == data for path, data in compiled.files.items())
    return same_files and all(resolve(path) == real for path, real in compiled.real_paths.items())


def keep(key: str, compiled: Compiled) -> None:
    cache.write(key, marshal.dumps(tuple(compiled)))


def _contents(path: str, read: Callable[[str], bytes]) -> bytes | OSError | None:
    try:
        return read(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        return error


@once
def stamp(*packages: str) -> int:
    """It goes by times and sizes, as Python's own bytecode cache does."""
    stamps = [(entry.path, entry.stat().st_mtime_ns, entry.stat().st_size) for entry in files_of(packages)]
    return crc32(repr(sorted(stamps)).encode())


def files_of(packages: tuple[str, ...]) -> Iterator[os.DirEntry[str]]:
    """With the grammar."""
    root = os.path.dirname(os.path.dirname(__file__))
    folders = [*import_module("rsshost.grammar").__path__, *(os.path.join(root, name) for name in packages)]
    for folder in folders:
        for entry in os.scandir(folder):
            if not entry.is_dir():
                yield entry
            elif entry.name != "__pycache__":
                folders.append(entry.path)
