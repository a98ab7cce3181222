"""Providers that refuse a history for reasons of their own, in words that no table has."""

import json
import random
from itertools import pairwise

import pytest

from tests.agent.support import (
    assert_paired,
    call,
    calls,
    chat,
    compactions,
    error,
    events,
    open_runner,
    result,
    rows,
    says,
    texts,
)

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "sealed"}
IMAGE = {"type": "image", "url": "https://example.org/a.png"}
DOCUMENT = {"type": "document", "source": {"data": "broken"}}


def text(said):
    return {"type": "text", "text": said}


def holds(word):
    return lambda request: word in json.dumps(request)


def roles(request):
    return [message["role"] for message in request["messages"]]


class Provider:
    def __init__(self, dislikes, refusal=lambda: error(400, message="No.")):
        self.dislikes, self.refusal, self.accepted, self.refused = dislikes, refusal, [], []

    def __call__(self, request):
        assert_paired(request)
        if self.dislikes(request):
            self.refused.append(request)
            return self.refusal()
        self.accepted.append(request)
        return says("Fine.")


def kept_forms(runner, run_id):
    found = rows(runner, "event.replay", run_id=run_id, after_seq=0, max_events=10**6, max_bytes=10**9)
    return [json.loads(row["payload_json"])["form"] for row in found if row["event_type"] == "request.simplified"]


@pytest.fixture
def runner():
    """A history with one of everything, and then a message that a failed run has left unanswered."""
    with open_runner() as runner:
        runner.send([text("first question"), DOCUMENT])
        runner.resume(says(None, parts=[THINKING, call("odd:id", type="tool_call", vendor_key=1)]))
        runner.resume([result("odd:id", [text("old result"), IMAGE])])
        runner.resume(calls("b", text="first answer"))
        runner.resume([result("b", "new result")])
        runner.send("left over")
        runner.resume(error(401))
        yield runner


@pytest.mark.parametrize(
    ("dislikes", "form", "still_there"),
    [
        (holds("sealed"), "no_extras", ["broken", "a.png", '"tool_call"']),
        (holds("vendor_key"), "no_extras", ["broken", "a.png", '"tool_call"']),
        (holds("broken"), "no_files", ["first question", "old result", '"tool_call"']),
        (holds("a.png"), "no_files", ["first question", "old result", '"tool_call"']),
        (holds('"tool_call_id": "odd:id"'), "calls_as_text", ["a.txt", "new result", "left over"]),
        (lambda request: ("tool", "user") in pairwise(roles(request)), "calls_as_text", ["new result"]),
        (holds("new result"), "no_new_results", ["old result", "first answer"]),
        (holds("left over"), "no_new_results", ["old result", "first answer"]),
        (lambda request: len(request["messages"]) > 3, "smaller", ["Summary of earlier"]),
        (holds("first answer"), "no_history", ["left out"]),
    ],
)
def test_the_least_loss_that_is_accepted_is_kept_for_the_messages_so_far(runner, dislikes, form, still_there):
    provider, history = Provider(dislikes), runner.history()
    outcome = runner.chat(said := [text("Now this."), IMAGE | {"url": "https://example.org/now.png"}], provider)
    sent = provider.accepted[-1]["messages"]
    assert (outcome.kind, kept_forms(runner, outcome.run_id), sent[-1]["content"]) == ("turn.ended", [form], said)
    assert all(word in json.dumps(sent) for word in still_there) and runner.history()[:3] == history[:3]
    assert len({json.dumps(each) for each in provider.refused}) == len(provider.refused) <= 8
    assert runner.send("And this.").request["messages"][: len(sent)] == sent
    runner.resume(says(None, parts=[THINKING, text("New.")]))
    assert runner.send("More.").request["messages"][-2]["content"][0] == THINKING


@pytest.mark.parametrize(
    "refusal",
    [error(422), error(200, code="odd"), error(None, type="invalid_request_error"), error(400, should_retry=False)],
)
def test_a_refusal_may_come_in_other_ways(runner, refusal):
    assert runner.chat("Hi.", Provider(holds("sealed"), lambda: refusal)).kind == "turn.ended"


@pytest.mark.parametrize("dislikes", [lambda _: True, lambda request: "purpose" not in request], ids=["all", "replies"])
def test_if_the_history_is_not_the_cause_the_first_error_fails_the_run_and_nothing_is_lost(runner, dislikes):
    messages = iter(["The image option is wrong.", *["Still wrong."] * 8])
    provider = Provider(dislikes, lambda: error(400, message=next(messages)))
    outcome = runner.chat("Hi.", provider)
    assert (outcome.code, outcome.message) == ("non_retryable", "The image option is wrong.")
    assert (runner.resume().request, compactions(runner)) == (provider.refused[0], [])
    assert not {"request.simplified", "message.withdrawn"} & set(events(runner, outcome.run_id))


def test_a_search_that_is_cut_short_leaves_nothing_behind(runner):
    first = runner.send("Hi.").request
    for answer in error(400), error(400), error(401):
        runner.resume(answer)
    assert runner.resume().request == first


@pytest.mark.parametrize("content", [[text("forbidden")], [text("See."), IMAGE | {"url": "forbidden"}]])
def test_the_users_own_words_fail_their_run_and_the_next_message_is_answered(content):
    with open_runner() as runner:
        chat(runner, 2)
        provider = Provider(holds("forbidden"))
        assert runner.chat(content, provider).kind == "failed"
        assert all(each["messages"][-1]["content"] == content for each in provider.refused)
        assert runner.chat("Sorry.", provider).kind == "turn.ended"
        assert texts(provider.accepted[-1])[0].startswith("question 0") and not compactions(runner)


def test_a_summary_that_is_refused_is_left_out_last():
    with open_runner(max_context_messages=4) as runner:
        chat(runner, 3)
        outcome = runner.chat("Hi.", provider := Provider(holds("summary 1.")))
        assert kept_forms(runner, outcome.run_id) == ["no_summary"]
        assert {runner.chat("Again.", provider).kind for _ in range(4)} == {"turn.ended"}
        assert len(compactions(runner)) > 1


def test_a_refusal_that_sounds_like_an_overflow_jams_nothing():
    with open_runner() as runner:
        provider = Provider(holds("rude"), lambda: error(400, message="The prompt exceeds the safety threshold."))
        assert [runner.chat(said, provider).kind for said in ("rude", "Sorry.")] == ["failed", "turn.ended"]


def test_a_first_message_is_not_blamed_for_a_wrong_max_tokens():
    with open_runner() as runner:
        assert runner.chat(said := "word " * 400, lambda _: error(413)).kind == "failed"
        assert texts(runner.resume().request) == [said]


@pytest.mark.parametrize("content", ["huge " * 9000, [IMAGE | {"url": "huge"}]], ids=["text", "image"])
def test_a_message_that_is_too_big_costs_no_history(content):
    with open_runner() as runner:
        chat(runner, 20, size=400)
        before = runner.history()
        assert runner.chat(content, Provider(holds("huge"), lambda: error(413))).code == "message_too_long"
        assert runner.send("word " * 8000).request["messages"][:-1] == before


def test_if_no_summary_may_be_asked_for_an_excerpt_serves():
    with open_runner(max_context_messages=6) as runner:
        chat(runner, 3)
        outcome = runner.chat("Hi.", provider := Provider(lambda request: "purpose" in request))
        assert kept_forms(runner, outcome.run_id) == ["excerpt"] and "question 0" in texts(provider.accepted[0])[0]


def test_an_overflow_in_new_words_is_learned_and_hides_few_results():
    with open_runner() as runner:
        provider, seen = Provider(lambda request: len(json.dumps(request)) > 20_000), 0
        outcome = runner.send("Go.")
        for step in range(40):
            runner.resume(calls(f"c{step}"))
            outcome = runner.resume([result(f"c{step}", f"result {step}. " * 200)])
            while provider.dislikes(outcome.request) or outcome.purpose == "summary":
                outcome = runner.resume(provider(outcome.request))
            seen += f"result {step}." in json.dumps(outcome.request)
        assert seen >= 39 and len(provider.refused) <= 8


def untidy_history(runner, chance):
    """Gives the marks that it has put in. Each is in one part."""
    marks = []

    def mark():
        marks.append(f"mark-{len(marks)}-")
        return marks[-1]

    def words():
        return mark() + " word" * chance.choice([1, 1, 40, 900])

    def content():
        return [text(words()), *[chance.choice([IMAGE, DOCUMENT]) | {"url": mark()}] * (chance.random() < 0.3)]

    outcome = runner.send(content())
    for _ in range(chance.randrange(25)):
        roll = chance.random()
        if roll < 0.04:
            outcome = runner.cancel()
        elif outcome.kind != "blocked" or roll < 0.1:
            outcome = runner.send(content())
        elif outcome.purpose == "tools":
            outcome = runner.resume([result(each["tool_call_id"], content()) for each in outcome.request["calls"]])
        elif roll < 0.2:
            outcome = runner.resume(error(401))
        else:
            asked = [call(mark(), type="tool_call", extra=mark()) for _ in range(chance.choice([0, 0, 1, 2]))]
            outcome = runner.resume(says(None, parts=[THINKING | {"signature": mark()}, text(words()), *asked]))
    if runner.pending:
        runner.cancel() if chance.random() < 0.5 else runner._stepper.step(runner._steps.fail, "gone", {})
    return marks


def random_refusal(chance):
    words = [
        "image",
        "filter",
        "content",
        "invalid",
        "thinking",
        "tool",
        "role",
        "block",
        "request",
        "policy",
        "unsupported",
        "field",
        "order",
    ]
    return error(
        chance.choice([400, 400, 422, 200]), message=" ".join(chance.choices(words, k=6)), code=chance.choice(words)
    )


def random_dislike(chance, marks):
    kind, count, size = (
        chance.choice(["image", "thinking", "tool_call", "document"]),
        chance.randint(3, 9),
        chance.randint(3, 20),
    )
    pair = chance.choice([("tool", "user"), ("tool", "assistant"), ("user", "assistant"), ("tool", "tool")])
    return chance.choice(
        [
            *[holds(chance.choice(marks))] * 4,
            holds(f'"type": "{kind}"'),
            lambda request: pair in pairwise(roles(request)),
            lambda request: len(request["messages"]) > count,
            lambda request: len(json.dumps(request)) > size * 1000,
        ]
    )


def settings(chance):
    return {"context_window": chance.choice([None, 16_000]), "max_context_messages": chance.choice([None, 12])}


@pytest.mark.parametrize("seed", range(60))
def test_whatever_feature_of_the_history_is_refused_the_next_message_is_answered(seed):
    chance = random.Random(seed)
    with open_runner(**settings(chance)) as runner:
        provider = Provider(random_dislike(chance, untidy_history(runner, chance)), lambda: random_refusal(chance))
        for _ in range(3):
            provider.refused.clear()
            assert runner.chat("Hello.", provider).kind == "turn.ended"
            assert texts(provider.accepted[-1])[-1] == "Hello." and len(provider.refused) <= 8


@pytest.mark.parametrize("seed", range(30))
def test_a_run_in_which_everything_is_refused_changes_no_later_request(seed):
    def next_request(answer):
        chance = random.Random(seed)
        with open_runner(**settings(chance)) as runner:
            untidy_history(runner, chance)
            provider = Provider(lambda _: True, lambda: answer(chance))
            assert runner.chat("Hello.", provider).kind == "failed" and len(provider.refused) <= 9
            return runner.send("Again.").request

    assert next_request(random_refusal) == next_request(lambda _: error(401))
