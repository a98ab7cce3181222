"""Report the errors and warnings of policies and of the files that they import, without running them.

A folder stands for every .rss file below it. The exit status is 1 if there is an error.

  rss check rss/
  rss check main.rss --function clock::now_ms --strict
  rss check main.rss --functions my_host:FUNCTIONS
  rss check rss/ --fix
  rss check rss/ --json
"""

import argparse
import json
import os
import sys
from collections.abc import Collection

from rsshost.checker.analyse import analyse
from rsshost.checker.fixing import fix
from rsshost.runtime import library
from rsshost.runtime.source import read_file
from rsshost.runtime.terminal import printable
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.tools import grants
from rsshost.tools.files import find_sources, replace_file
from rsshost.tools.github import annotate_diagnostic
from rsshost.tools.inputs import UsageError
from rsshost.tools.style import counted, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a policy, or a folder of them")
    parser.add_argument("--fix", action="store_true", help="first apply every fix that has one right answer")
    parser.add_argument("--json", action="store_true", help="print the diagnostics as a JSON array")
    parser.add_argument("--strict", action="store_true", help="also fail on warnings")
    grants.add_checking_options(parser, by_name=True)


def main(args: argparse.Namespace) -> int:
    paths, functions = find_sources(args.paths), grants.declared(args)
    try:
        fixes = sum(_fix(path, functions) for path in paths if args.fix)
        diagnostics, checked = _check(paths, functions)
    except OSError as error:
        raise UsageError(f"cannot read {printable(str(error.filename))}: {error.strerror}") from None
    errors = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
    if args.json:
        say(json.dumps([_as_data(diagnostic) for diagnostic in diagnostics], indent=2))
    else:
        for diagnostic in diagnostics:
            say(str(diagnostic), "")
            annotate_diagnostic(diagnostic)
        if fixes:
            say(f"applied {fixes} {'fix' if fixes == 1 else 'fixes'}")
        elif not args.fix and any(found.fix and found.fix.is_certain for found in diagnostics):
            say("`rss check --fix` cures those that have one right answer")
        say(f"{counted(checked, 'file')}: {counted(errors, 'error')}, {counted(len(diagnostics) - errors, 'warning')}")
    return 1 if errors or (args.strict and diagnostics) else 0


def _fix(path: str, functions: Collection[str]) -> int:
    """Also fixes the files that this one imports, whose faults are reported with its own."""
    changed, fixes = fix(path, functions, read_file)
    for name, data in changed.items():
        try:
            replace_file(name, data)
        except OSError as error:
            raise UsageError(f"cannot write {printable(name)}: {error.strerror}") from None
        print(printable(f"fixed {name}"), file=sys.stderr)
    return fixes


def _check(paths: list[str], functions: Collection[str]) -> tuple[list[Diagnostic], int]:
    """A file that another imports is judged as part of that one, whose calls may give its parameters their types."""
    by_root: dict[str, list[Diagnostic]] = {}
    checked: set[str] = set()
    for path in paths:
        if os.path.realpath(path) not in checked:
            program = analyse(path, functions=functions)
            for module in program.modules:
                if module is program.modules[-1] or not library.is_bundled(module.source.path):
                    checked.add(os.path.realpath(module.source.path))
                    by_root.pop(os.path.realpath(module.source.path), None)
            by_root[os.path.realpath(path)] = program.diagnostics
    distinct = {
        (os.path.realpath(found.span.path), found.span.start, found.span.end, found.code): found
        for diagnostics in by_root.values()
        for found in diagnostics
    }
    return [distinct[key] for key in sorted(distinct)], len(checked)


def _as_data(diagnostic: Diagnostic) -> dict[str, object]:
    span = diagnostic.span
    end_line, end_column = span.source.position(span.end)
    return {
        "path": span.path,
        "line": span.line,
        "column": span.column,
        "end_line": end_line,
        "end_column": end_column,
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        "message": diagnostic.message,
        "help": diagnostic.help,
    }
