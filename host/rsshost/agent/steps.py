"""The steps of a run: each takes the embedder's input, follows the policies' decisions, and ends in an outcome.

The loop policy decides about turns and retries, and the session policy about requests, replies and compaction. This
module carries out their decisions, and keeps track of what is awaited and what has been answered.
"""

import json
from hashlib import sha256
from typing import Any

import attrs

from rsshost.agent import intake
from rsshost.agent.json_text import encode
from rsshost.agent.messages import Message
from rsshost.agent.outcome import AnyOutcome, Interrupted, ProviderCall, Rejection, Stop, ToolDispatch, Wait
from rsshost.agent.policies import BadDecision, Policies
from rsshost.agent.progress import Progress
from rsshost.agent.session import Session
from rsshost.agent.telemetry import Telemetry
from rsshost.embed.policy import Policy
from rsshost.formats.parts import Json

MAX_PREPARATIONS = 1000  # For one call. It stops a policy that would say "continue" for ever.


class Steps:
    def __init__(self, session: Session, policies: Policies, telemetry: Telemetry) -> None:
        self._session = session
        self._policies = policies
        self._telemetry = telemetry
        self._settings = policies.settings()
        self._settings_hash = sha256(f"{policies.script_hash} {json.dumps(self._settings)}".encode()).hexdigest()

    @property
    def _run(self) -> Progress:
        return self._session.progress

    def send(self, content: object, id: object) -> AnyOutcome:
        message = intake.user_message(content)
        awaited = self._session.pending
        if id is not None:
            if not isinstance(id, str) or not id:
                raise Rejection("invalid_message", f"id must be a string that is not empty, not {id!r:.80}")
            # Ids of messages are unique across sessions, and the embedder's need not be.
            message = attrs.evolve(message, id=encode([self._session.id, id], "id"))
            if self._session.has_message(message.id):
                return awaited or (self._run.outcome if isinstance(self._run.outcome, Stop) else self.resume(None))
        self._make_ready()
        self._session.append([attrs.evolve(message, metadata={"interjected": True}) if awaited else message])
        if awaited and awaited.purpose == "reply":
            self._run.is_overtaken = True
        else:
            self._run.turn = 0
        return awaited or self._advance()

    def resume(self, result: object) -> AnyOutcome:
        call = self._run.outcome
        if not isinstance(call, ProviderCall | ToolDispatch):
            if result is not None:
                raise Rejection("no_call_open", "no call awaits a result")
        elif result is not None or (self._session.run_id and not self._session.suspended):
            if not self._session.run_id:  # The run that made the call was killed.
                self._start_run()
            return self._take_results(result) if isinstance(call, ToolDispatch) else self._take_reply(call, result)
        elif self._session.run_id:
            return call
        self._make_ready()
        return self._advance()

    def finish(self) -> Stop:
        if not self._session.run_id:
            raise Rejection("no_run", "no run is under way")
        if self._run.awaited:
            raise Rejection("turn_not_ended", "the turn has not ended: resume it, or cancel it")
        return self._complete()

    def cancel(self) -> Stop:
        answered = self._session.answered()
        said = [each["ordinal"] for each in self._session.sendable() if each["role"] in ("user", "system")]
        unanswered = {ordinal for ordinal in said if ordinal > answered}
        if not (self._session.run_id or unanswered or self._run.awaited):
            raise Rejection("no_run", "no run is under way")
        self._session.withdraw(unanswered)
        outcome = Stop("cancelled", self._session.run_id)
        if self._session.run_id:
            self._session.end_run("cancelled", {})
        return outcome

    def start_tool(self, call_id: str) -> bool:
        """Notes that a tool is about to run, so that no crash can make it run twice. False if it was started before."""
        is_first, self._run.started_call, self._session.suspended = self._run.started_call != call_id, call_id, False
        return is_first

    def suspend(self) -> None:
        self._session.suspended = True

    def close(self) -> None:
        if self._run.awaited:
            self.abandon()
        else:
            self._complete()

    def abandon(self) -> None:
        """Cancels the run, and leaves its messages for the next to answer."""
        self._session.end_run("cancelled", {})
        if self._run.awaited:
            self._run.outcome = None

    def extend(self, given: object) -> None:
        added = intake.history(given)
        if self._session.pending:
            raise Rejection("turn_not_ended", "messages cannot be added while a call or a wait is out")
        self._session.append(attrs.evolve(each, metadata={"imported": True}) for each in added)
        self._run.answered = self._session.answered()
        self._run.outcome, self._run.text, self._run.finish_reason = None, "", ""

    def fail(self, code: str, error: Json, finish_reason: Any = "") -> Stop:
        message = str(error.get("message") or error.get("code", ""))
        outcome = Stop("failed", self._session.run_id, code=code, message=message, error=error)
        self._session.end_run("failed", {"error_code": code[:2000], "error_message": message[:2000], "error": error})
        return attrs.evolve(outcome, finish_reason=finish_reason)

    def _make_ready(self) -> None:
        if not self._session.run_id:
            self._begin()
        elif not self._run.outcome:  # `extend` has added messages since the last step.
            self._session.append(self._missing_results())

    def _begin(self) -> None:
        run = self._run
        self._session.progress = Progress(run.run_number, memory=run.memory, answered=run.answered)
        match self._policies.ask_loop(self._session, "start"):
            case {"kind": "rejected", "code": str(code), "message": str(message)}:
                raise Rejection(code, message)
        missing = self._missing_results()
        self._start_run()
        self._session.append(missing)

    def _missing_results(self) -> list[Message]:
        decision = self._policies.ask_session(self._session, "recover")
        if decision.get("kind") != "append":
            raise BadDecision(self._policies.session, decision)
        return self._policies.messages(decision, "messages")

    def _start_run(self) -> None:
        self._session.start_run(self._settings["model"], self._policies.script_hash, json.dumps(self._settings))
        self._run.settings_hash = self._settings_hash

    def _advance(self) -> AnyOutcome:
        session, run = self._session, self._run
        if run.is_overtaken:
            run.turn, run.is_overtaken = 0, False
        if run.settings_hash != self._settings_hash:
            run.settings_hash = self._settings_hash
            session.record([{"type": "run.reconfigured", "script_hash": self._policies.script_hash, **self._settings}])
        start = self._policies.ask_loop(session, "start")
        if (start.get("kind"), start.get("capability")) != ("blocked", "provider.call"):
            session.record(start.get("events", []))
            return self._end(self._policies.loop, start)
        for _ in range(MAX_PREPARATIONS):
            match decision := self._ask_session("prepare"):
                case {"kind": "continue"}:
                    pass
                case {"kind": "blocked", "purpose": str(purpose), "request": dict(request)}:
                    run.reply_to = session.last_ordinal
                    session.record(start["events"] if purpose == "reply" else [])
                    request |= {} if purpose == "reply" else {"purpose": purpose}  # For a provider, which sees no more.
                    return ProviderCall("blocked", session.run_id, "provider.call", purpose, request)  # type: ignore[arg-type]
                case {"kind": "turn.ended"} as ended:
                    run.text = str(ended.get("text", run.text))
                    return Stop("turn.ended", session.run_id, **self._last_reply())
                case {"kind": "compact.plan"} as plan:
                    if failure := self._compact(plan):
                        return failure
                case _:
                    return self._end(self._policies.session, decision)
        raise BadDecision(self._policies.session, decision)

    def _take_results(self, given: object) -> AnyOutcome:
        if not isinstance(given, Interrupted):
            results = intake.tool_results(given, self._run.open_calls)
        elif not (results := [each for each in self._missing_results() if each.tool_call_id == given.call_id]):
            raise BadDecision(self._policies.session, f"no result for the interrupted call {given.call_id}")
        self._telemetry.tools(self._run.open_calls, results)
        return self._with_results(results)

    def _with_results(self, results: list[Message]) -> AnyOutcome:
        self._session.append(results)
        answered = {result.tool_call_id for result in results}
        self._run.started_call = "" if self._run.started_call in answered else self._run.started_call
        self._run.open_calls = [call for call in self._run.open_calls if call["tool_call_id"] not in answered]
        return self._run.dispatch(self._session.run_id) if self._run.open_calls else self._advance()

    def _take_reply(self, call: ProviderCall, given: object) -> AnyOutcome:
        result, reply = intake.provider_result(given)
        self._telemetry.provider_call(call.purpose, result)
        if reply and "usage" in result["response"]:
            self._session.count(**result["response"]["usage"])
        decision = self._ask_session("provider_result", provider=result)
        refused = self._policies.messages(decision, "results")
        match decision:
            case {"kind": "pass", "error": error}:
                return self._follow_loop({"ok": False, "error": error}, None, [], retryable=decision.get("retryable"))
            case {"kind": "pass"}:
                return self._follow_loop(result, reply, refused, overtaken=self._run.is_overtaken)
            case {"kind": "continue"}:
                self._run.retry_count = 0
                return self._advance()
            case {"kind": "compact.plan"}:
                return self._compact(decision) or self._advance()
            case {"keep_reply": True} if reply:
                self._keep(reply, result)
                self._session.append(refused)
                return self._end(self._policies.session, decision, reply.finish_reason)
        return self._end(self._policies.session, decision)

    def _follow_loop(self, result: Json, reply: Message | None, refused: list[Message], **more: object) -> AnyOutcome:
        decision = self._policies.ask_loop(self._session, "provider_result", provider=result, **more)
        self._session.record(decision.get("events", []))
        match decision:
            case {"kind": "blocked" | "next.turn" | "run.completed", "turn": int(turn)}:
                self._run.turn, self._run.retry_count = turn, 0
                if reply:
                    self._keep(reply, result)
        match decision:
            case {"kind": "retry", "retry_count": int(count), "delay_ms": int(delay_ms)} if delay_ms >= 0:
                self._run.retry_count = count
                retry = {"retry_count": count, "delay_ms": delay_ms, "error": result.get("error", {})}
                self._session.record([{"type": "model.retry", **retry}])
                return Wait("wait", self._session.run_id, delay_ms=delay_ms)
            case {"kind": "blocked", "capability": "tool.dispatch", "turn": int()} if reply:
                if calls := result["response"]["tool_calls"]:
                    self._run.open_calls = calls
                    return self._with_results(refused)
            case {"kind": "next.turn", "turn": int()}:
                return self._advance()
        return self._end(self._policies.loop, decision)

    def _keep(self, reply: Message, result: Json) -> None:
        run = self._run
        self._session.append([attrs.evolve(reply, metadata=reply.metadata | {"reply_to": run.reply_to})])
        self._session.count(turn_count=1)
        run.answered, run.text, run.finish_reason = run.reply_to, result["response"]["text"], reply.finish_reason

    def _compact(self, plan: Json) -> Stop | None:
        """Gives an outcome only if the compaction fails the run."""
        before = len(self._session.sendable())
        outcome = self._session.compact(plan)
        self._telemetry.compaction(outcome.code)
        if not outcome.ok:
            return self.fail(outcome.code, {"message": outcome.message})
        # A plan that frees nothing would be asked for again without end.
        if len(self._session.sendable()) >= before:
            raise BadDecision(self._policies.session, plan)
        self._run.state, self._run.retry_count = plan.get("state", {}), 0
        return None

    def _end(self, policy: Policy, decision: Json, finish_reason: str = "") -> Stop:
        match decision:
            case {"kind": "run.completed"}:
                return self._complete()
            case {"kind": "run.failed", "reason": str(reason), "error": dict(error)}:
                return self.fail(reason, error, finish_reason)
            case {"kind": "rejected", "code": str(code), "message": str(message)}:
                return self.fail(code, {"message": message})
        raise BadDecision(policy, decision)

    def _complete(self) -> Stop:
        reached = self._run.turn >= self._settings["max_turns"]
        outcome = Stop("completed", self._session.run_id, max_turns_reached=reached, **self._last_reply())
        self._session.end_run("completed", {"turns": self._run.turn, "max_turns_reached": reached})
        return outcome

    def _last_reply(self) -> Json:
        return {"text": self._run.text, "finish_reason": self._run.finish_reason}

    def _ask_session(self, command: str, **more: object) -> Json:
        decision = self._policies.ask_session(self._session, command, **more)
        self._run.state = decision.get("state", self._run.state)
        self._run.memory = decision.get("memory", self._run.memory)
        self._session.record(decision.get("events", []))
        if ordinals := decision.get("withdraw"):
            self._session.withdraw(set(ordinals))
        return decision
