import os
import subprocess
import sys

import pytest

from rsshost.runtime import cache

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RSSHOST_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_last_write_is_read(folder):
    key = "any ../ text \0 \udc80"
    assert cache.read(key) is None
    cache.write(key, b"old")
    cache.write(key, b"new")
    assert (cache.read(key), cache.read("other"), len(list(folder.iterdir()))) == (b"new", None, 1)


def test_keys_that_share_a_file_are_not_confused(folder, monkeypatch):
    monkeypatch.setattr(cache, "_path", lambda folder, label: os.path.join(folder, "same"))
    cache.write("ab", b"c")
    assert (cache.read("a"), cache.read("ab")) == (None, b"c")


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"])
def test_a_damaged_entry_is_a_miss(folder, damage):
    cache.write("key", b"data")
    [entry] = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.read("key") is None


@posix
def test_only_a_private_folder_is_used(folder, monkeypatch):
    cache.write("key", b"data")
    assert folder.stat().st_mode & 0o777 == 0o700
    folder.chmod(0o750)
    cache.write("other", b"data")
    assert cache.read("key") is None and len(list(folder.iterdir())) == 1
    folder.chmod(0o700)
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert cache.read("key") is None


def test_a_folder_that_cannot_be_made_is_no_error(folder):
    folder.write_text("a file")
    cache.write("key", b"data")
    assert cache.read("key") is None


@pytest.mark.parametrize(("limit", "value"), [("MAX_SIZE", 250), ("MAX_ENTRIES", 2)])
def test_the_oldest_entries_go_and_other_files_stay(folder, monkeypatch, limit, value):
    monkeypatch.setattr(cache, limit, value)
    cache.write("a", bytes(100))
    (folder / "notes.txt").write_text("mine")
    for entry in folder.iterdir():
        os.utime(entry, (1, 1))
    cache.write("b", bytes(100))
    cache.write("c", bytes(100))
    assert [key for key in "abc" if cache.read(key)] == ["b", "c"] and (folder / "notes.txt").exists()


@posix
@pytest.mark.parametrize(("xdg", "expected"), [("{}/xdg", "xdg/rsshost"), ("relative", ".cache/rsshost")])
def test_default_folder(tmp_path, monkeypatch, xdg, expected):
    monkeypatch.delenv("RSSHOST_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", xdg.format(tmp_path))
    cache.write("key", b"data")
    assert len(list((tmp_path / expected).iterdir())) == 1


def test_it_imports_nothing_slow():
    code = "import sys; old = {*sys.modules}; import rsshost.runtime.cache; print(*{*sys.modules} - old)"
    added = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "rsshost.runtime.cache" in added and not {"pathlib", "typing", "tempfile", "hashlib"} & {*added}
