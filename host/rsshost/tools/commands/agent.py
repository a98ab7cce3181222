"""Drives a session over stdio: each line of output is an outcome, and each line of input answers the last one.

    rss agent agent.db --message "What is in notes.txt?" --context-window 8192

    {"ok": true, "response": {"text": "..."}}    answers a blocked provider.call, as does {"ok": false, "error": {...}}
    [{"tool_call_id": "...", "content": "..."}]  answers a blocked tool.dispatch
    {"resume": true}                             goes on after a wait or a failure
    {"message": "..."}                           sends another user message
    {"finish": true}                             completes the run

Without --message, it goes on from what is stored. It stops when the input ends, and exits with 1 if the last outcome
was `failed` or `rejected`.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from io import BufferedReader
from typing import Any, cast

from rsshost.agent import Outcome, Runner, RunnerError
from rsshost.tools.inputs import UsageError, read_documents

_NOT_SETTINGS = ("command", "database", "message", "session")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("database", metavar="DB", help="the database, created if missing")
    parser.add_argument("--message", metavar="TEXT", help="the user's message")
    parser.add_argument("--session", metavar="ID", default="default", help="the session, created if missing")
    # An option that is left out takes the Runner's default.
    group = parser.add_argument_group("settings", argument_default=argparse.SUPPRESS)
    group.add_argument("--model", metavar="NAME", help="the model that requests name")
    group.add_argument("--system-prompt", metavar="TEXT", help="fixed when the session is created")
    group.add_argument("--tools", metavar="FILE", help="a JSON array of tool definitions")
    group.add_argument("--context-window", metavar="TOKENS", type=int, help="the model's window (200000)")
    group.add_argument("--max-context-messages", metavar="N", type=int, help="messages in a request (4096)")
    group.add_argument("--max-turns", metavar="N", type=int, help="replies in a run (100)")
    group.add_argument("--max-retries", metavar="N", type=int, help="retries of a call (3)")
    group.add_argument("--config", metavar="FILE", help="a JSON object that both policies get as `config`")
    group.add_argument("--loop-policy", metavar="FILE", help="used in place of main.rss")
    group.add_argument("--session-policy", metavar="FILE", help="used in place of session.rss")
    group.add_argument("--decision-log", metavar="FILE", help="append every policy call to this file")


def main(args: argparse.Namespace) -> int:
    settings = {name: value for name, value in vars(args).items() if name not in _NOT_SETTINGS}
    if "tools" in settings:
        settings["tools"] = _read(settings["tools"], list, "one JSON array of objects")
    if "config" in settings:
        settings["config"] = _read(settings["config"], dict, "one JSON object")
    try:
        with Runner(args.database, args.session, **settings) as runner:
            outcome = _show(runner.resume() if args.message is None else runner.send(args.message))
            for line in _input():
                outcome = _show(_answer(runner, line))
    except RunnerError as error:
        raise UsageError(error) from None
    return int(outcome.kind in ("failed", "rejected"))


def _read(path: str, kind: type, expected: str) -> Any:
    match [document.value for document in read_documents(path)]:
        case [dict() as value] if kind is dict:
            return value
        case [list() as value] if kind is list and all(isinstance(item, dict) for item in value):
            return value
    raise UsageError(f"{path}: expected {expected}")


def _input() -> Iterator[Any]:
    """No input at all is an answer here, though `read_documents` takes it for a mistake."""
    if sys.stdin is None:
        return
    if sys.stdin.isatty():
        print("Type a line of JSON (see --help), or end the input to stop.", file=sys.stderr)
    stdin = cast(BufferedReader, sys.stdin.buffer)
    while (ahead := stdin.peek(1)).isspace():
        stdin.read(len(ahead))
    if ahead:
        yield from (document.value for document in read_documents("-"))


def _answer(runner: Runner, line: Any) -> Outcome:
    match line:
        case {"message": text} if "ok" not in line:
            return runner.send(text)
        case {"finish": True}:
            return runner.finish()
        case {"resume": True}:
            return runner.resume()
    return runner.resume(line)


def _show(outcome: Outcome) -> Outcome:
    print(json.dumps(outcome.to_json()), flush=True)
    return outcome
