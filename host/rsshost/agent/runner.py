"""`Runner`: the embedder's handle on one session."""

import copy
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, TypeVar, cast

from rsshost.agent import chatting, forking, settings, transcript
from rsshost.agent.json_text import encode
from rsshost.agent.log import DecisionLog
from rsshost.agent.outcome import AnyOutcome, Past, Pending, ProviderCall, Rejection, RunnerError, Stop, ToolDispatch
from rsshost.agent.policies import BadDecision, Policies
from rsshost.agent.session import Session, as_runner_errors, checked, now_ms
from rsshost.agent.settings import Path
from rsshost.agent.steps import Steps
from rsshost.agent.telemetry import Telemetry
from rsshost.embed.policy import Policy
from rsshost.formats.parts import Content, ModelUsage, PastMessage, ProviderRequest, Usage
from rsshost.runtime.errors import ScriptError
from rsshost.storage import Storage
from rsshost.syntax.errors import CompileError

T = TypeVar("T")
Action = Callable[..., AnyOutcome | Past | None]
Provider = Callable[[ProviderRequest], Any]


class Runner:
    """Drives one session of a database. It makes no call of its own: see docs/runner.md."""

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
        user_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        loop_policy: Policy | Path | None = None,
        session_policy: Policy | Path | None = None,
        decision_log: Path | None = None,
        read_only: bool = False,
    ) -> None:
        file = None if database is None else settings.database(database)
        session_id = settings.session_id(session_id)
        texts = {"model": model, "system_prompt": system_prompt, "user_id": user_id}
        labels = {name: settings.text(name, value) for name, value in texts.items() if value is not None}
        if metadata is not None:
            labels["metadata_json"] = encode(settings.mapping("metadata", metadata), "metadata")
        shared = {"config": settings.mapping("config", {} if config is None else config)}
        turns = {
            "max_turns": settings.limit("max_turns", max_turns),
            "max_retries": settings.limit("max_retries", max_retries),
        }
        window = {
            "tools": settings.tools(tools),
            "context_window": settings.optional_limit("context_window", context_window),
            "max_context_messages": settings.optional_limit("max_context_messages", max_context_messages),
        }
        loop = settings.policy("loop_policy", loop_policy, "agent/main.rss")
        session = settings.policy("session_policy", session_policy, "agent/session.rss")
        self._read_only = settings.flag("read_only", read_only)
        self._mutex = threading.Lock()
        self._chats: dict[None, object] = {}  # The one that is under way.
        self._unstored: list[Any] = []  # The results of tools that a step failed to store.
        self._closed = self._last_step_failed = False

        with ExitStack() as resources, as_runner_errors():
            log = None
            if decision_log is not None and not read_only:
                log = DecisionLog(settings.file("decision_log", decision_log))
                resources.callback(log.close)
            self.storage = resources.enter_context(
                Storage(file, mode="read_only" if read_only else "read_write_create")
            )
            self._session = Session(self.storage, session_id)
            row = self.storage.guarded(self._session.look if read_only else partial(self._take, labels, resources))
            self._resources = resources.pop_all()
        shared["model"], window["system_prompt"] = row["model"], row["system_prompt"]
        self._telemetry = Telemetry(session_id, row["model"])
        policies = Policies(loop, session, shared | turns, shared | window, log)
        self._steps = Steps(self._session, policies, self._telemetry)

    def chat(
        self,
        content: Content | None = None,
        provider: Provider | None = None,
        tools: chatting.Tools | None = None,
        *,
        id: str | None = None,
    ) -> AnyOutcome:
        """Sends the content, if any. Then it calls, waits and runs tools until the turn ends or one is not supplied."""
        return chatting.drive(self._chat(content, provider, tools, id, can_await=False))

    async def achat(
        self,
        content: Content | None = None,
        provider: Provider | None = None,
        tools: chatting.Tools | None = None,
        *,
        id: str | None = None,
    ) -> AnyOutcome:
        """As `chat`, without blocking the event loop. The provider and each tool may be async or not."""
        return await chatting.adrive(self._chat(content, provider, tools, id, can_await=True))

    def send(self, content: Content, *, id: str | None = None) -> AnyOutcome:
        """Stores a user message and goes on. While a call or a wait is out, that same outcome is returned again."""
        return self._step(self._steps.send, content, id)

    def resume(self, result: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None) -> AnyOutcome:
        """Goes on with a provider's result or tool results; without one, after a wait, a failure or a restart."""
        return self._step(self._steps.resume, result)

    def start(self, tool_call_id: str) -> bool:
        """Stores that an open call is about to be run. Run it only if this gives true, which it does once."""
        if not isinstance(tool_call_id, str):
            raise Rejection("invalid_argument", f"tool_call_id must be a string, not {tool_call_id!r:.80}")
        return self._write(self._steps.start, tool_call_id)

    def finish(self) -> AnyOutcome:
        """Completes the run, once its turn has ended."""
        return self._step(self._steps.finish)

    def cancel(self) -> AnyOutcome:
        """Ends the run. The messages that no reply has answered stay stored, and are never sent."""
        return self._step(self._steps.cancel)

    @property
    def pending(self) -> Pending | None:
        """The blocked call or the wait of the run that is under way."""
        if self._read_only:
            return self._read(self._watched_call)
        if self._steps.is_stale and not self._closed:
            self._step(self._steps.renew)
        return self._session.progress.as_of_now(self._session.pending)

    @property
    def usage(self) -> Usage:
        """The tokens that the provider has reported for this session, in all of its runs."""
        return cast(Usage, checked(self.storage.execute("session.usage", {"session_id": self._session.id}))["data"])

    @property
    def usage_by_model(self) -> dict[str, ModelUsage]:
        """The same for each model that was asked, with the cached tokens where they were reported."""
        if self._read_only:
            self._read(self._session.look)
        return cast(dict[str, ModelUsage], copy.deepcopy(self._session.progress.usage_by_model))

    def history(self) -> list[PastMessage]:
        """Every message of the session, whole and in the order in which it was stored."""

        def read() -> list[Any]:
            with self._session.reading() as db:
                return transcript.history(db, self._session.id)

        return self._read(read)

    def extend(self, messages: Sequence[Mapping[str, Any]]) -> None:
        """Adds past messages, all or none, and asks for no reply. Raises RunnerError if it cannot."""
        self._write(self._steps.extend, messages)

    def fork(self, session_id: str, before: str | None = None) -> None:
        """Copies the session to a new one: all of it, or as it stood before the message with the id `before`."""
        if not (isinstance(session_id, str) and session_id and isinstance(before, str | None)):
            raise Rejection("invalid_argument", "fork takes the id of a new session, and may take that of a message")
        self._write(forking.fork, self._session, settings.session_id(session_id), before)

    def suspend(self) -> None:
        """Closes the runner and leaves the run as it stands, for any other runner to go on with."""
        if self._last_step_failed:  # Returning would pass for success with a caller who tries again.
            raise RunnerError("runner_closed", "this runner was closed by an error, and its run stands as after a kill")
        self._close(self._steps.suspend)

    def close(self) -> None:
        """Completes a run whose turn has ended, and cancels any other. One found suspended stays so."""
        self._close(self._steps.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._close(self._steps.close if error_type is None else self._steps.abandon)

    def _take(self, labels: dict[str, str], resources: ExitStack) -> dict[str, Any]:
        storage = self.storage
        checked(storage.execute("migrate", now_ms=now_ms()))  # First, so that no lock is made for a wrong file.
        resources.callback(storage.hold(self._session.id, self, lambda: checked(storage.recover(now_ms()))))
        row = self._session.open(labels)
        self._session.refresh()
        return row

    def _close(self, last_step: Callable[[], object]) -> None:
        """If the last step cannot be stored, the session is let go all the same, and stands as after a kill."""
        if self.storage.is_inherited:  # The run is the parent process's.
            return
        session = self._session
        with self._mutex, self._resources:
            was_closed, self._closed = self._closed, True
            if was_closed or self._read_only or not (session.may_be_running or self._unstored):
                return
            try:
                self.storage.guarded(self._store_results)
                self.storage.guarded(partial(session.step, lambda: session.may_be_running and last_step()))
            except RunnerError as error:
                # There is nothing to end in a session that has been deleted or taken, but nor can its run be kept.
                is_taken = error.code == "session_lost" and last_step != self._steps.suspend
                if error.code != "session_not_found" and not is_taken:
                    self._last_step_failed = True
                    raise

    def _read(self, action: Callable[[], T]) -> T:
        with self._mutex, as_runner_errors():
            if self._closed:
                raise RunnerError("runner_closed", "this runner is closed")
            return self.storage.guarded(action)

    def _holding(self, action: Callable[[], T]) -> T:
        if self._read_only:
            raise RunnerError("read_only", "this runner was opened with read_only=True")
        return self._read(action)

    def _write(self, action: Callable[..., T], *arguments: object) -> T:
        """A step that gives no outcome."""

        def write() -> T:
            self._store_results()
            return self._session.step(partial(action, *arguments), (action, *arguments))

        return self._holding(write)

    def _step(self, action: Action, *arguments: object) -> AnyOutcome:
        def step() -> AnyOutcome:
            given = arguments[0] if action == self._steps.resume else ()
            stored = self._store_results(but=given)
            return stored if stored and given is None else self._take_step(action, *arguments)

        return self._holding(step)

    def _store_results(self, but: object = ()) -> AnyOutcome | None:
        """A tool has run, so its result goes before any other step, unless that gives it again."""
        if not self._unstored:
            return None
        self._session.confirm()
        awaited = _call_ids(self._session.progress.open_calls) - _call_ids(but)
        results, self._unstored = [each for each in self._unstored if _call_ids([each]) & awaited], []
        return (
            self._take_step(self._steps.resume, results)
            if results
            else self._session.progress.outcome
            if but is None
            else None
        )

    def _take_step(self, action: Action, *arguments: object) -> AnyOutcome:
        session = self._session
        self._telemetry.start_step()
        asked_at_ns, standing = session.progress.outcome_at_ns, session.progress.outcome
        try:
            outcome = session.step(partial(self._conclude, action, arguments), (action, *arguments))
        except Rejection as rejection:
            self._telemetry.start_step()
            outcome = self._rejected(rejection)
        except BaseException:
            if action == self._steps.resume and isinstance(arguments[0], list | tuple):
                self._unstored = copy.deepcopy(list(arguments[0]))
            raise
        self._telemetry.end_step(action.__name__, outcome, asked_at_ns)
        return session.progress.as_of_now(outcome) if outcome is standing else outcome

    def _conclude(self, action: Action, arguments: tuple[object, ...]) -> AnyOutcome:
        session, outcome = self._session, self._attempt(action, arguments)
        if isinstance(outcome, Past):
            return outcome.outcome
        if outcome is None:  # Someone else has ended the run.
            raise Rejection("no_run", "no run is under way")
        if outcome is not session.progress.outcome:
            session.progress.outcome, session.progress.outcome_at_ns = outcome, time.time_ns()
            session.suspended &= isinstance(outcome, ToolDispatch)  # Its other calls may be answered from elsewhere.
        return outcome

    def _attempt(self, action: Action, arguments: tuple[object, ...]) -> AnyOutcome | Past | None:
        try:
            return action(*arguments)
        except (ScriptError, CompileError, BadDecision) as error:  # CompileError: it has no `run`.
            if not self._session.run_id:
                raise Rejection("policy_error", str(error)) from None
            return self._steps.fail("policy_error", {"message": str(error)})

    def _rejected(self, rejection: Rejection) -> Stop:
        return Stop("rejected", self._session.run_id, code=rejection.code, message=rejection.message)

    def _watched_call(self) -> Pending | None:
        with self.storage.transaction(writes=False):
            self._session.look()
            call = self._session.pending
            return (
                self._steps.as_asked(call) if isinstance(call, ProviderCall) else self._session.progress.as_of_now(call)
            )

    def _chat(self, content: Any, provider: Any, tools: Any, id: str | None, can_await: bool) -> chatting.Loop:
        this = object()
        try:
            chatting.check_arguments(provider, tools, can_await)
            # A second loop would make the same calls again.
            if self._chats.setdefault(None, this) is not this:
                raise Rejection("chat_under_way", "another chat is under way on this runner: use `send` to add to it")
            start = partial(self._begin_chat, content, id)
            yield from chatting.loop(start, self._answer, self.start, provider, tools)
        except Rejection as rejection:
            yield self._rejected(rejection)
        finally:
            if self._chats.get(None) is this:
                del self._chats[None]

    def _begin_chat(self, content: Any, id: str | None) -> AnyOutcome:
        outcome = None if content is None else self.send(content, id=id)
        is_stale = isinstance(outcome, ProviderCall) and self._steps.is_stale
        return self._step(self._steps.go_on) if outcome is None or is_stale else outcome

    def _answer(self, asked: Pending, result: object) -> AnyOutcome:
        """As `resume`, unless another thread has cancelled or answered what was asked."""

        def answer() -> AnyOutcome:
            standing = self._session.progress.outcome
            if isinstance(standing, ToolDispatch) and isinstance(asked, ToolDispatch):
                is_open = asked.request["calls"][0]["tool_call_id"] in _call_ids(standing.request["calls"])
            else:
                is_open = standing is asked or (standing == asked and asked.kind == "wait")
            return standing if standing and not is_open else self._take_step(self._steps.resume, result)

        return self._holding(answer)


def _call_ids(items: object) -> set[str]:
    listed = items if isinstance(items, list | tuple) else ()
    return {id for each in listed if isinstance(each, dict) and isinstance(id := each.get("tool_call_id"), str)}
