"""A reply is finished only when the provider says so, and what it holds comes back in its own format."""

import asyncio
import json

import anthropic
import openai
import pytest

from rsshost import formats
from tests.agent.support import open_runner, usage
from tests.formats.server import Reply
from tests.formats.test_formats import CREATES, PARALLEL, TOOLS, every_format


@pytest.fixture
def runner():
    with open_runner(model="m", tools=[{"name": "look"}, {"name": "add"}], config={"base_retry_delay_ms": 1}) as runner:
        yield runner


def streaming(name, prefix=""):
    return getattr(formats, name).provider(CREATES[name](prefix), stream=True)


@every_format
@pytest.mark.parametrize("prefix", ["", "Async"])
def test_a_stream_gives_what_the_whole_reply_would(serve, name, prefix):
    def history(provider):
        serve(PARALLEL, Reply("It is", ending="length"), Reply("No.", ending="refusal"))
        with open_runner(model="m") as runner:
            call = provider()

            async def both():
                return [await runner.achat(text, call, TOOLS) for text in ("Go.", "More.")]

            cut, refused = asyncio.run(both())
            assert (cut.text, cut.finish_reason, refused.code, runner.usage) == (
                "It is",
                "length",
                "refusal",
                usage(300, 15),
            )
            return runner.history()

    assert history(lambda: streaming(name, prefix)) == history(
        lambda: getattr(formats, name).provider(CREATES[name](""))
    )


@every_format
@pytest.mark.parametrize("events", [0, 3, -1])
def test_a_stream_that_ends_before_its_last_event_is_retried(serve, runner, name, events):
    serve(Reply("Take 1", [("a", "look", {})], events=events), Reply("Take 10 ml."))
    assert (runner.chat("How much?", streaming(name)).text, len(runner.history())) == ("Take 10 ml.", 2)


def test_a_last_chunk_of_usage_ends_a_stream_that_gives_no_reason():
    said, counted = {"choices": [{"delta": {"content": "Hi."}}]}, {"choices": [], "usage": {"prompt_tokens": 1}}
    call = formats.openai_chat.provider(lambda model, **_: iter([said, counted][: len(model)]), stream=True)
    assert [call({"model": model, "messages": []})["ok"] for model in ("a", "ab")] == [False, True]


HELPERS = {
    "anthropic": (lambda: anthropic.Anthropic(max_retries=0).messages.stream, "get_final_message"),
    "openai_chat": (lambda: openai.OpenAI(max_retries=0).chat.completions.stream, "get_final_completion"),
    "openai_responses": (lambda: openai.OpenAI(max_retries=0).responses.stream, "get_final_response"),
}


def with_helper(name):
    def create(**arguments):
        with HELPERS[name][0]()(**arguments) as stream:
            return getattr(stream, HELPERS[name][1])()

    return getattr(formats, name).provider(create)


@every_format
@pytest.mark.parametrize("events", [0, 3])
def test_the_same_through_the_sdks_helpers(serve, name, events):
    serve(Reply("Take 1", events=events), Reply("Take 10 ml."))
    with open_runner(model="m", config={"base_retry_delay_ms": 1}) as runner:
        assert runner.chat("How much?", with_helper(name)).text == "Take 10 ml."


def test_a_helper_that_raises_at_the_output_limit_still_gives_the_text(serve):
    serve(Reply("It is", ending="length"))
    with open_runner(model="m") as runner:
        outcome = runner.chat("Go.", with_helper("openai_chat"))
    assert (outcome.text, outcome.finish_reason) == ("It is", "length")


def claude(*blocks, stop="end_turn"):
    return {"content": list(blocks), "stop_reason": stop}


def completion(stop="stop", **message):
    return {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": stop}]}


def said(text, **more):
    block = {"type": "output_text", "text": text, "annotations": more.pop("annotations", [])}
    return {
        "type": "message",
        "role": "assistant",
        "id": f"m-{text}",
        "status": "completed",
        "content": [block],
        **more,
    }


SEARCH = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
USE = {"type": "tool_use", "id": "t", "name": "look", "input": {}}
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.mark.parametrize(
    ("name", "reply", "then"),
    [
        ("anthropic", claude(SEARCH, stop="pause_turn"), "reply"),
        ("anthropic", claude(SEARCH), "turn.ended"),
        ("anthropic", claude(USE, stop="schema_enforcement_failed"), "wait"),
        ("anthropic", claude({"type": "redacted_thinking", "data": "x"}), "wait"),
        ("openai_chat", completion("insufficient_system_resource", content="Half"), "wait"),
        ("openai_chat", completion("", content="Whole."), "turn.ended"),
        ("openai_chat", completion(reasoning="Hm."), "wait"),
        ("openai_chat", completion(images=[PICTURE]), "turn.ended"),
        ("openai_chat", completion(audio={"id": "a", "transcript": "Hi."}), "turn.ended"),
        ("openai_responses", {"output": [{"type": "image_generation_call", "result": "AAAA"}]}, "turn.ended"),
        ("openai_responses", {"status": "in_progress", "output": [said("Half")]}, "wait"),
    ],
)
def test_what_follows_a_reply(runner, name, reply, then):
    runner.send("Go.")
    outcome = runner.resume(getattr(formats, name).result(reply))
    assert (outcome.purpose or outcome.kind) == then


def test_a_stop_reason_that_is_not_known_counts_as_a_cut():
    endings = [formats.openai_chat.result(completion(word, content="Hi"))["response"] for word in ("token_cap", "eos")]
    assert [each["finish_reason"] for each in endings] == ["length", "stop"]


def test_commentary_is_sent_back_and_is_not_the_answer(runner):
    output = [said("Let me see.", phase="commentary"), said("42.", phase="final_answer", annotations=[{"url": "u"}])]
    assert runner.chat("Go.", lambda _: formats.openai_responses.result({"output": output})).text == "42."
    assert formats.openai_responses.request(runner.send("More.").request)["input"][1:3] == output


@pytest.mark.parametrize("name", ["openai_chat", "openai_responses"])
def test_a_call_to_a_custom_tool_is_dispatched_and_answered(runner, name):
    in_chat = {"id": "c", "type": "custom", "custom": {"name": "look", "input": "far"}}
    item = {"type": "custom_tool_call", "call_id": "c", "name": "look", "input": "far"}
    first, expected = {
        "openai_chat": (
            completion(tool_calls=[in_chat]),
            [in_chat, {"role": "tool", "tool_call_id": "c", "content": "FAR"}],
        ),
        "openai_responses": (
            {"output": [item]},
            [item, {"type": "custom_tool_call_output", "call_id": "c", "output": "FAR"}],
        ),
    }[name]
    runner.send("Go.")
    runner.resume(getattr(formats, name).result(first))
    sent = getattr(formats, name).request(runner.chat(None, None, {"look": lambda input: input.upper()}).request)
    _, call, answer = sent.get("input") or sent["messages"]
    assert [call.get("tool_calls", [call])[0], answer] == expected


MARK = {"cache_control": {"type": "ephemeral"}}
NATIVE = {
    "anthropic": [
        {"role": "user", "content": [{"type": "text", "text": "Q", **MARK}]},
        {"role": "assistant", "content": [{"type": "text", "text": "A", "citations": [{"url": "cited"}]}]},
    ],
    "openai_chat": [
        {"role": "user", "content": [{"type": "text", "text": "Q", **MARK}, PICTURE | MARK]},
        {"role": "assistant", "content": "A", "annotations": [{"url": "cited"}]},
    ],
    "openai_responses": [
        {"type": "additional_tools", "role": "developer", "tools": ["cited"]},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Q", **MARK}]},
        said("A", annotations=[{"url": "cited"}]),
    ],
}


@every_format
def test_marks_and_citations_come_back_in_their_own_format_alone(runner, name):
    runner.extend(getattr(formats, name).messages(NATIVE[name]))
    request = runner.send("More.").request
    for other in CREATES:
        sent = getattr(formats, other).request(request)
        if other == name:
            assert (sent.get("input") or sent["messages"])[:-1] == NATIVE[name]
        else:
            assert "cited" not in json.dumps(sent) and "ephemeral" not in json.dumps(sent)


def test_an_error_keeps_the_cause_that_a_router_wraps():
    raw = json.dumps({"error": {"code": "context_length_exceeded", "message": "Too long."}})
    body = {"error": {"code": 400, "message": "Provider returned error", "metadata": {"raw": raw}}}
    expected = {"status": 400, "code": "context_length_exceeded", "message": "Provider returned error: Too long."}
    assert formats.openai_chat.result(body)["error"] == expected


@every_format
def test_options_that_shape_a_reply_do_not_shape_a_summary(name):
    shaping = {"response_format": {}, "text": {}, "tool_choice": "required", "stop": ["."], "stop_sequences": ["."]}
    more, given = {"top_p": 1, "output_config": {"effort": "low", "format": {}}}, []
    provider = getattr(formats, name).provider(lambda **arguments: given.append(arguments), **shaping | more)
    with open_runner(max_context_messages=2) as runner:
        runner.extend([{"role": role, "content": "Hi."} for role in ("user", "assistant")])
        provider(runner.send("More.").request)
        provider(runner.resume({"ok": True, "response": {"text": "A summary."}}).request)
    summary, reply = given
    assert not shaping.keys() & summary.keys() and (summary["top_p"], summary["output_config"]) == (
        1,
        {"effort": "low"},
    )
    assert (shaping | more).items() <= reply.items()
