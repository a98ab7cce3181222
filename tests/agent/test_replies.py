"""What the runner takes from providers and tools, and what it makes of how a call ended."""

import json

import pytest

from tests.agent.support import call, calls, error, open_runner, result, rows, run_row, says, stored, texts, usage
from tests.storage.support import message

IMAGE = {"type": "image", "media_type": "image/png", "data": "iVBO" * 500_000}
THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "sig", "more": [{"a": None}]}


@pytest.fixture
def runner():
    with open_runner() as runner:
        runner.send("go")
        yield runner


def answer(runner, outcome):
    return runner.resume([result(each["tool_call_id"]) for each in outcome.request["calls"]])


def test_every_part_is_replayed_unchanged_in_its_place(runner):
    parts = [THINKING, {"type": "text", "text": "A.", "cited": [1]}, call(type="tool_call", signature="s"), THINKING]
    dispatch = runner.resume({"ok": True, "response": {"parts": parts}})
    document = {"type": "document", "source": {"data": "JVBE" * 2_000_000}}
    runner.send(said := [document, {"type": "text", "text": "and this"}])
    content = [{"type": "text", "text": "A picture:"}, IMAGE]
    request = runner.resume([dispatch.request["calls"][0] | {"content": content}]).request
    reply, results, last = (each["content"] for each in request["messages"][1:])
    assert (reply, results[0]["content"], last) == (parts, content, said)


def test_changing_what_was_handed_in_or_out_changes_nothing(runner):
    response = calls(asked := call())
    dispatch = runner.resume(response)
    asked["name"] = dispatch.request["calls"][0]["name"] = "changed"
    assert runner.resume([result("a")]).request["messages"][1]["content"][0]["name"] == "read"


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        (says("hi", toolCalls=[call()]), "`toolCalls`; the nearest that it can is `tool_calls`"),
        (says("hi") | {"usage": usage(1)}, "`usage`"),
        (says("hi", usage={"prompt_tokens": 1}), "`prompt_tokens`"),
        (says("hi", usage=usage(-1)), "`input_tokens`"),
        (says("hi", finish_reason="end_turn"), "`finish_reason`"),
        (says("hi", parts=[THINKING]), "`parts`"),
        (says(None, parts=[{"type": "text"}]), "`text`"),
        (says(None, parts=[{"type": "image"}]), "`url`"),
        (says(None, parts=[{"type": "tool_result", **result("a")}]), "cannot stand there"),
    ],
)
def test_what_would_be_dropped_is_refused_by_name(runner, answer, named):
    outcome = runner.resume(answer)
    assert outcome.code == "invalid_result" and named in outcome.message


def test_a_misspelt_key_of_a_tool_result_is_refused(runner):
    runner.resume(calls("a"))
    assert "`isError`; the nearest that it can is `is_error`" in runner.resume([result("a", isError=True)]).message


def test_a_message_of_32_mib_is_taken_and_scripts_keep_their_limit():
    with open_runner(context_window=10**7) as runner:
        text = 'a line\n"' * 2**22
        assert texts(runner.send(text).request) == [text]
        refused = runner.storage.execute("message.append", message("m", "default", content_json=json.dumps(text)))
        assert refused["code"] == "payload_too_large"


@pytest.mark.parametrize("role", ["user", "system", "tool"])
@pytest.mark.parametrize(
    "content",
    ['"needle"', '{"needle": 1}', '["needle"]', '[{"type": "text", "text": ["needle"]}]', '["needle", 1e999]'],
)
def test_whatever_message_append_has_stored_is_sent(runner, role, content):
    runner.resume(says("hi"))
    runner.storage.execute("message.append", message("m", "default", role=role, tool_call_id="x", content_json=content))
    assert "needle" in texts(runner.send("more").request)[2]


def test_a_cut_off_text_ends_the_turn_and_says_so(runner):
    outcome = runner.resume(says("It was the best of", finish_reason="length"))
    assert (outcome.kind, outcome.finish_reason, stored(runner)[1]["finish_reason"]) == ("turn.ended", *["length"] * 2)


@pytest.mark.parametrize(
    ("bad", "ending", "why"),
    [
        (call("b", arguments="{}"), "length", "cut off"),
        (call("b", name=None), "tool_calls", "no tool name"),
        *(
            (call("b", arguments=text), None, "JSON object")
            for text in ['{"a": ', "[]", '{"a": NaN}', '{"a": "\\ud800"}']
        ),
    ],
)
def test_a_bad_call_is_never_dispatched_and_the_model_learns_why(runner, bad, ending, why):
    dispatch = runner.resume(calls(call(arguments=""), bad, finish_reason=ending))
    assert [(each["tool_call_id"], each["arguments_json"]) for each in dispatch.request["calls"]] == [("a", "{}")]
    _, reply, _, refusal = answer(runner, dispatch).request["messages"]
    assert reply["content"][1]["name"] and isinstance(json.loads(reply["content"][1]["arguments_json"]), dict)
    assert refusal["content"][0]["is_error"] and why in refusal["content"][0]["content"]
    assert stored(runner)[1]["content"][1]["arguments_json"] == bad["arguments_json"]


def test_a_refusal_is_stored_and_fails_the_run(runner):
    outcome = runner.resume(calls("a", text="No.", finish_reason="refusal"))
    assert (outcome.kind, outcome.code, outcome.finish_reason) == ("failed", "refusal", "refusal")
    _, reply, refusal, _ = texts(runner.send("Why?").request)
    assert reply == "No.<a>" and "not run" in refusal


@pytest.mark.parametrize("empty", [says(""), says(" \n"), says(None), says(None, parts=[THINKING])])
def test_an_empty_reply_is_retried(empty):
    with open_runner(max_retries=1) as runner:
        runner.send("go")
        assert [runner.resume(each).kind for each in (empty, None)] == ["wait", "blocked"]
        assert (runner.resume(empty).error["code"], len(stored(runner))) == ("empty_reply", 1)


@pytest.mark.parametrize(
    ("answer", "then"),
    [
        (error(400, code="context_length_exceeded"), "summary"),
        (error(500, code=400, type="exceed_context_size_error"), "summary"),
        (error(413, should_retry=False), "summary"),
        (error(400, message="Prompt is too long: 210000 tokens > 200000 maximum"), "summary"),
        (error(400, message="The input token count (9) exceeds the maximum number of tokens allowed (8)."), "summary"),
        (error(400, message="This model's maximum context length is 4096 tokens."), "summary"),
        (error(429, message="Request too large for m on tokens per min (TPM)."), "summary"),
        (error(429, message="Rate limit reached: Limit 6,000, Requested 10,338. Try again."), "summary"),
        (error(429, message="Rate limit reached: Limit 30000, Used 29000, Requested 2000."), "wait"),
        (error(200, type="invalid_request_error", message="The prompt is too long."), "summary"),
        (error(200, message="Internal server error"), "wait"),
        (error(429, message="The queue is too long."), "wait"),
        (error(None, type="TypeError"), "failed"),
        (error(429, message="Prompt tokens per minute exceeded"), "wait"),
        (error(400, message="The maximum prompt length is 8, but the request has 9 tokens."), "summary"),
        (error(200, type="api_error"), "wait"),
        (error(409), "wait"),
        (error(200, type="overloaded_error"), "wait"),
        (error(None, type="connection_error"), "wait"),
        (error(None, message="Request timed out."), "wait"),
        (error(429, code="insufficient_quota"), "failed"),
        (error(429, code="insufficient_quota", should_retry=True), "wait"),
        (error(503, should_retry=False), "failed"),
        (error(429, retry_after_ms=600_000), "wait"),
    ],
)
def test_errors_are_understood(runner, answer, then):
    runner.resume(says("hi"))
    runner.send("more")
    outcome = runner.resume(answer)
    assert (outcome.purpose or outcome.kind) == then


@pytest.mark.parametrize("answer", [error(409), error(429, code="insufficient_quota")])
def test_a_failure_shows_the_providers_error_and_no_verdict_of_ours(answer):
    with open_runner(max_retries=0) as runner:
        runner.send("go")
        assert "should_retry" not in runner.resume(answer).error


def test_a_paused_reply_is_stored_and_continued_and_uses_a_turn():
    with open_runner(max_turns=2) as runner:
        runner.send("go")
        assert texts(runner.resume(says("Searching.", paused=True)).request) == ["go", "Searching."]
        assert runner.resume(says("Still searching.", paused=True)).max_turns_reached


def test_commentary_is_stored_and_is_the_text_only_if_there_is_no_other(runner):
    aside, answer = {"type": "text", "text": "Let me see.", "commentary": True}, {"type": "text", "text": "42."}
    assert runner.resume(says(None, parts=[aside, answer])).text == runner.finish().text == "42."
    assert texts(runner.send("more").request)[1] == "Let me see.42."
    assert runner.resume(says(None, parts=[aside])).text == runner.finish().text == "Let me see."


def test_a_long_wait_fails_the_run_and_says_when_to_come_back(runner):
    outcome = runner.resume(error(429, code=429, retry_after_ms=3_600_000))
    assert (outcome.code, outcome.error["code"], outcome.error["retry_after_ms"]) == ("retry_later", "429", 3_600_000)
    assert "60 minutes" in outcome.message


def test_each_retry_is_an_event_that_holds_its_error(runner):
    wait = runner.resume(error(503, message="down"))
    *_, last = rows(runner, "event.replay", run_id=wait.run_id, after_seq=0, max_events=0, max_bytes=0)
    retry = {"type": "model.retry", "retry_count": 1, "delay_ms": wait.delay_ms}
    assert json.loads(last["payload_json"]) == retry | {"error": {"status": 503, "message": "down"}}


def test_retries_are_spread(runner):
    delays = set()
    for _ in range(20):
        delays.add(runner.resume(error(429, retry_after_ms=600)).delay_ms)
        runner.resume()
        runner.resume(says("hi"))
        runner.send("again")
    assert len(delays) > 5 and min(delays) >= 600 and max(delays) <= 1000


def test_runs_count_their_turns_and_tokens_with_their_summaries(runner):
    runner.resume(says("hi", usage=usage(10, 2)))
    runner.send("more")
    runner.resume(error(413))
    runner.resume(says("A summary.", usage=usage(20, 3)))
    row = run_row(runner, runner.resume(says("bye", usage=usage(30, 4))).run_id)
    assert (row["turn_count"], row["input_tokens"], row["output_tokens"]) == (2, 60, 9)
    runner.finish()
    runner.send("again")
    runner.resume(says("", usage=usage(1, 1)))
    assert runner.usage == usage(61, 10)
