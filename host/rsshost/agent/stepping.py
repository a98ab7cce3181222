"""Taking a session's steps one at a time, from any thread, each stored whole before anyone hears of it."""

import copy
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeVar

from rsshost.agent.gate import Stopped
from rsshost.agent.outcome import (
    AnyOutcome,
    Interrupted,
    Note,
    Past,
    Pending,
    ProviderCall,
    Rejection,
    RunnerError,
    Stop,
    ToolDispatch,
)
from rsshost.agent.policies import BadDecision
from rsshost.agent.session import Session, as_runner_errors
from rsshost.agent.steps import Steps
from rsshost.agent.telemetry import Telemetry
from rsshost.runtime.errors import ScriptError
from rsshost.syntax.errors import CompileError

T = TypeVar("T")
Action = Callable[..., AnyOutcome | Past | None]


class Stepper:
    def __init__(self, session: Session, steps: Steps, telemetry: Telemetry, resources: ExitStack) -> None:
        self.session, self.steps, self.telemetry, self.resources = session, steps, telemetry, resources
        self.chats: dict[str, Any] = {}  # A dict, since one `setdefault` both tests and takes the place.
        self.is_closed = self.has_failed_to_close = False
        self._mutex = threading.Lock()
        self._unstored: list[Any] = []  # The results of tools that a step failed to store.

    def read(self, action: Callable[[], T]) -> T:
        with self._mutex, as_runner_errors():
            if self.is_closed:
                raise RunnerError("runner_closed", "this runner is closed")
            return self.session.storage.guarded(action)

    def write(self, action: Callable[..., T], *arguments: object) -> T:
        """A step that gives no outcome."""

        def write() -> T:
            self._store_results()
            self.steps.gate.check_present()
            return self.session.step(partial(action, *arguments), (action, *arguments))

        return self._holding(write)

    def step(self, action: Action, *arguments: object) -> AnyOutcome:
        def step() -> AnyOutcome:
            given = arguments[0] if action == self.steps.resume else ()
            if self._store_results(but=given) and given is None and (standing := self.session.progress.outcome):
                return standing
            return self._take(action, *arguments)

        return self._holding(step)

    def pending(self) -> Pending | None:
        if self.steps.is_stale and not self.is_closed and self.session.storage.mode != "read_only":
            self.step(self.steps.renew)
        return self.session.progress.as_of_now(self.session.pending)

    def start(self, call_id: str) -> bool:
        self.pending()  # Puts a call to hooks that were not there when it was dispatched.
        return self.write(self.steps.calls.start, call_id)

    def begin_chat(self, content: object, id: object) -> AnyOutcome:
        outcome = None if content is None else self.step(self.steps.send, content, id)
        is_stale = isinstance(outcome, ProviderCall) and self.steps.is_stale
        return self.step(self.steps.go_on) if outcome is None or is_stale else outcome

    def answer(self, asked: Pending, result: object) -> AnyOutcome:
        """As `resume`, unless another thread has cancelled or answered what was asked."""

        def answer() -> AnyOutcome:
            standing = self.session.progress.outcome
            if isinstance(standing, ToolDispatch) and isinstance(asked, ToolDispatch):
                is_open = asked.request["calls"][0]["tool_call_id"] in _call_ids(standing.request["calls"])
            else:
                is_open = standing is asked or (standing == asked and asked.kind == "wait")
            return standing if standing and not is_open else self._take(self.steps.resume, result)

        return self._holding(answer)

    def rejected(self, rejection: Rejection) -> Stop:
        return Stop("rejected", self.session.run_id, code=rejection.code, message=rejection.message)

    def close(self, last_step: Callable[[], object]) -> None:
        """If the last step cannot be stored, the session is let go all the same, and stands as after a kill."""
        session, storage = self.session, self.session.storage
        if storage.is_inherited:  # The run is the parent process's.
            return
        with self._mutex, self.resources:
            self.resources.callback(self.telemetry.end_turn)
            was_closed, self.is_closed = self.is_closed, True
            if was_closed or storage.mode == "read_only" or not (session.may_be_running or self._unstored):
                return
            try:
                storage.guarded(self._store_results)
                storage.guarded(partial(session.step, lambda: session.may_be_running and last_step(), is_last=True))
            except RunnerError as error:
                # There is nothing to end in a session that has been deleted or taken, but nor can its run be kept.
                is_taken = error.code == "session_lost" and last_step != self.steps.suspend
                if error.code != "session_not_found" and not is_taken:
                    self.has_failed_to_close = True
                    raise

    def _holding(self, action: Callable[[], T]) -> T:
        if self.session.storage.mode == "read_only":
            raise RunnerError("read_only", "this runner was opened with read_only=True")
        try:
            return self.read(action)
        finally:  # Only now, so that a listener may take a step itself.
            for event in self.telemetry.take_events():
                if chat := self.chats.get("under way"):
                    chat.hear(event)

    def _store_results(self, but: object = ()) -> bool:
        """A tool has run, so its result goes before any other step, unless that gives it again."""
        if not self._unstored:
            return False
        self.session.confirm()
        awaited = _call_ids(self.session.progress.open_calls) - _call_ids(but)
        results, self._unstored = [each for each in self._unstored if _call_ids([each]) & awaited], []
        if results:
            self._take(self.steps.resume, results[0] if isinstance(results[0], Note | Interrupted) else results)
        return True

    def _take(self, action: Action, *arguments: object) -> AnyOutcome:
        session = self.session
        self.telemetry.start_step()
        asked_at_ns, standing = session.progress.outcome_at_ns, session.progress.outcome
        try:
            outcome = session.step(partial(self._conclude, action, arguments), (action, *arguments))
        except Rejection as rejection:
            self.telemetry.start_step()
            outcome = self.rejected(rejection)
        except BaseException:
            if action == self.steps.resume and _call_ids(given := arguments[0]):
                self._unstored = copy.deepcopy([*given] if isinstance(given, list | tuple) else [given])
            raise
        self.telemetry.end_step(action.__name__, outcome, asked_at_ns, is_in_turn=bool(session.pending))
        if action == self.steps.cancel and outcome.kind == "cancelled" and (chat := self.chats.get("under way")):
            chat.stop()
        return session.progress.as_of_now(outcome) if outcome is standing else outcome

    def _conclude(self, action: Action, arguments: tuple[object, ...]) -> AnyOutcome:
        self.telemetry.start_step()  # The session may run this twice.
        session, outcome = self.session, self._attempt(action, arguments)
        if isinstance(outcome, Past):
            return outcome.outcome
        if outcome is None:  # Someone else has ended the run.
            raise Rejection("no_run", "no run is under way")
        if outcome is not session.progress.outcome:
            session.progress.outcome, session.progress.outcome_at_ns = outcome, time.time_ns()
            session.suspended &= isinstance(outcome, ToolDispatch)  # Its other calls may be answered from elsewhere.
            session.progress.trace = self.telemetry.in_turn(session.progress.trace, bool(session.pending))
        return outcome

    def _attempt(self, action: Action, arguments: tuple[object, ...]) -> AnyOutcome | Past | None:
        try:
            self.steps.gate.check_present()
            return action(*arguments)
        except Stopped as stop:
            return self.steps.fail(stop.code, stop.error)
        except (ScriptError, CompileError, BadDecision) as error:  # CompileError: it has no `run`.
            if not self.session.run_id:
                raise Rejection("policy_error", str(error)) from None
            return self.steps.fail("policy_error", {"message": str(error)})


def _call_ids(items: object) -> set[str]:
    """Of calls, or of their results."""
    listed = items if isinstance(items, list | tuple) else [items] * isinstance(items, Note | Interrupted)
    ids = (each.get("tool_call_id") if isinstance(each, dict) else getattr(each, "call_id", None) for each in listed)
    return {id for id in ids if isinstance(id, str)}
