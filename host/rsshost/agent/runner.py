"""`Runner`: the embedder's handle on one session."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, Self, cast

from rsshost.agent import driving, forking, gate, settings, transcript
from rsshost.agent.chatting import Chat
from rsshost.agent.driving import Listener
from rsshost.agent.json_text import encode
from rsshost.agent.log import DecisionLog
from rsshost.agent.outcome import AnyOutcome, Pending, ProviderCall, Rejection, RunnerError
from rsshost.agent.policies import Policies
from rsshost.agent.session import Session, as_runner_errors, checked, now_ms
from rsshost.agent.settings import Path
from rsshost.agent.stepping import Stepper
from rsshost.agent.steps import Steps
from rsshost.agent.telemetry import Telemetry
from rsshost.agent.tools import Functions, Toolbox
from rsshost.embed.policy import Policy
from rsshost.formats.parts import Content, ModelUsage, PastMessage, ProviderRequest, Usage
from rsshost.storage import Storage
from rsshost.storage.database import Contention, Held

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
        tools: Sequence[Mapping[str, Any] | Callable[..., object]] = (),
        tool_timeout_ms: int | None = None,
        context_window: int | None = None,
        max_context_messages: int | None = None,
        max_turns: int = 100,
        max_retries: int = 3,
        config: Mapping[str, Any] | None = None,
        user_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        loop_policy: Policy | Path | None = None,
        session_policy: Policy | Path | None = None,
        hooks: Mapping[str, Policy | Path] | None = None,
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
        toolbox, tool_timeout_ms = Toolbox(tools), settings.optional_duration("tool_timeout_ms", tool_timeout_ms)
        window = {
            "tools": toolbox.definitions,
            "context_window": settings.optional_limit("context_window", context_window),
            "max_context_messages": settings.optional_limit("max_context_messages", max_context_messages),
        }
        loop = settings.policy("loop_policy", loop_policy, "agent/main.rss")
        session = settings.policy("session_policy", session_policy, "agent/session.rss")
        hooks = gate.loaded(hooks, shared["config"])
        self._read_only = settings.flag("read_only", read_only)

        with ExitStack() as resources, as_runner_errors():
            log = None
            if decision_log is not None and not read_only:
                log = DecisionLog(settings.file("decision_log", decision_log))
                resources.callback(log.close)
            self.storage = resources.enter_context(
                Storage(file, mode="read_only" if read_only else "read_write_create")
            )
            may_repeat = not log and all(each.is_pure for each in (loop, session, *(hooks or {}).values()))
            self._session = Session(self.storage, session_id, may_repeat)
            row = self.storage.guarded(self._session.look if read_only else partial(self._take, labels, resources))
            shared["model"], window["system_prompt"] = row["model"], row["system_prompt"]
            self._telemetry = Telemetry(session_id, self._session.progress.trace)
            policies = Policies(loop, session, shared | turns, shared | window, log)
            own = gate.Gate(self._session, row, hooks, shared["config"], log)
            if not read_only:
                self.storage.guarded(own.remember_names)
            self._steps = Steps(self._session, policies, own, toolbox, self._telemetry)
            self._stepper = Stepper(self._session, self._steps, self._telemetry, resources.pop_all())
        self._new_chat = partial(Chat, self._stepper, toolbox, tool_timeout_ms)

    def chat(
        self,
        content: Content | None = None,
        provider: Provider | None = None,
        tools: Functions | None = None,
        *,
        id: str | None = None,
        on_event: Listener | None = None,
    ) -> AnyOutcome:
        """Sends the content, if any. Then it calls, waits and runs tools until the turn ends or one is not supplied."""
        chat = self._new_chat(provider, tools, on_event)
        return driving.drive(chat.loop(content, id, can_await=False), chat.cancelled)

    async def achat(
        self,
        content: Content | None = None,
        provider: Provider | None = None,
        tools: Functions | None = None,
        *,
        id: str | None = None,
        on_event: Listener | None = None,
    ) -> AnyOutcome:
        """As `chat`, without blocking the event loop. The provider, each tool and `on_event` may be async or not."""

        async def run(listener: Listener | None) -> AnyOutcome:
            chat = self._new_chat(provider, tools, listener)
            return await driving.adrive(chat.loop(content, id, can_await=True), chat.cancelled)

        return await (driving.listening(on_event, run) if callable(on_event) else run(on_event))

    def send(self, content: Content, *, id: str | None = None) -> AnyOutcome:
        """Stores a user message and goes on. While a call or a wait is out, that same outcome is returned again."""
        return self._stepper.step(self._steps.send, content, id)

    def resume(self, result: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None) -> AnyOutcome:
        """Goes on with a provider's result or tool results; without one, after a wait, a failure or a restart."""
        return self._stepper.step(self._steps.resume, result)

    def start(self, tool_call_id: str) -> bool:
        """Stores that an open call is about to be run. Run it only if this gives true, which it does once."""
        if not isinstance(tool_call_id, str):
            raise Rejection("invalid_argument", f"tool_call_id must be a string, not {tool_call_id!r:.80}")
        return self._stepper.start(tool_call_id)

    def grant(self, tool_call_id: str) -> AnyOutcome:
        """Lets the call that a hook has asked about be run, by the next `chat` or by you."""
        return self._stepper.step(self._steps.calls.grant, tool_call_id)

    def finish(self) -> AnyOutcome:
        """Completes the run, once its turn has ended."""
        return self._stepper.step(self._steps.finish)

    def cancel(self) -> AnyOutcome:
        """Ends the run. The messages that no reply has answered stay stored, and are never sent."""
        return self._stepper.step(self._steps.cancel)

    @property
    def pending(self) -> Pending | None:
        """The blocked call or the wait of the run that is under way."""
        return self._stepper.read(self._watched_call) if self._read_only else self._stepper.pending()

    @property
    def usage(self) -> Usage:
        """The tokens that the provider has reported for this session, in all of its runs."""
        return cast(Usage, checked(self.storage.execute("session.usage", {"session_id": self._session.id}))["data"])

    @property
    def usage_by_model(self) -> dict[str, ModelUsage]:
        """The same for each model that was asked, with the cached tokens where they were reported."""
        if self._read_only:
            self._stepper.read(self._session.look)
        return cast(dict[str, ModelUsage], copy.deepcopy(self._session.progress.usage_by_model))

    def history(self) -> list[PastMessage]:
        """Every message of the session, whole and in the order in which it was stored."""

        def read() -> list[Any]:
            with self._session.reading() as db:
                return transcript.history(db, self._session.id)

        return self._stepper.read(read)

    def extend(self, messages: Sequence[Mapping[str, Any]]) -> None:
        """Adds past messages, all or none, and asks for no reply. Raises RunnerError if it cannot."""
        self._stepper.write(self._steps.extend, messages)

    def fork(self, session_id: str, before: str | None = None) -> None:
        """Copies the session to a new one: all of it, or as it stood before the message with the id `before`."""
        if not (isinstance(session_id, str) and session_id and isinstance(before, str | None)):
            raise Rejection("invalid_argument", "fork takes the id of a new session, and may take that of a message")
        self._stepper.write(forking.fork, self._session, settings.session_id(session_id), before)

    def suspend(self) -> None:
        """Closes the runner and leaves the run as it stands, for any other runner to go on with."""
        if self._stepper.has_failed_to_close:  # Returning would pass for success with a caller who tries again.
            raise RunnerError("runner_closed", "this runner was closed by an error, and its run stands as after a kill")
        self._stepper.close(self._steps.suspend)

    def close(self) -> None:
        """Completes a run whose turn has ended, and cancels any other. One that was found suspended stays so."""
        self._stepper.close(self._steps.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._stepper.close(self._steps.close if error_type is None else self._steps.abandon)

    def _take(self, labels: dict[str, str], resources: ExitStack) -> dict[str, Any]:
        def hold() -> Held:
            with self.storage.transaction(False, now_ms(), quick=True):  # Migrates. A wrong file must get no lock.
                pass
            return self.storage.hold(session.id, self, lambda: checked(self.storage.recover(now_ms())), *session.reads)

        session = self._session
        try:
            release, found = hold()
        except Contention:
            release, found = hold()
        resources.callback(release)
        return session.open(labels, found)

    def _watched_call(self) -> Pending | None:
        with self.storage.transaction(writes=False):
            self._session.look()
            if isinstance(call := self._session.pending, ProviderCall):
                return self._steps.as_asked(call)
            return self._session.progress.as_of_now(call)
