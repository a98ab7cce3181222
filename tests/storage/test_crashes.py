"""Every write and sync of a compaction fails, or is the last before a power cut, in turn."""

import random
import shutil

import apsw
import pytest

from rsshost.storage import Storage
from rsshost.storage.sqlite import opening
from tests.storage.disk import Disk
from tests.storage.support import add_session, check_after_crash, check_file, generation, message, plan

# apsw also reports an exception that a VFS raises while another is on its way to the caller.
pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")

OLD_MESSAGES = ["s1", "s2", "s3", "s4", "s5"]


class Flow:
    """Appends around a compaction, on a copy of a database, and notes what was acknowledged."""

    def __init__(self, template, folder):
        folder.mkdir()
        self.store = Storage(shutil.copy(template, folder))
        self.acknowledged = list(OLD_MESSAGES)
        self.committed = 1
        self.codes = []

    def run(self):
        self.append("before")
        outcome = self.store.compact(plan("c2"))
        self.codes.append(outcome.code)
        if outcome.ok:
            self.committed = 2
        self.append("after")

    def append(self, id):
        self.codes.append(self.store.execute("message.append", message(id))["code"])
        if self.codes[-1] == "ok":
            self.acknowledged.append(id)


@pytest.fixture
def template(on_disk):
    on_disk.close()
    return on_disk.path


@pytest.fixture
def operations(template, tmp_path):
    """The numbers of the flow's disk operations, the checkpoint on closing included."""
    flow = Flow(template, tmp_path / "clean")
    with Disk() as disk, flow.store:
        flow.run()
    assert flow.codes == ["ok"] * 3
    assert disk.operations.count("sync") >= 4
    return range(len(disk.operations) + 1)


def crash_everywhere(template, operations, tmp_path, survives, lasting):
    states = set()
    for number in operations:
        flow = Flow(template, tmp_path / f"before {number}")
        with Disk(number, lasting=lasting) as disk, flow.store:
            flow.run()
            if not lasting:  # The program carried on after one fault, and the power goes before it can close.
                disk.cut_power(tmp_path / f"after {number}", survives)
        if lasting:
            disk.cut_power(tmp_path / f"after {number}", survives)
        assert set(flow.codes) <= {"ok", "storage_unavailable"}
        tables = check_after_crash(tmp_path / f"after {number}/agent.db", flow.acknowledged, flow.committed)
        states.add(tuple(row["state"] for row in tables["compactions"]))
    assert states == {(), ("failed",), ("committed",)}


@pytest.mark.parametrize("lasting", [True, False], ids=["cut off", "one fault"])
@pytest.mark.parametrize("share", [0, 0.5, 1], ids=["unsynced dropped", "some kept", "all kept"])
def test_a_crash_at_each_operation(template, operations, tmp_path, share, lasting):
    chance = random.Random(0)
    crash_everywhere(template, operations, tmp_path, lambda: chance.random() < share, lasting)


def test_the_crash_test_notices_weaker_syncing(template, operations, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "PRAGMAS", "PRAGMA synchronous = NORMAL")
    with pytest.raises(AssertionError, match="lost"):
        crash_everywhere(template, operations, tmp_path, lambda: False, lasting=True)


def test_a_full_disk_loses_nothing_and_the_same_storage_goes_on(template, operations, tmp_path):
    refusals = 0
    for number in operations:
        flow = Flow(template, tmp_path / str(number))
        with Disk(number, apsw.FullError, lasting=True) as disk, flow.store:
            flow.run()
            assert set(flow.codes) <= {"ok", "storage_unavailable"}
            refusals += flow.codes.count("storage_unavailable")
            assert generation(flow.store) == flow.committed  # Reads work while the disk is full.
            disk.fault_at = float("inf")
            flow.run()
            assert flow.codes[3] == flow.codes[5] == "ok"
            assert generation(flow.store) == 2
        assert sorted(row["id"] for row in check_file(flow.store.path)["messages"]) == [
            "after",
            "before",
            *OLD_MESSAGES,
        ]
    assert refusals > len(operations) / 2


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_crash_while_a_database_is_created(tmp_path, share):
    chance = random.Random(0)
    for number in range(1000):
        with Disk(number, lasting=True) as disk, Storage(tmp_path / f"{number}.db") as store:
            code = store.execute("migrate")["code"]
        disk.cut_power(tmp_path / str(number), lambda: chance.random() < share)
        with Storage(tmp_path / str(number) / store.path.name) as reopened:
            add_session(reopened, messages=1)
        if code != "storage_unavailable":
            break
    assert code == "ok" and number > 10
