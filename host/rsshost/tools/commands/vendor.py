"""Copy the standard library's modules beside the files that import them.

The Rust VM has no library of its own, and a copy also stays as it is when rsshost is upgraded. Each folder with a
`use std::NAME;` gets a `std` folder, with those modules and the ones that they import. Nothing is overwritten: to take
a newer library, delete the `std` folders and copy again.

  rss vendor policies/
"""

import argparse
import os
from pathlib import Path

from rsshost.checker.analyse import analyse
from rsshost.runtime import library
from rsshost.tools.files import find_sources
from rsshost.tools.inputs import UsageError
from rsshost.tools.style import counted, paint, short_path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a policy, or a folder of them")


def main(args: argparse.Namespace) -> int:
    copies = _plan(find_sources(args.paths))
    for copy, original in copies.items():
        # A module that is there already would take the place of the bundled one, and could change decisions.
        if os.path.lexists(copy) and _lines(copy) != _lines(original):
            raise UsageError(f"{short_path(str(copy))} is not the bundled module, which others need; move it away")
    missing = sorted(copy for copy in copies if not copy.exists())
    for copy in missing:
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(copies[copy].read_bytes())
        print(paint(f"created {short_path(str(copy))}"))
    print(f"{counted(len(missing), 'file')} copied")
    return 0


def _plan(paths: list[str]) -> dict[Path, Path]:
    """Where each copy belongs, and its original."""
    bundled = {os.path.basename(path): path for path in library.modules().values()}
    sought = {
        Path(tried).resolve()
        for path in paths
        for tried, data in analyse(path, lints=False).files.items()
        if data is None and Path(tried).parent.name == library.NAME and Path(tried).name in bundled
    }
    needs = {name: analyse(bundled[name], lints=False).files for name in {place.name for place in sought}}
    return {
        place.with_name(Path(needed).name): Path(needed)
        for place in sought
        for needed in needs[place.name]
        if os.path.exists(needed)
    }


def _lines(path: Path) -> list[bytes]:
    return path.read_bytes().splitlines()
