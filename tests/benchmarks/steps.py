"""The processor time of a runner's step, in memory, as the live messages grow.

python -m tests.benchmarks.steps [PYTHON]

PYTHON is an interpreter that has another version of rsshost, which then takes turns with ours.
"""

import json
import statistics
import subprocess
import sys
import time

import rsshost

SIZES = (10, 100, 1000)
ROUNDS = 2


def chat(runner, number):
    runner.send("q" * 300)
    assert runner.resume({"ok": True, "response": {"text": "a" * 300}}).kind == "turn.ended"


def tool(runner, number, text="Let me look. " * 10):
    call = {"tool_call_id": f"call_{number}", "name": "read", "arguments_json": '{"path": "src/a.py"}'}
    runner.resume({"ok": True, "response": {"text": text, "tool_calls": [call]}})
    assert runner.resume([{"tool_call_id": call["tool_call_id"], "content": "line of a log\n" * 150}]).kind == "blocked"


def untidy_tool(runner, number):
    """A blank text is left out of requests, so these replies are not sent as they are stored."""
    tool(runner, number, "\n\n" if number % 2 else "Let me look.")


TURNS = {"chat, 300 bytes a message": chat, "tool calls, 2 KB a result": tool, "the same, half untidy": untidy_tool}


def step_times(turn):
    """A turn has two steps, and adds two messages."""
    times = []
    with rsshost.Runner(None, max_turns=10**6, context_window=10**7) as runner:
        if turn is not chat:
            runner.send("Go.")
        for number in range(SIZES[-1] // 2 + 5):
            start = time.process_time()
            turn(runner, number)
            times.append((time.process_time() - start) / 2 * 1000)
    return [statistics.median(times[live // 2 - 4 : live // 2 + 5]) for live in SIZES]


def main(*others):
    print(f"{'ms, by live messages':<28}", *(f"{live:<28,}" for live in SIZES))
    for name in TURNS:
        commands = [[python, __file__, "--time", name] for python in (sys.executable, *others)]
        rounds = [[json.loads(subprocess.check_output(command)) for command in commands] for _ in range(ROUNDS)]
        best = [[*map(min, *runs)] for runs in zip(*rounds, strict=True)]
        cells = [
            " ".join([f"{ours:.2f}", *(f"against {one:.2f}: {ours / one:.2f}" for one in theirs)])
            for ours, *theirs in zip(*best, strict=True)
        ]
        print(f"{name:<28}", *(f"{cell:<28}" for cell in cells))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--time"]:
        print(json.dumps(step_times(TURNS[sys.argv[2]])))
    else:
        main(*sys.argv[1:])
