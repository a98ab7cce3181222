"""Where the standard library is. It is ordinary RSS, which `use std::NAME;` finds when the importer has no copy."""

import os
from collections.abc import Callable
from functools import cache
from importlib import import_module

from rsshost.runtime.source import read_file

NAME = "std"


@cache
def folder() -> str:
    return os.path.realpath(os.path.join(*import_module("rsshost.rss").__path__, NAME))


def modules() -> dict[str, str]:
    """The path of each module, by its name."""
    names = sorted(name for name in os.listdir(folder()) if name.endswith(".rss"))
    return {name.removesuffix(".rss"): os.path.join(folder(), name) for name in names}


def is_bundled(path: str) -> bool:
    return os.path.dirname(path) == folder()


def with_library(read: Callable[[str], bytes]) -> Callable[[str], bytes]:
    """Gives the bundled modules to a reader that does not look on disk, or is confined to a part of it."""

    def read_either(path: str) -> bytes:
        try:
            return read(path)
        except OSError:
            if is_bundled(path):
                return read_file(path)
            raise

    return read_either
