"""`Runner`: carries out what two policies decide for one session.

The loop policy decides about turns and retries, and the session policy about requests and compaction. Every branch
here follows a decision's `kind`. What lives only in memory (`_Run`) may be lost at any moment: a fresh run needs
nothing but storage.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self

import attrs

from rsshost.agent import messages, settings
from rsshost.agent.decisions import BadDecision, storable
from rsshost.agent.log import DecisionLog
from rsshost.agent.outcome import Json, Outcome, Rejection, RunnerError
from rsshost.agent.session import Event, Session, checked, event, now_ms
from rsshost.agent.settings import Path
from rsshost.embed.policy import Policy
from rsshost.runtime.errors import CompileError, ScriptError
from rsshost.storage import Storage, session_locks
from rsshost.storage.envelope import Refusal


@attrs.define
class _Run:
    id: str = ""  # Empty until it is stored.
    turn: int = 0
    retry_count: int = 0
    state: Json = attrs.Factory(dict)  # The session policy's own.
    awaited: Outcome | None = None  # The blocked call or the wait that the embedder was given.
    reply_to: int = 0  # The last message in the request that is out.
    open_calls: list[Json] = attrs.Factory(list)
    text: str = ""  # Of the last reply.


class Runner:
    """Drives one session of a database. It makes no call and never sleeps: see docs/runner.md."""

    def __init__(
        self,
        database: Path | None,
        session_id: str = "default",
        *,
        model: str | None = None,
        system_prompt: str | None = None,
        tools: Sequence[Mapping[str, Any]] = (),
        context_window: int | None = None,
        max_context_messages: int | None = None,
        max_turns: int = 100,
        max_retries: int = 3,
        config: Mapping[str, Any] | None = None,
        loop_policy: Policy | Path | None = None,
        session_policy: Policy | Path | None = None,
        decision_log: Path | None = None,
    ) -> None:
        self._turns: Json = {
            "max_turns": settings.limit("max_turns", max_turns),
            "max_retries": settings.limit("max_retries", max_retries),
            "config": settings.mapping("config", {} if config is None else config),
        }
        self._window = {
            "context_window": settings.optional_limit("context_window", context_window),
            "max_context_messages": settings.optional_limit("max_context_messages", max_context_messages),
        }
        self._tools = settings.tools(tools)
        self._loop_policy = settings.policy("loop_policy", loop_policy, "agent/main.rss")
        self._session_policy = settings.policy("session_policy", session_policy, "agent/session.rss")
        self._run = _Run()
        self._mutex = threading.Lock()
        self._closed = False

        with ExitStack() as resources:
            file = None if database is None else settings.path("database", database)
            self.storage = resources.enter_context(Storage(file))
            # Storage checks the file and the id first, so that no lock is made for a wrong one.
            checked(self.storage.execute("session.get", {"session_id": session_id}))
            if self.storage.path:
                store = self.storage
                try:
                    release = session_locks.hold(
                        self.storage.path, session_id, self, lambda: checked(store.recover(now_ms()))
                    )
                except Refusal as refusal:
                    raise RunnerError(refusal.code, refusal.message) from None
                resources.callback(release)
            self._session = Session(self.storage, session_id, model, system_prompt)
            self._session.recover()
            self._log = None if decision_log is None else DecisionLog(settings.path("decision_log", decision_log))
            if self._log:
                resources.callback(self._log.close)
            self._resources = resources.pop_all()

    def send(self, text: str) -> Outcome:
        """Stores a user message and goes on. While a call or a wait is out, that same outcome is returned again."""
        return self._step(self._send, text)

    def resume(self, result: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None) -> Outcome:
        """Goes on with a provider's result or tool results; without one, after a wait, a failure or a restart."""
        return self._step(self._resume, result)

    def finish(self) -> Outcome:
        """Completes the run, once its turn has ended."""
        return self._step(self._finish)

    def close(self) -> None:
        """Completes a run whose turn has ended, and cancels one that awaits something."""
        self._close(clean=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._close(clean=error_type is None)

    def _close(self, clean: bool) -> None:
        with self._mutex, self._resources:
            self._closed = True
            run, self._run = self._run, _Run()
            if run.id and clean and not run.awaited:
                self._complete(run)
            elif run.id:
                self._session.end_run(run.id, "cancelled", {})

    def _step(self, action: Callable[..., Outcome], *arguments: object) -> Outcome:
        with self._mutex:
            if self._closed:
                raise RunnerError("runner_closed", "this runner is closed")
            # Put back only if the step ends in an outcome. Otherwise the next run recovers, as it would after a kill.
            run, self._run = self._run, _Run()
            try:
                outcome = action(run, *arguments)
            except Rejection as rejection:
                self._run = run
                return Outcome("rejected", run.id, code=rejection.code, message=rejection.message)
            except (ScriptError, CompileError, BadDecision) as error:  # CompileError: it has no `run`.
                if not run.id:
                    return Outcome("rejected", code="policy_error", message=str(error))
                return self._fail(run, "policy_error", {"message": str(error)})
            if outcome.kind not in ("completed", "failed"):
                run.awaited = None if outcome.kind == "turn.ended" else outcome
                self._run = run
            return outcome

    def _send(self, run: _Run, text: object) -> Outcome:
        message = messages.user_message(text)
        if not run.id:
            self._begin(run)
        self._session.append(run.id, [message])
        return run.awaited or self._advance(run)

    def _resume(self, run: _Run, result: object) -> Outcome:
        if run.open_calls:
            results, run.open_calls = messages.tool_results(result, run.open_calls)
            self._session.append(run.id, results)
            return self._dispatch(run) if run.open_calls else self._advance(run)
        if run.awaited and run.awaited.kind == "blocked":
            return self._after_provider(run, messages.provider_result(result))
        if result is not None:
            raise Rejection("no_call_open", "no call awaits a result")
        if not run.id:
            self._begin(run)
        return self._advance(run)

    def _finish(self, run: _Run) -> Outcome:
        if not run.id:
            raise Rejection("no_run", "no run is under way")
        if run.awaited:
            raise Rejection("turn_not_ended", "the turn has not ended: resume it, or close the runner to cancel it")
        return self._complete(run)

    def _begin(self, run: _Run) -> None:
        match self._ask_loop(run, "start"):
            case {"kind": "rejected", "code": str(code), "message": str(message)}:
                raise Rejection(code, message)
        runs = self._session.recover()
        match self._ask_session(run, "recover"):
            case {"kind": "append", "messages": list(missing)}:
                results = [self._policy_message(message) for message in missing]
            case decision:
                raise BadDecision(self._session_policy, decision)
        script_hash = f"{self._loop_policy.digest}:{self._session_policy.digest}"
        run.id = self._session.start_run(runs + 1, script_hash, self._turns | self._window)
        self._session.append(run.id, results)

    def _advance(self, run: _Run) -> Outcome:
        run.awaited = None
        decision = self._ask_loop(run, "start")
        try:
            started = self._events(decision)
        except Rejection:  # No input of the embedder's is in these events, and theirs is stored by now.
            raise BadDecision(self._loop_policy, decision) from None
        if (decision.get("kind"), decision.get("capability")) != ("blocked", "provider.call"):
            self._session.record(run.id, started)
            return self._end(run, self._loop_policy, decision)
        while True:
            match self._ask_session(run, "prepare"):
                case {"kind": "blocked", "purpose": str(purpose), "request": dict(request), "state": dict(state)}:
                    run.state, run.reply_to = state, self._session.last_ordinal
                    self._session.record(run.id, started if purpose == "reply" else [])
                    return Outcome("blocked", run.id, "provider.call", purpose, request)
                case {"kind": "turn.ended"} as ended:
                    run.text = str(ended.get("text", run.text))
                    return Outcome("turn.ended", run.id, text=run.text)
                case {"kind": "compact.plan"} as plan:
                    if failure := self._compact(run, plan):
                        return failure
                case decision:
                    return self._end(run, self._session_policy, decision)

    def _after_provider(self, run: _Run, result: Json) -> Outcome:
        match self._ask_session(run, "provider_result", provider=result):
            case {"kind": "pass", "state": dict(state)}:
                return self._follow_loop(run, result, state)
            case {"kind": "continue", "state": dict(state)}:
                run.state, run.retry_count = state, 0
                return self._advance(run)
            case {"kind": "compact.plan"} as plan:
                return self._compact(run, plan) or self._advance(run)
            case decision:
                return self._end(run, self._session_policy, decision)

    def _follow_loop(self, run: _Run, result: Json, state: Json) -> Outcome:
        decision = self._ask_loop(run, "provider_result", provider=result)
        events = self._events(decision)
        match decision:
            case {"kind": "blocked" | "next.turn" | "run.completed", "turn": int(turn)}:
                reply, run.text, calls = messages.reply(result, run.reply_to)
                self._session.append(run.id, [reply])
                run.turn, run.retry_count = turn, 0
        self._session.record(run.id, events)
        run.state = state
        match decision:
            case {"kind": "retry", "retry_count": int(count), "delay_ms": int(delay_ms)} if delay_ms >= 0:
                run.retry_count = count
                return Outcome("wait", run.id, delay_ms=delay_ms)
            case {"kind": "blocked", "capability": "tool.dispatch", "turn": int()} if calls:
                run.open_calls = calls
                return self._dispatch(run)
            case {"kind": "next.turn", "turn": int()}:
                return self._advance(run)
        return self._end(run, self._loop_policy, decision)

    def _dispatch(self, run: _Run) -> Outcome:
        return Outcome("blocked", run.id, "tool.dispatch", "tools", {"calls": [dict(call) for call in run.open_calls]})

    def _compact(self, run: _Run, plan: Json) -> Outcome | None:
        """Gives an outcome only if the compaction fails the run."""
        live = len(self._session.history()["messages"])
        outcome = self._session.compact(run.id, plan)
        if not outcome.ok:
            return self._fail(run, outcome.code, {"message": outcome.message})
        # A plan that frees nothing would be asked for again without end.
        if len(self._session.history()["messages"]) >= live:
            raise BadDecision(self._session_policy, plan)
        run.state, run.retry_count = plan.get("state", {}), 0
        return None

    def _end(self, run: _Run, policy: Policy, decision: object) -> Outcome:
        match decision:
            case {"kind": "run.completed"}:
                return self._complete(run)
            case {"kind": "run.failed", "reason": str(reason), "error": dict(error)}:
                return self._fail(run, reason, error)
            case {"kind": "rejected", "code": str(code), "message": str(message)}:
                return self._fail(run, code, {"message": message})
        raise BadDecision(policy, decision)

    def _complete(self, run: _Run) -> Outcome:
        reached = run.turn >= self._turns["max_turns"]
        self._session.end_run(run.id, "completed", {"turns": run.turn, "max_turns_reached": reached})
        return Outcome("completed", run.id, text=run.text, max_turns_reached=reached)

    def _fail(self, run: _Run, code: str, error: Json) -> Outcome:
        message = str(error.get("message") or error.get("code", ""))
        details = {"error_code": code[:2000], "error_message": message[:2000]}
        try:
            self._session.end_run(run.id, "failed", details | {"error": error})
        except Rejection:  # An error too big to store must not keep the run from ending.
            self._session.end_run(run.id, "failed", details)
        return Outcome("failed", run.id, code=code, message=message, error=error)

    def _events(self, decision: object) -> list[Event]:
        match decision:
            case {"events": list(events)} if all(map(_is_policy_event, events)):
                return [event(each) for each in events]
        raise BadDecision(self._loop_policy, decision)

    def _policy_message(self, message: object) -> messages.Message:
        match message:
            case {"role": "user" | "assistant" | "tool" as role, "content": [dict(first), *_] as parts} if isinstance(
                first.get("tool_call_id", ""), str
            ):
                return messages.message(role, list(parts), "the policy's message")
        raise BadDecision(self._session_policy, message)

    def _ask_loop(self, run: _Run, phase: str, **more: object) -> Any:
        context = {"phase": phase, "model": self._session.model, "turn": run.turn, "retry_count": run.retry_count}
        return self._ask(self._loop_policy, phase, context | self._turns | more)

    def _ask_session(self, run: _Run, command: str, **more: object) -> Any:
        session = self._session
        context = {"command": command, "session_id": session.id, "run_id": run.id, "now_ms": now_ms()}
        context |= {"model": session.model, "system_prompt": session.system_prompt, "tools": self._tools}
        context |= {"config": self._turns["config"], "state": run.state}
        return self._ask(self._session_policy, command, context | self._window | session.history() | more)

    def _ask(self, policy: Policy, about: str, context: Json) -> Any:
        name = f"{self._session.id}/{about}"
        return storable(policy, self._log.call(name, policy, context) if self._log else policy.run(context))


def _is_policy_event(value: object) -> bool:
    """Only the runner says how a run stands."""
    return isinstance(value, dict) and isinstance(value.get("type"), str) and not value["type"].startswith("run.")
