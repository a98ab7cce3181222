"""The usual loop, written once: it says what to call next, and one of two drivers makes the call."""

import inspect
import json
import time
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

from rsshost.agent.outcome import (
    AnyOutcome,
    Interrupted,
    Pending,
    ProviderCall,
    Rejection,
    RunnerError,
    Stop,
    ToolDispatch,
    Wait,
)
from rsshost.formats.parts import Json, ToolCall

Tools = Mapping[str, Callable[..., object]]
Answer = Callable[[Pending, object], AnyOutcome]
Loop = Generator[Callable[[], object] | AnyOutcome, Any, None]  # Each call to make, and then the last outcome.


def check_arguments(provider: object, tools: object, can_await: bool) -> None:
    if not isinstance(tools, Mapping | None):
        raise Rejection("invalid_argument", f"tools must be a dict of names to functions, not {tools!r:.80}")
    functions = {f"tools[{name!r}]": function for name, function in (tools or {}).items()}
    for name, function in (functions if provider is None else functions | {"provider": provider}).items():
        if not callable(function):
            raise Rejection("invalid_argument", f"{name} must be a function, not {function!r:.80}")
        if inspect.iscoroutinefunction(function) and not can_await:
            raise Rejection("invalid_argument", f"{name} is async: use `await runner.achat(...)`")


def loop(
    start: Callable[[], AnyOutcome],
    answer: Answer,
    start_tool: Callable[[str], bool],
    provider: Any,
    tools: Tools | None,
) -> Loop:
    outcome = yield start
    while True:
        if isinstance(outcome, Wait):
            yield partial(time.sleep, outcome.delay_ms / 1000)
            outcome = yield partial(answer, outcome, None)
        elif isinstance(outcome, ProviderCall) and provider is not None:
            result = yield partial(provider, outcome.request)
            outcome = yield partial(answer, outcome, {} if result is None else result)
        elif isinstance(outcome, ToolDispatch) and tools is not None:
            # One at a time, so that each result is stored before the next tool runs.
            asked, call = outcome, outcome.request["calls"][0]
            outcome = yield partial(answer, asked, (yield from _run_tool(call, tools, start_tool)))
            if isinstance(outcome, Stop) and outcome.kind == "rejected":
                outcome = yield partial(answer, asked, _failure(call, f"Its result was refused: {outcome.message}"))
        else:
            yield outcome
            return


def _run_tool(
    call: ToolCall, tools: Tools, start: Callable[[str], bool]
) -> Generator[Callable[[], object], Any, object]:
    if call["name"] not in tools and not call.get("started"):
        return _failure(call, f"There is no tool named {call['name']!r}. The tools are: {', '.join(map(str, tools))}.")
    if not (yield partial(start, call["tool_call_id"])):
        return Interrupted(call["tool_call_id"])
    try:
        value = yield partial(tools[call["name"]], **json.loads(call["arguments_json"]))
        is_content = isinstance(value, str) or (value and isinstance(value, list) and all(map(_is_content, value)))
        content = value if is_content else json.dumps(value, ensure_ascii=False, default=str)
    except Exception as error:
        return _failure(call, f"{type(error).__name__}: {error}")
    return [{"tool_call_id": call["tool_call_id"], "content": content}]


def _is_content(value: object) -> bool:
    """Tells parts from a tool's records that happen to have a `type`."""
    match value:
        case {"type": "text", "text": str()} | {"type": "image", "data": str()} | {"type": "image", "url": str()}:
            return True
    return False


def _failure(call: ToolCall, why: str) -> list[Json]:
    content = why.encode(errors="replace").decode()
    return [{"tool_call_id": call["tool_call_id"], "content": content, "is_error": True}]


def drive(steps: Loop) -> AnyOutcome:
    with closing(steps):
        call = next(steps)
        while callable(call):
            try:
                value = call()
            except Exception as error:
                call = steps.throw(error)
                continue
            if inspect.iscoroutine(value):
                value.close()
                raise RunnerError("invalid_argument", "the provider or a tool is async: use `await runner.achat(...)`")
            call = steps.send(value)
        return call


async def adrive(steps: Loop) -> AnyOutcome:
    with closing(steps):
        call = next(steps)
        while callable(call):
            try:
                value = await _awaited(call)
            except Exception as error:
                call = steps.throw(error)
            else:
                call = steps.send(value)
        return call


async def _awaited(call: Callable[[], object]) -> object:
    """Whatever is not async, the runner's own steps included, runs in a thread."""
    import asyncio  # Only those who use it should wait for its import.

    if isinstance(call, partial) and call.func is time.sleep:
        call = partial(asyncio.sleep, *call.args)
    value = call() if inspect.iscoroutinefunction(call) else await asyncio.to_thread(_without_stop_iteration, call)
    return await value if inspect.isawaitable(value) else value


def _without_stop_iteration(call: Callable[[], object]) -> object:
    try:
        return call()
    except StopIteration as error:  # A future cannot hold one, and would never finish.
        raise RuntimeError("the function raised StopIteration") from error
