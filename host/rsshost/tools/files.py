"""Finding users' files, and changing them without risk."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from rsshost.runtime.source import read_file
from rsshost.tools.inputs import JSON_SUFFIXES, UsageError


def find_files(
    paths: Iterable[str], suffixes: tuple[str, ...], *, follow_links: bool = False
) -> Iterator[tuple[str, bool]]:
    """Each file once, and whether it was found in a folder. Only there does its suffix matter."""
    seen = set()
    for path in paths:
        in_folder = os.path.isdir(path)
        for file in sorted(_walk(path, suffixes, follow_links)) if in_folder else [path]:
            if (real := os.path.realpath(file)) not in seen:
                seen.add(real)
                yield file, in_folder


def find_sources(paths: list[str]) -> list[str]:
    for path in paths:
        if not any(find_files([path], (".rss",))):
            raise UsageError(f"there is no .rss file in {path}")
    return [file for file, _ in find_files(paths, (".rss",))]


def _walk(top: str, suffixes: tuple[str, ...], follow_links: bool) -> Iterator[str]:
    """Hidden files, virtual environments and node_modules are other people's, and are passed over."""

    def fail(error: OSError) -> None:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}")

    entered = set()
    for folder, folders, files in os.walk(top, onerror=fail, followlinks=follow_links):
        if "pyvenv.cfg" in files or os.path.realpath(folder) in entered:
            folders.clear()
        entered.add(os.path.realpath(folder))
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        for name in files:
            if name.lower().endswith(suffixes) and name[0] != ".":
                yield os.path.normpath(os.path.join(folder, name))


def write_report(path: str, text: str) -> None:
    if path.lower().endswith((".rss", *JSON_SUFFIXES)):
        raise UsageError(f"{path} looks like a policy or a case file, and not the place for a report")
    write_file(path, text)


def write_file(path: str, text: str) -> None:
    try:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, "utf-8", "backslashreplace")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def replace_file(path: str | os.PathLike[str], data: bytes) -> None:
    """Keeps the file's owner, permissions and links. A failed write leaves the old content.

    A crash leaves the old content or the new; or, where the file has to be overwritten, the new in a file beside it.
    """
    path = os.path.realpath(path)
    open(path, "r+b").close()  # A rename would go through even if the file is read-only.
    descriptor, temporary = tempfile.mkstemp(prefix=".rss-", dir=os.path.dirname(path))
    os.close(descriptor)
    try:
        _overwrite(temporary, data)
        if not _replace_atomically(temporary, path):
            old = read_file(path)
            try:
                _overwrite(path, data)
            except BaseException:
                _overwrite(path, old)
                raise
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)


def _replace_atomically(temporary: str, path: str) -> bool:
    """False if the temporary file cannot become all that the file is."""
    old, new = os.stat(path), os.stat(temporary)
    if old.st_nlink > 1:
        return False
    try:
        if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
            os.chown(temporary, old.st_uid, old.st_gid)
        shutil.copystat(path, temporary)  # With the extended attributes, which hold access lists.
        os.utime(temporary)
        os.replace(temporary, path)  # Refused for a file that is mounted into a container.
    except OSError:
        return False
    return True


def _overwrite(path: str, data: bytes) -> None:
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()
        os.fsync(file.fileno())
