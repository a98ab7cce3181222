"""Each format, through its real SDK, against a server that enforces the API's rules."""

import asyncio
import inspect
import json
import subprocess
import sys
import time
from email.utils import formatdate
from itertools import permutations

import anthropic
import openai
import pytest

from rsshost import formats
from tests.agent.support import open_runner, usage
from tests.formats.server import Reply

CREATES = {
    "anthropic": lambda prefix: getattr(anthropic, f"{prefix}Anthropic")(max_retries=0).messages.create,
    "openai_chat": lambda prefix: getattr(openai, f"{prefix}OpenAI")(max_retries=0).chat.completions.create,
    "openai_responses": lambda prefix: getattr(openai, f"{prefix}OpenAI")(max_retries=0).responses.create,
}
PICTURE = {"type": "image", "media_type": "image/png", "data": "UElDVFVSRQ=="}
LINK = {"type": "image", "url": "https://example.org/a.png"}
TOOLS = {"look": lambda at=None: [{"type": "text", "text": "A cat."}, PICTURE], "add": lambda a, b: a + b}
PARALLEL = Reply("Looking.", [("call_1", "look", {"at": None}), ("call_2", "add", {"a": 1, "b": 2})])

every_format = pytest.mark.parametrize("name", CREATES)


def provider(name, prefix=""):
    return getattr(formats, name).provider(CREATES[name](prefix))


@pytest.fixture
def runner():
    tools = [{"name": "look", "description": "Looks."}, {"name": "add", "parameters": {"type": "object"}}]
    with open_runner(model="m", system_prompt="Be brief.", tools=tools, config={"base_retry_delay_ms": 1}) as runner:
        yield runner


@every_format
def test_reasoning_images_parallel_calls_cut_offs_refusals_and_usage(serve, runner, name):
    cut_call = Reply(calls=[("call_3", "add", {})], ending="length")
    requests = serve(PARALLEL, cut_call, Reply("It is", ending="length"), Reply("No.", ending="refusal"), Reply("Bye."))
    call = provider(name)
    outcome = runner.chat([{"type": "text", "text": "What is this?"}, LINK], call, TOOLS)
    assert (outcome.text, outcome.finish_reason) == ("It is", "length"), outcome
    assert runner.chat("And this?", call, TOOLS).code == "refusal"
    assert runner.chat("Fine.", call, TOOLS).finish_reason == "stop"
    last = json.dumps(requests[-1])
    assert all(each in last for each in [LINK["url"], PICTURE["data"], "c2ln", "Be brief.", '"3"', "cut off", "No."])
    assert runner.usage == usage(500, 25)


@pytest.mark.parametrize(("first", "second"), list(permutations(CREATES, 2)))
def test_a_session_changes_its_format_in_the_middle_of_a_tool_loop(serve, runner, first, second):
    odd_ids = Reply(calls=[("functions.look:0", "look", {}), ("x" * 70, "add", {"a": 2, "b": 2})])
    requests = serve(PARALLEL, odd_ids, odd_ids, Reply("Done."), Reply("Back again."))
    assert runner.chat("Go.", provider(first)).capability == "tool.dispatch"
    assert runner.chat("Also this.", provider(second), TOOLS).text == "Done."
    assert "c2ln" not in json.dumps(requests[1])
    assert runner.chat("More.", provider(first), TOOLS).text == "Back again."


@every_format
def test_a_native_history_comes_in_and_goes_out_the_same(serve, runner, name):
    api = getattr(formats, name)
    requests = serve(PARALLEL, Reply("Done."), Reply("Bye."))
    runner.chat([{"type": "text", "text": "Go."}, PICTURE], provider(name), TOOLS)
    runner.chat("More.", provider(name))
    native = [each for each in requests[-1].get("input") or requests[-1]["messages"] if each.get("role") != "system"]
    with open_runner(model="m") as copy:
        copy.extend(api.messages(native))
        again = api.request(copy.resume().request)
    assert (again.get("input") or again["messages"]) == native
    with pytest.raises(ValueError, match=r"native\[0\]"):
        api.messages(["Hello."])


@every_format
def test_the_provider_is_async_if_create_is(serve, runner, name):
    serve((529, {}, {"error": {"type": "overloaded_error"}}), PARALLEL, Reply("Done."))
    call = provider(name, "Async")
    assert inspect.iscoroutinefunction(call) and not inspect.iscoroutinefunction(provider(name))
    assert asyncio.run(runner.achat("Go.", call, TOOLS)).text == "Done."


@every_format
def test_errors_keep_their_details_and_headers(serve, name):
    body = {"type": "error", "error": {"type": "rate_limit_error", "code": "slow_down", "message": "Wait."}}
    answers = {
        "ms": (429, {"retry-after-ms": "1500.5", "retry-after": "9", "x-should-retry": "false"}, body),
        "seconds": (503, {"Retry-After": "2", "retry-after-ms": "nan"}, "<html>Down</html>"),
        "date": (429, {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}, body),
        "200": (200, {}, {"error": {"code": 502, "message": "Upstream."}}),
        "not a reply": (200, {}, {"hello": 1}),
        "dropped": None,
    }
    serve(*answers.values())
    call, request = provider(name), {"model": "m", "messages": [{"role": "user", "content": "Go."}]}
    errors = {case: call(request)["error"] for case in answers}
    assert errors["ms"] == body["error"] | {"status": 429, "retry_after_ms": 1501, "should_retry": False}
    assert (errors["seconds"]["retry_after_ms"], errors["seconds"]["message"]) == (2000, "<html>Down</html>")
    assert 3_500_000 < errors["date"]["retry_after_ms"] <= 3_600_000
    assert errors["200"] == {"code": 502, "status": 502, "message": "Upstream."}
    assert (errors["not a reply"]["code"], errors["dropped"]["type"]) == ("malformed_payload", "connection_error")


def test_an_error_inside_a_stream_is_understood(serve, runner):
    overloaded = f"event: error\ndata: {json.dumps({'type': 'error', 'error': {'type': 'overloaded_error'}})}\n\n"
    serve((200, {"Content-Type": "text/event-stream"}, overloaded), Reply("Hi."))
    assert runner.chat("Go.", formats.anthropic.provider(CREATES["anthropic"](""), stream=True)).text == "Hi."


@every_format
def test_a_message_that_a_format_cannot_send_leaves_a_note_or_nothing(name):
    said, thought = [{"type": "hologram"}, {"type": name}], [{"type": "thinking", "thinking": "", "signature": ""}]
    messages = [{"role": "user", "content": said}, {"role": "assistant", "content": thought}]
    sent = getattr(formats, name).request({"model": "m", "messages": messages})
    (only,) = sent.get("input") or sent["messages"]
    assert "hologram that this model cannot read" in json.dumps(only)


def test_formats_import_no_sdk():
    code = "import sys, rsshost.formats; sys.exit(bool({'openai', 'anthropic', 'apsw'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
