"""The options with which a command gives a policy what an embedder would: host functions and storage."""

import argparse
import os
import sys
from collections.abc import Callable, Mapping
from importlib import import_module, invalidate_caches

from rsshost.tools.inputs import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--functions",
        metavar="MODULE:NAME",
        action="append",
        default=[],
        help="a dict of host functions, in a Python module or .py file; may be repeated",
    )
    parser.add_argument("--storage", metavar="DB", help="the database behind storage::execute, created if missing")


class Granted:
    """Gives a `with` the options for `load`, and closes the database after it."""

    def __init__(self, args: argparse.Namespace, on_module: Callable[[str], object] = len) -> None:
        """`on_module` gets the path of each module's file, before it is imported."""
        self._on_module = on_module
        self._specs: list[str] = args.functions
        self._database: str | None = args.storage
        self._options: dict[str, Any] = {}

    def __enter__(self) -> "dict[str, Any]":
        self._options["functions"] = {}
        for spec in self._specs:
            self._options["functions"].update(functions(spec, self._on_module))
        if self._database is not None:
            from rsshost.storage import Storage

            storage = self._options["storage"] = Storage(self._database)
            if not (answer := storage.execute("migrate"))["ok"]:
                storage.close()
                raise UsageError(
                    f"cannot use {self._database if storage.path else 'the URL'} as storage: {answer['message']}"
                )
        return self._options

    def __exit__(self, *_: object) -> None:
        if storage := self._options.get("storage"):
            storage.close()


def functions(spec: str, on_module: Callable[[str], object] = len) -> "Mapping[str, Any]":
    """A module is looked for in the working folder too, as `python -m` does."""
    from importlib.util import find_spec

    folder, module, name = _parts(spec)
    if (start := os.path.abspath(folder or os.curdir)) not in sys.path:
        sys.path.insert(0, start)
    try:
        found = find_spec(module)
        file = (found and found.origin) or ""
        if folder is not None and not os.path.samefile(path := os.path.join(folder, f"{module}.py"), file or start):
            raise ImportError(f"Python already has a module named {module}, so rename {path}")
        on_module(file)
        granted = getattr(import_module(module), name)
    except Exception as error:
        raise UsageError(f"cannot import {spec}: {type(error).__name__}: {error}") from None
    if not isinstance(granted, Mapping) or not all(isinstance(key, str) and callable(granted[key]) for key in granted):
        raise UsageError(f'{spec} must be a dict from names to functions, such as {{"clock::now_ms": now_ms}}')
    return granted


def forget_modules(args: argparse.Namespace) -> None:
    """So that the next `Granted` reads them anew."""
    invalidate_caches()
    for spec in args.functions:
        sys.modules.pop(_parts(spec)[1], None)


def _parts(spec: str) -> tuple[str | None, str, str]:
    """The folder if a file is named, the module and the name in it."""
    place, _, name = spec.rpartition(":")
    if not place or not name.isidentifier():
        raise UsageError(f"--functions takes MODULE:NAME, such as my_host:FUNCTIONS or host.py:FUNCTIONS, not {spec}")
    folder, module = os.path.split(place.removesuffix(".py")) if place.endswith(".py") else (None, place)
    return folder, module, name
