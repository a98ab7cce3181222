"""The steps of a run: each takes the embedder's input, follows the policies' decisions, and ends in an outcome.

The loop policy decides about turns and retries, and the session policy about requests, replies and compaction. This
module carries out their decisions, and keeps track of what is awaited and what has been answered.
"""

import json
from hashlib import sha256
from typing import Any

import attrs

from rsshost.agent import intake, transcript
from rsshost.agent.calls import Calls
from rsshost.agent.gate import Gate, digest, enforced
from rsshost.agent.messages import Message, reply_facts, stored_id
from rsshost.agent.outcome import (
    AnyOutcome,
    Note,
    Past,
    Pending,
    ProviderCall,
    Rejection,
    Stop,
    ToolDispatch,
    Wait,
)
from rsshost.agent.policies import BadDecision, Policies
from rsshost.agent.progress import Progress
from rsshost.agent.session import Session
from rsshost.agent.telemetry import Telemetry
from rsshost.agent.tools import Toolbox
from rsshost.embed.policy import Policy
from rsshost.formats import replies
from rsshost.formats.parts import Json

MAX_PREPARATIONS = 1000  # For one call. It stops a policy that would say "continue" for ever.


class Steps:
    def __init__(
        self, session: Session, policies: Policies, gate: Gate, toolbox: Toolbox, telemetry: Telemetry
    ) -> None:
        self._session = session
        self._policies = policies
        self._toolbox = toolbox
        self._telemetry = telemetry
        self.gate, self.calls = gate, Calls(session, policies, gate, telemetry)
        self._settings: Json = policies.settings() | ({"hooks": gate.digests} if gate.digests else {})
        self._settings_hash = sha256(f"{policies.script_hash} {json.dumps(self._settings)}".encode()).hexdigest()

    @property
    def _run(self) -> Progress:
        return self._session.progress

    def send(self, content: object, id: object) -> AnyOutcome | Past:
        message = intake.user_message(content)
        if id is not None:
            if not isinstance(id, str) or not id:
                raise Rejection("invalid_message", f"id must be a string that is not empty, not {id!r:.80}")
            message = self._session.named(message, stored_id(self._session.id, id))
            if stored := self._session.find_message(message.id):
                return self._send_again(message, stored)
        message, decision = self.gate.on_message(message)
        unrecorded = [] if self._session.run_id else decision["events"]
        if decision["kind"] == "deny":
            return self._denied(decision, unrecorded)
        if not (awaited := self._session.pending):
            self._make_ready()
        self._session.record(unrecorded)
        enforced(decision)
        self._session.append(
            [attrs.evolve(message, metadata=message.metadata | ({"interjected": True} if awaited else {}))]
        )
        if awaited and awaited.purpose == "reply":
            self._run.is_overtaken = True
        else:
            self._run.turn = 0
        return self.renew() or self._advance()

    def resume(self, result: object) -> AnyOutcome:
        call = self._run.outcome
        if not isinstance(call, ProviderCall | ToolDispatch):
            if result is not None:
                raise Rejection("no_call_open", "no call awaits a result")
        elif result is not None or (self._session.run_id and not self._session.suspended):
            if not self._session.run_id:  # The run that made the call was killed.
                self._start_run()
            if isinstance(call, ProviderCall):
                return self._take_reply(call, result)
            self.calls.take(result)
            return self.calls.dispatch() or self._advance()
        elif self._session.run_id:
            return self.go_on()
        self._make_ready()
        return self._advance()

    def go_on(self) -> AnyOutcome:
        """What is awaited or, if nothing is, the next step."""
        awaited = self.renew()
        return self._advance() if self.is_stale and awaited is self._session.pending else awaited or self.resume(None)

    def renew(self) -> AnyOutcome | None:
        """What is awaited. A stale call is made anew, if it stays of its kind: the old one's result may yet come."""
        call = self._session.pending
        if isinstance(call, ToolDispatch) and self.is_stale:
            return self.calls.dispatch() or self._advance()
        if call and self.is_stale and (decision := self._prepared_again(call)):
            self._note_settings()
            self._follow(decision)
            self._run.outcome = self._call(decision)
        return self._session.pending

    @property
    def is_stale(self) -> bool:
        """Whether the call that is out was made under other settings, or holds a message that is now withdrawn."""
        if isinstance(self._session.pending, ToolDispatch):
            return self.calls.is_unjudged
        made_under = self._run.settings_hash, self._run.withdrawals
        is_current = made_under == (self._settings_hash, self._session.withdrawals)
        return isinstance(self._session.pending, ProviderCall) and not is_current and not self.gate.is_missing

    def as_asked(self, call: ProviderCall) -> Pending:
        """Only a suspended run stores its request, so one who watches a live run must have it made again."""
        decision = None if call.request else self._prepared_again(call)
        return attrs.evolve(call, request=decision["request"]) if decision else call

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
            self._session.end_run("cancelled", {"by_user": True})
        return outcome

    def suspend(self) -> None:
        self._session.suspended = True

    def close(self) -> None:
        if self._run.awaited:
            self.abandon()
        else:
            self._complete()

    def abandon(self) -> None:
        """Cancels the run, and leaves its messages for the next to answer. Others may answer one that was suspended."""
        if self._run.awaited and self._session.run_id == self._session.found_suspended:
            return self.suspend()
        self._session.end_run("cancelled", {})
        if self._run.awaited:
            self._run.outcome = None

    def extend(self, given: object) -> None:
        added = intake.history(given)
        if self._session.pending:
            raise Rejection("turn_not_ended", "messages cannot be added while a call or a wait is out")
        withdrawn, ids = set(), {""}
        for ordinal, message in enumerate(added, self._session.last_ordinal + 1):
            metadata: Json = message.metadata | {"imported": True}
            if metadata.pop("withdrawn", False):
                withdrawn.add(ordinal)
            if unseen := metadata.pop("unseen", 0):
                metadata["reply_to"] = max(ordinal - 1 - max(unseen, 0), 0)
            if id := metadata.pop("id", ""):
                id = stored_id(self._session.id, id)
                id = "" if id in ids or self._session.find_message(id) else id
                ids.add(id)
            self._session.append([self._session.named(attrs.evolve(message, metadata=metadata), id)])
        self._session.withdraw(withdrawn)
        self._run.answered = self._session.answered()
        self._run.outcome, self._run.text, self._run.finish_reason = None, "", ""

    def fail(self, code: str, error: Json, finish_reason: Any = "") -> Stop:
        message = str(error.get("message") or error.get("code", ""))
        outcome = Stop("failed", self._session.run_id, code=code, message=message, error=error)
        self._session.end_run("failed", {"error_code": code[:2000], "error_message": message[:2000], "error": error})
        return attrs.evolve(outcome, finish_reason=finish_reason)

    def _denied(self, decision: Json, unrecorded: list[Json]) -> Past:
        """Events need a run. If there is none, one is made for them that does nothing else."""
        code, reason, session = "denied_by_hook", decision["reason"], self._session
        outcome = Stop("rejected", session.run_id, code=code, message=reason, hook=decision["hook"], reason=reason)
        if unrecorded:
            self._start_run()
            session.record(unrecorded)
            self.fail(code, {"message": reason, "hook": decision["hook"]})
        return Past(outcome)

    def _prepared_again(self, call: Pending) -> Json | None:
        seen = [each for each in self._session.history()["messages"] if each["ordinal"] <= self._run.reply_to]
        decision = self._policies.ask_session(self._session, "prepare", messages=seen)
        return decision if decision.get("purpose") == call.purpose and type(decision.get("request")) is dict else None

    def _note_settings(self) -> None:
        if self._run.settings_hash != self._settings_hash:
            self._run.settings_hash = self._settings_hash
            settings = {"script_hash": self._policies.script_hash, **self._settings}
            self._session.record([{"type": "run.reconfigured", **settings}])

    def _call(self, decision: Json) -> ProviderCall:
        purpose, request = decision["purpose"], decision["request"]
        request |= {} if purpose == "reply" else {"purpose": purpose}  # For a provider, which sees no more.
        model = str(request.get("model", self._settings["model"]))
        if chosen := enforced(self.gate.ask("before_model", purpose=purpose, model=model)).get("model"):
            request["model"] = model = chosen
        self._run.model = model
        self._run.withdrawals = self._session.withdrawals
        return ProviderCall("blocked", self._session.run_id, "provider.call", purpose, request)

    def _send_again(self, message: Message, stored: Json) -> AnyOutcome | Past:
        if (
            json.loads(stored["content_json"]) != message.content
            and digest(message.content) not in stored["metadata_json"]
        ):
            raise Rejection("message_id_conflict", "a message with this id is stored already, with other content")
        with self._session.reading(snapshot=True) as db:
            own = transcript.own_outcome(db, self._session.id, stored["ordinal"], bool(self._session.pending))
        standing = self._run.outcome
        if isinstance(standing, Stop) and standing.kind == "cancelled" and not own:
            return standing
        return Past(own) if own else self.go_on()

    def _make_ready(self) -> None:
        if not self._session.run_id:
            self._begin()
        elif not self._run.outcome:  # `extend` has added messages since the last step.
            self._session.append(self.calls.missing_results())

    def _begin(self) -> None:
        judged = self._run.dispatched if self._run.verdict else []
        self._session.progress = Progress(self._run.run_number, **self._run.lasting())
        match self._policies.ask_loop(self._session, "start"):
            case {"kind": "rejected", "code": str(code), "message": str(message)}:
                raise Rejection(code, message)
        missing = self.calls.missing_results()
        self._start_run()
        self.calls.close_interrupted(missing, judged)

    def _start_run(self) -> None:
        self._session.start_run(self._settings["model"], self._policies.script_hash, json.dumps(self._settings))
        self._run.settings_hash = self._settings_hash

    def _advance(self) -> AnyOutcome:
        session, run = self._session, self._run
        if run.is_overtaken:
            run.turn, run.is_overtaken = 0, False
        self._note_settings()
        start = self._policies.ask_loop(session, "start")
        if (start.get("kind"), start.get("capability")) != ("blocked", "provider.call"):
            session.record(start.get("events", []))
            return self._end(self._policies.loop, start)
        for _ in range(MAX_PREPARATIONS):
            match decision := self._ask_session("prepare"):
                case {"kind": "continue"}:
                    pass
                case {"kind": "blocked", "purpose": str(purpose), "request": dict()}:
                    run.reply_to = session.last_ordinal
                    session.record(start["events"] if purpose == "reply" else [])
                    return self._call(decision)
                case {"kind": "turn.ended"} as ended:
                    run.text = str(ended.get("text", run.text))
                    return Stop("turn.ended", session.run_id, **self._last_reply())
                case {"kind": "compact.plan"} as plan:
                    if failure := self._compact(plan):
                        return failure
                case _:
                    return self._end(self._policies.session, decision)
        raise BadDecision(self._policies.session, decision)

    def _take_reply(self, call: ProviderCall, given: object) -> AnyOutcome:
        session = self._session
        result, reply = intake.provider_result(given, session.has_call, f"{session.id} {session.last_ordinal}")
        self._telemetry.provider_call(call.purpose, self._run.model, result)
        if reply:
            intake.fit_calls(result["response"], self._toolbox.fitted)
        if reply and "usage" in result["response"]:
            session.count(**result["response"]["usage"])
            self._run.add_usage(result["response"]["usage"])
        heard = enforced(self._tell_hooks(call, result, reply))
        if heard["kind"] == "retry":
            return self._ask_again()
        decision = self._ask_session("provider_result", provider=result)
        refused = self._policies.messages(decision, "results")
        match decision:
            case {"kind": "pass", "error": error}:
                if (
                    result["ok"]
                    and enforced(self._tell_hooks(call, {"ok": False, "error": error}, None))["kind"] == "retry"
                ):
                    return self._ask_again()
                return self._follow_loop({"ok": False, "error": error}, None, [], retryable=decision.get("retryable"))
            case {"kind": "pass"} if heard["kind"] == "deny" and reply:
                self._keep(attrs.evolve(reply, metadata={"denied": True}), result)
                (note,) = self._policies.note(session, Note("", "reply_denied", heard["reason"]))
                session.append(
                    [attrs.evolve(intake.user_message(note["content"]), metadata={"interjected": True, "denied": True})]
                )
                return self._ask_again()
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

    def _tell_hooks(self, call: ProviderCall, result: Json, reply: Message | None) -> Json:
        asked = {"purpose": call.purpose, "model": self._run.model}
        if not result["ok"]:
            return self.gate.ask("model_error", error=result["error"], **asked)
        if not (reply and self.gate.names):  # The loop policy will fail a response that has no shape.
            return {"kind": "allow"}
        facts = reply_facts(reply.content, reply.finish_reason)
        return self.gate.ask("after_model", usage=result["response"].get("usage", {}), **facts, **asked)

    def _ask_again(self) -> AnyOutcome:
        """At a hook's word. It uses a turn, so that no hook can make a run endless."""
        self._run.turn, self._run.retry_count = self._run.turn + 1, 0
        return self._advance()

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
                    self.calls.open(calls, refused)
                    return self.calls.dispatch() or self._advance()
            case {"kind": "next.turn", "turn": int()}:
                return self._advance()
        return self._end(self._policies.loop, decision)

    def _keep(self, reply: Message, result: Json) -> None:
        run = self._run
        facts = replies.given({"reply_to": run.reply_to, "model": run.model, "usage": result["response"].get("usage")})
        self._session.append([attrs.evolve(reply, metadata=reply.metadata | facts)])
        self._session.count(turn_count=1)
        run.answered, run.text, run.finish_reason = run.reply_to, "", ""
        if not reply.metadata.get("denied"):
            run.text, run.finish_reason = result["response"]["text"], reply.finish_reason
            self._telemetry.reply_kept(run.text, result["response"]["tool_calls"])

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
        return self._follow(self._policies.ask_session(self._session, command, **more))

    def _follow(self, decision: Json) -> Json:
        self._run.state = decision.get("state", self._run.state)
        self._run.memory = decision.get("memory", self._run.memory)
        self._session.record(decision.get("events", []))
        if ordinals := decision.get("withdraw"):
            self._session.withdraw(set(ordinals))
        return decision
