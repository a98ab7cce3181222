"""A disk that fails on demand, and knows what a power cut would leave on it."""

from collections import defaultdict
from pathlib import Path

import apsw

REAL = apsw.vfs_names()[0]


class Disk(apsw.VFS):
    """SQLite's default VFS while in a `with`. Operation number `fault_at` raises, and later ones too if `lasting`."""

    def __init__(self, fault_at=float("inf"), error=apsw.IOError, lasting=False):
        super().__init__("faulty", REAL, makedefault=True)
        self.fault_at, self.error, self.lasting = fault_at, error, lasting
        self.operations = []
        self.synced = {}
        self.unsynced = defaultdict(list)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.unregister()

    def xOpen(self, name, flags):
        return File(self, name, flags)

    def xDelete(self, name, syncdir):
        self.step("delete")
        super().xDelete(name, syncdir)
        self.synced.pop(Path(name), None)
        self.unsynced.pop(Path(name), None)

    def step(self, kind, cut_short=lambda: None):
        number = len(self.operations)
        self.operations.append(kind)
        if number == self.fault_at:
            cut_short()
        if number == self.fault_at or (self.lasting and number > self.fault_at):
            raise self.error(f"{kind} failed")

    def cut_power(self, folder, survives):
        """Writes to `folder` what was synced, and those later writes that `survives` picks."""
        folder.mkdir()
        for path, synced in self.synced.items():
            image = bytearray(synced)
            for offset, data in self.unsynced[path]:
                if survives():
                    image.extend(bytes(max(0, offset - len(image))))
                    image[offset : offset + len(data)] = data
            (folder / path.name).write_bytes(image)


class File(apsw.VFSFile):
    def __init__(self, disk, name, flags):
        super().__init__(REAL, name, flags)
        self.disk = disk
        self.path = Path(name.filename() if isinstance(name, apsw.URIFilename) else name)
        disk.synced.setdefault(self.path, self.content())

    def content(self):
        size = self.xFileSize()
        return self.xRead(size, 0) if size else b""

    def xWrite(self, data, offset):
        self.disk.step("write", cut_short=lambda: self.write(data[: len(data) // 2], offset))
        self.write(data, offset)

    def write(self, data, offset):
        super().xWrite(data, offset)
        self.disk.unsynced[self.path].append((offset, bytes(data)))

    def xTruncate(self, size):
        self.disk.step("truncate")
        super().xTruncate(size)

    def xSync(self, flags):
        self.disk.step("sync")
        self.disk.synced[self.path] = self.content()
        self.disk.unsynced[self.path].clear()
