"""Compiled code in the per-user cache. An entry serves only the very compiler, Python and sources that made it."""

import marshal
import os
import sys
from binascii import crc32
from collections.abc import Callable
from functools import cache as once
from importlib import import_module

from rsshost.runtime import cache
from rsshost.runtime.compiled import Compiled


def key(path: str, source: bytes, *options: object) -> str:
    # The folder and the checksum only keep like-named policies from evicting each other; `find` compares the sources.
    return repr(("code", sys.version, _compiler_stamp(), path, os.path.abspath(path), crc32(source), options))


def find(key: str, read: Callable[[str], bytes], resolve: Callable[[str], str]) -> Compiled | None:
    data = cache.read(key)
    if data is None:
        return None
    compiled = Compiled(*marshal.loads(data))
    same_files = all(_contents(path, read) == data for path, data in compiled.files.items())
    return compiled if same_files and all(resolve(path) == real for path, real in compiled.real_paths.items()) else None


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
def _compiler_stamp() -> int:
    """Changes with any file of the packages that make or serve compiled code, as Python's own bytecode cache does."""
    package = os.path.dirname(os.path.dirname(__file__))
    folders = [
        *import_module("rsshost.grammar").__path__,
        *(os.path.join(package, name) for name in ("runtime", "syntax", "checker", "compile")),
    ]
    stamps = []
    for folder in folders:
        for entry in os.scandir(folder):
            if not entry.is_dir():
                stamps.append((entry.path, entry.stat().st_mtime_ns, entry.stat().st_size))
            elif entry.name != "__pycache__":
                folders.append(entry.path)
    return crc32(repr(sorted(stamps)).encode())
