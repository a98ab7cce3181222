"""Compaction through the runner. An 8,192-token window gives a budget of 4,096."""

import json
import re
from itertools import cycle

import pytest

import rsshost
from tests.agent.support import (
    LABEL,
    assert_paired,
    calls,
    chat,
    compacted,
    compactions,
    error,
    events,
    kill,
    open_runner,
    overflow,
    result,
    run_row,
    run_tools,
    says,
    size_of,
    summarise,
    texts,
)

BUDGET = 4096


@pytest.fixture
def runner():
    with open_runner(context_window=8192, system_prompt="Never forget me.", tools=[{"name": "read"}]) as runner:
        yield runner


@pytest.fixture
def summarising(runner):
    """The request for a summary of messages 1 to 6."""
    chat(runner, 3, size=1500)
    outcome = runner.send("next ".ljust(8000, "n"))
    assert outcome.purpose == "summary"
    return outcome


def test_the_summary_is_checked_stored_and_shown_first(runner, summarising):
    request = runner.resume(says("Three questions. Files read/modified: none")).request
    assert texts(request) == [f"{LABEL} Three questions. [earlier files] none", "next ".ljust(8000, "n")]
    assert request["system"] == "Never forget me."
    assert compacted(runner) == [1, 2, 3, 4, 5, 6]
    (row,) = compactions(runner)
    assert (row["state"], row["generation"]) == ("committed", 2)
    assert json.loads(row["summary_json"])["summary"] == "Three questions. [earlier files] none"
    assert events(runner, summarising.run_id).count("model.started") == 4


def test_a_summary_request_is_the_conversation_and_then_the_instruction(runner, summarising):
    request = summarising.request
    assert (request["system"], request["tools"]) == ("Never forget me.", [{"name": "read"}])
    assert request["messages"][:-1] == runner.history()[:6]
    assert "summarise" in texts(request)[-1]


def test_a_tool_call_in_answer_to_it_brings_the_transcript(runner, summarising):
    outcome = runner.resume(calls("a"))
    (text,) = texts(outcome.request)
    assert (outcome.purpose, outcome.request["tools"]) == ("summary", []) and "[user] question 0" in text
    assert runner.resume(says("s")).purpose == "reply"


def test_the_next_summary_is_made_from_the_last_and_the_new_span(runner, summarising):
    runner.resume(says("The first summary."))
    runner.resume(says("ok"))
    text = "".join(texts(runner.send("x" * 9000).request))
    assert "The first summary." in text and "next nnn" in text and "question" not in text


BAD_SUMMARIES = {
    "empty_summary": says(" \n"),
    "summary_cut_off": says("The user wants to ren", finish_reason="length"),
    "summary_refused": says("I cannot.", finish_reason="refusal"),
}


@pytest.mark.parametrize("code", BAD_SUMMARIES)
def test_a_bad_summary_is_asked_for_again_shorter_and_then_fails_the_run(runner, summarising, code):
    again = runner.resume(BAD_SUMMARIES[code])
    first, second = (int(re.search(r"at most (\d+)", texts(each.request)[-1])[1]) for each in (summarising, again))
    assert second < first / 2
    assert runner.resume(BAD_SUMMARIES[code]).code == code
    assert (compacted(runner), compactions(runner)) == ([], [])
    assert runner.resume().request == summarising.request


def test_a_model_that_cannot_summarise_fails_one_run_and_then_gets_excerpts(runner, summarising):
    bad = BAD_SUMMARIES["summary_cut_off"]
    assert [runner.resume(answer).kind for answer in (bad, bad, None, bad)] == ["blocked", "failed", *["blocked"] * 2]
    shown, question = texts(runner.resume(bad).request)
    assert "question 0" in shown and "wants to ren" not in shown and question.startswith("next")
    runner.resume(says("ok"))
    runner.send("x" * 9000)
    assert [runner.resume(bad).purpose for _ in range(2)] == ["summary", "reply"]


def test_bad_summaries_between_good_pieces_fail_one_run_for_each_compaction(runner):
    endings = cycle(["stop", "length", "length"])

    def provider(request):
        return says("Fine.", finish_reason=next(endings) if request.get("purpose") == "summary" else "stop")

    runner.extend([{"role": role, "content": "word " * 600} for role in ["user", "assistant"] * 12])
    kinds = [runner.chat("Hi.", provider).kind for _ in range(4)]
    assert (kinds, len(compactions(runner))) == (["failed", *["turn.ended"] * 3], 1)


def test_a_failed_summary_call_marks_no_message(runner, summarising):
    assert runner.resume(error(401)).code == "non_retryable"
    assert (compacted(runner), runner.resume().request) == ([], summarising.request)


def test_a_summary_is_retried_like_any_call(runner, summarising):
    assert runner.resume(error(503)).kind == "wait"
    assert runner.resume() == summarising


def test_a_message_sent_during_the_summary_stays_live(runner, summarising):
    assert runner.send("meanwhile") == summarising
    assert texts(runner.resume(says("s")).request)[-1] == "meanwhile"
    assert compacted(runner) == [1, 2, 3, 4, 5, 6]


def test_nothing_is_compacted_while_a_call_is_open(runner):
    runner.send("go")
    runner.resume(calls("a", "b"))
    assert runner.resume([result("a", "x" * 7000)]).capability == "tool.dispatch"
    assert runner.send("y" * 10_000).capability == "tool.dispatch"
    assert runner.resume([result("b")]).purpose == "summary"


def test_one_long_tool_loop_compacts_inside_the_turn_and_keeps_its_pairs(runner):
    outcome = runner.send("go")
    for step in range(40):
        before = outcome.request["messages"]
        ran = run_tools(runner, calls("call_0", "call_1"), f"{step} " + "x" * 900, files_touched=[f"{step}.txt"])
        outcome, summaries = summarise(runner, ran)
        assert [*summaries, outcome.request][0]["messages"][: len(before)] == before
        assert_paired(outcome.request)
        assert size_of(outcome.request) <= BUDGET
        assert texts(outcome.request)[-2].startswith(f"{step} ") and "go" in texts(outcome.request)
    assert 2 <= len(compactions(runner)) <= 6
    assert "Files read/modified: 0.txt, 1.txt, 2.txt" in texts(outcome.request)[0]


def test_the_number_of_messages_is_a_limit_too():
    with open_runner(max_context_messages=6) as runner:
        chat(runner, 3)
        outcome, requests = summarise(runner, runner.send("fourth"))
        assert (len(requests), texts(outcome.request)[1:]) == (1, ["fourth"])


@pytest.mark.parametrize("setting", [{"system_prompt": "s" * 8000}, {"tools": [{"description": "d" * 8000}]}])
def test_the_system_prompt_and_tools_come_off_the_budget(setting):
    with open_runner(context_window=8192, **setting) as runner:
        chat(runner, 3, size=1200)
        assert runner.send("x" * 1200).purpose == "summary"


@pytest.mark.parametrize(
    ("setting", "code"),
    [
        ({"system_prompt": "s" * 16_000, "context_window": 8192}, "budget_too_small"),
        ({"context_window": -1}, "invalid_config"),
        ({"max_context_messages": 0}, "invalid_config"),
    ],
)
def test_a_window_that_nothing_fits_stops_once_with_a_reason(setting, code):
    with open_runner(**setting) as runner:
        outcome = runner.send("go")
        assert (outcome.kind, outcome.code) == ("failed", code)


def test_a_span_too_big_for_one_summary_is_taken_in_pieces(tmp_path):
    with open_runner(tmp_path / "a.db") as runner:
        chat(runner, 20, size=3000)
    with open_runner(tmp_path / "a.db", context_window=8192) as runner:
        outcome, requests = summarise(runner, runner.send("go on"))
        prompts = [texts(request)[0] for request in requests]
        said = re.findall(r"(?:question|answer) \d+", "".join(prompts))
        assert said == [f"{what} {turn}" for turn in range(20) for what in ("question", "answer")]
        assert all(f"summary {number}." in prompt for number, prompt in enumerate(prompts[1:], 1))
        assert max(map(size_of, requests)) <= BUDGET
        assert texts(outcome.request) == [f"{LABEL} summary {len(requests)}.", "go on"]


@pytest.mark.parametrize("letter", ["x", "語", '"'])
def test_an_oversized_message_of_an_earlier_turn_is_summarised_in_slices(runner, letter):
    text = "".join(f"{number}{letter * 20}" for number in range(2500))
    runner.extend([{"role": "user", "content": text}, {"role": "assistant", "content": []}])
    outcome, requests = summarise(runner, runner.send("go on"))
    slices = [re.search(r"<transcript>\n\[\w+\] (.*)\n", texts(request)[0])[1] for request in requests]
    assert "".join(slices).startswith(text)
    assert max(map(size_of, requests)) <= BUDGET
    assert texts(outcome.request)[1:] == ["go on"]


def test_results_past_a_scripts_default_limits_are_still_sent():
    ids = [str(number) for number in range(33)]
    with rsshost.Runner(None, context_window=10_000_000) as runner:
        runner.send("go")
        runner.resume(calls(*ids))
        outcome = runner.resume([result(each, "x" * 1_040_000) for each in ids])
        assert (outcome.purpose, len(outcome.request["messages"])) == ("reply", 35)


def test_a_new_run_goes_on_from_the_last_finished_piece(tmp_path):
    runner = open_runner(tmp_path / "a.db", context_window=8192)
    runner.extend([{"role": "user", "content": "x" * 60_000}, {"role": "assistant", "content": "ok"}])
    runner.send("go on")
    second = runner.resume(says("first piece"))
    kill(runner)
    with open_runner(tmp_path / "a.db", context_window=8192) as runner:
        assert (runner.resume().request, compacted(runner)) == (second.request, [])
        assert "first piece" in texts(second.request)[0]


def test_an_overlong_summary_still_ends_within_budget(runner, summarising):
    outcome = runner.resume(says("語" * 20_000))
    assert outcome.purpose == "reply"
    assert size_of(outcome.request) <= BUDGET


def test_a_provider_that_refuses_everything_fails_the_run_and_loses_nothing(runner):
    chat(runner, 2, size=2000)
    outcome = runner.send("third")
    for _ in range(12):
        outcome = runner.resume(overflow()) if outcome.kind == "blocked" else outcome
    assert (outcome.kind, outcome.code, outcome.message) == ("failed", "context_length_exceeded", "too long")
    assert texts(summarise(runner, runner.resume())[0].request)[-1] == "third"


def test_an_overflow_compacts_even_a_short_history(runner):
    for _ in range(2):
        chat(runner, 2)
        runner.send("more")
        summarise(runner, runner.resume(overflow()))
        assert runner.resume(says("ok")).kind == "turn.ended"
    assert len(compactions(runner)) == 2


def test_a_summary_that_overflows_is_asked_for_in_smaller_pieces(runner, summarising):
    outcome, requests = summarise(runner, runner.resume(overflow()))
    assert max(map(size_of, requests)) <= size_of(summarising.request) / 2
    assert outcome.purpose == "reply"


def test_a_policy_may_compact_without_a_model(tmp_path):
    """Its plan always names the first message, so the second one frees nothing and is not asked for again."""
    path = tmp_path / "own.rss"
    path.write_text("""
        pub fn run(context: map) -> map {
            let present: int = context["generation"].copy();
            let payload = {
                id: "c" + present, session_id: "default", run_id: "default/run-1", generation: present + 1,
                source_start_ordinal: 1, source_end_ordinal: 1, retained_tail_ordinal: 1, start_ordinal: 1,
                end_ordinal: 1, summary_json: "{}", token_estimate: 0, model: "", now_ms: 1, completed_at_ms: 1,
            };
            let start = { op: "compaction.start", payload: payload };
            let commands = [start, { op: "compaction.commit", payload: payload }];
            if context.command == "recover" => { { kind: "append", messages: [] } }
            else => { { kind: "compact.plan", commands: commands } }
        }
    """)
    with open_runner(session_policy=rsshost.load(path)) as runner:
        outcome = runner.send("go")
        assert (compacted(runner), outcome.code) == ([1], "policy_error")
    with open_runner(None, "another", session_policy=rsshost.load(path)) as runner:
        outcome = runner.send("go")
        assert outcome.code == run_row(runner, outcome.run_id)["error_code"] == "run_not_found"
