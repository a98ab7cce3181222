"""A service whose requests are repeated, delayed and misdelivered, and whose workers are killed at random writes.

Each request is taken by a new runner. The model calls everything `call_0`, and numbers the calls in their arguments.
"""

import json
import random
from collections import Counter

from tests.agent.simulation import Killed, kill_after
from tests.agent.support import call, calls, error, kill, open_runner, result, says, texts


class Traffic:
    def __init__(self, database, seed, **settings):
        self.database, self.settings = database, {"max_context_messages": 12, "max_retries": 0} | settings
        self.random = random.Random(seed)
        self.counts, self.ran = Counter(), Counter()
        self.in_flight = []  # Each is a method of this class, and its argument.
        self.answers = {}  # The first that each message got.

    def run(self, messages):
        with open_runner(self.database, "keeps the database open"):
            for number in range(messages):
                self.in_flight.append((self.message, f"message {number}"))
                while len(self.in_flight) > self.random.randrange(3):
                    self.serve(self.in_flight.pop(self.random.randrange(len(self.in_flight))))
            with open_runner(self.database, **self.settings) as runner:
                self.check(runner)
        return self.counts

    def serve(self, request):
        runner = open_runner(self.database, **self.settings)
        kill_after(runner, self.random.randrange(80))
        try:
            outcome = request[0](runner, request[1])
            runner.suspend()
        except Killed:
            self.counts["kills"] += 1
            kill(runner)
            self.in_flight.append(request)
            return
        self.in_flight += [request] * (self.random.random() < 0.3)
        if outcome and outcome.purpose == "tools" and self.random.random() < 0.9:
            self.in_flight += [(self.work, each) for each in outcome.request["calls"] if not each.get("started")]

    def message(self, runner, text):
        outcome = runner.chat(text, self.model, self.random.choice([None, {"pay": self.pay}]), id=text)
        if outcome.kind == "turn.ended":
            own = runner.send(text, id=text)
            assert own.kind != "turn.ended" or own.text == self.answers.setdefault(text, own.text)
            self.counts["old answers"] += texts({"messages": runner.history()})[-1] != outcome.text
        return outcome

    def work(self, runner, asked):
        if runner.start(asked["tool_call_id"]):
            self.in_flight.append(
                (self.result, result(asked["tool_call_id"], self.pay(**json.loads(asked["arguments_json"]))))
            )

    def result(self, runner, given):
        outcome = runner.resume([given])
        self.counts["results refused"] += outcome.kind == "rejected"
        return runner.chat(None, self.model) if outcome.capability == "provider.call" else None

    def model(self, request):
        self.counts["model calls"] += 1
        number, luck = self.counts["model calls"] * 10, self.random.random()
        if luck < 0.05:
            return error(503)
        if luck < 0.55 and "purpose" not in request:
            return calls(
                *(call("call_0", "pay", json.dumps({"number": number + each})) for each in range(1 + (luck < 0.2)))
            )
        return says(f"reply {number}")

    def pay(self, number):
        self.counts["tools run"] += 1
        self.ran[number] += 1
        return f"paid {number}"

    def check(self, runner):
        parts = [part for message in runner.history() for part in message["content"]]
        asked = [
            (part["tool_call_id"], json.loads(part["arguments_json"])["number"]) for part in parts if "name" in part
        ]
        answered = [(part["tool_call_id"], part["content"]) for part in parts if part["type"] == "tool_result"]
        assert len(dict(asked)) == len(asked) and len(dict(answered)) == len(answered)
        assert set(self.ran.values()) == {1} and self.ran.keys() <= set(dict(asked).values())
        assert all(said == f"paid {dict(asked)[id]}" for id, said in answered if said.startswith("paid"))
        said = [part["text"] for part in parts if part.get("text", "").startswith("message")]
        assert len(set(said)) == len(said)
