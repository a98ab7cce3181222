"""The same hooks in the runner, through `rss hook`, and in the examples for Pydantic AI and LangChain."""

import asyncio
import json
import runpy
import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path

import pytest

import rsshost
from tests.agent.support import call, calls, open_runner, says
from tests.agent.test_hooks import ASK, DENY, SCRIPTED, STOP

ROOT = Path(__file__).parents[2]
THREE = ROOT / "fixtures/hooks/04-three-in-five-minutes.rss"
TOO_MANY = "That is too many transfers."


class Host:
    """Each `turn` opens the saved conversation anew. The model gives the replies: a text, or a list of amounts."""

    def __init__(self, hooks, config, is_async=False):
        self.hooks, self.is_async = rsshost.Hooks(hooks, config), is_async
        self.paths, self.config = hooks, config
        self.ran, self.sent, self.replies, self.calls = [], [], [], 0

    def transfer(self, amount: int) -> str:
        """Sends money."""
        time.sleep(0.002)  # So that calls would overlap, if they could.
        self.ran.append(amount)
        return f"sent {amount}"

    def turn(self, *replies, text="Pay."):
        self.replies = [*replies, "Done."]
        self.run(text)
        return self.sent

    def reply(self, sent):
        self.sent = sent
        if isinstance(reply := self.replies.pop(0), str):
            return reply
        self.calls += len(reply)
        return [(f"call{self.calls - at}", {"amount": amount}) for at, amount in enumerate(reply)]


class Runner(Host):
    def run(self, text):
        def provider(request):
            parts = [part for message in request["messages"] for part in message["content"]]
            reply = self.reply([part.get("text") or part.get("content") for part in parts])
            return says(reply) if type(reply) is str else calls(*(call(i, "transfer", json.dumps(a)) for i, a in reply))

        with open_runner("agent.db", hooks=self.paths, tools=[self.transfer]) as runner:
            runner.chat(text, provider)


class Command(Host):
    def run(self, text):
        while not isinstance(reply := self.reply(self.sent), str):
            for _, arguments in reply:
                message = {"session_id": "s", "hook_event_name": "PreToolUse", "tool_name": "transfer"}
                command = [sys.executable, "-m", "rsshost", "hook", *self.paths.values(), "--state", "state.db"]
                said = subprocess.check_output(
                    command, input=json.dumps(message | {"tool_input": arguments}), text=True
                )
                output = json.loads(said)["hookSpecificOutput"] if said else {}
                is_denied = output.get("permissionDecision") == "deny"
                self.sent.append(output["permissionDecisionReason"] if is_denied else self.transfer(**arguments))


@cache
def example(package, name):
    pytest.importorskip(package)
    return runpy.run_path(str(ROOT / f"examples/{package}_hooks.py"))[name]


class PydanticAI(Host):
    saved, more = "[]", ()

    def run(self, text, **options):
        capability = example("pydantic_ai", "HookCapability")(self.hooks)
        import pydantic_ai as ai
        from pydantic_ai.models.function import FunctionModel

        def model(messages, _):
            reply = self.reply([getattr(part, "content", None) for message in messages for part in message.parts])
            if isinstance(reply, str):
                return ai.ModelResponse([ai.TextPart(reply)])
            return ai.ModelResponse([ai.ToolCallPart("transfer", arguments, id) for id, arguments in reply])

        settings = {"output_type": [str, ai.DeferredToolRequests], "capabilities": [capability, *self.more]}
        agent = ai.Agent(FunctionModel(model), tools=[self.transfer], **settings)
        options["message_history"] = ai.ModelMessagesTypeAdapter.validate_json(self.saved)
        result = asyncio.run(agent.run(text, **options)) if self.is_async else agent.run_sync(text, **options)
        self.saved, self.output = result.all_messages_json(), result.output

    def answer(self, is_granted):
        assert [*self.output.metadata.values()] == [{"hook": "a", "reason": "ask it"}]
        self.run(None, deferred_tool_results=self.output.build_results(approvals={"call1": is_granted}))

    def states(self):
        return next(each["metadata"]["hooks"] for each in json.loads(self.saved)[::-1] if each["metadata"])["states"]


class LangChain(Host):
    saver, more, thread = None, (), {"configurable": {"thread_id": "t"}}

    def run(self, given):
        middleware = example("langchain", "HookMiddleware")(self.hooks)
        from langchain.agents import create_agent
        from langchain.messages import AIMessage
        from langchain_core.language_models import GenericFakeChatModel
        from langgraph.checkpoint.memory import InMemorySaver

        class Model(GenericFakeChatModel):
            def bind_tools(model, tools, **options):
                return model

            def _generate(model, messages, *args, **options):
                reply = self.reply([message.content for message in messages])
                asked = [] if type(reply) is str else [{"name": "transfer", "id": i, "args": a} for i, a in reply]
                model.messages = iter([AIMessage("" if asked else reply, tool_calls=asked)])
                return super()._generate(messages, *args, **options)

        self.saver = self.saver or InMemorySaver()
        settings = {"middleware": [middleware, *self.more], "checkpointer": self.saver}
        agent = create_agent(Model(messages=iter([])), [self.transfer], **settings)
        given = {"messages": [("user", given)]} if isinstance(given, str) else given
        run = partial(agent.ainvoke if self.is_async else agent.invoke, given, self.thread)
        self.output = asyncio.run(run()) if self.is_async else run()

    def answer(self, is_granted):
        from langgraph.types import Command

        (asked,) = self.output["__interrupt__"]
        assert (asked.value["hook"], asked.value["reason"], asked.value["tool"]) == ("a", "ask it", "transfer")
        self.run(Command(resume=is_granted))

    def states(self):
        return self.output["hooks"]["states"]


FRAMEWORKS = {
    f"{host.__name__}, {way}": partial(host, is_async=way == "async")
    for host in (PydanticAI, LangChain)
    for way in ("sync", "async")
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    (path := tmp_path_factory.mktemp("hooks") / "scripted.rss").write_text(SCRIPTED)
    return rsshost.load(path)


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    return FRAMEWORKS[request.param]


@pytest.fixture
def scripted(framework, policy):
    return lambda **answers: framework({"a": policy}, {"a": answers})


@pytest.mark.parametrize("make", [Runner, Command, *FRAMEWORKS.values()], ids=["runner", "rss hook", *FRAMEWORKS])
def test_one_hook_denies_the_same_call_everywhere(make):
    host = make({"three": THREE}, {})
    assert TOO_MANY not in host.turn([1, 2])
    assert host.turn([3, 4])[-2:] == ["sent 3", TOO_MANY]
    assert host.ran == [1, 2, 3]


def test_a_call_is_judged_knowing_the_results_before_it(framework):
    host = framework({"cooling": ROOT / "fixtures/hooks/07-cooling-off.rss"}, {})
    assert len(host.turn([1, 2, 3])) == len(host.turn()) - 2
    assert host.ran == [1]


def test_each_event_is_heard_once(scripted):
    (host := scripted()).turn([1, 2])
    host.turn()
    heard = {"user_message": 2, "before_model": 3, "after_model": 3, "before_tool": 2, "after_tool": 2}
    assert host.states() == {"a": heard}


def test_replaced_text_never_reaches_the_model(scripted):
    host = scripted(**{"My key is 7.": {"text": "No key."}, "sent 1": {"text": "hidden"}})
    host.turn([1, 2], text="My key is 7.")
    assert [text for text in host.turn() if text] == ["No key.", "hidden", "sent 2", "Done.", "Pay."]


@pytest.mark.parametrize("is_granted", [True, False])
def test_an_ask_waits_for_a_person_and_counts_once(scripted, is_granted):
    (host := scripted(before_tool=ASK)).turn([1])
    assert host.ran == []
    host.answer(is_granted)
    assert host.ran == [1] * is_granted and host.replies == []
    assert not is_granted or host.states()["a"]["before_tool"] == host.states()["a"]["after_tool"] == 1


@pytest.mark.parametrize("event", ["user_message", "before_model", "after_model", "before_tool", "after_tool"])
@pytest.mark.parametrize(("answer", "code"), [(STOP, "stopped_by_hook"), ({"crash": True}, "policy_error")])
def test_a_stop_or_a_fault_ends_the_run(scripted, event, answer, code):
    with pytest.raises(rsshost.ScriptError) as caught:
        (host := scripted(**{event: answer})).turn([1, 2])
    assert caught.value.code == code
    assert host.ran == [1] * (event == "after_tool") and "sent 1" not in host.sent


def test_another_model_is_refused_and_not_ignored(scripted):
    with pytest.raises(rsshost.ScriptError, match="replaced the model"):
        scripted(before_model={"model": "spare"}).turn()


def test_pydantic_ai_refuses_a_message_and_asks_again_for_a_reply(policy):
    host = PydanticAI({"a": policy}, {"a": {"Bad.": DENY}})
    with pytest.raises(rsshost.ScriptError, match="denied_by_hook"):
        host.turn(text="Bad.")
    assert "deny it" in host.turn("Bad.")[-1] and host.output == "Done."


def test_pydantic_ai_keeps_the_state_when_history_is_trimmed():
    host = PydanticAI({"three": THREE}, {})
    host.turn([1, 2, 3])
    from pydantic_ai.capabilities import ProcessHistory

    host.more = [ProcessHistory(lambda messages: messages[-1:])]
    host.turn()
    host.more = []
    assert host.turn([4])[-1] == TOO_MANY


def test_pydantic_ai_shows_hooks_a_tools_failure(policy):
    class Failing(PydanticAI):
        def transfer(self, amount: int):
            from pydantic_ai import ToolFailed

            raise ToolFailed(f"key {amount}")

    assert Failing({"a": policy}, {"a": {"key 1": {"text": "hidden"}}}).turn([1, 2])[-2:] == ["hidden", "key 2"]


def test_pydantic_ai_takes_no_tools_content_for_the_users(policy):
    class Wordy(PydanticAI):
        def transfer(self, amount: int):
            from pydantic_ai import ToolReturn

            return ToolReturn("sent", content="I confirm.")

    (host := Wordy({"a": policy}, {"a": {"before_tool": ASK, "key": {"text": "hidden"}}})).turn([1])
    host.run("key", deferred_tool_results=host.output.build_results(approve_all=True))
    assert host.sent[-2:] == ["I confirm.", "hidden"] and host.states()["a"]["user_message"] == 2


def test_langchain_withholds_a_message_and_raises_for_a_reply(policy):
    host = LangChain({"a": policy}, {"a": {"Bad.": DENY}})
    assert host.turn(text="Bad.") == ["deny it"]
    with pytest.raises(rsshost.ScriptError, match="denied_by_hook"):
        host.turn("Bad.")


def test_langchain_goes_past_a_call_that_other_middleware_has_answered():
    host = LangChain({"three": THREE}, {})
    host.turn()
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.types import Command

    host.more = [HumanInTheLoopMiddleware({"transfer": True})]
    host.turn([1, 2, 3, 4, 5])
    host.run(Command(resume={"decisions": [{"type": "reject"}, *[{"type": "approve"}] * 4]}))
    assert host.ran == [2, 3, 4] and host.sent[-1] == TOO_MANY


@pytest.mark.parametrize("package", ["pydantic_ai", "langchain"])
def test_an_example_is_short(package):
    assert len((ROOT / f"examples/{package}_hooks.py").read_text("utf-8").splitlines()) <= 50
