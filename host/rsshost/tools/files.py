"""Changing users' files without risking them."""

import os
import shutil
import tempfile
from contextlib import suppress


def replace_file(path: str | os.PathLike[str], data: bytes) -> None:
    """A crash leaves the old content or the new. Permissions are kept, and a symbolic link is followed."""
    path = os.path.realpath(path)
    open(path, "ab").close()  # A rename would go through even if the file is read-only.
    descriptor, draft = tempfile.mkstemp(prefix=".rss-", dir=os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)
