"""The per-user cache. Entries are code, so only a private folder is used; any fault is a miss and only costs time.

`read` runs on every start, so this module keeps to light imports.
"""

import os
from binascii import crc32

MAX_SIZE = 64 * 1024 * 1024
MAX_ENTRIES = 2000
SUFFIX = ".rsscache"  # Pruning touches no other file, wherever $RSSHOST_CACHE points.


def read(key: str) -> bytes | None:
    """What was last written under this key, which may be any text."""
    label = _label(key)
    try:
        folder = _folder()
        if not _is_private(folder):
            return None
        with open(_path(folder, label), "rb") as file:
            checksum, entry = file.read(4), file.read()
    except OSError:
        return None
    return entry[len(label) :] if checksum == _checksum(entry) and entry.startswith(label) else None


def write(key: str, data: bytes) -> None:
    label = _label(key)
    entry = label + data
    if len(entry) > MAX_SIZE // 2:
        return
    try:
        folder = _folder()
        os.makedirs(folder, 0o700, exist_ok=True)
        if not _is_private(folder):
            return
        # A draft that a crash leaves behind is pruned like any entry.
        draft = os.path.join(folder, f"draft-{os.urandom(8).hex()}{SUFFIX}")
        with open(draft, "xb") as file:
            file.write(_checksum(entry) + entry)
        os.replace(draft, _path(folder, label))
        _prune(folder)
    except OSError:
        pass


def _folder() -> str:
    return os.environ.get("RSSHOST_CACHE") or user_folder("XDG_CACHE_HOME", "~/.cache")


def user_folder(variable: str, default: str) -> str:
    for base in os.environ.get("LOCALAPPDATA" if os.name == "nt" else variable), os.path.expanduser(default):
        if base and os.path.isabs(base):
            return os.path.join(base, "rsshost")
    raise FileNotFoundError("the user has no home")


def _is_private(folder: str) -> bool:
    status = os.stat(folder)
    # Windows has no such modes; its profile folders are private by their access lists.
    return os.name == "nt" or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)


def _label(key: str) -> bytes:
    """An entry starts with its whole key, so two keys that share a file name are never taken for one another."""
    return f"{len(key)}:{key}".encode(errors="surrogatepass")


def _path(folder: str, label: bytes) -> str:
    return os.path.join(folder, _checksum(label).hex() + SUFFIX)


def _checksum(data: bytes) -> bytes:
    return crc32(data).to_bytes(4)


def _prune(folder: str) -> None:
    with os.scandir(folder) as found:
        entries = [entry for entry in found if entry.name.endswith(SUFFIX)]
    entries.sort(key=lambda entry: entry.stat().st_mtime_ns, reverse=True)
    size = 0
    for count, entry in enumerate(entries, 1):
        size += entry.stat().st_size
        if size > MAX_SIZE or count > MAX_ENTRIES:
            os.remove(entry.path)
