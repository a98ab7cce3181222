"""Copy the shipped policies, their library and some starter cases into a folder to edit.

A file that is already there is kept as it is.

  rss init policies
  rss test policies/cases
"""

import argparse
import shlex
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from rsshost.tools.inputs import UsageError
from rsshost.tools.style import counted, paint


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the folder, which is made if need be")


def main(args: argparse.Namespace) -> int:
    folder = args.folder
    created = 0
    for origin in files("rsshost.rss"), files("rsshost.tools") / "starter":
        for path, content in _contents(origin, folder):
            if _create(path, content):
                created += 1
            else:
                print(paint(f"kept {path}", "yellow"))

    def inside(name: str) -> str:
        return paint(shlex.quote(str(folder / name)))

    print(paint(f"created {counted(created, 'file')} in {folder}. Try:"))
    print(f"  rss test {inside('cases')}")
    print(f"  rss explain {inside('agent/main.rss')} {inside('contexts/loop.json')}")
    return 0


def _contents(origin: Traversable, target: Path) -> Iterator[tuple[Path, bytes]]:
    for entry in sorted(origin.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _contents(entry, target / entry.name)
        elif entry.name.endswith((".rss", ".json")):
            yield target / entry.name, entry.read_bytes()


def _create(path: Path, content: bytes) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or path.exists():
            return False
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise UsageError(paint(f"cannot create {error.filename or path}: {error.strerror}")) from None
    return True
