"""The options that tell a command which only checks a policy what host functions it will be given."""

import argparse
import sys
from contextlib import redirect_stdout

from rsshost.tools import grants


def add_function_options(parser: argparse.ArgumentParser) -> None:
    help = "a host function that the embedder will supply; may be repeated"
    parser.add_argument("--function", metavar="NAME", action="append", default=[], help=help)
    add_modules_option(parser)


def add_modules_option(parser: argparse.ArgumentParser) -> None:
    help = "a dict of host functions, in a Python module or .py file, whose annotations are read; may be repeated"
    parser.add_argument("--functions", metavar="MODULE:NAME", action="append", default=[], help=help)


def named_functions(args: argparse.Namespace) -> dict[str, object]:
    """With None for those that are only named."""
    return dict.fromkeys(args.function) | functions_in(args.functions)


def functions_in(specs: list[str]) -> dict[str, object]:
    with redirect_stdout(sys.stderr):  # What a module prints must not get into JSON, or an editor's protocol.
        return {name: code for spec in specs for name, code in grants.functions(spec).items()}
