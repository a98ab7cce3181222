"""Starting a hook, testing its sessions, and trying it on a database."""

import json
from pathlib import Path

import pytest

import rsshost
from tests.agent.support import call, calls, open_runner, says
from tests.test_docs import blocks
from tests.tools.authoring import write

NAMES = sorted(path.stem for path in rsshost.bundled("hooks").glob("*.rss"))


def refund(amount, **expected):
    return {"context": {"event": "before_tool", "tool": "refund", "arguments": {"amount": amount}}, **expected}


@pytest.fixture
def session(rss):
    rss("init", "--hook", "new", ".")
    steps = [refund(300, includes={"kind": "allow"}), refund(300, includes={"kind": "deny"})]
    return write("s.json", {"policy": "new.rss", "name": "twice", "base": {"config": {"most": 500}}, "session": steps})


@pytest.mark.parametrize("name", NAMES)
def test_a_hook_is_copied_with_cases_that_cover_it_and_stops_without_its_settings(rss, name):
    assert rss("init", "--hook", name, "mine")[0] == rss("test", "mine", "--fail-under", "100")[0] == 0
    assert {path.name for path in Path("mine").iterdir()} - {"config"} == {f"{name}.json", f"{name}.rss", "rules"}
    assert rss("check", "--strict", "mine")[0] == 0 and Path(f"mine/rules/{name}.rss").exists()
    with open_runner(hooks={name: f"mine/{name}.rss"}) as runner:
        outcome = runner.send("Go.")
    assert outcome.code == "stopped_by_hook" and "setting `" in outcome.message


def test_a_step_can_be_run_explained_and_recorded_alone(rss, session):
    assert (rss("test", session), rss("test", session, "-k", "step 2")) == ((0, "2 passed\n"), (0, "1 passed\n"))
    assert "over the refund limit" in rss("explain", "new.rss", session, "-k", "twice")[1]
    path = write(
        "u.json", {"policy": "new.rss", "cases": [{"base": {"config": {"most": 9}}, "session": [refund(2), refund(3)]}]}
    )
    assert rss("test", path, "--update")[0] == 0
    assert json.loads(Path(path).read_text())["cases"][0]["session"][1]["decision"]["state"] == {"spent": 5}


def test_each_version_and_each_mutant_follows_its_own_state(rss, session):
    write("forgetful.rss", Path("new.rss").read_text().replace("spent + amount", "spent"))
    assert "deny -> allow" in rss("diff", "new.rss", "forgetful.rss", session)[1]
    survivors = rss("mutate", "new.rss", session, "--seconds", "0")[1]
    assert "`spent + amount`" not in survivors and "survived" in survivors


@pytest.mark.parametrize(
    ("steps", "cause"), [([], "no steps"), ([{"context": 1}], "an object"), ([{"contxt": {}}], "context")]
)
def test_a_wrong_session_is_named(rss, steps, cause):
    status, output = rss("test", write("s.json", {"policy": "new.rss", "session": steps}))
    assert status == 2 and cause in output


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ({"event": "before_tol"}, "before_tol"),
        ({"event": "before_tool", "txt": ""}, "`txt`"),
        ({"event": "after_tool"}, "does not fit"),
    ],
)
def test_a_step_that_no_runner_would_take_fails(rss, context, cause):
    write("no.rss", 'pub fn run(context: map) -> map { { kind: "deny" } }')
    step = {"context": context, "includes": {"kind": "deny"}}
    status, output = rss("test", write("s.json", {"policy": "no.rss", "session": [step]}))
    assert status == 1 and cause in output


def test_diff_tells_what_a_hook_would_have_denied_in_a_database(rss, session):
    for name in "ann", "bob":
        replies = iter(
            [calls(*(call(id, "refund", '{"amount": 300.0}') for id in "ab"), call("c", "refund", "{")), says("Done.")]
        )
        with open_runner("a.db", name, config={"new": {"most": 1000}}) as runner:
            runner.chat("Go.", lambda _, replies=replies: next(replies), {"refund": dict})
    before = Path("a.db").read_bytes()
    assert rss("diff", "new.rss", "a.db") == (0, "0 of 18 decisions changed, in 2 sessions\n")
    status, output = rss("diff", "new.rss", "a.db", "--config", write("c.json", {"most": 500}))
    assert status == 1 and "before_tool refund: allow -> deny: 2 times" in output and "bob #5" in output
    write("lax.rss", Path("new.rss").read_text().replace("spent + amount", "spent"))
    assert "deny -> allow: 2 times" in rss("diff", "new.rss", "lax.rss", "a.db", "--config", "c.json")[1]
    write("strict.rss", Path("new.rss").read_text().replace("spent + amount", "9999"))
    assert "allow -> deny: 2 times" in rss("diff", "new.rss", "strict.rss", "a.db")[1]  # With the old name's config.
    assert "give --config" in rss("diff", "lax.rss", "strict.rss", "a.db")[1]
    assert Path("a.db").read_bytes() == before


def test_diff_shows_a_hook_the_same_reply_as_the_runner_did(rss):
    write(
        "echo.rss",
        """pub fn run(context: map) -> map {
            { kind: if context["event"] == "after_model" => { "stop" } else => { "allow" }, reason: context["text"] }
        }""",
    )
    parts = [{"type": "text", "text": "Let me see. ", "commentary": True}, {"type": "text", "text": "Done."}]
    for database, hooks in ("a.db", {}), ("b.db", {"echo": "echo.rss"}):
        with open_runner(database, hooks=hooks) as runner:
            runner.send("Go.")
            outcome = runner.resume({"ok": True, "response": {"parts": parts}})
    assert outcome.message == "Let me see. Done."
    assert '"Let me see. Done." Let me see. Done.' in rss("diff", "echo.rss", "a.db")[1]


def test_the_manuals_hook_passes_its_cases_and_is_in_force(rss):
    write("mail.rss", blocks("docs/hooks.md", "rust")[0])
    assert rss("test", write("mail.json", blocks("docs/hooks.md", "json")[0]), "--fail-under", "100")[0] == 0
    for block in blocks("docs/hooks.md", "python")[:2]:
        exec(block, {"rsshost": rsshost})
