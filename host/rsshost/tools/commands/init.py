"""Copy the shipped policies, their library and some starter cases into a folder to edit.

With --hook, it copies only that hook and its cases. `--hook new` is a small one to start from.
A file that is already there is kept as it is.

  rss init policies
  rss test policies/cases
  rss init --hook spending hooks
"""

import argparse
import shlex
from importlib import import_module
from pathlib import Path

from rsshost.tools.inputs import UsageError
from rsshost.tools.style import counted, paint

_SHIPPED = Path(*import_module("rsshost.rss").__path__)
_STARTER = Path(__file__).parents[1] / "starter"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the folder, which is made if need be")
    hooks = sorted(path.stem for path in _SHIPPED.glob("hooks/*.rss"))
    parser.add_argument("--hook", metavar="NAME", choices=hooks, help=f"one of {', '.join(hooks)}")


def main(args: argparse.Namespace) -> int:
    folder, created = args.folder, 0
    if args.hook:
        copies = _copies(_SHIPPED / "hooks", folder, f"{args.hook}.*")
        copies |= _copies(_SHIPPED / "rules", folder / "rules", f"{args.hook}.*")
    else:
        copies = _copies(_SHIPPED, folder, "*.rss")
        copies |= _copies(_SHIPPED / "rules", folder / "rules", "*.json")
        copies |= _copies(_STARTER, folder, "*.json")
    for path, original in copies.items():
        if _create(path, original.read_bytes()):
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


def _copies(origin: Path, target: Path, pattern: str) -> dict[Path, Path]:
    """Where each copy belongs, and its original."""
    return {target / path.relative_to(origin): path for path in sorted(origin.rglob(pattern))}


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
