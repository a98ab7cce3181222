"""Hooks in force on a runner."""

import json
import time
from pathlib import Path

import pytest

import rsshost
from rsshost.agent.json_text import copied
from rsshost.embed.hooks import held
from rsshost.tools.cases.reading import read_cases
from tests.agent.support import (
    call,
    calls,
    chat,
    compactions,
    error,
    kill,
    open_runner,
    result,
    rows,
    says,
    summarise,
    texts,
    usage,
)
from tests.agent.traffic import Traffic

RULES = sorted(Path(__file__).parents[2].glob("fixtures/hooks/*.rss"))

# It answers each event as its config says, and counts the events that it hears.
SCRIPTED = """use std::maps::{merge};
use std::read;
pub fn run(context: map) -> map {
    let event = read::string(context, "event");
    let mut state = read::map(context, "state");
    state[event] = read::int(state, event) + 1;
    let answers = read::map(context, "config");
    assert(!read::bool(read::map(answers, event), "crash"));
    let for_the_event = merge({ kind: "allow", state: state }, read::map(answers, event));
    merge(for_the_event, read::map(answers, read::string(context, "text")))
}"""
DENY, STOP, ASK = ({"kind": kind, "reason": f"{kind} it"} for kind in ("deny", "stop", "ask"))


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    (path := tmp_path_factory.mktemp("hooks") / "scripted.rss").write_text(SCRIPTED)
    return rsshost.load(path)


@pytest.fixture
def hooked(scripted):
    def hooked(*configs, database=None, **settings):
        config = dict(zip("ab", configs, strict=False))
        return open_runner(database, hooks=dict.fromkeys(config, scripted), config=config, **settings)

    return hooked


def states(runner):
    return runner._session.progress.hook_states


def tool_turn(request):
    return says("Done.") if request["messages"][-1]["role"] == "tool" else calls("a", "b")


def decisions(runner):
    runs = rows(runner, "run.list", session_id="default")
    found = [
        row
        for run in runs
        for row in rows(runner, "event.replay", run_id=run["id"], after_seq=0, max_events=999, max_bytes=10**6)
    ]
    return [
        (each["event"], each["kind"])
        for row in found
        if (each := json.loads(row["payload_json"])).get("type") == "hook.decision"
    ]


@pytest.mark.parametrize("rule", RULES, ids=lambda path: path.stem)
def test_a_rule_holds_through_a_compaction_and_a_kill_between_any_two_steps(rule, tmp_path, monkeypatch):
    def reopened():
        kill(runner) if runner else None
        return open_runner(
            tmp_path / "a.db",
            hooks={"rule": policy},
            config={"rule": steps[0].context.get("config", {})},
            max_context_messages=3,
        )

    steps, policy, runner = (
        [case for case in read_cases([str(rule.with_suffix(".json"))]) if case.session],
        rsshost.load(rule),
        None,
    )
    for step in steps:
        context, runner = step.context, reopened()
        monkeypatch.setattr("rsshost.agent.gate.now_ms", lambda at=context["now_ms"]: at)
        if context["event"] == "before_tool":
            summarise(runner, runner.send("Next."))
            outcome = runner.resume(calls(call("call_0", context["tool"], json.dumps(context.get("arguments", {})))))
            assert (outcome.purpose == "tools") == (step.written["includes"]["kind"] == "allow"), step.name
        else:
            (asked,) = outcome.request["calls"]
            assert (
                runner.resume(
                    [result(asked["tool_call_id"], context.get("text", ""), is_error=context.get("is_error"))]
                ).kind
                == "blocked"
            )
    assert len(compactions(runner)) >= len(steps) // 3 and len(rule.read_text().splitlines()) <= 30
    runner.close()


def test_the_first_denial_ends_the_asking_and_only_its_state_is_kept(hooked):
    with hooked({}, {"before_tool": DENY}) as runner:
        assert runner.chat("Go.", tool_turn, {"read": lambda path: pytest.fail()}).text == "Done."
        assert [part["content"] for message in runner.history()[2:4] for part in message["content"]] == ["deny it"] * 2
        assert ("before_tool" in states(runner)["a"], states(runner)["b"]["before_tool"]) == (False, 2)
        assert "after_tool" not in states(runner)["b"] and decisions(runner) == [("before_tool", "deny")] * 2


def test_calls_go_one_at_a_time_and_each_is_judged_once(hooked, location):
    runner = hooked({}, database=location)
    runner.send("Go.")
    runner.resume(calls("a", "b"))
    for id, judged in ("a", 1), ("b", 2):
        runner.suspend()
        runner = hooked({}, database=location)
        assert (
            [each["tool_call_id"] for each in runner.pending.request["calls"]],
            states(runner)["a"]["before_tool"],
        ) == ([id], judged)
        assert id == "b" or (runner.resume([result("b")]).kind, runner.start("b")) == ("rejected", False)
        runner.resume([result(id)])
    runner.close()


def test_a_call_that_is_asked_about_waits_for_a_grant_or_an_answer(hooked, location):
    ran, tools = [], {"read": lambda path: ran.append(path)}
    runner = hooked({"before_tool": ASK}, database=location)
    outcome = runner.chat("Go.", tool_turn, tools)
    assert (outcome.hook, outcome.reason, runner.start("a"), runner.grant("b").code) == (
        "a",
        "ask it",
        False,
        "no_call_open",
    )
    runner.suspend()
    with hooked({"before_tool": ASK}, database=location) as runner:
        assert (runner.chat(None, tool_turn, tools), ran, runner.grant("a").hook) == (outcome, [], "")
    with hooked({"before_tool": ASK}, database=location) as runner:
        assert (runner.chat(None, tool_turn, tools).request["calls"][0]["tool_call_id"], ran) == ("b", ["a.txt"])
        assert runner.resume([result("b", "Refused.")]).purpose == "reply" and states(runner)["a"]["after_tool"] == 2


def test_a_denied_message_is_rejected_and_counted(hooked):
    with hooked({"rude": DENY}) as runner:
        for _ in range(2):  # With no run under way, and with one.
            outcome = runner.send("rude")
            assert (outcome.kind, outcome.code, outcome.message) == ("rejected", "denied_by_hook", "deny it")
            chat(runner, 1)
        assert (len(runner.history()), states(runner)["a"]["user_message"], len(decisions(runner))) == (4, 4, 2)


def test_replaced_text_is_what_later_hooks_see_and_is_stored_nowhere(hooked, tmp_path):
    with hooked({"SECRET": {"text": "one"}}, {"one": {"text": "two"}}, database=tmp_path / "a.db") as runner:
        ended = runner.chat("SECRET", tool_turn, {"read": lambda path: "SECRET"}, id="1")
        assert (runner.send("SECRET", id="1"), texts({"messages": runner.history()})[:3]) == (
            ended,
            ["two", "<a><b>", "two"],
        )
        # The config, which each run records, is the only place that has it.
        assert (tmp_path / "a.db-wal").read_bytes().count(b'SECRET"') == (tmp_path / "a.db-wal").read_bytes().count(
            b'SECRET": {'
        )


@pytest.mark.parametrize("event", ["user_message", "before_model", "after_model", "before_tool", "after_tool"])
@pytest.mark.parametrize(
    "answer",
    [STOP, {"crash": True}, {"kind": "retry"}, {"resaon": "typo"}, {"state": 1}, {"events": [{"type": "run.failed"}]}],
)
def test_a_hook_that_stops_or_fails_lets_nothing_through_and_jams_nothing(hooked, tmp_path, event, answer):
    ran = []
    with hooked({event: answer}, database=tmp_path / "a.db") as runner:
        outcome = runner.chat("Go.", tool_turn, {"read": lambda path: ran.append(path) or "RESULT"})
        assert (outcome.code, outcome.error["hook"]) == ("stopped_by_hook" if answer is STOP else "policy_error", "a")
        stored = {"user_message": 0, "before_model": 1, "after_model": 1}.get(event, 4)
        assert (len(runner.history()), len(ran)) == (stored, event == "after_tool")
        assert ("RESULT" in json.dumps(runner.history())) == (event == "after_tool" and answer is STOP)
    with hooked({}, database=tmp_path / "a.db") as runner:
        assert runner.chat("Again.", lambda _: says("Fine.")).text == "Fine."


def test_of_what_has_happened_every_hook_hears(hooked):
    with hooked({"after_model": STOP}, {"after_model": DENY}) as runner:
        assert runner.chat("Go.", lambda _: says("Hi.")).code == "stopped_by_hook"
        assert [state["after_model"] for state in states(runner).values()] == [1, 1]


def test_a_denied_reply_is_asked_for_again_and_is_no_answer(hooked):
    with hooked({"Lazy.": DENY}, max_turns=3) as runner:
        runner.send("Go.", id="1")
        assert texts(runner.resume(says("Lazy.")).request) == [
            "Go.",
            "Lazy.",
            "[Your reply was not delivered. deny it]",
        ]
        assert runner.resume(says("Done.")).text == runner.send("Go.", id="1").text == "Done."
        outcome = runner.chat("More.", lambda _: says("Lazy."))
        assert (outcome.max_turns_reached, outcome.text, states(runner)["a"]["after_model"]) == (True, "", 5)


@pytest.mark.parametrize("answer", [error(401), says("")])
def test_a_retry_goes_past_the_loop_policy_and_uses_a_turn(hooked, answer):
    with hooked({"model_error": {"kind": "retry"}}, max_turns=4) as runner:
        assert (runner.chat("Go.", lambda _: answer).max_turns_reached, states(runner)["a"]["model_error"]) == (True, 4)


def test_a_fallback_answers_and_its_tokens_are_its_own():
    def provider(request):
        return error(429, code="insufficient_quota") if request["model"] == "m" else says("Hi.", usage=usage(9))

    hooks = {"fallback": rsshost.bundled("hooks/fallback.rss")}
    with open_runner(model="m", hooks=hooks, config={"fallback": {"models": ["spare"]}}) as runner:
        assert (runner.chat("Go.", provider).text, runner.usage_by_model) == ("Hi.", {"spare": usage(9)})


def test_leaving_the_hooks_out_opens_no_door(hooked, location):
    runner = hooked({}, database=location)
    runner.send("Go.", id="1")
    runner.resume(calls("a"))
    runner.fork("copy", before="1")
    runner.suspend()
    for session in "default", "copy":
        with open_runner(location, session) as runner:
            assert (
                runner.send("Hi.").code,
                runner.chat(None, tool_turn, {"read": lambda path: pytest.fail()}).code,
            ) == ("hooks_missing",) * 2
            with pytest.raises(rsshost.RunnerError, match="hooks_missing"):
                runner.start("a")
    open_runner(location, hooks={}).close()
    with open_runner(location) as runner:
        assert runner.resume([result("a")]).purpose == "reply" and states(runner)["a"]["before_tool"] == 1


def test_a_fork_has_the_state_of_its_moment(hooked, scripted, location):
    with hooked({}, database=location) as runner:
        for id in "123":
            runner.chat(id, lambda _: says("Hi."), id=id)
        runner.fork("copy", before="3")
    with open_runner(location, "copy", hooks={"a": scripted}) as copy:
        assert states(copy)["a"] == dict.fromkeys(["user_message", "before_model", "after_model"], 2)


def test_a_new_hook_judges_the_calls_that_a_suspended_run_has_open(hooked, location):
    runner = open_runner(location)
    runner.chat("Go.", tool_turn)
    runner.suspend()
    with hooked({"before_tool": DENY}, database=location) as runner:
        assert (runner.start("a"), runner.pending.purpose) == (False, "reply")


def test_hooks_hear_of_an_interrupted_call_and_time_never_goes_back(hooked, tmp_path, monkeypatch):
    runner = hooked({}, database=tmp_path / "a.db")
    runner.chat("Go.", tool_turn)
    kill(runner)
    monkeypatch.setattr(time, "time_ns", lambda: 0)
    with hooked({}, database=tmp_path / "a.db", decision_log=tmp_path / "log") as runner:
        runner.send("Again.")
        assert states(runner)["a"]["after_tool"] == 1
    logged = [case.context for case in read_cases([str(tmp_path / "log")]) if "event" in case.context]
    assert len(logged) == 3 and all(each["now_ms"] > 0 and len(each) == 17 for each in logged)


def test_hooks_work_without_a_runner(scripted):
    hooks = rsshost.Hooks({"a": scripted, "b": scripted}, {"a": {"before_tool": ASK}, "b": {"no": DENY}})
    first = hooks.ask("before_tool", {}, tool="read")
    assert (first["kind"], first["hook"], first["states"]) == ("ask", "a", {name: {"before_tool": 1} for name in "ab"})
    second = hooks.ask("before_tool", first["states"], text="no")
    assert (second["kind"], second["states"]) == ("deny", {"a": {"before_tool": 1}, "b": {"before_tool": 2}})
    for wrong in lambda: hooks.ask("before_tools", {}), lambda: hooks.ask("before_tool", {}, tol="read"):
        with pytest.raises(TypeError):
            wrong()


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        ([None, True, 1.5, {"é": "😀"}], ""),
        (json.loads("[" * 98 + "]" * 98), ""),
        (json.loads("[" * 99 + "]" * 99), "nested more than 100"),
        ([b"raw"], "b'raw'"),
        (float("inf"), "inf"),
        ({"a": {1: 2}}, "a key that is not a string"),
        ("\ud800", "surrogate"),
        ({"\ud800": 1}, "surrogate"),
    ],
)
def test_every_host_takes_just_the_decisions_that_can_be_stored(load_source, value, fault):
    policy = load_source('pub fn run(c: map) -> map { { kind: "allow", state: c.arguments } }')
    decision = rsshost.Hooks({"a": policy}).ask("before_tool", arguments={"x": value})
    in_a_test = held({"kind": "allow", "state": {"x": value}}, {"event": "before_tool"})
    if fault:
        assert (decision["code"], decision["states"]) == ("policy_error", {})
        assert fault in decision["reason"] and fault in in_a_test.message
    else:
        assert copied(in_a_test, "it")["state"] == decision["states"]["a"] == {"x": value}


@pytest.mark.parametrize(
    "settings", [{"hooks": ["a.rss"]}, {"hooks": {"a": None}}, {"hooks": {"a": "a.rss"}, "config": {"a": 1}}]
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(rsshost.RunnerError, match="invalid_setting"):
        open_runner(**settings)


COUNTER = """use std::hook;
use std::read;
pub fn run(context: map) -> map {
    let number = read::int(read::map(context, "arguments"), "number");
    let event = read::string(context, "event");
    let mut state = read::map(context, "state");
    state[event] = read::array(state, event) + [number];
    if event == "before_tool" && number % 3 == 0 => { hook::deny("no") } else => { { kind: "allow", state: state } }
}"""


@pytest.mark.parametrize("seed", range(3))
def test_in_any_traffic_no_denied_call_runs_and_no_state_is_lost_or_counted_twice(location, seed, load_source):
    hooks = {"counter": load_source(COUNTER)}
    (traffic := Traffic(location, seed, hooks=hooks)).run(messages=25)
    with open_runner(location, hooks=hooks) as runner:
        state, history = states(runner)["counter"], runner.history()
    allowed = state["before_tool"]
    assert (
        traffic.counts["kills"]
        and any(each.get("denied") for each in history)
        and all(number % 3 for number in traffic.ran)
    )
    assert len(set(allowed)) == len(allowed) and set(traffic.ran) <= set(allowed)
    assert state["after_tool"] in (allowed, allowed[:-1])
    assert len(state["user_message"]) == sum(each["role"] == "user" for each in history) > 20
