"""The two databases answer alike, to the byte, and either can be copied into the other."""

import json
import random
import shutil
from collections import Counter
from pathlib import Path

import attrs
import pytest

from rsshost.storage import Storage, copying, schema
from rsshost.storage.commands.runs import MOVES, TERMINAL
from rsshost.storage.envelope import unavailable
from rsshost.storage.request import COMMANDS
from rsshost.tools.cli import main
from tests.storage.support import add_run, add_session, check_file, done, payload, plan, send, stored_rows

pytestmark = pytest.mark.postgres

FIXTURES = Path(__file__).parents[2] / "fixtures/storage"
IDS = ["a", "B", "a\0", "a\1", "\1\1", "é", "a ", "\U0001f600", "\uffff"]
TEXTS = ["", "", "", "\0\1\2\1\1\0", "\\N\t\n\\", "'%s $1 ?"]
INTS = [0, 0, 1, 1, 1, 2, 2, 3, -1, 2**31, 2**63 - 1, -(2**63)]


def random_request(chance):
    def value(field):
        if field.type is int:
            return chance.choice(INTS)
        if field.name.endswith(("_json", "_payload")):
            return chance.choice(["{}", "{}", ' { "b":1.0, "a":"\\u0000é" }'])
        if field.name.endswith("status"):
            return chance.choice([*MOVES, *MOVES, *TERMINAL])
        if field.name.endswith("role"):
            return "user"
        is_id = field.name.endswith("id") and field.name != "parent_run_id"
        return chance.choice(IDS if is_id else TEXTS)

    op = chance.choice([*COMMANDS, *["session.create", "run.create", "run.transition", "run.transition"] * 2])
    fields = {field.name: value(field) for field in attrs.fields(COMMANDS[op])}
    return {"op": op, "payload": fields, "max_rows": chance.choice([1, 2, 0]), "max_bytes": chance.choice([60, 0])}


@pytest.fixture(scope="session")
def english(server):
    """A database that sorts `a` before `B`."""
    server.sql("CREATE DATABASE english TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
    return server.url("english")


def test_random_commands_get_the_same_envelopes(english):
    chance, codes = random.Random(0), Counter()
    with Storage() as ours, Storage(english) as theirs:
        for number in range(3000):
            if number % 100 == 0:  # These are too rare by chance.
                name = f"{number}-"
                for store in ours, theirs:
                    add_session(store, name, messages=3)
                    add_run(store, name, name)
                start, _, commit = plan(name, name, name, end=2, summary='"\\u0000"')["commands"]
                move = payload("run.transition", run_id=name, from_status="compacting", to_status="running")
                end = payload("run.terminal", run_id=name, to_status="failed", error_message="\0")
                sound = [
                    start,
                    {"op": "compaction.fail", "payload": payload("compaction.fail", id=name)},
                    start,
                    commit,
                ]
                sound += [{"op": "run.transition", "payload": move}, {"op": "run.terminal", "payload": end}]
            request = sound.pop(0) if sound else random_request(chance)
            expected, actual = ours.execute(**request), theirs.execute(**request)
            if (request["op"], expected["code"]) == ("session.usage", "storage_unavailable"):
                expected["message"] = actual["message"]  # Each database has its own words for an overflow.
            assert json.dumps(actual) == json.dumps(expected), request
            codes[request["op"], expected["ok"]] += 1
        assert stored_rows(theirs) == stored_rows(ours)
    assert {op for op, ok in codes if ok} == COMMANDS.keys()


def test_recovery_takes_runs_in_byte_order(english):
    with Storage(f"{english}?schema=ordered") as store:
        add_session(store)
        for id in IDS:
            add_run(store, id, status="queued")
        for _ in IDS:
            done(store, "recovery.recover_active", max_rows=1)
        assert [row["run_id"] for row in stored_rows(store)["recovery_records"]] == sorted(IDS, key=str.encode)


def test_an_id_that_cannot_be_indexed_is_refused_and_one_that_can_is_recovered(server):
    noise = random.Random(0).randbytes(2000).hex()
    with Storage(server.fresh_url()) as store:
        add_session(store, noise[:2600])
        add_run(store, noise[:2680], noise[:2600])
        assert send(store, "session.create", id=noise)["code"] == "payload_too_large"
        assert store.recover(9)["recovered"] == 1


@pytest.mark.parametrize("version", range(1, len(schema.MIGRATIONS) + 1))
def test_a_file_of_each_format_is_copied_whole_there_and_back(server, tmp_path, version):
    file, url = shutil.copy(FIXTURES / f"format-{version}.db", tmp_path), server.fresh_url()
    assert main(["storage", file, "--copy-to", url]) == main(["storage", url, "--backup", f"{file}.back"]) == 0
    with Storage(file) as original, Storage(url) as copy, Storage(f"{file}.back") as back:
        for line in (FIXTURES / f"format-{version}.jsonl").read_text("utf-8").splitlines():
            read = json.loads(line)
            assert copy.execute(read["op"], read["payload"])["data"] == read["data"]
        for store in original, copy, back:
            add_session(store, "later")
            add_run(store, "later", "later")
            store.recover(10**12)
        assert stored_rows(original) == stored_rows(copy) == stored_rows(back)
    assert Path(f"{file}.back").stat().st_mode & 0o777 == 0o600


def test_odd_text_and_gaps_in_the_cursors_survive_a_copy(server):
    with Storage() as source, Storage(url := server.fresh_url()) as copy:
        for id in IDS:
            assert source.execute("session.create", payload("session.create", id=id, chat_id=id, title="".join(TEXTS)))[
                "ok"
            ]
        done(source, "session.delete", session_id="B")
        source.backup(url)
        assert stored_rows(copy) == stored_rows(source)


def test_a_copy_is_all_or_nothing_and_replaces_nothing(server, on_disk, monkeypatch):
    def then_fail(source, target):
        copying.copy_rows(source, target)
        raise unavailable("interrupted")

    url = server.fresh_url()
    with monkeypatch.context() as patch, pytest.raises(OSError, match="interrupted"):
        patch.setattr("rsshost.storage.store.copy_rows", then_fail)
        on_disk.backup(url)
    assert not any(check_file(url).values())
    on_disk.backup(url)
    add_session(on_disk, "later")
    with pytest.raises(OSError, match="has sessions already"):
        on_disk.backup(url)
    assert [row["id"] for row in check_file(url)["sessions"]] == ["s"]
