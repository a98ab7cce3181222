"""The options with which a command gives a policy what an embedder would: host functions and storage.

A command that only checks a policy takes the functions for their names and annotations, and calls none.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from importlib import import_module, invalidate_caches

from rsshost.tools.inputs import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def add_options(parser: argparse.ArgumentParser) -> None:
    help = "a dict of host functions, in a Python module or .py file; may be repeated"
    parser.add_argument("--functions", metavar="MODULE:NAME", action="append", default=[], help=help)
    parser.add_argument("--storage", metavar="DB", help="the database behind storage::execute, created if missing")


def add_checking_options(parser: argparse.ArgumentParser, *, by_name: bool = False) -> None:
    if by_name:
        help = "a host function that the embedder will supply; may be repeated"
        parser.add_argument("--function", metavar="NAME", action="append", default=[], help=help)
    help = "a dict of host functions, in a Python module or .py file, whose annotations are read; may be repeated"
    parser.add_argument("--functions", metavar="MODULE:NAME", action="append", default=[], help=help)


@contextmanager
def granted(args: argparse.Namespace, on_module: Callable[[str], object] = len) -> "Iterator[dict[str, Any]]":
    """Gives the options for `load`. `on_module` gets the path of each module's file, before it is imported."""
    functions = {name: code for spec in args.functions for name, code in _imported(spec, on_module).items()}
    if args.storage is None:
        yield {"functions": functions}
        return
    from rsshost.storage import Storage

    with Storage(args.storage) as storage:
        if not (answer := storage.execute("migrate"))["ok"]:
            place = args.storage if storage.path else "the URL"
            raise UsageError(f"cannot use {place} as storage: {answer['message']}")
        yield {"functions": functions, "storage": storage}


def declared(args: argparse.Namespace) -> dict[str, object]:
    """The functions of `add_checking_options`, with None for those that are only named."""
    with redirect_stdout(sys.stderr):  # What a module prints must not get into JSON, or an editor's protocol.
        imported = {name: code for spec in args.functions for name, code in _imported(spec).items()}
    return dict.fromkeys(getattr(args, "function", ())) | imported


def _imported(spec: str, on_module: Callable[[str], object] = len) -> "Mapping[str, Any]":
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
        table = getattr(import_module(module), name)
    except Exception as error:
        raise UsageError(f"cannot import {spec}: {type(error).__name__}: {error}") from None
    if not isinstance(table, Mapping) or not all(isinstance(key, str) and callable(table[key]) for key in table):
        raise UsageError(f'{spec} must be a dict from names to functions, such as {{"clock::now_ms": now_ms}}')
    return table


def forget_modules(args: argparse.Namespace) -> None:
    """So that the next `granted` reads them anew."""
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
