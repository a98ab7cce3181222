"""The tool calls of a reply, from being judged by the hooks to having their results stored."""

import json
import time

import attrs

from rsshost.agent import intake
from rsshost.agent.gate import Gate, enforced
from rsshost.agent.messages import Message
from rsshost.agent.outcome import Interrupted, Note, Rejection, ToolDispatch
from rsshost.agent.policies import BadDecision, Policies
from rsshost.agent.session import Session
from rsshost.agent.telemetry import Telemetry
from rsshost.formats.parts import Json


@attrs.frozen
class Calls:
    session: Session
    policies: Policies
    gate: Gate
    telemetry: Telemetry

    @property
    def is_unjudged(self) -> bool:
        """Whether the next call has still to be put to the hooks."""
        run = self.session.progress
        return bool(self.gate.names and run.open_calls and not run.verdict)

    def open(self, calls: list[Json], refused: list[Message]) -> None:
        self.session.progress.open_calls, self.session.progress.verdict = calls, {}
        self._store([attrs.evolve(each, metadata=each.metadata | {"refused": True}) for each in refused], False)

    def dispatch(self) -> ToolDispatch | None:
        """With hooks, only the first call that they let through. None once every call has its result."""
        run = self.session.progress
        while self.is_unjudged:
            call, *others = run.open_calls
            facts = {"tool": call["name"], "arguments": json.loads(call["arguments_json"])}
            decision = {"kind": "allow"} if call.get("started") else self.gate.ask("before_tool", **facts)
            if decision["kind"] in ("allow", "ask"):
                run.verdict = {key: decision[key] for key in ("kind", "hook", "reason") if key in decision}
            elif decision["kind"] == "deny":
                self._refuse([call], "denied", decision["reason"])
            else:
                self._refuse([call, *others], "stopped")
                enforced(decision)
        return run.dispatch(self.session.run_id) if run.open_calls else None

    def take(self, given: object) -> None:
        run, stop = self.session.progress, None
        if isinstance(given, Interrupted):
            if not (results := [each for each in self.missing_results() if each.tool_call_id == given.call_id]):
                raise BadDecision(self.policies.session, f"no result for the interrupted call {given.call_id}")
        else:
            results = self._worded(given) if isinstance(given, Note) else intake.tool_results(given, run.dispatched)
        for result in results:
            result, decision = self._heard(result)
            self._store([result], were_run=True)
            stop = stop or (decision if decision["kind"] == "stop" else None)
        if stop:
            self._refuse([call for call in run.open_calls if not call.get("started")], "stopped")
            enforced(stop)

    def close_interrupted(self, missing: list[Message], judged: list[Json]) -> None:
        """Hooks hear of a call that they let through. Its run is over, so they cannot stop it."""
        calls = {call["tool_call_id"]: call for call in judged}
        for result in missing:
            call = calls.get(result.tool_call_id)
            self.session.append([self.gate.on_result(call, result)[0] if call else result])

    def missing_results(self) -> list[Message]:
        decision = self.policies.ask_session(self.session, "recover")
        if decision.get("kind") != "append":
            raise BadDecision(self.policies.session, decision)
        return self.policies.messages(decision, "messages")

    def start(self, call_id: str) -> bool:
        """Notes that a tool is about to run, so that no crash can make it run twice."""
        run = self.session.progress
        if not isinstance(run.outcome, ToolDispatch) or run.outcome.hook or self.is_unjudged:
            return False
        is_new = any(call["tool_call_id"] == call_id and not call.get("started") for call in run.dispatched)
        if is_new:
            run.mark_started(call_id)
            run.outcome, run.outcome_at_ns = run.dispatch(run.outcome.run_id), time.time_ns()
        return is_new

    def grant(self, call_id: object) -> ToolDispatch:
        run = self.session.progress
        is_open = isinstance(self.session.pending, ToolDispatch) and run.open_calls[0]["tool_call_id"] == call_id
        if not (is_open and run.verdict):
            raise Rejection("no_call_open", f"no hook is asking about a call with the id {call_id!r:.80}")
        if run.verdict["kind"] == "ask":
            run.verdict = {"kind": "allow"}
            self.session.record([{"type": "hook.granted", "tool_call_id": call_id}])
        return run.dispatch(self.session.run_id)

    def _heard(self, result: Message) -> tuple[Message, Json]:
        call = next(each for each in self.session.progress.open_calls if each["tool_call_id"] == result.tool_call_id)
        result, decision = self.gate.on_result(call, result)
        if decision.get("code") == "policy_error":
            (result,) = self._worded(Note(result.tool_call_id, "unshown"))
        return result, decision

    def _refuse(self, calls: list[Json], cause: str, detail: str = "") -> None:
        for call in calls:
            (result,) = self._worded(Note(call["tool_call_id"], cause, detail))
            self._store([attrs.evolve(result, metadata={"denied": True})], were_run=False)

    def _worded(self, note: Note) -> list[Message]:
        return intake.tool_results(self.policies.note(self.session, note), self.session.progress.open_calls)

    def _store(self, results: list[Message], were_run: bool) -> None:
        run, answered = self.session.progress, {result.tool_call_id for result in results}
        self.telemetry.tools(run.open_calls, results, were_run)
        self.session.append(results)
        run.open_calls = [call for call in run.open_calls if call["tool_call_id"] not in answered]
        run.verdict = {}
