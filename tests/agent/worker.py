"""A web worker: it opens a runner for each line of its input, and answers with a line."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import rsshost
from rsshost.storage.postgres.transaction import PostgresTransaction
from tests.agent.support import says, texts


class Worker:
    def __init__(self, url):
        command = [sys.executable, "-m", "tests.agent.worker", url]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(command, cwd=Path(__file__).parents[2], bufsize=0, **pipes)

    def ask(self, session, text, freeze=""):
        """Gives the reply or an error's code, or "" if the worker has died."""
        try:
            self.process.stdin.write(json.dumps([session, text, freeze]).encode() + b"\n")
        except BrokenPipeError:
            return ""
        return self.process.stdout.readline().decode().strip()

    def kill(self):
        self.process.kill()
        self.process.wait()


def stop_here():
    print("frozen", flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)


def stop_before_committing_a_write():
    def commit(db):
        if db.value("SELECT pg_current_xact_id_if_assigned()"):
            PostgresTransaction.commit = real
            stop_here()
        real(db)

    real, PostgresTransaction.commit = PostgresTransaction.commit, commit


def serve(url, session, text, freeze):
    def provider(request):
        if freeze:
            {"between steps": stop_here, "in a transaction": stop_before_committing_a_write}[freeze]()
        return says(f"{'stale' if freeze else 're'} {texts(request)[-1]}")

    runner = rsshost.Runner(url, session)
    try:
        return runner.chat(text, provider, id=text).text
    finally:
        runner.suspend()


if __name__ == "__main__":
    with rsshost.Storage(sys.argv[1]) as kept_open:
        for line in sys.stdin:
            try:
                kept_open.execute("migrate")
                print(serve(sys.argv[1], *json.loads(line)), flush=True)
            except rsshost.RunnerError as error:
                print(error.code, flush=True)
