"""Eight workers serve 200 sessions, while they are killed and frozen and the server crashes."""

import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from queue import Queue

import pytest

import rsshost
from rsshost.storage.postgres.connection import SILENCE_MS
from tests.agent.support import open_runner, texts
from tests.agent.worker import Worker
from tests.storage.support import check_file

pytestmark = pytest.mark.postgres

WORKERS, SESSIONS, MESSAGES = 8, 200, 4
FAULTS = ("", "storage_unavailable", "session_in_use", "session_lost")


class Cluster:
    def __init__(self, url):
        self.url = url
        self.workers = []
        self.idle = Queue()
        self.answers = Counter()
        self.deadline = time.monotonic() + 300
        for _ in range(WORKERS):
            self.idle.put(self.spawn())

    def spawn(self):
        self.workers.append(worker := Worker(self.url))
        return worker

    @contextmanager
    def any_worker(self):
        worker = self.idle.get()
        try:
            yield worker
        finally:
            self.idle.put(worker if worker.process.poll() is None else self.spawn())

    def deliver(self, session, text):
        """Sends a message until it is acknowledged, as a client would."""
        while True:
            with self.any_worker() as worker:
                answer = worker.ask(session, text)
            self.answers[answer if answer in FAULTS else "acknowledged"] += 1
            if answer not in FAULTS:
                assert answer == f"re {text}"
                return
            assert time.monotonic() < self.deadline
            time.sleep(0.1)

    def converse(self, session):
        for number in range(MESSAGES):
            for _ in range(1 + (random.Random(f"{session} {number}").random() < 0.1)):  # Some are sent twice.
                self.deliver(session, f"{session} says {number}")

    def freeze(self, session, where):
        """Freezes a worker that has a reply to store, and thaws it once another has answered instead."""
        with self.any_worker() as worker:
            assert worker.ask(session, f"{session} says 0", where) == "frozen"
            frozen_at = time.monotonic()
            self.deliver(session, f"{session} says 0")
            assert time.monotonic() - frozen_at > SILENCE_MS / 1000 / 2, "it was taken too soon"
            worker.process.send_signal(signal.SIGCONT)
            assert worker.process.stdout.readline() == b"session_lost\n"
        self.converse(session)

    def wait_for(self, acknowledged):
        while self.answers["acknowledged"] < acknowledged:
            assert time.monotonic() < self.deadline
            time.sleep(0.01)


def test_no_acknowledged_message_is_lost_or_doubled(server):
    rsshost.Runner(None).close()  # Compiles the policies once for all the workers.
    url = server.fresh_url()
    cluster, chance, sessions = Cluster(url), random.Random(0), [f"s{number}" for number in range(SESSIONS)]
    try:
        with ThreadPoolExecutor(16) as clients:
            frozen = [*map(clients.submit, [cluster.freeze] * 2, sessions, ["between steps", "in a transaction"])]
            talks = [clients.submit(cluster.converse, session) for session in sessions[2:100]]
            for each in frozen:
                each.result()
            talks += [clients.submit(cluster.converse, session) for session in sessions[100:]]
            start = cluster.answers["acknowledged"]
            for fault in range(1, 13):
                cluster.wait_for(start + 25 * fault)
                if fault % 6 == 3:
                    server.crash()
                    server.start()
                else:
                    chance.choice([each for each in cluster.workers if each.process.poll() is None]).kill()
            for each in talks:
                each.result()
    finally:
        for worker in cluster.workers:
            with worker.process:
                worker.kill()
    print(cluster.answers)
    assert cluster.answers[""] and cluster.answers["storage_unavailable"], "no fault was felt"
    assert len(check_file(url)["messages"]) == SESSIONS * MESSAGES * 2
    with open_runner(url, "keeps the pool open"):
        for session in sessions:
            with open_runner(url, session) as runner:
                said = [f"{start}{session} says {number}" for number in range(MESSAGES) for start in ("", "re ")]
                assert texts({"messages": runner.history()}) == said
