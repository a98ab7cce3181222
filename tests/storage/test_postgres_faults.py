"""What befalls a database in production. Each test that changes a server has one of its own."""

import random
import signal
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import rsshost
from rsshost.storage import Storage, schema
from rsshost.storage.postgres import connection, dialect
from rsshost.storage.postgres.pool import MAX_CONNECTIONS
from tests.agent.support import chat, open_runner, says
from tests.postgres import Proxy, Server
from tests.storage.support import add_session, check_file, everything, message


@pytest.fixture
def own():
    with Server(fsync="off") as server:
        yield server


@pytest.mark.postgres
@pytest.mark.parametrize("is_of_format_2", [False, True])
def test_a_database_whose_tables_are_all_published_works(own, monkeypatch, is_of_format_2):
    if is_of_format_2:
        with monkeypatch.context() as old, Storage(own.url()) as store:
            old.setattr(schema, "MIGRATIONS", schema.MIGRATIONS[:2])
            old.setattr(dialect, "REPLICA_IDENTITIES", "SELECT 1")
            add_session(store)
    own.sql("CREATE PUBLICATION everything FOR ALL TABLES")
    with open_runner(own.url(), max_context_messages=4) as runner:
        chat(runner, 4)
        assert runner.storage.execute("session.delete", {"session_id": "default"})["rows_affected"] == 1


@pytest.mark.postgres
def test_after_a_failover_one_write_fails_and_the_next_finds_the_new_primary(own):
    with Server(fsync="off") as successor, (proxy := Proxy(own.port)).running(own) as url, Storage(url) as store:
        add_session(store)
        store.backup(successor.url())
        own.sql("ALTER SYSTEM SET default_transaction_read_only = on")
        own.sql("SELECT pg_reload_conf()")
        while own.sql("SHOW default_transaction_read_only") != [("on",)]:
            pass
        proxy.port = successor.port
        assert [store.execute("message.append", message("m"))["ok"] for _ in range(2)] == [False, True]
        assert successor.sql("SELECT id FROM rsshost.messages") == [("m",)]


@contextmanager
def interrupted_after(seconds, error=KeyboardInterrupt):
    def interrupt(*_):
        raise error

    earlier = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)


@pytest.mark.postgres
def test_a_proxy_that_stalls_is_given_up_on_or_interrupted(own, monkeypatch):
    with (proxy := Proxy(own.port)).running(own) as url, open_runner(url) as runner:
        runner.send("go")
        runner.storage.busy_timeout_ms, proxy.stalled = 100, True
        with pytest.raises(KeyboardInterrupt), interrupted_after(0.2):
            runner.resume(says("hi"))
        proxy.stalled = False
        assert runner.history()
        proxy.stalled = True
        with monkeypatch.context() as short, pytest.raises(rsshost.RunnerError, match="has not answered"):
            short.setattr(connection, "SILENCE_MS", 500)
            runner.resume(says("hi"))
        proxy.stalled = False
        assert runner.resume(says("hi")).kind == "turn.ended"


class Timeout(Exception):
    pass


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning", "ignore::ResourceWarning")
def test_storage_works_after_a_thousand_interrupts(location, request):
    is_server = not isinstance(location, Path)
    location = f"{location}&application_name=interrupted" if is_server else location
    chance, caught, acknowledged = random.Random(0), [], []
    with Storage(location) as store, open_runner(location) as runner:
        add_session(store)
        while len(caught) < 1000:
            store.execute("migrate")  # Connects, which would otherwise be where most interrupts came.
            try:
                with interrupted_after(chance.uniform(1e-5, 0.002), chance.choice([KeyboardInterrupt, Timeout])):
                    for _ in range(5):
                        if store.execute("message.append", message(id := f"m{chance.random()}"))["ok"]:
                            acknowledged.append(id)
                        runner.history() if len(caught) % 10 else runner.chat("go", lambda _: says("hi"))
            except (KeyboardInterrupt, Timeout) as error:
                caught.append(error)  # As a REPL does, which keeps its frames alive.

        def work():
            time.sleep(0.01)
            done.append(store.execute("message.append", message(f"last {threading.get_ident()}"))["ok"])

        done, threads = [], [threading.Thread(target=work) for _ in range(12)]
        for step in threading.Thread.start, threading.Thread.join:
            [*map(step, threads)]
        assert done == [True] * 12 and runner.chat("go", lambda _: says("last")).text == "last"
        assert set(acknowledged) <= {row["id"] for row in everything(store, "message.list", session_id="s")}
        if is_server:
            assert not store._database._pool._users
            query = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'interrupted' AND state IS NOT NULL"
            assert request.getfixturevalue("server").sql(query)[0][0] <= MAX_CONNECTIONS + 1
    check_file(location)
