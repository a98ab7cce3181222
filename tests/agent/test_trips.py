"""A step goes by what its runner remembers, and reaches PostgreSQL in one trip."""

import pytest

import rsshost
from rsshost.storage import Storage
from tests.agent.support import calls, chat, open_runner, result, rows, says, texts
from tests.storage.support import check_file, done, message

COUNTING = """fn seen(event: string) -> bool;
pub fn run(context: map) -> map { seen(context.event); { kind: "allow" } }"""


@pytest.fixture
def url(server):
    return server.fresh_url()


@pytest.fixture
def trips(monkeypatch):
    """Has an entry for each wait for the server, but for the heartbeat's."""
    from threading import current_thread, main_thread

    from rsshost.storage.postgres.connection import Connection

    def counted(*arguments):
        made.extend([None] * (current_thread() is main_thread()))
        return wait(*arguments)

    made, wait = [], Connection.wait
    monkeypatch.setattr(Connection, "wait", counted)
    return made


@pytest.mark.postgres
def test_opening_and_each_step_take_one_trip(url, trips):
    def counted(call, *arguments):
        trips.clear()
        outcome = call(*arguments)
        counts.append(len(trips))
        return outcome

    with open_runner(url, "keeps the database open"):
        for id in "abc":  # The first two prepare the statements.
            counts = []
            runner = counted(open_runner, url)
            counted(runner.send, "go")
            counted(runner.resume, calls(id))
            counted(runner.start, id)
            counted(runner.resume, [result(id)])
            assert counted(runner.resume, says("done")).text == "done"
            counted(runner.suspend)
    assert counts == [1, 1, 1, 1, 1, 1, 1]


def test_a_step_sees_what_others_have_written_since_the_last(location):
    with open_runner(location) as runner, Storage(location) as store:
        chat(runner, 1)
        done(store, "message.append", **message("m", "default", role="user", content_json='"from outside"'))
        done(store, "message.withdraw", session_id="default", ordinal=1)
        before = texts({"messages": runner.history()})
        sent = texts(runner.send("next").request)
        assert sent[-3:] == [*before[1:], "next"] and before[0] not in sent
        assert len(runner.history()) == 4
    check_file(location)


def test_a_step_is_not_rejected_for_what_is_no_longer_so(location):
    with open_runner(location) as runner:
        chat(runner, 1)
        runner.finish()
        done(runner.storage, "message.append", **message("m", "default", role="user", content_json='"late"'))
        assert runner.cancel().kind == "cancelled"


def test_a_hook_that_calls_the_host_is_asked_once_even_so(location, load_source):
    events = []
    hook = load_source(COUNTING, functions={"seen": lambda event: events.append(event) or True})
    with open_runner(location, hooks={"counting": hook}) as runner:
        done(runner.storage, "message.append", **message("m", "default", role="user", content_json='"from outside"'))
        assert texts(runner.send("next").request) == ["from outside", "next"]
    assert events == ["user_message", "before_model"]


@pytest.mark.postgres
@pytest.mark.parametrize("turns", [0, 1])
def test_a_step_that_was_given_up_on_stores_nothing_if_it_arrives_late(url, monkeypatch, turns):
    import psycopg

    from rsshost.storage.postgres.connection import Connection

    def lost(connection, statements):
        on_its_way.extend(statements)
        raise psycopg.OperationalError("no answer")

    with open_runner(url) as runner:
        on_its_way = []
        runner.history()
        chat(runner, turns) if turns else runner._session.history()
        with monkeypatch.context() as cut, pytest.raises(rsshost.RunnerError, match="no answer"):
            cut.setattr(Connection, "call_all", lost)
            runner.extend([{"role": "user", "content": "once"}])
        runner._session.confirm()
        with runner.storage._database._connect() as other, pytest.raises(psycopg.errors.DivisionByZero):
            other.call_all(on_its_way)
        runner.extend([{"role": "user", "content": "once"}])
        assert on_its_way[-1][0] == b"COMMIT" and texts({"messages": runner.history()}).count("once") == 1
        assert "failed" not in [run["status"] for run in rows(runner, "run.list", session_id="default")]


@pytest.mark.postgres
def test_opening_notices_a_schema_that_was_dropped_or_migrated(server, url):
    schema = url.rpartition("=")[2]
    with Storage(url):
        open_runner(url).close()
        server.sql(f"DROP SCHEMA {schema} CASCADE")
        with open_runner(url) as runner:
            chat(runner, 1)
        server.sql(f"UPDATE {schema}.rsshost_version SET version = version + 1")
        with pytest.raises(rsshost.RunnerError, match="schema_too_new"):
            open_runner(url)
