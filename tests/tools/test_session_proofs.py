"""`rss prove --hook`, and the sessions that it looks at."""

import json
from itertools import product
from pathlib import Path

import pytest

import rsshost
from rsshost.embed.hooks import BLANK, EVENTS, held
from rsshost.runtime.errors import ScriptError
from rsshost.tools.cases.reading import read_cases
from tests.agent.support import error, open_runner, says, usage
from tests.agent.test_hooks import COUNTER
from tests.agent.traffic import Traffic
from tests.tools.authoring import write
from tests.tools.test_hook_tools import blocks

RULES = Path(__file__).parents[2] / "fixtures/hooks/rules"


@pytest.fixture(scope="module")
def events():
    return rsshost.load(rsshost.bundled("agent/events.rss"))


def test_the_readmes_proof(rss):
    hook, rule = blocks("README.md", "rust")
    write("refunds.rss", hook), write("buggy.rss", hook.replace("spent + amount", "amount")), write("rules.rss", rule)
    for shown in blocks("README.md", "console")[0].split("$ rss ")[1:]:
        command, expected = shown.split("\n", 1)
        assert rss(*command.split())[1] == expected


def test_a_refutation_becomes_a_case_that_the_mended_hook_fails(rss):
    hook = (RULES.parent / "07-cooling-off.rss").read_text()
    write("h.rss", hook.replace("60000", "59999"))
    status, output = rss("prove", "--hook", "h.rss", RULES / "07-cooling-off.rss", "--json", "--write", "c.json")
    *_, done, last = json.JSONDecoder().raw_decode(output[output.index("[") :])[0][0]["contexts"]
    assert (status, last["now_ms"] - done["state"].get("last", done["now_ms"]), last.keys()) == (1, 59999, BLANK.keys())
    assert rss("test", "c.json")[0] == 0
    write("h.rss", hook)
    assert rss("test", "c.json")[0] == 1


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{ kind: "deny" }', "policy_error"),
        ('{ kind: "allow", state: { 1: 2 } }', "policy_error"),
        ('{ kind: "allow", reason: context.why }', "key_not_found"),
    ],
)
def test_a_hook_that_fails_or_breaks_its_contract_keeps_no_rule(rss, body, cause):
    write("h.rss", f"pub fn run(context: map) -> map {{ {body} }}")
    write("r.rss", "pub fn any(context: map, decision: map) -> bool { true }")
    status, output = rss("prove", "--hook", "h.rss", "r.rss", "--seconds", 5)
    assert status == 1 and output.startswith("refuted") and cause in output


def test_the_config_is_the_given_one_or_any(rss):
    write("h.rss", 'use std::read; pub fn run(c: map) -> map { { kind: "stop", reason: read::string(c.config, "a") } }')
    write("r.rss", 'pub fn plain(context: map, decision: map) -> bool { decision.reason != "no" }')
    write("c.json", {"a": '"); \\ é\n'})
    assert rss("prove", "--hook", "h.rss", "r.rss", "--config", "c.json") == (0, "proved   plain\n")
    assert 'config: {"a": "no"}' in rss("prove", "--hook", "h.rss", "r.rss", "--seconds", 10)[1]


def test_the_provers_contract_is_the_runners(events):
    kinds = "allow", "deny", "ask", "retry", "stop", "go", 1
    extras = [{}, {"reason": "a"}, {"reason": 1}, {"state": {}}, {"state": []}, {"text": "a"}, {"model": "a"}, {"x": 1}]
    extras += [{"events": each} for each in ([{"type": "a"}], [{"type": "run.a"}], [{}], [1], {})]
    for event, kind, extra, facts in product(EVENTS, kinds, extras, [{}, {"tool_calls": 1}, {"purpose": "summary"}]):
        context, decision = BLANK | facts | {"event": event}, {"kind": kind} | extra
        assert events.call("fits", context, decision) != isinstance(held(decision, context), ScriptError)


def test_a_real_runner_gives_only_sessions_that_the_prover_looks_at(events, tmp_path):
    logged = []
    write(tmp_path / "h.rss", COUNTER.replace("state[event] =", 'state.n = read::int(state, "n") + 1; state[event] ='))
    settings = {"hooks": {"h": rsshost.load(tmp_path / "h.rss")}, "decision_log": tmp_path / "log"}
    Traffic(tmp_path / "a.db", 0, **settings).run(messages=20)
    with open_runner(tmp_path / "a.db", **settings) as runner:
        for answer in error(401), says("Hi.", usage=usage(9) | {"cached_tokens": 2}):
            runner.chat("More.", lambda _, answer=answer: answer)
    for case in read_cases([str(tmp_path / "log")]):
        if "event" in case.context:  # A step that was killed is done again, from the same state.
            count = case.context["state"].get("n", 0)
            logged = [
                *(each for each in logged if each[0]["state"].get("n", 0) < count),
                (case.context, case.written["decision"]),
            ]
    past = events.call("start")
    for context, decision in logged:
        assert events.call("context", past, context, context) == context
        past = events.call("after", past, context, decision)
    assert {context["event"] for context, _ in logged} == EVENTS.keys()


CAP = """use std::hook; use std::read;
pub fn run(context: map) -> map {
    let made = read::int(read::map(context, "state"), "made");
    if !hook::is_call(context, "deploy") => { hook::allow() }
    else if made > 40 => { hook::deny("No.") }
    else => { { kind: "allow", state: { made: made + 1 } } }
}"""
AT_MOST = """use std::hook; use std::read;
pub fn %s(seen: map, context: map, decision: map) -> map {
    let is_made = hook::is_call(context, "deploy") && decision.kind == "allow";
    let count = read::int(seen, "count") + if is_made => { 1 } else => { 0 };
    let is_free = hook::is_call(context, "rollback");
    { holds: is_free || count <= %d, count: count }
}"""


def test_a_long_session_is_found_and_shown_by_its_ends(rss):
    write("h.rss", CAP), write("r.rss", AT_MOST % ("capped", 40))
    status, output = rss("prove", "--hook", "h.rss", "r.rss", "--seconds", 30)
    assert status == 1 and "more steps, which --json shows" in output and output.count("\n") == 18


def test_a_rules_own_name_is_no_word_of_the_hook(rss):
    write("h.rss", CAP), write("r.rss", AT_MOST % ("rollbacks", 41))
    assert rss("prove", "--hook", "h.rss", "r.rss")[1].startswith("proved   rollbacks")


def test_the_starter_rule_counts_a_call_that_a_person_may_grant(rss):
    rss("init", "--hook", "new", ".")
    write("new.rss", Path("new.rss").read_text().replace("hook::deny", "hook::ask"))
    status, output = rss("prove", "--hook", "new.rss", "rules/new.rss", "--config", "rules/new.json")
    assert status == 1 and output.startswith("refuted") and '"kind": "ask"' in output
