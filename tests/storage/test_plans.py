"""`Storage.compact`, with racers cutting in at each point between its commands."""

import json
from pathlib import Path

import pytest

from rsshost.storage import Storage
from rsshost.storage.plan import carry_out
from tests.storage.support import add_run, add_session, check_invariants, done, everything, generation, one, plan

START, COMPACT, COMMIT = plan()["commands"]


def ending(outcome):
    return outcome.status, outcome.code, [result["op"].split(".")[1] for result in outcome.envelopes]


def slot(store):
    return one(store, "compaction.get", compaction_id="c")


def interrupted(store, ours, before, racer):
    def send(op, *rest):
        if op == before:
            racer()
        return store._send(op, *rest)

    return carry_out(ours, send)


def test_a_plan_commits_once(store):
    assert ending(store.compact(plan())) == ("committed", "ok", ["start", "compact", "commit"])
    again = store.compact(plan())
    assert again.ok and ending(again) == ("already_committed", "compaction_already_committed", ["start"])
    assert [row["ordinal"] for row in everything(store, "message.live", session_id="s")] == [4, 5]
    assert generation(store) == 2


def test_a_recorded_decision_of_the_policy_is_carried_out():
    lines = (Path(__file__).parents[2] / "fixtures/golden/compact.jsonl").read_text("utf-8").splitlines()
    decision = next(case["decision"] for case in map(json.loads, lines) if "commands" in case.get("decision", ()))
    start = decision["commands"][0]["payload"]
    with Storage() as store:
        add_session(store, start["session_id"], messages=start["source_end_ordinal"])
        add_run(store, start["run_id"], start["session_id"])
        assert store.compact(decision).status == "committed"


@pytest.mark.parametrize("other", [{"id": "other"}, {"end": 4}, {"summary": '"other"'}])
def test_a_generation_won_by_another_plan_is_not_success(store, other):
    store.compact(plan(**other))
    outcome = store.compact(plan())
    assert not outcome.ok and ending(outcome) == ("refused", "compaction_already_committed", ["start"])


def test_a_rejected_commit_fails_the_row_and_the_slot_can_be_retried(store):
    def leave():
        done(store, "run.transition", run_id="r", from_status="compacting", to_status="running")

    outcome = interrupted(store, plan(), "compaction.commit", leave)
    assert ending(outcome) == ("failed", "compaction_commit_rejected", ["start", "compact", "commit", "fail"])
    assert (slot(store)["state"], slot(store)["completed_at_ms"]) == ("failed", 7)
    assert slot(store)["error_message"].startswith("compaction_commit_rejected: run 'r' is running")
    add_run(store, "next")
    assert store.compact(plan(run_id="next")).status == "committed"


def test_the_loser_of_a_retry_leaves_the_winners_row_pending(store):
    store.execute(**START)
    done(store, "compaction.fail", id="c")
    store.execute(**plan(end=4)["commands"][0])
    assert ending(store.compact(plan())) == ("refused", "compaction_pending_conflict", ["start"])
    assert store.compact(plan(end=4)).status == "committed"


@pytest.mark.parametrize("before", ["message.compact", "compaction.commit", "compaction.fail"])
def test_a_slot_taken_over_is_neither_committed_nor_failed(store, before):
    def take_over():
        done(store, "compaction.fail", id="c")
        assert store.execute(**plan(summary='"theirs"')["commands"][0])["ok"]

    ours = plan()
    if before == "compaction.fail":
        ours["commands"][1]["payload"] = {}
    assert interrupted(store, ours, before, take_over).status == "failed"
    assert (slot(store)["state"], slot(store)["summary_json"]) == ("pending", '"theirs"')


@pytest.mark.parametrize("before", ["message.compact", "compaction.commit"])
def test_a_twin_that_commits_first_did_our_work(store, before):
    outcome = interrupted(store, plan(), before, lambda: store.compact(plan()))
    assert ending(outcome) == ("already_committed", "compaction_already_committed", ["start", "compact", "commit"])
    check_invariants(store)


def test_a_skip_sends_nothing(store):
    outcome = store.compact({"kind": "compact.skip", "reason": "history_within_window"})
    assert outcome.ok and ending(outcome) == ("skipped", "ok", [])


@pytest.mark.parametrize(
    "commands",
    [None, "text", [], [START], [COMPACT, COMMIT], [START, 5, COMMIT], [START, plan("other")["commands"][2]]],
)
def test_a_malformed_plan_writes_nothing(store, commands):
    for malformed in (commands, {"commands": commands}):
        outcome = store.compact(malformed)
        assert (outcome.status, outcome.code) == ("refused", "invalid_payload")
    assert check_invariants(store)["compactions"] == []
