"""Copy the shipped policies, their library and some starter cases into a folder to edit.

With --hook, it copies only that hook and its cases. `--hook new` is a small one to start from.
A file that is already there is kept as it is.

  rss init policies
  rss test policies/cases
  rss init --hook spending hooks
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
    hooks = sorted(
        each.name.removesuffix(".rss")
        for each in (files("rsshost.rss") / "hooks").iterdir()
        if each.name.endswith(".rss")
    )
    parser.add_argument("--hook", metavar="NAME", choices=hooks, help=f"one of {', '.join(hooks)}")


def main(args: argparse.Namespace) -> int:
    folder = args.folder
    shipped, created = files("rsshost.rss"), 0
    if args.hook:
        copies = [each for each in _contents(shipped / "hooks", folder, ".rss", ".json") if each[0].stem == args.hook]
        rules = _contents(shipped / "rules", folder / "rules", ".rss", ".json")
        copies += [each for each in rules if each[0].stem == args.hook]
    else:
        copies = [
            *_contents(shipped, folder, ".rss"),
            *_contents(shipped / "rules", folder / "rules", ".json"),
            *_contents(files("rsshost.tools") / "starter", folder, ".json"),
        ]
    for path, content in copies:
        if _create(path, content):
            created += 1
        else:
            print(paint(f"kept {path}", "yellow"))

    def inside(name: str) -> str:
        return paint(shlex.quote(str(folder / name)))

    print(paint(f"created {counted(created, 'file')} in {folder}. Try:"))
    if args.hook:
        print(f"  rss test {inside(f'{args.hook}.json')} --coverage")
    else:
        print(f"  rss test {inside('cases')}")
        print(f"  rss explain {inside('agent/main.rss')} {inside('contexts/loop.json')}")
    return 0


def _contents(origin: Traversable, target: Path, *suffixes: str) -> Iterator[tuple[Path, bytes]]:
    for entry in sorted(origin.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _contents(entry, target / entry.name, *suffixes)
        elif entry.name.endswith(suffixes):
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
