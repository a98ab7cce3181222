"""Copying a live database."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import apsw

from rsshost.storage.database import Transaction
from rsshost.storage.envelope import unavailable
from rsshost.storage.sqlite.transaction import SqliteTransaction


def write_copy(source: Transaction, path: Path) -> None:
    """The copy gets its name only once it is whole, and never takes the place of another file."""
    # A log that an earlier database of this name left would be replayed into the copy.
    for name in str(path), f"{path}-wal":
        if os.path.lexists(name):
            raise unavailable(f"{name} exists already: give the copy a new name")
    assert isinstance(source, SqliteTransaction)
    try:
        with TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, path.name).absolute()
            partial.touch(0o600)
            with (
                closing(apsw.Connection(str(partial))) as copy,
                copy.backup("main", source.connection, "main") as backup,
            ):
                backup.step()
            partial.rename(path)
    except OSError as error:
        raise unavailable(f"cannot write {path}: {error.strerror}") from None
