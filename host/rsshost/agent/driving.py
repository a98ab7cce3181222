"""Making the calls that a chat asks for, with or without an event loop."""

import inspect
import logging
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Iterator
from concurrent import futures
from contextlib import closing
from contextvars import Context
from functools import partial
from typing import Any

import attrs

from rsshost.agent import returned
from rsshost.agent.outcome import AnyOutcome, RunnerError
from rsshost.formats.parts import Json

_log = logging.getLogger("rsshost")


@attrs.frozen
class Work:
    """A provider's call, a tool's or a wait. Unlike a step of the runner, it may take any time."""

    call: Callable[[], Any]
    context: Context
    timeout_ms: int | None = None

    @property
    def is_wait(self) -> bool:
        return isinstance(self.call, partial) and self.call.func is time.sleep

    def run(self) -> Any:
        """A generator does its work only as it is read."""
        value = self.context.run(self.call)
        return self.context.run(returned.listed, value) if isinstance(value, Iterator) else value


class GivenUp(Exception):
    """The run was cancelled, or the work took too long."""


Loop = Generator[Callable[[], object] | Work | AnyOutcome, Any, None]  # Each call to make, and then the last outcome.
Listener = Callable[[Json], object]


def drive(steps: Loop, cancelled: futures.Future[None]) -> AnyOutcome:
    with closing(steps):
        call = next(steps)
        while callable(call) or isinstance(call, Work):
            try:
                value = _done(call, cancelled) if isinstance(call, Work) else call()
            except Exception as error:
                call = steps.throw(error)
                continue
            if inspect.iscoroutine(value) or isinstance(value, AsyncIterator):
                getattr(value, "close", int)()
                raise RunnerError("invalid_argument", "the provider or a tool is async: use `await runner.achat(...)`")
            call = steps.send(value)
        return call


def _done(work: Work, cancelled: futures.Future[None]) -> Any:
    """Other work stays on the caller's thread, which its connections may be tied to."""
    if not work.is_wait and work.timeout_ms is None:
        return work.run()
    result = _in_thread(work.run)
    futures.wait([result, cancelled], work.timeout_ms and work.timeout_ms / 1000, futures.FIRST_COMPLETED)
    if not result.done():
        raise GivenUp
    return result.result()


async def adrive(steps: Loop, cancelled: futures.Future[None]) -> AnyOutcome:
    import asyncio  # Only those who use it should wait for its import.

    stop = asyncio.wrap_future(cancelled)
    with closing(steps):
        call = next(steps)
        while callable(call) or isinstance(call, Work):
            try:
                value = await (_awaited(call, stop) if isinstance(call, Work) else asyncio.to_thread(call))
            except Exception as error:
                call = steps.throw(error)
            else:
                call = steps.send(value)
        return call


async def _awaited(work: Work, stop: Any) -> Any:
    import asyncio

    async def run() -> Any:
        if isinstance(work.call, partial) and work.is_wait:
            return await asyncio.sleep(*work.call.args)
        value = work.call() if is_async(work.call) else await asyncio.wrap_future(_in_thread(work.run))
        value = await value if inspect.isawaitable(value) else value
        if not isinstance(value, AsyncIterator):
            return value
        items: list[object] = []
        async for item in value:
            items.append(item)
            if len(items) > returned.MAX_ITEMS:
                break
        return items

    task = asyncio.create_task(run(), context=work.context.copy())
    try:
        timeout = work.timeout_ms and work.timeout_ms / 1000
        await asyncio.wait([task, stop], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise GivenUp
        return task.result()
    finally:
        task.cancel()


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _in_thread(call: Callable[[], object]) -> futures.Future[Any]:
    """A thread of its own, so that slow calls fill no pool, and one that is given up on keeps no process alive."""

    def run() -> None:
        if result.set_running_or_notify_cancel():
            try:
                result.set_result(call())
            except StopIteration as error:  # asyncio's futures cannot hold one, and would never finish.
                result.set_exception(
                    RuntimeError("the function raised StopIteration").with_traceback(error.__traceback__)
                )
            except BaseException as error:
                result.set_exception(error)

    result: futures.Future[Any] = futures.Future()
    threading.Thread(target=run, name="rsshost-call", daemon=True).start()
    return result


def tell(listener: Listener, event: Json) -> None:
    """A listener that fails, as when its client has left, does not stop the run."""
    try:
        listener(event)
    except Exception:
        _log.exception("on_event failed")


async def listening(listener: Listener, chat: Callable[[Listener], Awaitable[AnyOutcome]]) -> AnyOutcome:
    """Whichever thread an event comes from, the listener gets it on the event loop, and in order."""
    import asyncio

    async def pass_on() -> None:
        while event := await events.get():
            try:
                if inspect.isawaitable(value := listener(event)):
                    await value
            except Exception:
                _log.exception("on_event failed")

    def add(event: Json | None) -> None:
        loop.call_soon_threadsafe(events.put_nowait, event)

    events: asyncio.Queue[Json | None] = asyncio.Queue()
    loop = asyncio.get_running_loop()
    passing = asyncio.create_task(pass_on())
    try:
        outcome = await chat(add)
        add(None)
        await passing
        return outcome
    finally:
        passing.cancel()
