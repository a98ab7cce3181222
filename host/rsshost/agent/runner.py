"""`Runner`: the embedder's handle on one session."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Self, cast

from rsshost.agent import chatting, messages, settings
from rsshost.agent.json_text import encode
from rsshost.agent.log import DecisionLog
from rsshost.agent.outcome import AnyOutcome, Pending, Rejection, RunnerError, Stop, ToolDispatch
from rsshost.agent.policies import BadDecision, Policies
from rsshost.agent.session import Session, as_runner_errors, checked, now_ms
from rsshost.agent.settings import Path
from rsshost.agent.steps import Steps
from rsshost.agent.telemetry import Telemetry
from rsshost.embed.policy import Policy
from rsshost.formats.parts import Content, Message, ProviderRequest, Usage
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.values import MAX_INT
from rsshost.storage import Storage, records
from rsshost.syntax.errors import CompileError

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
        self._mutex = threading.Lock()
        self._one_chat = threading.Lock()
        self._closed = self._last_step_failed = False

        with ExitStack() as resources, as_runner_errors():
            log = None if decision_log is None else DecisionLog(settings.file("decision_log", decision_log))
            if log:
                resources.callback(log.close)
            self.storage = storage = resources.enter_context(Storage(file))
            checked(storage.execute("migrate", now_ms=now_ms()))  # First, so that no lock is made for a wrong file.
            resources.callback(storage.hold(session_id, self, lambda: checked(storage.recover(now_ms()))))
            self._session = Session(storage, session_id)
            row = self._session.open(labels)
            self._session.refresh()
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

    def finish(self) -> AnyOutcome:
        """Completes the run, once its turn has ended."""
        return self._step(self._steps.finish)

    def cancel(self) -> AnyOutcome:
        """Ends the run. The messages that no reply has answered stay stored, and are never sent."""
        return self._step(self._steps.cancel)

    @property
    def pending(self) -> Pending | None:
        """The blocked call or the wait of the run that is under way."""
        return self._session.pending

    @property
    def usage(self) -> Usage:
        """The tokens that the provider has reported for this session, in all of its runs."""
        return cast(Usage, checked(self.storage.execute("session.usage", {"session_id": self._session.id}))["data"])

    def history(self) -> list[Message]:
        """Every message of the session, whole and in the order in which it was stored."""
        everything = dict.fromkeys(("max_rows", "max_messages", "max_bytes"), MAX_INT)
        with self._open():
            listed = self.storage.execute(
                "message.list", {"session_id": self._session.id, "after_ordinal": 0}, **everything
            )
        return cast(list[Message], [messages.exported(row) for row in records(checked(listed))])

    def extend(self, messages: Sequence[Mapping[str, Any]]) -> None:
        """Adds past messages, all or none, and asks for no reply. Raises RunnerError if it cannot."""
        with self._open():
            self._session.step(partial(self._steps.extend, messages), (self._steps.extend, messages))

    def suspend(self) -> None:
        """Closes the runner and leaves the run as it stands, for any other runner to go on with."""
        if self._last_step_failed:  # Returning would pass for success with a caller who tries again.
            raise RunnerError("runner_closed", "this runner was closed by an error, and its run stands as after a kill")
        self._close(self._steps.suspend)

    def close(self) -> None:
        """Completes a run whose turn has ended, and cancels any other. One that was found suspended stays so."""
        self._close(self._steps.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._close(self._steps.close if error_type is None else self._steps.abandon)

    def _close(self, last_step: Callable[[], object]) -> None:
        """If the last step cannot be stored, the session is let go all the same, and stands as after a kill."""
        if self.storage.is_inherited:  # The run is the parent process's.
            return
        session = self._session
        with self._mutex, self._resources:
            was_closed, self._closed = self._closed, True
            if was_closed or not session.may_be_running:
                return
            try:
                session.step(lambda: session.may_be_running and last_step())
            except RunnerError as error:
                # There is nothing to end in a session that has been deleted or taken, but nor can its run be kept.
                is_taken = error.code == "session_lost" and last_step != self._steps.suspend
                if error.code != "session_not_found" and not is_taken:
                    self._last_step_failed = True
                    raise

    @contextmanager
    def _open(self) -> Iterator[None]:
        with self._mutex:
            if self._closed:
                raise RunnerError("runner_closed", "this runner is closed")
            yield

    def _step(self, action: Callable[..., AnyOutcome], *arguments: object) -> AnyOutcome:
        session = self._session
        with self._open():
            self._telemetry.start_step()
            asked_at_ns = session.progress.outcome_at_ns
            try:
                outcome = session.step(partial(self._conclude, action, arguments), (action, *arguments))
            except Rejection as rejection:
                self._telemetry.start_step()
                outcome = self._rejected(rejection)
            self._telemetry.end_step(action.__name__, outcome, asked_at_ns)
            return outcome

    def _conclude(self, action: Callable[..., AnyOutcome], arguments: tuple[object, ...]) -> AnyOutcome:
        session, outcome = self._session, self._attempt(action, arguments)
        if outcome is not session.progress.outcome:
            session.progress.outcome, session.progress.outcome_at_ns = outcome, time.time_ns()
            session.suspended = False
        return outcome

    def _attempt(self, action: Callable[..., AnyOutcome], arguments: tuple[object, ...]) -> AnyOutcome:
        try:
            return action(*arguments)
        except (ScriptError, CompileError, BadDecision) as error:  # CompileError: it has no `run`.
            if not self._session.run_id:
                raise Rejection("policy_error", str(error)) from None
            return self._steps.fail("policy_error", {"message": str(error)})

    def _rejected(self, rejection: Rejection) -> Stop:
        return Stop("rejected", self._session.run_id, code=rejection.code, message=rejection.message)

    def _chat(self, content: Any, provider: Any, tools: Any, id: str | None, can_await: bool) -> chatting.Loop:
        try:
            chatting.check_arguments(provider, tools, can_await)
            # A second loop would make the same calls again.
            if not self._one_chat.acquire(blocking=False):
                raise Rejection("chat_under_way", "another chat is under way on this runner: use `send` to add to it")
        except Rejection as rejection:
            yield self._rejected(rejection)
            return
        try:
            start = self._go_on if content is None else partial(self.send, content, id=id)
            yield from chatting.loop(start, self._answer, self._start_tool, provider, tools)
        finally:
            self._one_chat.release()

    def _go_on(self) -> AnyOutcome:
        with self._open():
            self._session.confirm()  # Or a tool whose result is stored could run again.
        return self.pending or self.resume()

    def _start_tool(self, call_id: str) -> bool:
        def start() -> bool:
            return isinstance(self.pending, ToolDispatch) and self._steps.start_tool(call_id)

        with self._open():
            return self._session.step(start, (self._steps.start_tool, call_id))

    def _answer(self, asked: Pending, result: object) -> AnyOutcome:
        """As `resume`, unless another thread has cancelled or answered what was asked."""

        def resume() -> AnyOutcome:
            standing = self._session.progress.outcome
            return standing if standing and standing is not asked else self._steps.resume(result)

        return self._step(resume)
