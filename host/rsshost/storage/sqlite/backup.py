"""Copying a live database to a file."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import apsw

from rsshost.storage.envelope import unavailable
from rsshost.storage.sqlite.transaction import SqliteTransaction


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Gives the file to fill. It gets its name only once it is whole, and never takes the place of another."""
    # A log that an earlier database of this name left would be replayed into the copy.
    for name in str(path), f"{path}-wal":
        if os.path.lexists(name):
            raise unavailable(f"{name} exists already: give the copy a new name")
    try:
        with TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, path.name).absolute()
            partial.touch(0o600)
            yield partial
            if os.path.exists(f"{partial}-wal"):
                raise unavailable(f"cannot write {path}: its log could not be moved into it")
            partial.rename(path)
    except OSError as error:
        raise unavailable(f"cannot write {path}: {error.strerror}") from None


def copy_pages(source: SqliteTransaction, path: Path) -> None:
    with closing(apsw.Connection(str(path))) as copy, copy.backup("main", source.connection, "main") as backup:
        backup.step()
