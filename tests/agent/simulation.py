"""A long session against an unreliable provider, on a runner that is killed at random writes.

Each text carries a numbered tag, and the pretend model's summaries are numbered too. That shows whether every compacted
message was put before a model whose summary was then kept.
"""

import json
import random
import re
from collections import Counter

from rsshost.storage.request import COMMANDS
from tests.agent.support import (
    assert_paired,
    calls,
    compactions,
    error,
    kill,
    open_runner,
    overflow,
    result,
    says,
    size_of,
    stored,
)

BUDGET = 4096
MAX_MESSAGES = 40
SETTINGS = {
    "context_window": 8192,
    "max_context_messages": MAX_MESSAGES,
    "system_prompt": "Be helpful. " * 40,
    "tools": [{"name": "read", "description": "Reads a file. " * 20}],
    "max_turns": 30,
}


class Killed(BaseException):
    pass


def kill_after(runner, writes):
    """Lets this many writes through, those inside a compaction plan included."""
    send = runner.storage._send

    def dying(op, *arguments):
        nonlocal writes
        writes -= COMMANDS[op].writes
        if writes < 0:
            raise Killed
        return send(op, *arguments)

    runner.storage._send = dying


def tags(value):
    return set(re.findall(r"«\d+»", json.dumps(value, ensure_ascii=False)))


class Simulation:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.counts = Counter()
        self.acknowledged = set()
        self.covered_by = {}  # For the tag of each summary, the tags in its request.

    def text(self):
        self.counts["texts"] += 1
        (size,) = self.random.choices([20, 300, 2500, 30_000], [50, 40, 9, 1])
        return f"«{self.counts['texts']}» " + self.random.choice(["word ", 'a"\n', "語", "é "]) * (size // 4)

    def step(self, runner, outcome):
        """Answers the outcome, and gives the next."""
        if outcome.kind == "failed":
            assert outcome.code in ("non_retryable", "max_retries_exceeded", "context_length_exceeded", "empty_summary")
            self.counts["failed runs"] += 1
        if outcome.capability == "provider.call":
            assert_paired(outcome.request)
            assert size_of(outcome.request) <= BUDGET
            assert len(outcome.request["messages"]) <= MAX_MESSAGES
            self.counts["requests"] += 1
        if outcome.kind == "turn.ended" or self.random.random() < 0.03:
            self.counts["late messages"] += outcome.kind == "blocked"
            return self.give(runner.send, self.text())
        if outcome.kind != "blocked":
            return runner.resume()
        if outcome.capability == "tool.dispatch":
            chosen = outcome.request["calls"][self.random.randrange(len(outcome.request["calls"])) :]
            return self.give(runner.resume, [result(call["tool_call_id"], self.text()) for call in chosen])
        return self.provider(runner, outcome)

    def provider(self, runner, outcome):
        luck = self.random.random()
        if luck < 0.1:
            self.counts["overflows" if luck < 0.02 else "errors"] += 1
            failures = [error(503), error(429), error(401), {"ok": True}]
            return runner.resume(overflow() if luck < 0.02 else self.random.choice(failures))
        text = self.text()
        if outcome.purpose == "summary":
            self.covered_by[tags(text).pop()] = tags(outcome.request)
            return runner.resume(says(text))
        ids = ["call_0", "call_1", "call_0"][: self.random.choice([0, 0, 0, 1, 1, 2, 3])]
        outcome = self.give(runner.resume, calls(*ids, text=text))
        self.counts["turns"] += 1
        return outcome

    def give(self, step, value):
        outcome = step(value)
        assert outcome.kind != "rejected", outcome
        self.acknowledged |= tags(value)
        return outcome

    def check(self, runner):
        messages = stored(runner)
        times_stored = Counter(tag for message in messages for tag in tags(message["content"]))
        assert self.acknowledged <= set(times_stored)
        assert set(times_stored.values()) == {1}

        committed = [row for row in compactions(runner) if row["state"] == "committed"]
        summarised, pending = set(), tags(committed[0]["summary_json"])
        while pending:
            summarised.add(tag := pending.pop())
            pending |= self.covered_by.get(tag, set()) - summarised
        assert tags([message["content"] for message in messages if message["compacted"]]) <= summarised
        self.counts.update(messages=len(messages), compactions=len(committed))


def simulate(database, turns, seed):
    """Fails unless every request is sound and every message is kept. Gives the counts of what happened."""
    simulation = Simulation(seed)
    while simulation.counts["turns"] < turns:
        runner = open_runner(database, **SETTINGS)
        kill_after(runner, simulation.random.randrange(200))
        try:
            outcome = runner.resume()
            while simulation.counts["turns"] < turns:
                outcome = simulation.step(runner, outcome)
        except Killed:
            simulation.counts["kills"] += 1
        kill(runner)
    with open_runner(database) as runner:
        simulation.check(runner)
    return simulation.counts
