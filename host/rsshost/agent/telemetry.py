"""What can be watched of a step: log lines, OpenTelemetry's spans and metrics, and the events of a chat.

Only the events hold any of the conversation's text. A call's span is made when its result comes, and dated from the
outcome that asked for it. So it is whole even if another process gave that outcome.
"""

import logging
import sys
import time
from contextvars import Context, copy_context
from functools import cache
from typing import Any

from rsshost.agent.messages import Message
from rsshost.agent.outcome import Outcome
from rsshost.formats.parts import Json

_log = logging.getLogger("rsshost")
_USAGE = {"cached_tokens": "cache_read.input_tokens", "cache_write_tokens": "cache_creation.input_tokens"}


def _trace() -> Any:
    """An application that has set up OpenTelemetry has imported it."""
    return sys.modules.get("opentelemetry.trace")


class Telemetry:
    def __init__(self, session_id: str, turn: list[int]) -> None:
        self.provider_name = ""
        self._session_id = session_id
        self._turn = turn  # The trace, span and flags of the turn under way.
        self._own_span: Any = None  # That span, if this runner began it.
        self._spans: list[tuple[str, str, Json]] = []  # Of the step under way: operation, subject and attributes.
        self._events: list[Json] = []
        self._stored_events: list[Json] = []

    def start_step(self) -> None:
        self._spans, self._events = [], []

    def provider_call(self, purpose: str, model: str, result: Json) -> None:
        response = result["response"] if type(result.get("response")) is dict else {}
        usage, error = response.get("usage") or {}, result.get("error")
        attributes: Json = {"gen_ai.request.model": model, "rsshost.purpose": purpose}
        attributes |= {f"gen_ai.usage.{_USAGE.get(name, name)}": count for name, count in usage.items()}
        if ending := response.get("finish_reason"):
            attributes["gen_ai.response.finish_reasons"] = [ending]
        if error is not None:
            attributes["error.type"] = str(error.get("code") or error.get("type") or error.get("status") or "_OTHER")
        self._spans.append(("chat", model, attributes))
        self._events.append({"type": "reply", "text": None})

    def reply_kept(self, text: str, calls: list[Json]) -> None:
        self._events[-1:] = [{"type": "reply", "text": text}, *map(dict, calls)]

    def tools(self, calls: list[Json], results: list[Message], were_run: bool) -> None:
        names = {call["tool_call_id"]: call["name"] for call in calls}
        for result in results:
            name, part = names.get(result.tool_call_id, ""), result.content[0]
            self._events.append(part | {"name": name})
            attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": result.tool_call_id}
            if were_run:
                failure = {"error.type": "tool_error"} if part["is_error"] else {}
                self._spans.append(("execute_tool", name, attributes | failure))

    def compaction(self, code: str) -> None:
        self._spans.append(("compaction", "", {} if code == "ok" else {"error.type": code}))
        self._events += [{"type": "compaction"}] * (code == "ok")

    def in_turn(self, stored: list[int], goes_on: bool) -> list[int]:
        """What to store of the turn's trace, so that any runner can add to it. It begins one if need be."""
        self._turn = stored
        if goes_on and not stored and (trace := _trace()):
            self.end_turn()
            self._own_span = self._start("invoke_agent", "", {}, None, trace.SpanKind.INTERNAL)
            began = self._own_span.get_span_context()
            self._turn = [began.trace_id, began.span_id, int(began.trace_flags)] if began.is_valid else []
        return self._turn if goes_on else []

    def end_turn(self) -> None:
        if self._own_span:
            self._own_span.end()
            self._own_span = None

    def context(self) -> Context:
        """For a call of the turn, so that the spans which it makes itself are in the turn's trace."""
        context = copy_context()
        if parent := self._parent():
            context.run(sys.modules["opentelemetry.context"].attach, parent)
        return context

    def end_step(self, action: str, outcome: Outcome, asked_at_ns: int, is_in_turn: bool) -> None:
        """Called once the step is stored."""
        self._stored_events += self._events
        for operation, _, attributes in self._spans:
            _log.debug("session %r: %s %s", self._session_id, operation, attributes)
        details = outcome.purpose or outcome.code or outcome.delay_ms or outcome.finish_reason
        _log.info("session %r: %s gave %s %s (run %r)", self._session_id, action, outcome.kind, details, outcome.run_id)
        for operation, subject, attributes in self._spans if (trace := _trace()) else ():
            kind = trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL
            span = self._start(operation, subject, attributes, min(asked_at_ns or time.time_ns(), time.time_ns()), kind)
            if "error.type" in attributes:
                span.set_status(trace.StatusCode.ERROR)
            span.end()
        for _, model, attributes in self._spans if "opentelemetry.metrics" in sys.modules else ():
            self._count_tokens(model, attributes)
        if not is_in_turn:
            self._turn = []
            self.end_turn()

    def take_events(self) -> list[Json]:
        events, self._stored_events = self._stored_events, []
        return events

    def _named(self, operation: str) -> Json:
        return {"gen_ai.operation.name": operation, "gen_ai.provider.name": self.provider_name or "unknown"}

    def _start(self, operation: str, subject: str, attributes: Json, start_ns: int | None, kind: object) -> Any:
        attributes = attributes | self._named(operation) | {"gen_ai.conversation.id": self._session_id}
        tracer, name = _trace().get_tracer("rsshost"), f"{operation} {subject}".strip()
        return tracer.start_span(name, self._parent(), kind, attributes, start_time=start_ns)

    def _parent(self) -> Any:
        if not (self._turn and (trace := _trace())):
            return None
        trace_id, span_id, flags = self._turn
        turn = trace.SpanContext(trace_id, span_id, not self._own_span, trace.TraceFlags(flags))
        return trace.set_span_in_context(trace.NonRecordingSpan(turn))

    def _count_tokens(self, model: str, attributes: Json) -> None:
        for kind in "input", "output":
            if (count := attributes.get(f"gen_ai.usage.{kind}_tokens")) is not None:
                labels = self._named("chat") | {"gen_ai.request.model": model, "gen_ai.token.type": kind}
                _histogram(sys.modules["opentelemetry.metrics"].get_meter).record(count, labels)


@cache
def _histogram(get_meter: Any) -> Any:
    """Made once, since a meter that stands in until the application sets up its own keeps each that it has made."""
    buckets = [4**power for power in range(14)]
    return get_meter("rsshost").create_histogram(
        "gen_ai.client.token.usage",
        "{token}",
        "Number of input and output tokens used.",
        explicit_bucket_boundaries_advisory=buckets,
    )
