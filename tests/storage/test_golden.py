"""The recorded scenarios, each on a new database."""

import json
from pathlib import Path

import pytest

from rsshost.storage import Envelope, Storage, records
from tests.storage.support import stored_rows

LINES = (Path(__file__).parents[2] / "fixtures/golden/storage.jsonl").read_text("utf-8").splitlines()


@pytest.mark.parametrize("scenario", [json.loads(line) for line in LINES], ids=lambda scenario: scenario["name"])
def test_scenario(scenario, location):
    store = Storage(location)
    for number, step in enumerate(scenario["steps"]):
        if step["op"] == "recovery.recover_active":
            store.close()
            store = Storage(location)
        result = store.execute(step["op"], step["payload"], request_id=f"step {number}", **step.get("request", {}))
        assert list(result) == list(Envelope.__annotations__)
        assert bool(result["message"]) != result["ok"] == bool(result["data"])
        expected = {"op": step["op"], "request_id": f"step {number}", "code": "ok"}
        expected |= step["expect"] | step.get("also", {})
        actual = dict(result)
        if "rows" in expected:
            pairs = zip(records(result), expected["rows"], strict=True)
            actual["rows"] = [{column: row[column] for column in wanted} for row, wanted in pairs]
        # As JSON, since True == 1 in Python.
        assert json.dumps({key: actual[key] for key in expected}) == json.dumps(expected), result
    store.close()
    with Storage(location) as store:
        assert final_state(stored_rows(store)) == scenario["final"]


def final_state(tables):
    marked = [row for row in tables["messages"] if row["compacted"]]
    return {
        "generation": {row["id"]: row["generation"] for row in tables["sessions"]},
        "compacted": {
            session["id"]: [row["ordinal"] for row in marked if row["session_id"] == session["id"]]
            for session in tables["sessions"]
        },
        "compactions": {
            row["id"]: {column: row[column] for column in ("state", "error_message", "completed_at_ms")}
            for row in tables["compactions"]
        },
        "runs": {row["id"]: row["status"] for row in tables["runs"]},
    }
