"""A copy of the session policy with an author's changes."""

import shutil

import pytest

import rsshost
from tests.agent.support import chat, open_runner, overflow, policy, says, texts

ENTRY = "pub fn run(context: map) -> map {"
WRAPPER = """
pub fn run(context: map) -> map {
    let mut messages = read::array(context, "messages");
    for index in 0..messages.length - 2 {
        let mut message = read::map_at(messages, index);
        message.content = [{ type: "text", text: "short" }];
        messages[index] = message;
    }
    context.messages = messages;
    context.state = plus_one(read::map(context, "state"), "steps");
    context.memory = plus_one(read::map(context, "memory"), "asked");
    bundled(context)
}

fn plus_one(record: map, key: string) -> map {
    record[key] = read::int(record, key) + 1;
    record
}
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """It shortens old messages, and counts in keys of its own."""
    path = shutil.copytree(rsshost.bundled(""), tmp_path_factory.mktemp("own") / "rss") / "agent/session.rss"
    path.write_text(path.read_text().replace(ENTRY, "fn bundled(context: map) -> map {") + WRAPPER)
    return rsshost.load(path)


def test_sizes_are_those_of_the_messages_as_the_author_shows_them(own):
    with open_runner(session_policy=own, context_window=8192) as runner:
        for _ in range(20):
            assert runner.send("word " * 1000).purpose == "reply"
            runner.resume(says("ok"))


def test_an_authors_keys_outlast_replies_refusals_and_a_new_model(own, tmp_path):
    counts = []
    for model in "one", "two":
        with open_runner(tmp_path / "a.db", session_policy=own, model=model) as runner:
            chat(runner, 2)
            assert runner._session.progress.state["steps"] == 4
            runner.chat("Hi.", lambda _: overflow())
            counts.append(runner._session.progress.memory["asked"])
    assert counts[1] >= 2 * counts[0] > 10


def test_changing_a_request_does_not_change_the_next():
    with open_runner() as runner:
        chat(runner, 3)
        request = runner.send("one").request
        before = texts(request)
        for message in request["messages"]:
            message["content"][0]["text"] = "changed"
        runner.resume(says("1"))
        assert texts(runner.send("two").request) == [*before, "1", "two"]


def test_a_mistyped_field_of_the_records_takes_its_default():
    said = [{"ordinal": 1, "role": "user", "content": [{"type": "text", "text": "Hi."}]}]
    context = {"command": "prepare", "messages": said}
    junk = {"state": {"trial": 1, "sent": {"size": "big"}}, "memory": {"draft": {}, "ceiling": "low"}}
    assert policy("session").run(context | junk) == policy("session").run(context)
