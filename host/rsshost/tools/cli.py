"""The `rss` command: picks a command module, and turns its failures into messages and exit codes."""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from rsshost.tools.inputs import FAILURES, describe_failure, without_urls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

COMMANDS = {
    "init": "copy the shipped policies and starter cases into a folder",
    "run": "run a policy on a context",
    "check": "report errors and warnings, without running anything",
    "fmt": "rewrite policies in the one style",
    "vendor": "copy the standard library beside the files that use it, for the Rust VM",
    "repl": "try RSS a line at a time",
    "lsp": "serve an editor: diagnostics, hover, completion",
    "test": "compare a policy's decisions with its cases, and measure coverage",
    "explain": "show why a policy makes a decision",
    "diff": "compare two versions of a policy, on cases or on every context",
    "explore": "find contexts for the branches that the cases miss, and contexts that fail",
    "mutate": "list the small changes to a policy that its cases would not notice",
    "prove": "check that a policy keeps some rules on every context",
    "schema": "print a JSON Schema of a policy's context",
    "dump": "show the Python that a policy compiles to, or any stage on the way",
    "storage": "send commands to a database, or show a session",
    "agent": "drive a session over stdio, for runners in other languages",
    "hook": "put hooks in force in a coding agent, such as Claude Code",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> "NoReturn":
        super().error(without_urls(message))


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # The process is ours. By default the collector would go over a growing tree again and again.
        gc.set_threshold(200_000)
        argv = sys.argv[1:]
    parser = _Parser(prog="rss", description="Run and develop agent policies written in RSS.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = commands.add_parser(name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter)
        if name in argv[:1]:
            command = import_module(f"rsshost.tools.commands.{name}")
            subparser.description = command.__doc__
            command.configure(subparser)
    args, left_over = parser.parse_known_args(argv)
    if left_over:  # An option stands between the paths. Only then, since this way of parsing mistakes `--`.
        args = commands.choices[args.command].parse_intermixed_args(argv[1:], argparse.Namespace(command=args.command))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        status: int = command.main(args)
        print(end="", flush=True)  # Unlike `sys.stdout.flush`, this bears a closed stdout.
    except BrokenPipeError:
        # Python flushes stdout again on exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except FAILURES as error:
        status, message = describe_failure(error)
        print(message, file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    return status
