"""Other code that uses the same files: forked children, Python's own sqlite3, and a program that deletes them."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from rsshost.storage import Storage
from rsshost.storage.envelope import Refusal
from rsshost.storage.sqlite import file_locks, lock_guard
from tests.storage.support import add_session, check_file, everything, generation, message

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX locks"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]
guarded = pytest.mark.skipif(not lock_guard.AVAILABLE, reason="only Linux has these locks")


@pytest.fixture(params=[pytest.param(True, marks=guarded), False], ids=["Linux", "elsewhere"])
def any_platform(request, monkeypatch):
    for module in lock_guard, file_locks:
        monkeypatch.setattr(module, "AVAILABLE", request.param)


def append(store, name):
    return store.execute("message.append", message(name))["ok"]


def seen_by_another_process(path):
    code = "import sys, sqlite3; print(*(id for (id,) in sqlite3.connect(sys.argv[1]).execute(sys.argv[2])))"
    query = "SELECT id FROM messages WHERE ordinal > 5 ORDER BY ordinal"
    return subprocess.check_output([sys.executable, "-c", code, path, query], text=True).split()


@contextmanager
def child(steps):
    """Runs a generator in a forked process. The value of the block runs it to its next `yield`, and gives that bool."""
    (orders, order), (answers, answer) = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        try:
            os.close(order)
            while os.read(orders, 1):
                os.write(answer, bytes([next(steps)]))
        finally:
            os._exit(0)
    os.close(answer)
    try:
        yield lambda: os.write(order, b".") and os.read(answers, 1) == b"\1"
    finally:
        for end in orders, order, answers:
            os.close(end)
        os.waitpid(pid, 0)


def test_a_forked_worker_keeps_its_writes_when_its_parent_closes(any_platform, on_disk):
    def worker():
        store = Storage(on_disk.path)
        yield append(store, "one")
        yield append(store, "three")

    with child(worker()) as step:
        assert step()
        on_disk.close()
        with Storage(on_disk.path) as again:
            assert append(again, "two")
        assert step()
    assert seen_by_another_process(on_disk.path) == ["one", "two", "three"]


def test_a_fork_while_another_thread_writes_leaves_both_working(on_disk):
    def worker(name):
        yield append(Storage(on_disk.path), name)

    thread = threading.Thread(target=lambda: [append(on_disk, f"thread-{number}") for number in range(200)])
    thread.start()
    for number in range(5):
        with child(worker(f"child-{number}")) as step:
            assert step()
    thread.join()
    assert len(check_file(on_disk.path)["messages"]) == 5 + 200 + 5


def test_a_child_neither_keeps_nor_frees_its_parents_sessions(on_disk):
    def is_free():
        try:
            on_disk.hold("s", on_disk, lambda: None)[0]()
        except Refusal:
            return False
        return True

    def worker():
        release()
        yield is_free()
        yield is_free()

    release, _ = on_disk.hold("s", on_disk, lambda: None)
    with child(worker()) as step:
        assert not step()
        release()
        assert step()


def test_reading_every_file_beside_the_database_frees_no_session(on_disk, any_platform):
    def is_free(session):
        code = f"""from rsshost.storage.sqlite import file_locks; file_locks.AVAILABLE = {file_locks.AVAILABLE}
from rsshost import Storage; store = Storage({str(on_disk.path)!r}); store.hold({session!r}, store, int)"""
        return subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0

    releases = [on_disk.hold(session, on_disk, int)[0] for session in "st"]
    for path in on_disk.path.parent.rglob("*"):
        if path.is_file():
            path.read_bytes()
    releases.pop()()
    assert [*map(is_free, "stt")] == [False, True, True]
    releases.pop()()
    assert is_free("s")


def look_with_sqlite3(path):
    with closing(sqlite3.connect(path)) as db, closing(sqlite3.connect(":memory:")) as copy:
        db.backup(copy)


def copy_the_files(path):
    for name in path, f"{path}-wal", f"{path}-shm":
        shutil.copy(name, f"{name}.copy")


@pytest.mark.parametrize("look", [look_with_sqlite3, copy_the_files])
def test_a_look_at_the_live_files_loses_nothing(any_platform, on_disk, look):
    assert append(on_disk, "one")
    look(on_disk.path)
    assert seen_by_another_process(on_disk.path) == ["one"]
    assert append(on_disk, "two")
    assert seen_by_another_process(on_disk.path) == ["one", "two"]


@guarded
def test_a_writer_that_has_lost_sqlites_lock_still_keeps_others_out(on_disk):
    def worker():
        store = Storage(on_disk.path, busy_timeout_ms=20)
        yield append(store, "one")
        yield append(store, "two")

    with child(worker()) as step:
        assert step()
        with on_disk.transaction(writes=True):
            copy_the_files(on_disk.path)
            assert not step()


@guarded
def test_a_write_is_refused_while_sqlite3_writes_in_this_process(on_disk):
    with closing(sqlite3.connect(on_disk.path)) as theirs, Storage(on_disk.path, busy_timeout_ms=20) as store:
        theirs.execute("UPDATE sessions SET title = 'theirs'")
        assert not append(store, "one")
        theirs.commit()
        assert append(store, "one")
    assert check_file(on_disk.path)["sessions"][0]["title"] == "theirs"


def test_a_write_to_a_file_that_has_lost_its_name_is_not_acknowledged(on_disk):
    with pytest.raises(Refusal, match="removed or replaced"), on_disk.transaction(writes=True):
        shutil.rmtree(on_disk.path.parent)
    assert not append(on_disk, "one")


@contextmanager
def as_a_reader(folder):
    """Permissions do not bind root."""
    user = os.geteuid()
    folder.chmod(0o555)
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)


@pytest.mark.parametrize("files", [[""], ["", "-wal"], ["", "-wal", "-shm"]], ids=["closed", "log", "crashed"])
def test_a_database_in_a_read_only_folder_can_be_read(on_disk, files):
    if files == [""]:
        on_disk.close()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a?b#.db")
        for ending in files:
            Path(shutil.copy(f"{on_disk.path}{ending}", f"{path}{ending}")).chmod(0o444)
        with as_a_reader(path.parent), Storage(path, mode="read_only") as reader:
            assert len(everything(reader, "message.list", session_id="s")) == 5
        assert len(os.listdir(folder)) == len(files)


def test_a_reader_without_locks_sees_a_later_write():
    with tempfile.TemporaryDirectory() as folder, Storage(Path(folder, "a.db"), mode="read_only") as reader:
        with Storage(reader.path) as writer:
            add_session(writer)
        reader.path.chmod(0o644)
        with as_a_reader(reader.path.parent):
            assert generation(reader) == 1
        with closing(sqlite3.connect(reader.path)) as db, db:
            db.execute("UPDATE sessions SET generation = 2")
        assert generation(reader) == 2


def test_storages_on_one_file_share_their_descriptors(on_disk):
    before = len(os.listdir("/dev/fd"))
    stores = [Storage(on_disk.path) for _ in range(50)]
    assert [generation(store) for store in stores] == [1] * 50
    assert len(os.listdir("/dev/fd")) <= before


def test_a_storage_that_runs_no_command_keeps_the_connection_of_others_open(tmp_path):
    path, log = tmp_path / "a.db", tmp_path / "a.db-wal"
    with Storage(path):
        assert not path.exists()
        with Storage(path) as brief:
            assert brief.execute("migrate")["ok"]
        assert log.exists()
    assert not log.exists()
