"""The session policy arranges and measures each message once, and decides as it would from scratch."""

import random

import pytest

from rsshost.agent.policies import Policies
from tests.agent.support import call, calls, chat, error, open_runner, overflow, policy, result, says, texts

IMAGE = {"type": "image", "url": "https://example.org/a.png"}


def act(runner, outcome, chance):
    """One step of an untidy conversation."""
    roll = chance.random()
    if roll < 0.03:
        return runner.cancel()
    if outcome.kind == "wait":
        return runner.resume()
    if outcome.kind != "blocked" or roll < 0.15:
        if not runner.pending and roll > 0.9:
            runner.extend([{"role": "system", "content": "be brief"}, {"role": "assistant", "content": "yes"}])
        return runner.send(chance.choice(["hi", "long " * 200, [IMAGE]]))
    if outcome.purpose == "tools":
        asked = chance.sample(outcome.request["calls"], len(outcome.request["calls"]))
        return runner.resume([result(each["tool_call_id"], "log " * chance.choice([1, 1, 9000])) for each in asked])
    if roll < 0.2:
        return runner.resume(chance.choice([overflow(), error(), error(400, message="Could not process image")]))
    replies = [says("fine"), says("fine"), calls("a"), calls("a", "b", text=" "), calls(call(arguments="{"))]
    return runner.resume(says("A summary.") if outcome.purpose == "summary" else chance.choice(replies))


@pytest.mark.parametrize("seed", range(3))
def test_what_is_remembered_changes_no_decision(seed, monkeypatch):
    ask, remembered = Policies._ask, []

    def compare(self, asked, about, context):
        decision = ask(self, asked, about, context)
        if context.get("command") == "prepare" and "settled" in context["memory"]:
            memory = dict(context["memory"])
            remembered.append(memory.pop("settled"))
            assert decision == asked.run(context | {"memory": memory})
        return decision

    monkeypatch.setattr(Policies, "_ask", compare)
    chance = random.Random(seed)
    with open_runner(context_window=32_000) as runner:
        outcome = runner.send("go")
        for _ in range(120):
            outcome = act(runner, outcome, chance)
    assert len(remembered) > 30 and all(any(each[key] for each in remembered) for key in ("repairs", "altered"))


def test_settled_messages_are_not_measured_again():
    with open_runner() as runner:
        chat(runner, 3)
        runner.send("one")
        progress = runner._session.progress
        context = {"command": "prepare", "memory": progress.memory, **runner._session.history()}
        context["messages"][0]["content"][0]["text"] *= 100
        assert policy("session").run(context)["state"]["sent"]["size"] == progress.state["sent"]["size"]


def test_changing_a_request_does_not_change_the_next():
    with open_runner() as runner:
        chat(runner, 3)
        request = runner.send("one").request
        before = texts(request)
        for message in request["messages"]:
            message["content"][0]["text"] = "changed"
        runner.resume(says("1"))
        assert texts(runner.send("two").request) == [*before, "1", "two"]
