"""A process that appends to session `s` and compacts it, printing each thing that storage acknowledges or refuses."""

import itertools
import json
import random
import subprocess
import sys
import time
from pathlib import Path

from rsshost.storage import Storage
from tests.storage.support import add_run, add_session, message, one, plan


class Hesitant(Storage):
    """Pauses before each command. Otherwise one racer keeps the lock until it is done, and nothing races."""

    def _send(self, *request):
        time.sleep(random.uniform(0, 0.002))
        return super()._send(*request)


def spawn(path, name, rounds):
    """Returns once the worker has loaded. It starts work when its stdin is closed, and 0 `rounds` never end."""
    command = [sys.executable, "-m", "tests.storage.worker", str(path), name, str(rounds)]
    process = subprocess.Popen(command, cwd=Path(__file__).parents[2], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


def reports(process):
    with process:
        return [json.loads(line) for line in process.stdout if line.endswith(b"\n")]


def report(**facts):
    print(json.dumps(facts), flush=True)


def work(store, name, rounds):
    chance = random.Random(name)
    add_session(store)
    add_run(store, name)
    for number in range(rounds) if rounds else itertools.count():
        id = f"{name} {number}"
        report(message=id, code=store.execute("message.append", message(id))["code"])
        session = one(store, "session.get", session_id="s")
        generation, last = session["generation"] + 1, session["last_message_seq"]
        # Every racer gives a slot the same id, as all must once it has failed.
        ours = plan(f"c{generation}", "s", name, generation, max(1, last - 5), last, summary=json.dumps(id))
        if chance.random() < 0.3:
            ours["commands"][-1]["payload"]["end_ordinal"] = 0
        outcome = store.compact(ours)
        codes = [result["code"] for result in outcome.envelopes]
        report(plan=id, generation=generation, status=outcome.status, codes=codes)


if __name__ == "__main__":
    print("ready", flush=True)
    sys.stdin.read()
    path, name, rounds = sys.argv[1], sys.argv[2], int(sys.argv[3])
    with (Hesitant if rounds else Storage)(path, busy_timeout_ms=60_000) as store:
        work(store, name, rounds)
