"""Asking a hook against asking Dogwood, and what six hooks add to a turn. Run as `python -m tests.benchmarks.hooks`."""

import tempfile
from itertools import count
from pathlib import Path

import rsshost
from tests.agent.support import call, calls, says, usage
from tests.benchmarks import dogwood_rules
from tests.benchmarks.databases import medians, timed
from tests.benchmarks.timing import at_least, at_most, duration, row, table

RULES = Path(__file__).parents[2] / "fixtures/hooks"
BATCH = 10
CONFIG = {
    "permissions": {"workspace": "/srv/app"},
    "spending": {"max_tokens": 10**9},
    "fallback": {"models": ["spare"]},
    "repeats": {"deny_after": 3, "stop_after": 5},
    "limits": {"rules": [{"tool": "read_file", "most": 100}]},
    "order": {"never_after": {"mail": ["read_file"]}},
}


def ours(rule):
    def ask(tool, arguments, now_s):
        nonlocal states
        decision = hooks.ask("before_tool", states, tool=tool, arguments=arguments, now_ms=now_s * 1000)
        states = decision["states"]
        return decision["kind"] == "allow"

    hooks, states = rsshost.Hooks({"rule": next(RULES.glob(f"{rule:02}-*.rss"))}), {}
    return ask


def asking(make, rule, events, gap_s):
    """Times the next few events after a history of its own."""

    def send(ask, numbers):
        for number in numbers:
            ask("transfer" if rule != 2 else "ab"[number % 2], {"amount": 900}, number * gap_s)

    def side(_):
        send(ask := make(rule), range(events))
        return timed(send, ask, range(events, events + BATCH)) / BATCH

    return side


def turn(database, hooks):
    def provider(request):
        is_first = request["messages"][-1]["role"] == "user"
        return calls(call("a", "read_file"), usage=usage(9)) if is_first else says("text " * 60, usage=usage(9))

    def side(_):
        with rsshost.Runner(database, f"{len(hooks)}-{next(names)}", hooks=hooks, config=CONFIG) as runner:
            runner.chat("word " * 60, provider, tools)
            seconds = timed(runner.chat, "word " * 60, provider, tools)
            assert runner.history()[-2]["content"][0]["content"] == tools["read_file"]("")
            return seconds

    names, tools = count(), {"read_file": lambda path: "a line of text\n" * 20}
    return side


def main():
    table(
        "Asking a hook", "Rule", "Events before", "Seconds apart", "Hooks.ask", "Dogwood", "Times as fast", "Target", ""
    )
    for rule in 2, 4, 6:
        for events, gap_s in (10, 101), (1000, 101), (1000, 1):
            own, rival = medians(9, *(asking(make, rule, events, gap_s) for make in (ours, dogwood_rules.authorizer)))
            row(*map(str, (rule, events, gap_s)), duration(own), duration(rival), *at_least(rival / own, 10))
    hooks = {name: rsshost.load(rsshost.bundled(f"hooks/{name}.rss")) for name in CONFIG}
    table("A turn with one tool call", "Database", "No hooks", "Six hooks", "Times as long", "Target", "")
    with tempfile.TemporaryDirectory() as folder, rsshost.Storage(file := Path(folder, "agent.db")):
        for name, database in ("SQLite", file), ("In memory", None):
            bare, hooked = medians(100, turn(database, {}), turn(database, hooks))
            row(name, duration(bare), duration(hooked), *at_most(hooked / bare, 1.33))


if __name__ == "__main__":
    main()
