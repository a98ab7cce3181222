"""Tools as people write them."""

import asyncio
import dataclasses
import datetime
import decimal
import enum
import json
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing
from functools import partial
from typing import Annotated, Literal

import pydantic
import pytest

import rsshost
from rsshost.formats.streams import ON_TEXT
from tests.agent.support import call, calls, error, open_runner, result, says

DAY = datetime.date(2027, 1, 2)


def calling(name, arguments):
    return lambda request: says("Done.") if request["messages"][1:] else calls(call("a", name, arguments))


@pytest.fixture(params=["chat", "achat"])
def chat(request):
    def chat(runner, *arguments, **named):
        outcome = getattr(runner, request.param)(*arguments, **named)
        return outcome if request.param == "chat" else asyncio.run(outcome)

    return chat


@pytest.fixture
def result_of(chat):
    def result_of(tool, arguments="{}", parameters=None, **settings):
        is_typed = parameters is None
        tools = [tool if is_typed else {"name": "work", "parameters": parameters}]
        with open_runner(tools=tools, **settings) as runner:
            name = runner._steps._toolbox.definitions[0]["name"]
            assert chat(runner, "Go.", calling(name, arguments), None if is_typed else {name: tool}).text == "Done."
            return runner.history()[2]["content"][0]

    return result_of


class Size(enum.Enum):
    SMALL = "s"


class Address(pydantic.BaseModel):
    city: str


def ship(user: str, to: Address, on: datetime.date, size: Size, count: Annotated[int, pydantic.Field(gt=0)] = 1):
    """Sends a parcel."""
    return [user, to.city, on.weekday(), size.name, count]


def test_a_typed_function_gives_its_definition_and_gets_its_types(result_of):
    with open_runner(tools=[tool := partial(ship, user="alice")]) as runner:
        (defined,) = runner.send("Go.").request["tools"]
    assert (defined["name"], defined["description"]) == ("ship", "Sends a parcel.")
    assert [*defined["parameters"]["required"], "count"] == sorted(
        defined["parameters"]["properties"], key=["to", "on", "size", "count"].index
    )
    arguments = '{"to": {"city": "Oslo"}, "on": "2027-01-02", "size": "s", "count": 2.0}'
    assert json.loads(result_of(tool, arguments)["content"]) == ["alice", "Oslo", 5, "SMALL", 2]


def test_methods_and_each_kind_of_parameter(result_of):
    class Desk:
        def find(self, json: int, /, copy, *, order: Literal["up", "down"] = "up", **rest: int):
            return [json, copy, order, rest]

    assert json.loads(result_of(Desk().find, '{"json": 1, "copy": null, "x": 2}')["content"]) == [
        1,
        None,
        "up",
        {"x": 2},
    ]


@pytest.mark.parametrize(
    ("change", "why"),
    [('"user": "bob"', "user"), ('"count": "2"', "integer"), ('"count": 0', "count"), ('"size": "s"', "twice")],
)
def test_a_call_that_does_not_fit_is_not_run_and_the_model_is_told_why(result_of, change, why):
    told = result_of(
        partial(ship, user="alice"), '{"to": {"city": "Oslo"}, "on": "2027-01-02", "size": "s", ' + change + "}"
    )
    assert told["is_error"] and "not run" in told["content"] and why in told["content"]


def test_nor_is_one_that_only_its_types_refuse_or_that_names_a_bound_argument(result_of):
    assert (
        "not run" in result_of(partial(ship, "alice"), '{"to": {"city": "Oslo"}, "on": "soon", "size": "s"}')["content"]
    )
    assert "not run" in result_of(partial(dict, user="alice"), '{"user": "bob"}', {})["content"]


def test_a_bound_argument_is_safe_when_the_call_came_before_the_chat():
    with open_runner() as runner:
        runner.chat("Go.", calling("work", '{"user": "bob"}'))
        assert "not run" in json.dumps(runner.chat(tools={"work": partial(dict, user="alice")}).request)


@pytest.mark.parametrize("schema", [{"type": "nonsense"}, {"$ref": "https://example.org/schema.json"}])
def test_a_broken_schema_lets_no_call_through(result_of, schema):
    assert "schema is broken" in result_of(dict, '{"n": 1}', {"properties": {"n": schema}})["content"]


@pytest.mark.parametrize(
    "form",
    [
        lambda schema: {"input_schema": schema, "name": "w"},
        lambda schema: {"function": {"name": "w", "parameters": schema}},
    ],
)
def test_the_embedder_sees_checked_arguments_and_the_reply_stays_as_it_came(form):
    schema = {
        "properties": {"n": {"items": {"anyOf": [{"type": "null"}, {"type": "integer"}]}}, "x": {"type": "number"}}
    }
    with open_runner(tools=[form(schema)]) as runner:
        runner.send("Go.")
        outcome = runner.resume(calls(call("a", "w", sent := '{"n": [5.0], "x": 5.0}'), call("b", "w", '{"x": "5"}')))
        assert [each["arguments_json"] for each in outcome.request["calls"]] == ['{"n": [5], "x": 5.0}']
        assert runner.resume([result("a")]).request["messages"][1]["content"][0]["arguments_json"] == sent


def test_a_defined_tool_with_no_function_is_left_to_the_embedder():
    with open_runner(tools=[ship, {"name": "ask"}]) as runner:
        assert runner.chat("Go.", calling("ask", "{}")).capability == "tool.dispatch"


@pytest.mark.parametrize(
    "tools", [[lambda: 1], [ship, ship], [partial(threading.Thread.join, timeout="SECRET"), 3], "ship"]
)
def test_what_cannot_be_a_tool_is_named(tools):
    with pytest.raises(rsshost.RunnerError, match="invalid_setting") as raised:
        open_runner(tools=tools)
    assert "SECRET" not in str(raised.value)


@dataclasses.dataclass
class Order:
    id: uuid.UUID
    price: decimal.Decimal


def row():
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        return db.execute("SELECT 1 AS id").fetchone()


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (
            lambda: {DAY: Order(uuid.UUID(int=0), decimal.Decimal("1.5"))},
            {"2027-01-02": {"id": str(uuid.UUID(int=0)), "price": "1.5"}},
        ),
        (lambda: (Address(city=city) for city in "ab"), [{"city": "a"}, {"city": "b"}]),
        (lambda: [row(), {1}, range(2), float("nan"), b"\xff"], [{"id": 1}, [1], [0, 1], "NaN", "_w=="]),
        (
            lambda: {"at": DAY, "text": "a\ud800", "handle": object()},
            {"at": "2027-01-02", "text": "a\ufffd", "handle": "(object)"},
        ),
    ],
)
def test_a_value_reaches_the_model_as_json(result_of, make, expected):
    got = result_of(make, parameters={})
    assert (json.loads(got["content"]), got["is_error"]) == (expected, False)


def test_a_tool_that_worked_is_not_reported_as_failed(result_of):
    (endless := []).append(endless)
    for value in endless, "x" * 2**25 + "x" * 2000:
        got = result_of(lambda value=value: value, parameters={})
        assert not got["is_error"] and "The tool ran" in got["content"]


def test_mcps_content_is_taken_as_parts(result_of):
    blocks = [
        {"type": "text", "text": "A cat.", "annotations": None},
        {"type": "image", "data": "AA", "mimeType": "image/png"},
    ]
    parts = [{"type": "text", "text": "A cat."}, {"type": "image", "media_type": "image/png", "data": "AA"}]
    got = result_of(lambda: {"content": blocks, "isError": True}, parameters={})
    assert (got["content"], got["is_error"], result_of(lambda: blocks, parameters={})["content"]) == (
        parts,
        True,
        parts,
    )


def test_half_a_surrogate_pair_in_a_reply_is_replaced():
    with open_runner() as runner:
        assert runner.chat("Go.", lambda _: says("a\ud83d" + "\ude00\ud83d")).text == "a\U0001f600\ufffd"


def test_only_a_tool_errors_text_reaches_the_model(result_of, caplog):
    def fail(kind):
        yield 1
        raise kind("key=SECRET")

    assert result_of(partial(fail, OSError), parameters={})["content"] == "The tool failed with OSError."
    assert "Traceback" in caplog.text and "key=SECRET" in caplog.text
    assert result_of(partial(fail, rsshost.ToolError), parameters={})["content"] == "key=SECRET"


def test_a_tool_that_takes_too_long_has_an_unknown_outcome(result_of):
    got = result_of(partial((done := threading.Event()).wait, 60), parameters={}, tool_timeout_ms=20)
    done.set()
    assert got["is_error"] and "unknown" in got["content"]


@pytest.mark.parametrize("stuck_in", ["provider", "tool", "wait"])
def test_cancel_stops_async_work(stuck_in):
    async def stuck(*_):
        try:
            reached.set()
            await asyncio.sleep(600)
        finally:
            ended.append(stuck_in)

    async def main():
        provider = {"provider": stuck, "tool": calling("w", "{}"), "wait": lambda _: error(429, retry_after_ms=500_000)}
        with open_runner() as runner:
            heard = lambda event: event["type"] == "wait" and reached.set()  # noqa: E731
            turn = asyncio.create_task(runner.achat("Go.", provider[stuck_in], {"w": stuck}, on_event=heard))
            await reached.wait()
            await asyncio.to_thread(runner.cancel)
            assert (await asyncio.wait_for(turn, 30)).kind == "cancelled"
            assert ended == [stuck_in] * (stuck_in != "wait")

    reached, ended = asyncio.Event(), []
    asyncio.run(main())


def test_cancel_ends_the_wait_of_a_sync_chat(monkeypatch):
    with open_runner() as runner:
        monkeypatch.setattr(time, "sleep", lambda _: (runner.cancel(), done.wait(60)))
        done = threading.Event()
        assert runner.chat("Go.", lambda _: error(503)).kind == "cancelled"
        done.set()


def test_slow_sync_tools_hold_up_no_other_session():
    async def session():
        with open_runner() as runner:
            await runner.achat("Go.", calling("w", "{}"), {"w": partial(all_in.wait, 60)})
            return runner.history()[2]["content"][0]["is_error"]

    async def main():
        return await asyncio.gather(*(session() for _ in range(all_in.parties)))

    all_in = threading.Barrier(50)  # More than any default pool has threads.
    assert not any(asyncio.run(main()))


def test_events_show_progress_and_never_a_summary(chat):
    def provider(request):
        pieces, answer = script.pop(0)
        for piece in pieces:
            ON_TEXT.get()(piece)
        return answer

    def heard(event):
        events.append((event["type"], event.get("text") or event.get("name")))
        raise ConnectionError("the client has left")

    script = [(["Hal"], error(503)), ([], calls("a", text="Looking.")), ([], error(413)), (["Sum"], says("Sum"))]
    script, events = [*script, (["Do", "ne."], says("Done."))], []
    with open_runner(config={"base_retry_delay_ms": 1}) as runner:
        assert chat(runner, "Go.", provider, {"read": lambda path: path}, on_event=heard).text == "Done."
    assert events == [
        *[("text", "Hal"), ("reset", None), ("wait", None), ("text", "Looking."), ("tool_call", "read")],
        *[("tool_result", "read"), ("compaction", None), ("text", "Do"), ("text", "ne.")],
    ]


def test_a_plain_runner_imports_neither_pydantic_nor_jsonschema():
    code = """import sys, rsshost
replies = iter([{"tool_calls": [{"name": "w", "arguments_json": "{}"}]}, {"text": "hi"}])
rsshost.Runner(None, tools=[{"name": "w"}]).chat("Go.", lambda _: {"ok": True, "response": next(replies)}, {"w": dict})
sys.exit(bool({"pydantic", "pydantic_core", "jsonschema", "asyncio"} & set(sys.modules)))"""
    subprocess.run([sys.executable, "-c", code], check=True)
