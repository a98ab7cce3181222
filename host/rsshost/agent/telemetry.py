"""Log lines and OpenTelemetry spans. Neither holds any of the conversation's text.

A span is made when its result comes, and dated from the outcome that asked for it. So it is whole even if another
process gave that outcome, and none is left open.
"""

import logging
import sys
import time

from rsshost.agent.messages import Message
from rsshost.agent.outcome import Outcome
from rsshost.formats.parts import Json

_log = logging.getLogger("rsshost")


class Telemetry:
    def __init__(self, session_id: str, model: str) -> None:
        self._session_id = session_id
        self._model = model
        self._spans: list[tuple[str, str, Json]] = []  # Of the step under way: operation, subject and attributes.

    def start_step(self) -> None:
        self._spans = []

    def provider_call(self, purpose: str, result: Json) -> None:
        response = result["response"] if type(result.get("response")) is dict else {}
        usage, error = response.get("usage") or {}, result.get("error")
        attributes = {"gen_ai.request.model": self._model, "rsshost.purpose": purpose}
        attributes |= {f"gen_ai.usage.{name}": count for name, count in usage.items()}
        if ending := response.get("finish_reason"):
            attributes["gen_ai.response.finish_reasons"] = [ending]  # type: ignore[assignment]
        if error is not None:
            attributes["error.type"] = str(error.get("code") or error.get("type") or error.get("status") or "_OTHER")
        self._spans.append(("chat", self._model, attributes))

    def tools(self, calls: list[Json], results: list[Message]) -> None:
        names = {call["tool_call_id"]: call["name"] for call in calls}
        for result in results:
            name, failure = names[result.tool_call_id], {"error.type": "tool_error"}
            attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": result.tool_call_id}
            self._spans.append(("execute_tool", name, attributes | (failure if result.content[0]["is_error"] else {})))

    def compaction(self, code: str) -> None:
        self._spans.append(("compaction", "", {} if code == "ok" else {"error.type": code}))

    def end_step(self, action: str, outcome: Outcome, asked_at_ns: int) -> None:
        """Called once the step is stored."""
        for operation, _, attributes in self._spans:
            _log.debug("session %r: %s %s", self._session_id, operation, attributes)
        details = outcome.purpose or outcome.code or outcome.delay_ms or outcome.finish_reason
        _log.info("session %r: %s gave %s %s (run %r)", self._session_id, action, outcome.kind, details, outcome.run_id)
        # An application that has set up OpenTelemetry has imported it.
        if trace := sys.modules.get("opentelemetry.trace"):
            for operation, subject, attributes in self._spans:
                kind = trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL
                common = {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._session_id}
                span = trace.get_tracer("rsshost").start_span(
                    f"{operation} {subject}".strip(),
                    kind=kind,
                    attributes=common | attributes,
                    start_time=min(asked_at_ns or time.time_ns(), time.time_ns()),
                )
                if "error.type" in attributes:
                    span.set_status(trace.StatusCode.ERROR)
                span.end()
