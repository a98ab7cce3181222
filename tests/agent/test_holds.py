"""Who holds a session on PostgreSQL. A URL with another `application_name` stands for another worker."""

import asyncio
import gc
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

import rsshost
from rsshost.storage.postgres.pool import MAX_CONNECTIONS
from tests.agent.support import chat, open_runner, run_row, says, texts
from tests.postgres import PASSWORD
from tests.storage.support import check_file, message
from tests.storage.test_neighbours import child

pytestmark = [pytest.mark.postgres, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]


@pytest.fixture
def url(server):
    return server.fresh_url()


@pytest.fixture
def elsewhere(url):
    return f"{url}&application_name=elsewhere"


def is_free(url, session="default"):
    try:
        open_runner(url, session).suspend()
    except rsshost.RunnerError as error:
        assert error.code == "session_in_use"
        return False
    return True


def eventually(condition):
    deadline = time.monotonic() + 8
    while not condition():
        assert time.monotonic() < deadline


def test_one_runner_holds_a_session_until_it_closes(url, elsewhere):
    with open_runner(url, "neighbour"):
        with open_runner(url):
            assert (is_free(url), is_free(elsewhere), is_free(elsewhere, "other")) == (False, False, True)
        assert is_free(elsewhere)


def test_of_many_who_take_a_session_at_once_one_gets_it(url):
    def take(number):
        with suppress(rsshost.RunnerError):
            return open_runner(f"{url}&application_name={number}")

    open_runner(url).storage.close()  # It leaves the row of a worker that is gone.
    with ThreadPoolExecutor(8) as pool:
        (winner,) = filter(None, list(pool.map(take, range(8))))
    with winner:
        chat(winner, 1)


def test_a_runner_that_is_dropped_frees_its_session(url, elsewhere):
    with open_runner(url, "neighbour"):
        open_runner(url)
        gc.collect()
        eventually(lambda: is_free(elsewhere))


def test_a_killed_workers_session_is_free_at_once(url, tmp_path):
    command = [sys.executable, "-m", "rsshost", "agent", url, "--message", "go", "--decision-log", tmp_path / "log"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
        run_id = json.loads(worker.stdout.readline())["run_id"]
        assert not is_free(url)
        worker.kill()
    with open_runner(url) as runner:
        assert run_row(runner, run_id)["error_code"] == "gateway_restart"
        assert runner.resume(says("late")).text == "late"
    assert PASSWORD not in (tmp_path / "log").read_text()


@pytest.mark.parametrize("rival_writes", [True, False])
def test_a_runner_that_has_lost_its_session_never_writes_again(url, elsewhere, rival_writes):
    with open_runner(url) as runner:
        runner.send("go")
        runner.storage._database._worker.stop()
        with open_runner(elsewhere) as rival:
            if rival_writes:
                chat(rival, 1)
        before = check_file(url)
        for step in lambda: runner.resume(says("stale")), lambda: runner.send("stale"), runner.cancel:
            with pytest.raises(rsshost.RunnerError, match="session_lost"):
                step()
        assert runner.storage.execute("message.append", message("m", "default"))["code"] == "session_lost"
    assert check_file(url) == before


def test_a_run_goes_on_through_a_restart_of_the_server(server, url, elsewhere):
    with open_runner(url) as runner:
        closing = open_runner(url, "closed meanwhile")
        run_id = runner.send("go").run_id
        server.crash()
        try:
            closing.close()
            with pytest.raises(rsshost.RunnerError, match="storage_unavailable"):
                runner.resume(says("hi"))
        finally:
            server.start()
        assert runner.resume(says("hi")).to_json() == {"kind": "turn.ended", "run_id": run_id, "text": "hi"}
        assert (is_free(elsewhere), is_free(elsewhere, "closed meanwhile")) == (False, True)


def test_a_child_has_its_own_connections_and_leaves_its_parents_alone(url):
    def in_child():
        runner.close()
        yield not runner.storage.execute("migrate")["ok"]
        yield is_free(url, "other") and not is_free(url)

    with open_runner(url) as runner:
        runner.send("go")
        with child(in_child()) as step:
            assert step() and step()
        assert runner.resume(says("hi")).text == "hi"


def test_a_child_does_not_keep_a_dead_parents_session(url):
    code = "import os, sys, rsshost; runner = rsshost.Runner(sys.argv[1]); os.fork() or os.read(0, 1); os._exit(0)"
    orders, order = os.pipe()
    try:
        subprocess.run([sys.executable, "-c", code, url], stdin=orders, check=True)
        assert is_free(url)
    finally:
        os.close(orders), os.close(order)


def test_a_thousand_runners_share_a_few_connections_and_one_lock(server, url):
    async def provider(request):
        return says(f"re {texts(request)[0]}")

    async def converse():
        return await asyncio.gather(*(runner.achat(str(n), provider) for n, runner in enumerate(runners)))

    with ThreadPoolExecutor(16) as pool:
        runners = list(pool.map(lambda number: open_runner(f"{url}&application_name=busy", str(number)), range(1000)))
        assert [outcome.text for outcome in asyncio.run(converse())] == [f"re {number}" for number in range(1000)]
        ours = "SELECT pid FROM pg_stat_activity WHERE application_name = 'busy'"
        assert len(server.sql(ours)) <= MAX_CONNECTIONS + 1
        assert len(server.sql(f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid IN ({ours})")) == 1
        list(pool.map(rsshost.Runner.close, runners))


def test_a_suspend_that_failed_frees_the_session_and_does_not_pass_for_done_when_repeated(server, url):
    runner = open_runner(url)
    runner.send("Hello")
    server.crash()
    try:
        with pytest.raises(rsshost.RunnerError, match="storage_unavailable"):
            runner.suspend()
    finally:
        server.start()
    with pytest.raises(rsshost.RunnerError, match=r"runner_closed.*after a kill"):
        runner.suspend()
    runner.close()
    with open_runner(url) as later:
        assert later.resume(says("Hi.")).text == "Hi."
