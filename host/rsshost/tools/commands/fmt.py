"""Rewrite RSS files in the one style. Comments, single blank lines and line ends are kept.

A folder stands for every .rss file below it, and - for stdin and stdout. A file with a syntax error is left as it is.

examples:
  rss fmt rss/
  rss fmt --check rss/agent/main.rss
"""

import argparse
import codecs
import sys

from rsshost.runtime.errors import CompileError
from rsshost.runtime.source import read_file
from rsshost.syntax.formatter import format_source
from rsshost.syntax.limits import MAX_SOURCE_SIZE
from rsshost.syntax.parser import decode
from rsshost.tools.files import find_sources, replace_file
from rsshost.tools.style import counted, paint, say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", metavar="PATH", nargs="+", help="a file, a folder or -")
    parser.add_argument("--check", action="store_true", help="write nothing; exit with 1 if a file would change")


def main(args: argparse.Namespace) -> int:
    if args.paths == ["-"]:
        data = sys.stdin.buffer.read(MAX_SOURCE_SIZE + 1) if sys.stdin else b""
        formatted = _formatted("<stdin>", data)
        if not args.check:
            sys.stdout.buffer.write(formatted)
        return int(args.check and formatted != data)

    paths = find_sources(args.paths)
    status = changed = failed = 0
    for path in paths:
        try:
            data = read_file(path)
            if (formatted := _formatted(path, data)) != data:
                if not args.check:
                    replace_file(path, formatted)
                say(paint(f"{'would format' if args.check else 'formatted'} {path}"))
                changed += 1
        except CompileError as error:
            print(error, end="\n\n", file=sys.stderr)
            status, failed = max(status, 1), failed + 1
        except OSError as error:
            print(paint(f"error: {path}: {error.strerror or error}"), file=sys.stderr)
            status, failed = 2, failed + 1
    summary = f"{counted(len(paths), 'file')}: {changed} {'to format' if args.check else 'formatted'}"
    say(summary + f", {failed} left alone because of errors" * bool(failed))
    return max(status, int(args.check and changed > 0))


def _formatted(path: str, data: bytes) -> bytes:
    source, undecodable = decode(path, data)
    if undecodable:
        raise CompileError(undecodable)
    formatted = codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8) + format_source(source).encode()
    if len(formatted) > MAX_SOURCE_SIZE:
        raise OSError("once formatted, it would be too large to load; split it into modules")
    return formatted
