"""Storage against bare apsw, and with a short past against a long one.

Run as `python -m tests.benchmarks.storage [FOLDER]`, where FOLDER is on the disk to measure. The two sides of each
ratio take turns, and each figure is a median.
"""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median
from time import perf_counter

import apsw

from rsshost.storage import Storage
from rsshost.storage.sqlite.opening import PRAGMAS
from rsshost.storage.tables import COMPACTIONS, MESSAGES
from tests.storage.support import add_run, add_session, check_file, message, payload, plan

ROUNDS = 600
SPAN = 10  # Messages in a compaction.
CONTENT = json.dumps([{"type": "text", "text": "word " * 80}])


class Subject:
    """A database, and the timed actions. Each action prepares its input and returns the call to time."""

    def __init__(self, path, old_messages=0):
        self.store = Storage(path)
        self.appended = self.compacted = 0
        self.generation = 1
        add_session(self.store)
        add_run(self.store)
        self.store._database.connection.pragma("synchronous", "off")
        while self.appended < old_messages:
            self.compact()()
            add_run(self.store, f"old {self.appended}", status="completed")
        self.store._database.connection.execute(PRAGMAS)
        self.store._database.connection.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)

    def command(self, op, fields):
        def call():
            assert self.store.execute(op, fields)["ok"]

        return call

    def next_message(self):
        self.appended += 1
        return message(f"m{self.appended}", content_json=CONTENT, now_ms=self.appended)

    def next_plan(self):
        while self.appended < self.compacted + SPAN:
            self.append()()
        self.generation += 1
        self.compacted += SPAN
        return plan(f"c{self.generation}", "s", "r", self.generation, self.compacted - SPAN + 1, self.compacted)

    def append(self):
        return self.command("message.append", self.next_message())

    def compact(self):
        decision = self.next_plan()

        def call():
            assert self.store.compact(decision).status == "committed"

        return call

    def page(self):
        return self.command("message.list", {"session_id": "s", "after_ordinal": self.compacted - 500})

    def live(self):
        return self.command("message.live", {"session_id": "s", "after_ordinal": 0})

    def recover(self):
        self.appended += 1
        add_run(self.store, f"dead {self.appended}", status="running")
        return self.command("recovery.recover_active", payload("recovery.recover_active"))


class Bare(Subject):
    """The same commits with nothing else: no validation, no checks, no reads, no answer."""

    def __init__(self, path):
        super().__init__(path)
        self.store.close()
        self.db = apsw.Connection(str(path))
        self.db.execute(PRAGMAS)
        self.db.transaction_mode = "IMMEDIATE"

    def append(self):
        fields = self.next_message() | {"ordinal": self.appended, "compacted": 0, "created_at_ms": self.appended}
        row = [fields[column] for column in MESSAGES.columns]
        touch = "UPDATE sessions SET last_message_seq = ?1, updated_at_ms = ?1 WHERE id = 's'"

        def call():
            with self.db:
                self.db.execute(MESSAGES._insert, row)
                self.db.execute(touch, (self.appended,))

        return call

    def compact(self):
        start = self.next_plan()["commands"][0]["payload"]
        fields = start | {"state": "pending", "error_message": "", "created_at_ms": 7, "completed_at_ms": 0}
        row = [fields[column] for column in COMPACTIONS.columns]
        commit = """
            UPDATE compactions SET state = 'committed', completed_at_ms = 7 WHERE id = ?;
            UPDATE messages SET compacted = 1 WHERE session_id = 's' AND ordinal BETWEEN ? AND ?;
            UPDATE sessions SET generation = ?, updated_at_ms = 7 WHERE id = 's'"""
        values = start["id"], start["source_start_ordinal"], start["source_end_ordinal"], start["generation"]

        def call():
            with self.db:
                self.db.execute(COMPACTIONS._insert, row)
            with self.db:
                self.db.execute(commit, values)

        return call


def compare(label, action, base, other):
    times = {base: [], other: []}
    for number in range(ROUNDS):
        for subject in (base, other) if number % 2 else (other, base):
            call = getattr(subject, action)()
            started = perf_counter()
            call()
            times[subject].append(perf_counter() - started)
    first, second = median(times[base]) * 1e6, median(times[other]) * 1e6
    print(f"{label:28}{first:10.0f}{second:10.0f}{second / first:8.2f}")


def main(folder):
    print(f"{'µs a call':28}{'bare apsw':>10}{'Storage':>10}{'ratio':>8}")
    bare, ours = Bare(folder / "bare.db"), Subject(folder / "ours.db")
    with closing(bare.db), ours.store:
        compare("message.append", "append", bare, ours)
        compare("start, compact, commit", "compact", bare, ours)
    assert check_file(bare.store.path) == check_file(ours.store.path), "the two sides wrote different rows"

    print(f"\n{'old messages':28}{'1,000':>10}{'100,000':>10}{'ratio':>8}")
    short, long = Subject(folder / "short.db", 1000), Subject(folder / "long.db", 100_000)
    with short.store, long.store:
        compare("message.list, 128 rows", "page", short, long)
        for _ in range(20):
            short.append()(), long.append()()
        compare("message.live, 20 rows", "live", short, long)
        compare("message.append", "append", short, long)
        compare("start, compact, commit", "compact", short, long)
        compare("recovery of one run", "recover", short, long)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        main(Path(scratch))
