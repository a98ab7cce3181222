"""Opening, sharing and migrating files."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import apsw
import pytest

from rsshost.storage import Storage, schema
from rsshost.storage.commands import messages
from tests.storage.support import (
    add_run,
    add_session,
    check_file,
    dump,
    everything,
    generation,
    message,
    plan,
    stored_rows,
)

FIXTURES = Path(__file__).parents[2] / "fixtures/storage"
posix = pytest.mark.skipif(os.name != "posix", reason="needs file modes and fork")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def attempt(path, **options):
    with Storage(path, **options) as store:
        return store.execute("message.append", message("new"))


@posix
def test_a_file_is_made_on_first_use_and_is_private_and_durable(tmp_path):
    umask = os.umask(0)
    try:
        with Storage(tmp_path / "agent.db") as store:
            assert not store.path.exists()
            add_session(store)
            assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 3
            assert (
                store._database.connection.pragma("journal_mode"),
                store._database.connection.pragma("synchronous"),
            ) == ("wal", 2)
    finally:
        os.umask(umask)


def test_a_path_is_only_a_path_and_is_fixed_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Storage("file%3Aé.db#mode=memory") as store:
        monkeypatch.chdir(tmp_path.parent)
        add_session(store)
    assert list(contents(tmp_path)) == ["file%3Aé.db#mode=memory"]
    assert Storage().path is Storage(":memory:").path is None


@pytest.mark.parametrize(
    "content", [b"\n", b"notes\n" * 1000, b"SQLite format 3\0", bytes(100) + b"an image" * 1000], ids=len
)
def test_another_kind_of_file_is_left_untouched(tmp_path, content):
    (tmp_path / "theirs").write_bytes(content)
    assert attempt(tmp_path / "theirs")["code"] == "storage_unavailable"
    assert contents(tmp_path) == {"theirs": content}


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_another_programs_database_is_left_untouched_with_its_log(tmp_path, journal):
    with closing(apsw.Connection(str(tmp_path / "theirs"))) as db:
        db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        db.pragma("journal_mode", journal)
        db.execute("CREATE TABLE sessions (id); PRAGMA user_version = 1")
    before = contents(tmp_path)
    result = attempt(tmp_path / "theirs")
    assert result["code"] == "storage_unavailable" and "not an rsshost database" in result["message"]
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "mode", "cause"),
    [
        (".", "read_write_create", "not a file"),
        ("no/db", "read_write_create", "No such"),
        ("db", "read_write", "No such"),
    ],
)
def test_a_path_that_cannot_be_opened(tmp_path, name, mode, cause):
    result = attempt(tmp_path / name, mode=mode)
    assert result["code"] == "storage_unavailable" and cause in result["message"]
    assert contents(tmp_path) == {}


def test_a_damaged_file_is_unavailable(on_disk):
    on_disk.close()
    os.truncate(on_disk.path, 6000)
    assert attempt(on_disk.path)["code"] == "storage_unavailable"


def test_read_only_sees_a_live_writer_and_cannot_write(on_disk):
    with Storage(on_disk.path, mode="read_only") as reader:
        assert generation(reader) == 1
        assert reader.compact(plan()).code == "storage_unavailable"
        on_disk.compact(plan())
        assert generation(reader) == 2


def test_a_held_lock_times_out_writes_but_not_reads(on_disk):
    with closing(apsw.Connection(str(on_disk.path))) as other, Storage(on_disk.path, busy_timeout_ms=20) as store:
        other.execute("BEGIN IMMEDIATE")
        result = store.execute("message.append", message("new"))
        assert result["code"] == "storage_unavailable" and "20 ms" in result["message"]
        assert generation(store) == 1
        other.execute("ROLLBACK")
        assert store.execute("message.append", message("new"))["ok"]


def test_a_second_storage_does_not_drop_the_locks_of_the_first(on_disk):
    assert attempt(on_disk.path)["ok"]
    # A process that found no lock would delete the log on closing, under our connection.
    code = "import sys, apsw; db = apsw.Connection(sys.argv[1]); db.pragma('user_version'); db.close()"
    subprocess.run([sys.executable, "-c", code, on_disk.path], check=True)
    assert Path(f"{on_disk.path}-wal").exists()


def test_an_interrupt_rolls_back_and_frees_the_storage(store, monkeypatch):
    def interrupt(*arguments, **changes):
        raise KeyboardInterrupt

    before = stored_rows(store)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(messages.MESSAGES, "answer", interrupt)
        store.execute("message.append", message("new"))
    assert stored_rows(store) == before
    assert store.execute("message.append", message("new"))["ok"]


def test_threads_share_one_storage_or_open_their_own(location):
    def work(number):
        with Storage(location) as own:
            store = (shared, own)[number % 2]
            add_session(store)
            return [store.execute("message.append", message(f"{number} {each}"))["code"] for each in range(25)]

    with Storage(location) as shared, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == [["ok"] * 25] * 8
    assert len(check_file(location)["messages"]) == 200


def test_a_closed_storage_stays_closed(on_disk):
    on_disk.close()
    assert on_disk.execute("migrate")["message"] == "the storage is closed"


@posix
def test_a_forked_child_may_not_use_the_parents_connection(on_disk, monkeypatch):
    monkeypatch.setattr(os, "getpid", os.getppid)
    assert "fork" in on_disk.execute("migrate")["message"]


def test_a_pickled_storage_opens_the_same_file(on_disk):
    with pickle.loads(pickle.dumps(Storage(on_disk.path, mode="read_only"))) as copy:
        assert (copy.mode, generation(copy)) == ("read_only", 1)
    with pytest.raises(TypeError, match="in memory"):
        pickle.dumps(Storage())


def test_an_unknown_mode_is_the_embedders_mistake():
    with pytest.raises(ValueError, match="read_only"):
        Storage(mode="ro")


def test_a_later_schema_is_refused_even_by_an_open_storage(on_disk, tmp_path):
    on_disk._database.connection.pragma("user_version", len(schema.MIGRATIONS) + 1)
    assert on_disk.execute("session.list")["code"] == "schema_too_new"
    on_disk.close()
    before = contents(tmp_path)
    assert attempt(on_disk.path)["code"] == "schema_too_new"
    assert contents(tmp_path) == before


def test_each_migration_is_atomic_with_its_record(on_disk, monkeypatch):
    known = len(schema.MIGRATIONS)
    later = [("good", "CREATE TABLE good (a)"), ("bad", "CREATE TABLE half (a); DROP TABLE absent")]
    monkeypatch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS + later)
    assert on_disk.execute("session.list", now_ms=42)["code"] == "storage_unavailable"
    tables = dump(on_disk._database.connection)
    assert "good" in tables and "half" not in tables
    assert [(row["name"], row["applied_at_ms"]) for row in tables["schema_migrations"][known:]] == [("good", 42)]
    schema.MIGRATIONS.pop()
    assert on_disk.execute("migrate")["data"] == {"schema_version": known + 1}


@pytest.mark.parametrize("mode", ["read_only", "read_write"])
@pytest.mark.parametrize("version", range(1, len(schema.MIGRATIONS) + 1))
def test_a_database_of_each_format_opens_whole(tmp_path, version, mode):
    with Storage(shutil.copy(FIXTURES / f"format-{version}.db", tmp_path), mode=mode) as store:
        for line in (FIXTURES / f"format-{version}.jsonl").read_text("utf-8").splitlines():
            read = json.loads(line)
            assert store.execute(read["op"], read["payload"])["data"] == read["data"]
        recorded = [row["checksum"] for row in dump(store._database.connection)["schema_migrations"]]
    applied = schema.MIGRATIONS[: version if mode == "read_only" else None]
    assert recorded == [sha256(sql.encode()).hexdigest() for _, sql in applied], "a migration was edited"


def test_a_backup_of_a_mistyped_path_creates_nothing(tmp_path):
    with Storage(tmp_path / "typo.db") as store, pytest.raises(OSError, match="No such file"):
        store.backup(tmp_path / "copy.db")
    assert not list(tmp_path.iterdir())


def test_a_database_of_format_1_carries_on(tmp_path):
    with Storage(shutil.copy(FIXTURES / "format-1.db", tmp_path)) as store:
        assert store.recover(10**12)["recovered"] == 2
        add_run(store, "next")
        assert store.compact(plan("c3", run_id="next", generation=3, start=4, end=5)).status == "committed"
        assert [row["ordinal"] for row in everything(store, "message.live", session_id="s")] == [6]
    check_file(store.path)
