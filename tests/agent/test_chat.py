"""`chat` and `achat`, and what can be watched of them."""

import asyncio
import json
import logging
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from opentelemetry import metrics, trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import rsshost
from rsshost.formats import anthropic
from tests.agent.support import call, calls, error, kill, open_runner, policy, result, says, texts, usage


@pytest.fixture
def runner():
    with open_runner(model="m", config={"base_retry_delay_ms": 2}) as runner:
        yield runner


@pytest.fixture(params=["chat", "achat"])
def chat(request, runner):
    return runner.chat if request.param == "chat" else lambda *more, **named: asyncio.run(runner.achat(*more, **named))


def scripted(*answers):
    def provider(request):
        provider.requests.append(request)
        return answers[len(provider.requests) - 1]

    provider.requests = []
    return provider


def test_it_waits_runs_tools_and_tells_the_model_what_went_wrong(chat):
    picture = [{"type": "image", "url": "https://example.org/a.png"}]
    tools = {"read": lambda path: path, "list": lambda: [{"type": "file"}], "look": lambda: picture}
    tools |= {"divide": lambda: 1 / 0, "odd": lambda: "\ud800", "next": lambda: next(iter([]))}
    asked = [
        call("a"),
        call("b", "read", '{"file": 1}'),
        *(call(name, name, "") for name in [*tools][1:]),
        call("z", "zap"),
    ]
    provider = scripted(error(503), calls(*asked), says("Done."))
    assert chat("go", provider, tools=tools).text == "Done."
    results = [each["content"][0] for each in provider.requests[2]["messages"][2:]]
    worked = [each["content"] for each in results if not each["is_error"]]
    assert worked == ["a.txt", '[{"type": "file"}]', picture, "\ufffd"]
    failures = [each["content"] for each in results if each["is_error"]]
    words = ["'path'", "ZeroDivision", "The tool failed", "no such tool"]
    assert all(word in why for word, why in zip(words, failures, strict=True))


def test_what_is_not_supplied_comes_back_blocked(chat, runner):
    assert chat("go").capability == "provider.call"
    assert chat(provider=scripted(calls("a"))).capability == "tool.dispatch"
    runner.resume([result("a")])
    assert chat(provider=scripted(says("hi"))).text == "hi"


def test_a_providers_exception_leaves_its_call_open(chat, runner):
    with pytest.raises(IndexError):
        chat("go", scripted())
    assert texts(runner.pending.request) == ["go"]
    assert chat(None, scripted(says("hi"))).text == "hi"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [({"provider": "gpt"}, "provider"), ({"tools": [len]}, "tools"), ({"tools": {"a": 1}}, "'a'")],
)
def test_a_wrong_argument_is_named_and_changes_nothing(chat, runner, arguments, named):
    outcome = chat("go", **arguments)
    assert (outcome.code, runner.history()) == ("invalid_argument", []) and named in outcome.message


@pytest.mark.parametrize("end", [kill, lambda runner: runner.suspend()], ids=["killed", "suspended"])
def test_a_tool_that_was_started_is_not_run_again(tmp_path, end):
    def read(path):
        started.append(path)
        raise KeyboardInterrupt

    runner, started, provider = open_runner(tmp_path / "a.db"), [], scripted(calls("a"), says("Sorry."))
    runner.chat("go", provider)
    runner.suspend()
    runner = open_runner(tmp_path / "a.db")
    with pytest.raises(KeyboardInterrupt):
        runner.chat(None, provider, {"read": read})
    end(runner)
    with open_runner(tmp_path / "a.db") as runner:
        assert runner.chat(None, provider, {"read": read}).text == "Sorry."
    assert started == ["a.txt"] and "interrupted" in texts(provider.requests[1])[-1]


class Reworded(rsshost.Policy):
    """The bundled session policy, but for what it says of a call without a result."""

    def __init__(self):
        vars(self).update(vars(policy("session")))

    def run(self, context):
        return json.loads(json.dumps(super().run(context)).replace("This call was interrupted", "Ask a person"))


def test_the_policy_supplies_the_result_of_an_interrupted_tool():
    def read(path):
        raise KeyboardInterrupt

    provider = scripted(calls("a"), says("Sorry."))
    with open_runner(session_policy=Reworded()) as runner:
        with pytest.raises(KeyboardInterrupt):
            runner.chat("go", provider, {"read": read})
        runner.chat(None, provider, {"read": read})
    assert texts(provider.requests[1])[-1].startswith("Ask a person")


def test_chat_refuses_an_async_provider(runner):
    assert "achat" in runner.chat("go", asyncio.sleep).message


def test_a_cancel_or_a_second_chat_during_a_call(chat, runner):
    def provider(request):
        assert runner.chat("again", provider).code == "chat_under_way"
        runner.cancel()
        return error(503)

    assert chat("go", provider).kind == "cancelled"


def test_achat_awaits_what_is_async_and_keeps_the_rest_off_the_loop(runner, monkeypatch):
    threads = set()
    monkeypatch.setattr(runner._telemetry, "start_step", lambda: threads.add(threading.current_thread()))
    answers = scripted(calls(call("a", "slow", ""), call("b", "awaited", "")), says("hi"))

    async def provider(request):
        return answers(request)

    tools = {"slow": lambda: threads.add(threading.current_thread()), "awaited": lambda: asyncio.sleep(0, "woke")}
    assert asyncio.run(runner.achat("go", provider, tools)).text == "hi"
    assert texts(answers.requests[1])[-1] == "woke" and threads and threading.current_thread() not in threads


@pytest.fixture
def spans(monkeypatch):
    exporter, tracers = InMemorySpanExporter(), TracerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer", tracers.get_tracer)
    return exporter.get_finished_spans


def test_logs_and_spans_tell_the_steps_and_none_of_the_text(runner, caplog, spans):
    asked = calls(call(arguments='{"path": "SECRET"}'), usage=usage(7), finish_reason="tool_calls")
    provider = scripted(asked, error(413, message="SECRET"), says("SECRET"), says("SECRET"))
    with caplog.at_level(logging.DEBUG, "rsshost"):
        assert runner.chat("SECRET", provider, {"read": lambda path: path}).kind == "turn.ended"
    *steps, turn = spans()
    assert [span.name for span in steps] == ["chat m", "execute_tool read", "chat m", "chat m", "compaction", "chat m"]
    assert (steps[0].attributes["gen_ai.usage.input_tokens"], steps[2].attributes["error.type"]) == (7, "413")
    assert turn.name == "invoke_agent" and {span.parent.span_id for span in steps} == {turn.context.span_id}
    assert "turn.ended" in caplog.text and "SECRET" not in caplog.text + "".join(span.to_json() for span in spans())


def test_a_turn_is_one_trace_across_runners_and_its_tokens_are_a_metric(tmp_path, spans, monkeypatch):
    def read(path):
        trace.get_tracer("tool").start_span("the tool's own").end()

    reader = InMemoryMetricReader()
    monkeypatch.setattr(metrics, "get_meter", MeterProvider([reader]).get_meter)
    provider = anthropic.provider(
        lambda **_: {"content": [{"type": "text", "text": "hi"}], "stop_reason": "end_turn", "usage": usage(7)}
    )
    runner = open_runner(tmp_path / "a.db", model="m")
    runner.chat("one", scripted(calls("a")))
    runner.suspend()
    with open_runner(tmp_path / "a.db") as runner:
        runner.chat(None, provider, {"read": read})
        first = spans()
        runner.chat("two", provider)
    assert (len(first), *(len({span.context.trace_id for span in some}) for some in (first, spans()))) == (5, 1, 2)
    assert first[-1].attributes["gen_ai.provider.name"] == "anthropic"
    (metric,) = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    sums = {point.attributes["gen_ai.token.type"]: point.sum for point in metric.data.data_points}
    assert (metric.name, sums) == ("gen_ai.client.token.usage", {"input": 14, "output": 2})


def test_mypy_narrows_outcomes_requests_and_parts(tmp_path):
    (tmp_path / "use.py").write_text("""import rsshost
outcome = rsshost.Runner(None).send("Hello")
if outcome.capability == "provider_call": pass
if outcome.capability == "tool.dispatch": outcome.request["calls"][0]["name"].upper()
if outcome.capability == "provider.call":
    outcome.request["calls"]
    for part in outcome.request["messages"][0]["content"]:
        if part["type"] == "text": part["text"].upper()
        if part["type"] == "image": part["text"]
""")
    command = [sys.executable, "-m", "mypy", "--strict", "--cache-dir", tmp_path / "cache", tmp_path / "use.py"]
    report = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2]).stdout
    assert re.findall(r":(\d+): error", report) == ["3", "6", "9"], report
