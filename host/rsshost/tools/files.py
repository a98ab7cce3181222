"""Finding users' files, and changing them without risk."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress

from rsshost.tools.inputs import UsageError


def find_files(paths: Iterable[str], suffixes: tuple[str, ...]) -> Iterator[tuple[str, bool]]:
    """Each file once, and whether it was found in a folder. Only there does its suffix matter."""
    seen = set()
    for path in paths:
        in_folder = os.path.isdir(path)
        for file in sorted(_walk(path, suffixes)) if in_folder else [path]:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file, in_folder


def find_sources(paths: list[str]) -> list[str]:
    for path in paths:
        if not any(find_files([path], (".rss",))):
            raise UsageError(f"there is no .rss file in {path}")
    return [file for file, _ in find_files(paths, (".rss",))]


def _walk(top: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    """Hidden files, virtual environments and node_modules are other people's, and are passed over."""

    def fail(error: OSError) -> None:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}")

    for folder, folders, files in os.walk(top, onerror=fail):
        if "pyvenv.cfg" in files:
            folders.clear()
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        for name in files:
            if name.lower().endswith(suffixes) and name[0] != ".":
                yield os.path.normpath(os.path.join(folder, name))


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
