"""Fitting requests to a window that may be set wrongly, for text that may cost a token a byte."""

import json
import random

import pytest

from tests.agent.support import (
    calls,
    chat,
    compacted,
    error,
    events,
    open_runner,
    overflow,
    result,
    says,
    size_of,
    stored,
    texts,
    usage,
)

IMAGE = {"type": "image", "url": "https://example.org/a.png"}


def drive(runner, outcome, true_window):
    """Answers until the turn ends, at a token for each byte. Gives the last outcome, and the count of refusals."""
    refusals = 0
    while outcome.kind == "blocked":
        request = outcome.request
        too_long = len(json.dumps([request["system"], request["messages"]], ensure_ascii=False).encode()) > true_window
        refusals += too_long
        outcome = runner.resume(overflow() if too_long else says("Fine. " * 400))
    return outcome, refusals


def random_history(chance):
    def text():
        return chance.choice(["ab ", "語", "é", '"\\\n']) * chance.choice([1, 30, 900, 12_000])

    for _ in range(chance.randrange(1, 12)):
        yield {"role": "user", "content": [{"type": "text", "text": text()}, IMAGE][: chance.choice([1, 1, 2])]}
        for number in range(chance.randrange(3)):
            asked = calls(f"c{number}")["response"]["tool_calls"][0] | {"type": "tool_call", "arguments_json": text()}
            yield {"role": "assistant", "content": [asked]}
            if chance.random() < 0.9:
                yield {"role": "tool", "content": [{"type": "tool_result", **result(f"c{number}", text())}]}
        yield {"role": "assistant", "content": text()}


@pytest.mark.parametrize("seed", range(12))
def test_no_history_jams_a_session_and_a_later_run_does_not_pay_again(tmp_path, seed):
    chance = random.Random(seed)
    true_window, setting = chance.choice([2048, 5000, 40_000]), chance.choice([2048, 30_000, None, 10**9])
    with open_runner(tmp_path / "a.db", context_window=setting) as runner:
        runner.extend(list(random_history(chance)))
        outcome, refusals = drive(runner, runner.send("Hello."), true_window)
        assert outcome.kind == "turn.ended" and refusals <= 12
    with open_runner(tmp_path / "a.db", context_window=setting) as runner:
        again = [drive(runner, runner.send("Hello again."), true_window) for _ in range(20)]
        assert {outcome.kind for outcome, _ in again} == {"turn.ended"}
        assert not any(refusals for _, refusals in again[10:]) or true_window == 40_000


def test_what_was_learned_is_forgotten_with_the_model(tmp_path):
    for model, purpose in ("small", "summary"), ("large", "reply"):
        with open_runner(tmp_path / f"{model}.db", model="small") as runner:
            chat(runner, 3, size=1000)
            drive(runner, runner.send("Hello."), 5000)
        with open_runner(tmp_path / f"{model}.db", model=model) as runner:
            assert runner.send("word " * 1000).purpose == purpose


@pytest.mark.parametrize("setting", [4096, None])
def test_a_message_that_cannot_fit_fails_its_run_and_spoils_no_later_turn(setting):
    with open_runner(context_window=setting) as runner:
        chat(runner, 1)
        outcome, _ = drive(runner, runner.send("huge " * 10_000), 16_000)
        assert (outcome.code, outcome.message[:10]) == ("message_too_long", "Message 3 ")
        request = runner.send("word " * 1000).request
        assert "huge" not in json.dumps(request) and len(stored(runner)) == 4
        assert texts(request)[-1] == "word " * 1000


def test_the_turns_instruction_and_unanswered_messages_outlast_compactions():
    with open_runner(context_window=4096) as runner:
        chat(runner, 1)
        runner.send(instruction := [{"type": "text", "text": "Rename it. " * 100}])
        for step in range(20):
            runner.resume(calls(f"c{step}"))
            runner.send(f"note {step}")
            outcome = runner.resume([result(f"c{step}", "x " * 900)])
            while outcome.purpose == "summary":
                outcome = runner.resume(says("So far so good."))
            assert instruction in [each["content"] for each in outcome.request["messages"]]
            assert texts(outcome.request)[-1] == f"note {step}"
        assert 3 in compacted(runner)


@pytest.mark.parametrize("letter", ["x", "語"])
@pytest.mark.parametrize("as_parts", [False, True])
def test_a_big_result_is_stored_whole_and_shown_as_its_two_ends(letter, as_parts):
    text = f"START {letter * 2_000_000} END"
    content = [{"type": "text", "text": text}] if as_parts else text
    with open_runner(context_window=32_000) as runner:
        runner.send("go")
        runner.resume(calls("a"))
        before = runner.resume([result("a", content)]).request["messages"]
        shown = json.dumps(before[-1], ensure_ascii=False)
        assert '"START ' in shown and ' END"' in shown and 2000 < len(shown) < 12_000
        assert (
            f"{len(text) - shown.count(letter) - 10 + shown.count('text') * (letter == 'x')} characters left out"
            in shown
        )
        assert stored(runner)[2]["content"][0]["content"] == content
        runner.resume(says("ok", usage=usage(12_000)))
        assert runner.send("more").request["messages"][:3] == before
        assert runner.resume(overflow()).purpose == "summary"


@pytest.mark.parametrize(("real", "purpose"), [(None, "reply"), (1100, "reply"), (2600, "summary")])
def test_a_real_count_corrects_the_estimate_of_what_is_added(real, purpose):
    with open_runner(context_window=8192) as runner:
        runner.send("abc " * 1000)
        runner.resume(says("ok", usage=real and usage(real)))
        assert runner.send("abc " * 1000).purpose == purpose


def test_an_image_counts_as_1600_tokens():
    with open_runner(context_window=8192) as runner:
        purposes = []
        for _ in range(3):
            outcome = runner.send([{"type": "image", "media_type": "image/png", "data": "AAAA" * 100_000}])
            purposes.append(outcome.purpose)
            runner.resume(says("ok"))
        assert purposes == ["reply", "reply", "summary"]


@pytest.mark.parametrize(("count", "size"), [(1, 50_000), (40, 3600), (100, 200)])
@pytest.mark.parametrize("setting", [2048, None])
def test_messages_of_failed_runs_give_way_to_a_new_one(tmp_path, count, size, setting):
    with open_runner(tmp_path / "a.db") as runner:
        for _ in range(count):
            runner.send("x" * size)
        runner.resume(error(401))
    with open_runner(tmp_path / "a.db", context_window=setting) as runner:
        outcome, refusals = drive(runner, runner.send("Hello."), 4000)
        assert (outcome.kind, len(stored(runner))) == ("turn.ended", count + 2) and refusals <= 12
        assert "message.withdrawn" in events(runner, outcome.run_id)


def test_the_summary_gives_way_to_the_users_words():
    with open_runner() as runner:
        chat(runner, 2, size=2000)
        assert drive(runner, runner.send("x" * 6900), 7500)[0].kind == "turn.ended"


@pytest.mark.parametrize("from_a_tool", [False, True])
def test_a_refused_file_does_not_shrink_later_requests(from_a_tool):
    with open_runner() as runner:
        outcome = runner.send("Look." if from_a_tool else [IMAGE])
        if from_a_tool:
            runner.resume(calls("a"))
            outcome = runner.resume([result("a", [IMAGE])])
        while outcome.kind == "blocked":
            outcome = runner.resume(error(413) if IMAGE["url"] in json.dumps(outcome.request) else says("Fine."))
        generation = len(compacted(runner))
        chat(runner, 5, size=4000)
        assert len(compacted(runner)) == generation


def turns_until_a_summary(reply):
    with open_runner(context_window=16_000) as runner:
        for turn in range(40):
            outcome = runner.send("word " * 400)
            if outcome.purpose == "summary":
                return turn
            runner.resume(reply(size_of(outcome.request)))


@pytest.mark.parametrize("cap", [300, 2048, 4096])
@pytest.mark.parametrize("density", [1, 2])
def test_usage_that_a_server_capped_puts_no_compaction_off(cap, density):
    capped = turns_until_a_summary(lambda size: says("ok", usage=usage(min(size * density, cap))))
    assert capped <= turns_until_a_summary(lambda _: says("ok"))


def test_usage_that_is_low_and_grows_is_believed():
    low = turns_until_a_summary(lambda size: says("ok", usage=usage(size * 3 // 4)))
    assert low > turns_until_a_summary(lambda _: says("ok"))


@pytest.mark.parametrize(("work", "passes"), [([{"type": "server_tool_use"}], 3), ([], 9)])
def test_usage_that_is_summed_over_passes_brings_no_compaction_on(work, passes):
    parts = [*work, {"type": "text", "text": "ok"}]
    summed = turns_until_a_summary(lambda size: says(None, parts=parts, usage=usage(size * passes)))
    assert summed == turns_until_a_summary(lambda _: says(None, parts=parts))


def test_overflows_that_no_smaller_request_bears_out_teach_nothing():
    with open_runner() as runner:
        chat(runner, 5, size=2000)
        before = runner.send("Hi.").request
        assert runner.chat(None, lambda _: overflow()).code == "context_length_exceeded"
        assert runner.resume().request == before


@pytest.mark.parametrize(
    "contents",
    [
        ["FIRST " + "word " * 4400] * 3,
        ["FIRST " + "word " * 40_000] * 6,
        [[{"type": "text", "text": "FIRST"}, *[IMAGE] * 15]],
        [[{"type": "search_result", "content": [{"type": "text", "text": "FIRST " + "word " * 40_000}]}]],
    ],
    ids=["parallel", "parallel and huge", "images", "another type"],
)
def test_results_are_shown_to_the_model_before_they_are_summarised(contents):
    with open_runner(context_window=32_000) as runner:
        runner.send("go")
        runner.resume(calls(*(ids := [f"c{number}" for number in range(len(contents))])))
        outcome = runner.resume([*map(result, ids, contents)])
        assert (outcome.purpose, json.dumps(outcome.request).count("FIRST")) == ("reply", len(contents))


def test_an_imported_message_gives_way_to_a_new_one():
    with open_runner(context_window=2048) as runner:
        runner.extend([{"role": "user", "content": "x" * 50_000}])
        assert texts(runner.send("Hello.").request) == ["Hello."]
