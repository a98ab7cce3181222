"""Drives a session over stdio: each line of input gets one line of output.

    rss agent agent.db --message "What is in notes.txt?" --context-window 8192

    {"ok": true, "response": {"text": "..."}}    answers a blocked provider.call, as does {"ok": false, "error": {...}}
    {"reply": {...}, "status": 200}              with --format, answers it with the provider's own body
    [{"tool_call_id": "...", "content": "..."}]  answers a blocked tool.dispatch
    {"resume": true}                             goes on after a wait or a failure
    {"message": "...", "id": "..."}              sends a text or a list of parts; the id is optional
    {"finish": true}, {"cancel": true}           completes or cancels the run
    {"suspend": true}                            leaves the run for a later process, and stops
    {"start": "ID"}                              marks a tool call; run it only if the answer has "started": true
    {"grant": "ID"}                              lets a call that a hook has asked about be started
    {"fork": "SESSION", "before": "ID"}          copies the session; `before` is optional
    {"pending": true}, {"history": true}, {"usage": true}, {"usage_by_model": true}, {"extend": [...]}

Without --message or --no-resume, it first goes on from what is stored. It stops when the input ends, and exits with 1
if the last line of output was `failed` or `rejected`.
"""

import argparse
import inspect
import json
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from io import BufferedReader
from types import ModuleType
from typing import Any, cast

from rsshost import formats
from rsshost.agent import Outcome, Runner, RunnerError
from rsshost.agent.outcome import Rejection, Stop
from rsshost.embed.loading import load
from rsshost.formats.parts import Json
from rsshost.formats.replies import http_failure
from rsshost.tools import grants
from rsshost.tools.inputs import UsageError, named_hooks, read_documents


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("database", metavar="DB", help="a file, created if missing, or a postgresql:// URL")
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--message", metavar="TEXT", help="the user's message")
    start.add_argument("--no-resume", action="store_true", help="do nothing before the first line of input")
    parser.add_argument("--id", help="the message's id, which makes it safe to send again")
    parser.add_argument("--format", choices=formats.__all__, help="write requests and read replies in this API's form")
    parser.add_argument("--suspend", action="store_true", help="when the input ends, suspend the run")
    parser.add_argument("--session", metavar="ID", default="default", help="the session, created if missing")
    grants.add_options(parser)
    # An option that is left out takes the Runner's default.
    group = parser.add_argument_group("settings", argument_default=argparse.SUPPRESS)
    group.add_argument("--model", metavar="NAME", help="the model that requests name")
    group.add_argument("--system-prompt", metavar="TEXT", help="replaces the session's")
    group.add_argument("--user-id", metavar="ID", help="whose session it is")
    group.add_argument("--metadata", metavar="FILE", help="a JSON object that labels the session")
    group.add_argument("--tools", metavar="FILE", help="a JSON array of tool definitions")
    group.add_argument("--context-window", metavar="TOKENS", type=int, help="the model's window (200000)")
    group.add_argument("--max-context-messages", metavar="N", type=int, help="messages in a request (4096)")
    group.add_argument("--max-turns", metavar="N", type=int, help="replies to one message (100)")
    group.add_argument("--max-retries", metavar="N", type=int, help="retries of a call (3)")
    group.add_argument(
        "--config",
        metavar="FILE",
        help="a JSON object that both policies get as `config`, with each hook's under its name",
    )
    group.add_argument("--loop-policy", metavar="FILE", help="used in place of main.rss")
    group.add_argument("--session-policy", metavar="FILE", help="used in place of session.rss")
    group.add_argument(
        "--hook",
        metavar="[NAME=]FILE",
        action="append",
        dest="hooks",
        help="a hook, named after its file by default; repeat it for more",
    )
    group.add_argument("--no-hooks", action="store_const", const=[], dest="hooks", help="remove the session's hooks")
    group.add_argument("--read-only", action="store_true", help="only read, even if another runner has the session")
    group.add_argument("--decision-log", metavar="FILE", help="append every policy call to this file")


def main(args: argparse.Namespace) -> int:
    parameters = inspect.signature(Runner).parameters
    settings = {name: value for name, value in vars(args).items() if name in parameters}
    if "tools" in settings:
        settings["tools"] = _read(settings["tools"], list, "one JSON array of objects")
    for name in settings.keys() & {"config", "metadata"}:
        settings[name] = _read(settings[name], dict, "one JSON object")
    if args.id is not None and args.message is None:
        raise UsageError("--id names the message of --message, which is missing")
    api = args.format and getattr(formats, args.format)
    shown: Json = {}
    try:
        with grants.granted(args) as options, _open(args.session, settings, options) as runner, ExitStack() as at_end:
            if args.suspend:  # Also when a broken line or pipe ends it.
                at_end.callback(runner.suspend)
            if args.message is not None:
                shown = _show(runner.send(args.message, id=args.id), api)
            elif not args.no_resume and "read_only" not in settings:
                shown = _show(runner.pending or runner.resume(), api)
            for line in _input():
                if line == {"suspend": True}:
                    runner.suspend()
                    _show({"kind": "suspended"}, api)
                    return 0
                shown = _show(_answer(runner, line, api), api)
    except RunnerError as error:
        raise UsageError(error) from None
    return int(shown.get("kind") in ("failed", "rejected"))


def _open(session_id: str, settings: Json, options: Json) -> Runner:
    own: Json = {name: load(settings[name], **options) for name in settings.keys() & {"loop_policy", "session_policy"}}
    if "hooks" in settings:
        own["hooks"] = {name: load(path, **options) for name, path in named_hooks(settings["hooks"]).items()}
    return Runner(session_id=session_id, **settings | own)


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


def _answer(runner: Runner, line: Any, api: ModuleType | None) -> Outcome | Json:
    try:
        match line:
            case {"message": content} if "ok" not in line:
                _check_keys(line, "message", "id")
                return runner.send(content, id=line.get("id"))
            case {"reply": body}:
                _check_keys(line, "reply", "status", "headers")
                return runner.resume(_result(api, body, line.get("status", 200), line.get("headers", {})))
            case {"extend": list(messages)} if api:
                return _answer(runner, {"extend": api.messages(messages)}, None)
            case {"extend": messages}:
                runner.extend(messages)
                return {"kind": "extended", "messages": len(messages)}
            case {"start": call_id}:
                _check_keys(line, "start")
                return {"kind": "start", "started": runner.start(call_id)}
            case {"grant": call_id}:
                _check_keys(line, "grant")
                return runner.grant(call_id)
            case {"fork": session_id}:
                _check_keys(line, "fork", "before")
                runner.fork(session_id, line.get("before"))
                return {"kind": "forked", "session_id": session_id}
    except Rejection as rejection:
        return Stop("rejected", code=rejection.code, message=rejection.message)
    except ValueError as error:
        return Stop("rejected", code="invalid_message", message=str(error))
    match line:
        case {"finish": True}:
            return runner.finish()
        case {"cancel": True}:
            return runner.cancel()
        case {"resume": True}:
            return runner.resume()
        case {"pending": True}:
            return runner.pending or {"kind": "idle"}
        case {"history": True}:
            return {"kind": "history", "messages": runner.history()}
        case {"usage": True}:
            return {"kind": "usage", **runner.usage}
        case {"usage_by_model": True}:
            return {"kind": "usage_by_model", "models": runner.usage_by_model}
    return runner.resume(line)


def _check_keys(fields: Json, *known: str) -> None:
    if unknown := fields.keys() - set(known):
        raise Rejection("invalid_argument", f"this line may have {', '.join(known)}, but not {min(unknown)!r}")


def _result(api: ModuleType | None, body: Any, status: Any, headers: Any) -> Any:
    if not api:
        raise Rejection("invalid_argument", "`reply` is the provider's own body, so it needs --format")
    if type(status) is not int or type(headers) is not dict:
        raise Rejection("invalid_argument", "`status` must be an int, and `headers` an object")
    if status >= 400:
        return http_failure(body, status, {name: str(value) for name, value in headers.items()})
    return api.result(body)


def _show(answer: Outcome | Json, api: ModuleType | None) -> Json:
    shown = answer.to_json() if isinstance(answer, Outcome) else answer
    if api and shown.get("capability") == "provider.call":
        shown["request"] = api.request(shown["request"])
    try:
        print(json.dumps(shown, allow_nan=False), flush=True)
    except (TypeError, ValueError) as error:
        raise UsageError(f"the session policy made a request that is not JSON data: {error}") from None
    return shown
