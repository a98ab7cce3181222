"""Put hooks in force in a coding agent that has Claude Code's hook protocol.

The agent runs this at PreToolUse, PostToolUse, PostToolUseFailure, UserPromptSubmit and Stop, with a JSON object on
stdin. Any fault denies, and says why. Give absolute paths, since the agent's folder may change.

  rss hook /home/me/hooks/permissions.rss --config /home/me/hooks/config/permissions.json
"""

import argparse
import json
import sys
from contextlib import suppress

from rsshost.runtime.errors import ScriptError
from rsshost.runtime.terminal import printable
from rsshost.tools import hook_protocol as protocol
from rsshost.tools.inputs import FAILURES, UsageError, describe_failure, named_hooks, read_object

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from rsshost.embed.hooks import Json
    from rsshost.embed.policy import Policy

BLOCK = 2  # After any other failing exit code, the agent goes ahead.


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("hooks", metavar="[NAME=]HOOK", nargs="+", help="an .rss file, which names the hook by default")
    parser.add_argument("--config", metavar="FILE", help="a JSON object with each hook's settings under its name")
    parser.add_argument("--state", metavar="DB", help="the sessions' state (~/.local/state/rsshost/hooks.db)")
    parser.add_argument(
        "--approve", action="store_true", help="let a call that the hooks allow skip the agent's prompt"
    )
    parser.add_argument("--no-ask", action="store_true", help="deny where a hook asks, for agents that ignore `ask`")

    def refuse(reason: str) -> "NoReturn":
        """A wrong call is a fault like any other, so its answer depends on the event."""
        parser.print_usage(sys.stderr)
        message = {}
        with suppress(UsageError):
            message = _read()
        sys.exit(_fail(message, f"error: {reason}"))

    parser.error = refuse  # type: ignore[method-assign,assignment]


def main(args: argparse.Namespace) -> int:
    message: Json = {}
    try:
        message = _read()
        _say(_answer(args, message))
    except FAILURES as error:
        return _fail(message, describe_failure(error)[1])
    except BaseException as error:  # Even a broken install, or an interrupt, must not let the call through.
        return _fail(message, f"error: {type(error).__name__}: {error}")
    return 0


def _read() -> "Json":
    if sys.stdin and sys.stdin.isatty():
        raise UsageError("no input: an agent runs this command, and gives it a JSON object on stdin")
    return read_object("-", "rss hook")


def _answer(args: argparse.Namespace, message: "Json") -> "Json":
    # Imported here, where a failure is caught.
    from rsshost.embed.hooks import Hooks
    from rsshost.tools.hook_states import default_path, saved_session

    if (name := protocol.field(message, "hook_event_name")) not in protocol.EVENTS:
        reason = f"no hook is asked at {name}, but only at {', '.join(protocol.EVENTS)}"
        if "tool_name" in message:  # It may be another agent's name for PreToolUse.
            raise UsageError(reason)
        print(printable(f"rss hook: {reason}"), file=sys.stderr)
        return {}
    event, can = protocol.EVENTS[name]
    session_id, fields = protocol.field(message, "session_id"), protocol.fields(message)
    fields["metadata"] = {"cwd": protocol.field(message, "cwd")} if "cwd" in message else {}
    paths = named_hooks(args.hooks)
    hooks = Hooks(paths, None if args.config is None else _config(args.config, paths), call=_call)
    with saved_session(default_path() if args.state is None else args.state, session_id) as saved:
        try:
            decision = hooks.step(saved, event, can - {"ask"} if args.no_ask else can, session_id=session_id, **fields)
            return protocol.answer(message, decision, args.approve)
        except ScriptError as error:
            if error.code != "policy_error":
                return protocol.halt(message, error.message)
            fault = error.message
    raise UsageError(fault)  # Only now, since what the other hooks have heard is to be kept.


def _config(path: str, hooks: dict[str, str]) -> "Json":
    """A hook whose settings are under a wrong name would run with none, and might allow everything."""
    config = read_object(path, "--config")
    if (strays := config.keys() - hooks.keys()) and (bare := hooks.keys() - config.keys()):
        raise UsageError(
            f"{path} has {min(strays)!r}, which names no hook, and nothing for {min(bare)!r}: "
            "put each hook's settings, or {}, under its name"
        )
    return config


def _call(name: str, policy: "Policy", context: "Json") -> "Any":
    """There is no run to add a hook's own events to, so they go to stderr."""
    decision = policy.run(context)
    if type(decision) is dict and decision.get("events"):
        print(f"rss hook: the events of {name}: {json.dumps(decision['events'], default=repr)}", file=sys.stderr)
    return decision


def _fail(message: "Json", fault: str) -> int:
    print(reason := printable(f"rss hook: {fault}"), file=sys.stderr)
    if message.get("hook_event_name") in protocol.PAST_EVENTS:
        with suppress(Exception):
            _say(protocol.halt(message, reason))
            return 0
    return BLOCK


def _say(answer: "Json") -> None:
    if answer:
        print(json.dumps(answer))
        sys.stdout.flush()  # Raises if the answer is lost, so that the exit code can deny.
