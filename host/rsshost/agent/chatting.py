"""The usual loop, written once: it says what to call next, and one of the two drivers makes the call."""

import logging
import time
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import attrs

from rsshost.agent import returned
from rsshost.agent.driving import GivenUp, Listener, Loop, Work, is_async, tell
from rsshost.agent.outcome import AnyOutcome, Interrupted, Note, ProviderCall, Rejection, Stop, ToolDispatch, Wait
from rsshost.agent.stepping import Stepper
from rsshost.agent.tools import Functions, Toolbox, ToolError
from rsshost.formats.parts import Json, ToolCall
from rsshost.formats.streams import ON_TEXT

_log = logging.getLogger("rsshost")

Steps = Generator[Callable[[], object] | Work, Any, AnyOutcome]


@attrs.define
class Chat:
    stepper: Stepper
    toolbox: Toolbox
    tool_timeout_ms: int | None
    provider: Any
    tools: Functions | None
    listener: Listener | None
    cancelled: Future[None] = attrs.Factory(Future)
    _has_shown_text: bool = False

    def loop(self, content: object, id: object, can_await: bool) -> Loop:
        stepper = self.stepper
        try:
            # A second loop would make the same calls again.
            if stepper.chats.setdefault("under way", self) is not self:
                raise Rejection("chat_under_way", "another chat is under way on this runner: use `send` to add to it")
            self._check(can_await)
            stepper.telemetry.provider_name = getattr(self.provider, "provider_name", "")
            outcome = yield partial(stepper.begin_chat, content, id)
            # After a cancel, another thread may have begun a run that is not this chat's.
            while not self.cancelled.done() and (steps := self._next_steps(outcome)):
                outcome = yield from steps
            yield Stop("cancelled", outcome.run_id) if self.cancelled.done() else outcome
        except Rejection as rejection:
            yield stepper.rejected(rejection)
        finally:
            if stepper.chats.get("under way") is self:
                self.toolbox.given = None
                stepper.chats.clear()

    def hear(self, event: Json) -> None:
        """What a step has stored. A reply's text comes last, or None if the reply was not kept."""
        if event["type"] == "reply":
            has_shown_text, self._has_shown_text = self._has_shown_text, False
            if event["text"] and not has_shown_text:
                self.hear({"type": "text", "text": event["text"]})
            elif event["text"] is None and has_shown_text:
                self.hear({"type": "reset"})
        elif self.listener:
            tell(self.listener, event)

    def stop(self) -> None:
        if not self.cancelled.done():
            self.cancelled.set_result(None)

    def _check(self, can_await: bool) -> None:
        if not isinstance(self.tools, Mapping | None):
            raise Rejection("invalid_argument", f"tools must be a dict of names to functions, not {self.tools!r:.80}")
        self.toolbox.given = self.tools
        functions: Json = {f"tools[{name!r}]": function for name, function in self.toolbox.functions.items()}
        functions |= {
            name: each for name, each in [("provider", self.provider), ("on_event", self.listener)] if each is not None
        }
        for name, function in functions.items():
            if not callable(function):
                raise Rejection("invalid_argument", f"{name} must be a function, not {function!r:.80}")
            if is_async(function) and not can_await:
                raise Rejection("invalid_argument", f"{name} is async: use `await runner.achat(...)`")

    def _next_steps(self, outcome: AnyOutcome) -> Steps | None:
        if isinstance(outcome, Wait):
            return self._wait(outcome)
        if isinstance(outcome, ProviderCall) and self.provider is not None:
            return self._ask_provider(outcome)
        # One at a time, so that each result is stored before the next tool runs.
        if isinstance(outcome, ToolDispatch) and not outcome.hook:
            call = outcome.request["calls"][0]
            return None if self.toolbox.is_left_to_the_embedder(call["name"]) else self._answer_call(outcome, call)
        return None

    def _wait(self, wait: Wait) -> Steps:
        self.hear({"type": "wait", "delay_ms": wait.delay_ms})
        with suppress(GivenUp):
            yield Work(partial(time.sleep, wait.delay_ms / 1000), self.stepper.telemetry.context())
        return (yield partial(self.stepper.answer, wait, None))  # type: ignore[no-any-return]

    def _ask_provider(self, call: ProviderCall) -> Steps:
        def show(text: str) -> None:
            if self.cancelled.done():
                raise GivenUp  # Ends a stream that a thread is still reading.
            if text and call.purpose == "reply":
                self._has_shown_text = True
                self.hear({"type": "text", "text": text})

        context, result = self.stepper.telemetry.context(), None
        context.run(ON_TEXT.set, show)
        with suppress(GivenUp):
            result = yield Work(partial(self.provider, call.request), context)
        return (yield partial(self.stepper.answer, call, {} if result is None else result))  # type: ignore[no-any-return]

    def _answer_call(self, dispatch: ToolDispatch, call: ToolCall) -> Steps:
        result = yield from self._run_tool(call)
        outcome: AnyOutcome = yield partial(self.stepper.answer, dispatch, result)
        if outcome.kind == "rejected":
            _log.warning("the result of the tool %r cannot be stored: %s", call["name"], outcome.code)
            outcome = yield partial(self.stepper.answer, dispatch, Note(call["tool_call_id"], "unshown"))
        return outcome

    def _run_tool(self, call: ToolCall) -> Generator[Callable[[], object] | Work, Any, object]:
        id, name = call["tool_call_id"], call["name"]
        if name not in self.toolbox.functions:
            return (
                Interrupted(id)
                if call.get("started")
                else Note(id, "unknown_tool", ", ".join(map(str, self.toolbox.functions)))
            )
        try:
            ready = self.toolbox.ready(call)
        except ValueError as error:
            return Interrupted(id) if call.get("started") else Note(id, "misfit", str(error)[:500])
        if not (yield partial(self.stepper.start, id)):
            return Interrupted(id)
        try:
            value = yield Work(ready, self.stepper.telemetry.context(), self.tool_timeout_ms)
        except GivenUp:
            return Note(id, "timed_out")
        except ToolError as error:
            return [{"tool_call_id": id, "content": str(error), "is_error": True}]
        except Exception as error:
            _log.warning("the tool %r failed", name, exc_info=error)
            return Note(id, "raised", type(error).__name__)
        try:
            result = returned.as_result(value) if isinstance(value, str) else (yield partial(returned.as_result, value))
        except Exception as error:
            _log.warning("the result of the tool %r is not JSON data", name, exc_info=error)
            return Note(id, "unshown")
        return [{"tool_call_id": id, **result}]
