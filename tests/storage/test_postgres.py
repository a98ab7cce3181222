"""Setting up, racing and failing on a server."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from rsshost.storage import Storage, schema
from rsshost.storage.postgres.pool import MAX_CONNECTIONS
from rsshost.storage.request import COMMANDS, Settings
from tests.postgres import PASSWORD
from tests.storage.support import add_run, add_session, check_file, done, message, one, payload, plan, send

pytestmark = pytest.mark.postgres


@pytest.fixture
def url(server):
    return server.fresh_url()


@pytest.fixture
def store(url):
    with Storage(url) as store:
        for session, run in "sr", "tq":
            add_session(store, session, messages=3)
            add_run(store, run, session)
        yield store


def fault(url, **options):
    with Storage(url, **options) as store:
        result = store.execute("session.list")
    assert result["code"] == "storage_unavailable"
    return result["message"]


def test_many_may_start_on_an_empty_database_at_once(server, url):
    def start(number):
        with Storage(f"{url}&application_name={number}") as store:  # So that each has a pool of its own.
            together.wait()
            add_session(store, str(number))

    together = threading.Barrier(8)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(start, range(8)))
    assert len(check_file(url)["sessions"]) == 8
    assert not server.sql("SELECT 1 FROM pg_tables WHERE schemaname = 'public'")


@pytest.mark.parametrize("mode", ["read_write", "read_only"])
def test_only_the_default_mode_creates_tables(url, mode):
    assert "has no rsshost tables" in fault(url, mode=mode)


def test_a_role_needs_only_a_schema_of_its_own(server):
    server.sql(f"CREATE ROLE modest LOGIN PASSWORD '{PASSWORD}'")
    url = f"{server.url(user='modest')}?schema=granted"
    server.sql(fault(url).partition("have the owner run ")[2])
    with Storage(url) as store:
        add_session(store, messages=1)


def test_another_programs_schema_is_left_alone(server):
    server.sql("CREATE SCHEMA theirs; CREATE TABLE theirs.schema_migrations (version text)")
    assert "not rsshost's" in fault(f"{server.url()}?schema=theirs")
    assert server.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'theirs'") == [(1,)]


def test_an_encoding_that_cannot_hold_all_text_is_refused(server):
    for encoding in "LATIN1", "SQL_ASCII":
        server.sql(f"CREATE DATABASE {encoding} TEMPLATE template0 ENCODING '{encoding}'")
    assert "encoding LATIN1" in fault(server.url("latin1"))
    with Storage(f"{server.url('sql_ascii')}?client_encoding=LATIN1") as store:
        assert one(store, "session.create", id="語") == one(store, "session.get", session_id="語")


def test_the_servers_defaults_weaken_nothing(url):
    options = "-csynchronous_commit%3Doff%20-cdefault_transaction_isolation%3Dserializable"
    with Storage(f"{url}&options={options}") as store, store.transaction(writes=True) as db:
        assert [db.value(f"SHOW {name}") for name in ("synchronous_commit", "transaction_isolation")] == [
            "on",
            "read committed",
        ]


def test_a_wrong_password_is_reported_and_shown_nowhere(server, caplog):
    caplog.set_level(logging.DEBUG, "psycopg")
    for url in server.url(password="SECRET"), f"{server.url()}?password=SECRET":
        assert "authentication failed" in (said := fault(url))
        assert "SECRET" not in said + caplog.text and PASSWORD not in said + caplog.text


def test_a_later_schema_is_refused_even_by_an_open_storage(store):
    with store.transaction(writes=True) as db:
        db.execute("UPDATE rsshost_version SET version = version + 1")
    assert store.execute("session.list")["code"] == "schema_too_new"


def test_each_migration_is_atomic_with_its_record(store, monkeypatch):
    later = [("good", "CREATE TABLE good (a TEXT) STRICT"), ("bad", "CREATE TABLE half (a TEXT); DROP TABLE absent")]
    monkeypatch.setattr(schema, "MIGRATIONS", schema.MIGRATIONS + later)
    assert store.execute("session.list")["code"] == "storage_unavailable"
    schema.MIGRATIONS.pop()
    with store.transaction(writes=False) as db:
        assert (db.version, db.columns("good"), db.columns("half")) == (len(schema.MIGRATIONS), ["a"], [])


def test_a_writer_keeps_only_its_own_sessions_writers_waiting(store, url):
    with Storage(url, busy_timeout_ms=50) as other, ThreadPoolExecutor(1) as pool, store.transaction(writes=True) as db:
        for op, given in [("session.create", {"id": "new"}), ("run.create", {"id": "new", "session_id": "s"})]:
            COMMANDS[op].read(payload(op, **given)).run(db, Settings())
        pool.submit(add_session, other, "u", messages=1).result()
        pool.submit(add_run, other, "p", "u").result()
        assert pool.submit(other.compact, plan("c", "u", "p", end=1)).result().ok
        assert pool.submit(one, other, "session.get", session_id="s").result()
        assert "50 ms" in pool.submit(other.execute, "message.append", message("late")).result()["message"]


START, _, COMMIT = (command["payload"] for command in plan()["commands"])
LEAVE = {"run_id": "r", "from_status": "compacting", "to_status": "running"}
RACES = [
    ("session.create", {"id": "u", "generation": 1}, "session.create", {"id": "u", "generation": 1}, "ok"),
    (
        "session.create",
        {"id": "u", "generation": 1},
        "session.create",
        {"id": "v", "generation": 1},
        "session_conflict",
    ),
    ("message.append", message("m"), "message.append", message("m"), "ok"),
    ("message.append", message("m"), "message.append", message("m", "t"), "message_id_conflict"),
    ("run.create", {"id": "p", "session_id": "s"}, "run.create", {"id": "p", "session_id": "t"}, "run_id_conflict"),
    ("run.transition", LEAVE, "run.transition", LEAVE, "transition_conflict"),
    ("run.transition", LEAVE, "compaction.commit", COMMIT, "compaction_commit_rejected"),
    ("event.append", {"run_id": "r", "event_id": "e"}, "event.append", {"run_id": "r", "event_id": "f"}, "ok"),
    (
        "event.append",
        {"run_id": "r", "event_id": "e"},
        "event.append",
        {"run_id": "q", "event_id": "e"},
        "event_id_conflict",
    ),
    ("compaction.commit", COMMIT, "compaction.fail", {"id": "c"}, "compaction_already_committed"),
    ("compaction.commit", COMMIT, "recovery.recover_active", {}, "ok"),
    ("recovery.recover_active", {}, "compaction.commit", COMMIT, "compaction_already_failed"),
    (
        "progress.save",
        {"session_id": "s", "revision": 1},
        "progress.save",
        {"session_id": "s", "revision": 1},
        "progress_conflict",
    ),
    ("message.append", message("m"), "session.delete", {"session_id": "s"}, "ok"),
    ("session.delete", {"session_id": "s"}, "run.count", {"run_id": "r"}, "run_not_found"),
    ("session.delete", {"session_id": "s"}, "run.create", {"id": "p", "session_id": "s"}, "session_not_found"),
]


@pytest.mark.parametrize(("first", "ours", "second", "theirs", "code"), RACES)
def test_a_command_that_overlaps_another_answers_as_if_it_came_after(
    server, store, url, first, ours, second, theirs, code
):
    done(store, "compaction.start", **START)
    with ThreadPoolExecutor(1) as pool:
        with store.transaction(writes=True) as db:
            COMMANDS[first].read(payload(first, **ours)).run(db, Settings())
            db.rows("SELECT 1")  # Sends what would have waited for the commit.
            late = pool.submit(send, store, second, **theirs)
            while not server.sql("SELECT 1 FROM pg_locks WHERE NOT granted"):
                assert not wait([late], 0.005).done
        assert late.result()["code"] == code
    check_file(url)


def test_a_stopped_server_is_reported_at_once_and_the_next_command_reconnects(server, store):
    with ThreadPoolExecutor(8) as pool:  # Fills the pool.
        list(pool.map(lambda number: add_session(store, f"{number} ", messages=3), range(16)))
    server.crash()
    try:
        for _ in range(3):
            result = store.execute("message.append", message("m"))
            assert result["code"] == "storage_unavailable" and "refused" in result["message"]
    finally:
        server.start()
    assert store.execute("message.append", message("m"))["ok"]
    server.crash()
    server.start()
    assert one(store, "message.get", message_id="m")


def test_the_last_storage_to_close_closes_the_connections(server, url):
    with Storage(f"{url}&application_name=brief") as store:
        add_session(store)
    deadline = time.monotonic() + 10
    while server.sql("SELECT 1 FROM pg_stat_activity WHERE application_name = 'brief'"):
        assert time.monotonic() < deadline


def test_a_storage_that_runs_no_command_keeps_the_connections_of_others_open(url):
    def server_process():
        with Storage(url) as brief, brief.transaction(writes=False) as db:
            return db.value("SELECT pg_backend_pid()")

    with Storage(url):
        assert len({server_process() for _ in range(MAX_CONNECTIONS + 1)}) <= MAX_CONNECTIONS
