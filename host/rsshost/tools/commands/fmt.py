"""Rewrite RSS files in the one style. Comments, single blank lines and line ends are kept.

A folder stands for every .rss file below it, and - for stdin and stdout. A file with a syntax error is left as it is.

examples:
  rss fmt rss/
  rss fmt --check rss/agent/main.rss
  rss fmt --diff rss/
"""

import argparse
import codecs
import os
import sys
from contextlib import redirect_stdout
from difflib import diff_bytes, unified_diff
from functools import partial
from io import BytesIO
from itertools import zip_longest

from rsshost.runtime.source import read_file
from rsshost.syntax.errors import CompileError
from rsshost.syntax.formatter import format_source
from rsshost.syntax.limits import MAX_SOURCE_SIZE
from rsshost.syntax.parser import decode
from rsshost.tools import github
from rsshost.tools.files import find_sources, replace_file
from rsshost.tools.style import counted, paint, say

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a file, a folder or -")
    parser.add_argument("--check", action="store_true", help="write nothing; exit with 1 if a file would change")
    parser.add_argument("--diff", action="store_true", help="like --check, and print the changes as a patch")


def main(args: argparse.Namespace) -> int:
    args.check |= args.diff
    if args.paths == ["-"]:
        data = sys.stdin.buffer.read(MAX_SOURCE_SIZE + 1) if sys.stdin else b""
        formatted = _formatted("<stdin>", data)
        if args.diff:
            _show_patch("<stdin>", data, formatted)
        elif not args.check:
            sys.stdout.buffer.write(formatted)
        return int(args.check and formatted != data)

    return _format_files(find_sources(args.paths), args.check, args.diff)


def _format_files(paths: list[str], check: bool, diff: bool) -> int:
    talk = partial(redirect_stdout, sys.stderr if diff else sys.stdout)  # A patch must be alone on stdout.
    status = changed = failed = 0
    for path in paths:
        try:
            data = read_file(path)
            if (formatted := _formatted(path, data)) != data:
                if diff:
                    _show_patch(path, data, formatted)
                if not check:
                    replace_file(path, formatted)
                with talk():
                    say(paint(f"{'would format' if check else 'formatted'} {path}"))
                    if check:
                        pairs = zip_longest(data.splitlines(True), formatted.splitlines(True))
                        line = next(number for number, (old, new) in enumerate(pairs, 1) if old != new)
                        github.annotate("error", "not formatted", "`rss fmt` would change this file", path, line)
                changed += 1
        except CompileError as error:
            print(error, end="\n\n", file=sys.stderr)
            with talk():
                github.annotate_error(error)
            status, failed = max(status, 1), failed + 1
        except OSError as error:
            print(paint(f"error: {path}: {error.strerror or error}"), file=sys.stderr)
            status, failed = 2, failed + 1
    summary = f"{counted(len(paths), 'file')}: {changed} {'to format' if check else 'formatted'}"
    with talk():
        say(summary + f", {failed} left alone because of errors" * bool(failed))
    return max(status, int(check and changed > 0))


def _show_patch(path: str, old: bytes, new: bytes) -> None:
    """Byte for byte, for `patch -p0`; in a terminal, in colour and with control characters spelt out."""
    name = os.fsencode(path) + b"\t" * (" " in path)  # A tab ends a name that has a space.
    lines = diff_bytes(unified_diff, BytesIO(old).readlines(), BytesIO(new).readlines(), name, name)
    patch = b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
    if sys.stdout.isatty():
        shown = patch.decode(errors="replace").replace("\r\n", "\n").split("\n")
        say(*(paint(line, _COLOURS.get(line[:1], "")) for line in shown))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(patch)


def _formatted(path: str, data: bytes) -> bytes:
    source, undecodable = decode(path, data)
    if undecodable:
        raise CompileError(undecodable)
    formatted = codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8) + format_source(source).encode()
    if len(formatted) > MAX_SOURCE_SIZE:
        raise OSError("once formatted, it would be too large to load; split it into modules")
    return formatted
