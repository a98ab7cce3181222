"""Real processes, killed and racing. RSS_KILLS=200 makes the long run."""

import json
import os
import random
import time
from collections import Counter

import pytest

from rsshost.storage import Storage
from tests.storage.support import add_session, check_after_crash, check_file, generation
from tests.storage.worker import reports, spawn

KILLS = int(os.environ.get("RSS_KILLS", "5"))
KILLS_A_FILE = 10


@pytest.mark.parametrize("first", range(0, KILLS, KILLS_A_FILE))
def test_a_killed_process_loses_nothing(location, first):
    path = location
    with Storage(path) as store:
        add_session(store, messages=1)
    acknowledged = ["s1"]
    for kill in range(first, min(first + KILLS_A_FILE, KILLS)):
        with Storage(path) as store:
            committed = generation(store)
        process = spawn(path, f"worker {kill}", rounds=0)
        process.stdin.close()
        process.stdout.peek()  # It is at work.
        time.sleep(random.Random(kill).uniform(0, 0.08))
        assert process.poll() is None
        process.kill()
        lines = reports(process)
        acknowledged += [line["message"] for line in lines if line.get("code") == "ok"]
        committed = max([committed, *(line["generation"] for line in lines if line.get("status") == "committed")])
        tables = check_after_crash(path, acknowledged, committed)
        print("killed with the last slot", [row["error_message"] or row["state"] for row in tables["compactions"][-1:]])
    assert len(acknowledged) > 1


def test_four_processes_race_on_one_session_of_a_new_database(location):
    rounds = 150
    processes = [spawn(location, f"racer {number}", rounds) for number in range(4)]
    for process in processes:
        process.stdin.close()
    lines = [line for process in processes for line in reports(process)]
    assert [process.returncode for process in processes] == [0] * 4

    tables = check_file(location)
    assert [line["code"] for line in lines if "message" in line] == ["ok"] * 4 * rounds
    assert len(tables["messages"]) == 4 * rounds
    plans = [line for line in lines if "plan" in line]
    winners = sorted((line["generation"], line["plan"]) for line in plans if line["status"] == "committed")
    committed = [row for row in tables["compactions"] if row["state"] == "committed"]
    assert winners == [(row["generation"], json.loads(row["summary_json"])) for row in committed]
    endings = Counter((line["status"], *line["codes"]) for line in plans)
    print(endings)
    assert endings.keys() == {
        ("committed", "ok", "ok", "ok"),
        ("failed", "ok", "ok", "compaction_commit_rejected", "ok"),
        ("refused", "compaction_pending_conflict"),
        ("refused", "compaction_already_committed"),
    }
    failers = {(line["generation"], line["plan"].split()[1]) for line in plans if line["status"] == "failed"}
    won_by = {generation: name.split()[1] for generation, name in winners}
    assert any(won_by.get(generation, racer) != racer for generation, racer in failers), "no slot changed hands"
