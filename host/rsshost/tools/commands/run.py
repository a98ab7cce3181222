"""Run a policy's `run` function on a context, and print its decision as JSON.

The context is one JSON object, or one on each line, which gives a decision on each line.
With --keep-going, each line gets one line back, which is {"error": {"code", "message"}} if there is no decision.

examples:
  rss run rss/agent/main.rss fixtures/agent/loop_context.json
  echo '{"phase": "start"}' | rss run rss/agent/main.rss
  rss run permissions.rss call.json --base rules.json --functions my_host:FUNCTIONS
"""

import argparse
import json
import sys

from rsshost.embed.loading import load
from rsshost.embed.policy import Policy
from rsshost.runtime.builtins.json import encode
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import new_meter
from rsshost.runtime.terminal import printable
from rsshost.tools import grants
from rsshost.tools.inputs import (
    UNPARSED,
    Document,
    UsageError,
    merged,
    name_of,
    policy_path,
    read_documents,
    read_object,
)

JSON_KINDS = {list: "an array", str: "a string", bool: "a bool", type(None): "null"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", type=policy_path, help="the .rss file")
    parser.add_argument("context", metavar="CONTEXT", nargs="?", help="a JSON or JSON Lines file (default: stdin)")
    parser.add_argument("--base", metavar="FILE", help="a JSON object, such as rules, that each context overrides")
    parser.add_argument("--keep-going", action="store_true", help="answer every line, and a bad one with an error")
    grants.add_options(parser)


def main(args: argparse.Namespace) -> int:
    if args.context is None and sys.stdin and sys.stdin.isatty():
        raise UsageError("no context: name a JSON file, pipe one in, or give - to type one")
    base = read_object(args.base, "--base") if args.base else None
    with grants.granted(args) as options:
        return (_keep_going if args.keep_going else _run)(load(args.policy, **options), args.context or "-", base)


def _run(policy: Policy, path: str, base: object) -> int:
    for context in read_documents(path):
        try:
            decision = _decide(policy, context, base)
            text = _as_json(policy, decision)
        except ScriptError as error:
            print(error, printable(f"  on the context at {context.where}"), sep="\n", file=sys.stderr)
            return 1
        if sys.stdout.isatty():
            text = printable(json.dumps(decision, ensure_ascii=False, indent=2))
        print(text, flush=True)
    return 0


def _keep_going(policy: Policy, path: str, base: object) -> int:
    """Lines are split as bytes, so that nothing in one can put the answers out of step."""
    status, name = 0, name_of(path)
    with open(0 if path == "-" else path, "rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                context = Document(UNPARSED, line.decode("utf-8-sig"), name, number)
                text = _as_json(policy, _decide(policy, context, base))
            except UnicodeDecodeError as error:
                status, text = 1, _error("invalid_context", f"{name}:{number}: not UTF-8 text ({error.reason})")
            except UsageError as error:
                status, text = 1, _error("invalid_context", str(error))
            except ScriptError as error:
                print(error, printable(f"  on the context at {name}:{number}"), sep="\n", file=sys.stderr)
                status, text = 1, _error(error.code, error.message)
            print(text, flush=True)
    return status


def _error(code: str, message: str) -> str:
    return json.dumps({"error": {"code": code, "message": message}}, separators=(",", ":"))


def _decide(policy: Policy, context: Document, base: object) -> object:
    if type(value := context.parsed()) is not dict:
        found = JSON_KINDS.get(type(value), "a number")
        raise UsageError(f"{context.where}: a context must be a JSON object, but this is {found}")
    return policy.run(value if base is None else merged(base, value))


def _as_json(policy: Policy, decision: object) -> str:
    """By the script's own encoder, which keeps to the limits and refuses what JSON cannot hold."""
    try:
        return encode(new_meter(policy.limits), decision)
    except ScriptError as error:
        raise ScriptError(error.code, f"the decision of {policy.path} cannot be printed: {error.message}") from None
