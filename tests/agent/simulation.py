"""A long session against a strict and unreliable provider, on a runner that is killed at random writes.

Each text carries a numbered tag, and the pretend model's summaries are numbered too. That shows whether every compacted
message was put before a model whose summary was then kept.
"""

import json
import random
import re
from collections import Counter
from contextlib import contextmanager
from functools import partial
from math import inf

from tests.agent.provider import OVERFLOWS, check_rules, real_tokens, thinking
from tests.agent.support import compactions, error, kill, open_runner, result, rows, stored

SETTINGS = {
    "context_window": 16_000,
    "max_context_messages": 40,
    "system_prompt": "Be helpful. " * 40,
    "tools": [{"name": "read", "description": "Reads a file. " * 20}],
    "max_turns": 8,
}
EXPECTED_FAILURES = {"non_retryable", "max_retries_exceeded", "refusal", "message_too_long"}
EXPECTED_FAILURES |= {"empty_summary", "summary_cut_off", "summary_refused"}
IMAGE = {"type": "image", "media_type": "image/png", "data": "iVBORw0K" * 500}


class Killed(BaseException):
    pass


def kill_after(runner, writes):
    """Lets this many rows be written, so the kill comes in the middle of a step's transaction."""

    class Dying:
        def __init__(self, db):
            self.db = db

        def __getattr__(self, name):
            return partial(self.write, name) if name in ("execute", "changes") else getattr(self.db, name)

        def write(self, name, *statement):
            nonlocal writes
            if (writes := writes - 1) < 0:
                writes = inf
                raise Killed
            return getattr(self.db, name)(*statement)

    @contextmanager
    def dying(*arguments, **options):
        with transaction(*arguments, **options) as db:
            yield Dying(db)

    transaction, runner.storage.transaction = runner.storage.transaction, dying


def tags(value):
    return set(re.findall(r"«\d+»", json.dumps(value, ensure_ascii=False)))


def but_call_ids(parts):
    return [part | {"tool_call_id": ""} if part["type"] == "tool_call" else part for part in parts]


class Simulation:
    def __init__(self, seed, true_window=7000):
        self.random = random.Random(seed)
        self.true_window = true_window
        self.reports_usage = seed % 3 != 2
        self.counts = Counter()
        self.requests = []
        self.accepted = []  # The parts of each message that a step has taken.
        self.covered_by = {}  # For the tag of each summary, the tags in its request.
        self.excused = set()  # The tags of messages that were reported as too long, or replaced by an excerpt.
        self.instruction, self.unanswered = None, []
        self.refusals = 0
        self.delivered = []  # The results that have been taken.

    def text(self, *weights):
        self.counts["texts"] += 1
        (size,) = self.random.choices([20, 300, 2500, 30_000], weights or [50, 40, 9, 1])
        filler = self.random.choice(["word ", 'a"\n', "語", "é ", "QUJD"])
        return f"«{self.counts['texts']}» " + filler * (size // 4)

    def step(self, runner, outcome):
        """Answers the outcome, and gives the next."""
        self.run_id = outcome.run_id
        if outcome.kind == "failed":
            self.failed(runner, outcome)
        if outcome.kind in ("turn.ended", "completed") or outcome.code == "message_too_long":
            return self.send(runner, begins_turn=True)
        if outcome.capability == "provider.call":
            self.check_request(runner, outcome.request, outcome.purpose)
        if outcome.kind == "blocked" and self.random.random() < 0.03:
            self.counts["late messages"] += 1
            assert self.send(runner, begins_turn=False) == outcome
        if self.delivered and self.random.random() < 0.2:
            self.counts["repeats"] += 1
            assert runner.resume(self.random.choice(self.delivered)).kind == "rejected"
        if outcome.kind != "blocked":
            return runner.resume()
        if outcome.capability == "provider.call":
            return self.provider(runner, outcome)
        chosen = outcome.request["calls"][self.random.randrange(len(outcome.request["calls"])) :]
        assert all(json.loads(call["arguments_json"]) == {"run": True} and call["name"] for call in chosen)
        results = [result(call["tool_call_id"], self.text(40, 35, 20, 5), is_error=False) for call in chosen]
        outcome = self.taken(runner.resume(results), *([each | {"type": "tool_result"}] for each in results))
        self.delivered.append(results)
        return outcome

    def check_request(self, runner, request, purpose):
        self.requests.append(hash(json.dumps(request)))
        assert len(request["messages"]) <= SETTINGS["max_context_messages"]
        check_rules(request)
        if purpose == "reply":
            sent = [message["content"] for message in request["messages"]]
            missing = [content for content in [*self.unanswered, self.instruction] if content and content not in sent]
            if missing:
                self.forget_withdrawn(runner, missing)

    def forget_withdrawn(self, runner, missing):
        """Only messages that earlier runs left unanswered may be missing, if they did not fit and an event says so."""
        assert real_tokens([self.instruction, self.unanswered]) > self.true_window / 2
        events = rows(runner, "event.replay", run_id=self.run_id, after_seq=0, max_events=10**6, max_bytes=10**9)
        ordinals = [ordinal for event in events for ordinal in json.loads(event["payload_json"]).get("ordinals", [])]
        named = [
            row["content"] for row in stored(runner) if row["ordinal"] in ordinals and row["run_id"] != self.run_id
        ]
        assert all(content in named for content in missing) and self.unanswered[-1] not in missing
        self.unanswered = [content for content in self.unanswered if content not in missing]
        self.instruction = None if self.instruction in missing else self.instruction
        self.excused |= tags(missing)

    def failed(self, runner, outcome):
        assert outcome.code in EXPECTED_FAILURES, outcome
        self.counts[outcome.code] += 1
        self.refusals = 0
        if outcome.code == "message_too_long":
            assert real_tokens([self.instruction, self.unanswered]) > self.true_window / 2
            messages = stored(runner)
            named = [messages[int(ordinal) - 1]["content"] for ordinal in re.findall(r"\d+", outcome.message)]
            self.unanswered = [content for content in self.unanswered if content not in named]
            self.excused |= tags(named)

    def send(self, runner, begins_turn):
        content = [{"type": "text", "text": self.text()}] + [IMAGE] * (self.random.random() < 0.02)
        outcome = self.taken(runner.send(content), content)
        self.unanswered.append(content)
        self.instruction = content if begins_turn else self.instruction
        return outcome

    def provider(self, runner, outcome):
        request, luck = outcome.request, self.random.random()
        if (size := real_tokens(request)) > self.true_window:
            self.counts["overflows"] += 1
            self.refusals += 1
            assert self.refusals <= 12
            return runner.resume(self.random.choice(OVERFLOWS))
        if luck < 0.08:
            self.counts["errors"] += 1
            empty = {"ok": True, "response": {"parts": [thinking("", "")], "finish_reason": "length"}}
            return runner.resume(
                self.random.choice([error(503), error(200, type="overloaded_error"), error(401), empty])
            )
        response = {"finish_reason": "length" if luck < 0.16 else "refusal" if luck < 0.18 else "stop"}
        if self.reports_usage:
            response["usage"] = {"input_tokens": size, "output_tokens": 10}
        return (self.reply if outcome.purpose == "reply" else self.summary)(runner, request, response)

    def summary(self, runner, request, response):
        self.counts["summaries"] += 1
        text = self.text()
        if response["finish_reason"] == "stop":
            self.covered_by[tags(text).pop()] = tags(request)
        return runner.resume({"ok": True, "response": response | {"text": text}})

    def reply(self, runner, request, response):
        text = self.text()
        parts = [thinking("Let me see.", text), {"type": "text", "text": text}]
        for _ in range(self.random.choice([0, 0, 0, 1, 1, 2, 3])):
            faults = [("read", '{"run": true}'), ("read", '{"run": tr'), ("read", "[1]"), ("", '{"run": true}')]
            ((name, arguments),) = self.random.choices(faults, [17, 1, 1, 1])
            parts.append({"type": "tool_call", "tool_call_id": "call_0", "name": name, "arguments_json": arguments})
        if response["finish_reason"] == "length" and len(parts) > 2:
            parts[-1]["arguments_json"] = "{}"  # Whole JSON, but not all that the model meant.
        outcome = self.taken(runner.resume({"ok": True, "response": response | {"parts": parts}}), parts)
        self.counts.update({"turns": 1, response["finish_reason"]: 1})
        self.unanswered = [content for content in self.unanswered if not tags(content) <= tags(request)]
        self.refusals = 0
        if len(parts) == 2:
            self.instruction = self.unanswered[0] if self.unanswered else None
        return outcome

    def taken(self, outcome, *contents):
        assert outcome.kind != "rejected", outcome
        self.accepted += contents
        return outcome

    def check(self, runner):
        messages = stored(runner)
        kept = [message["content"] for message in messages if tags(message["content"])]
        assert [*map(but_call_ids, kept)] == [*map(but_call_ids, self.accepted)]

        committed = [row["summary_json"] for row in compactions(runner)]
        shown = {tag for summary in committed for tag in tags(summary) & self.covered_by.keys()}
        summarised, pending = set(), set(shown)
        while pending:
            summarised.add(tag := pending.pop())
            pending |= self.covered_by.get(tag, set()) - summarised
        for row, earlier in zip(slots := compactions(runner), [*slots[1:], {"source_end_ordinal": 0}], strict=False):
            if "No summary could be made" in row["summary_json"] or "characters left out" in row["summary_json"]:
                span = messages[earlier["source_end_ordinal"] : row["source_end_ordinal"]]
                self.excused |= tags([message["content"] for message in span])
        gone = tags([message["content"] for message in messages if message["compacted"]])
        pinned = [
            messages[ordinal - 1]["content"] for summary in committed for ordinal in json.loads(summary)["pinned"]
        ]
        assert gone <= summarised | self.excused | tags(pinned)
        self.counts.update(messages=len(messages), compactions=len(committed))


def simulate(database, turns, seed, true_window=7000):
    """Fails unless every request is sound and every message is kept. Gives the counts of what happened."""
    simulation = Simulation(seed, true_window)
    steps = 0
    while simulation.counts["turns"] < turns:
        runner = open_runner(database, **SETTINGS)
        kill_after(runner, simulation.random.randrange(600))
        try:
            outcome = runner.resume()
            while simulation.counts["turns"] < turns:
                outcome = simulation.step(runner, outcome)
                assert (steps := steps + 1) < 100 + 30 * simulation.counts["turns"], "the session has jammed"
        except Killed:
            simulation.counts["kills"] += 1
        kill(runner)
    with open_runner(database) as runner:
        simulation.check(runner)
    return simulation.counts


class Reopening:
    """Stands in for a runner, and takes each step on a new one."""

    def __init__(self, database):
        self.database = database
        self.storage = open_runner(database, "neighbour").storage

    def __getattr__(self, method):
        def step(*arguments):
            with open_runner(self.database, **SETTINGS) as runner:
                outcome = getattr(runner, method)(*arguments)
                runner.suspend()
            return outcome

        return step


def requests_of(runner, turns, seed):
    simulation = Simulation(seed)
    outcome = runner.resume()
    while simulation.counts["turns"] < turns:
        outcome = simulation.step(runner, outcome)
    return simulation.requests
