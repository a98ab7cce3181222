"""Source text to a tree. Whatever the input, the result is a tree and diagnostics."""

import codecs

from lark import UnexpectedToken

from rsshost.runtime.source import Source, Span
from rsshost.syntax import report, tables, tree
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.syntax.scanner import scan

MAX_SOURCE_SIZE = 2 * 1024 * 1024


def decode(path: str, data: bytes) -> tuple[Source, list[Diagnostic]]:
    """The text of a file, without a byte order mark. After a diagnostic, the text is not worth parsing."""
    empty = Span(Source(path, ""), 0, 0)
    if len(data) > MAX_SOURCE_SIZE:
        message = f"the file is larger than {MAX_SOURCE_SIZE >> 20} MiB"
        return empty.source, [Diagnostic("source-too-large", message, empty, "split it into modules")]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:2]:
        message = "the file is UTF-16 or UTF-32, and RSS source is UTF-8"
        return empty.source, [Diagnostic("invalid-encoding", message, empty, "save it as UTF-8")]
    try:
        return Source(path, data.decode("utf-8-sig")), []
    except UnicodeDecodeError as error:
        source = Source(path, data.decode("utf-8-sig", "replace"))
        at = len(error.object[: error.start].decode())
        message = f"the byte 0x{error.object[error.start]:02x} is not UTF-8"
        return source, [Diagnostic("invalid-encoding", message, Span(source, at, at + 1), "save the file as UTF-8")]


def parse(source: Source) -> tuple[tree.File, list[Diagnostic]]:
    findings = report.Report()
    outer = report.current.set(findings)
    try:
        tokens, comments = scan(source)
        state = tables.load().parse_interactive("").parser_state
        try:
            for token in tokens[:-1]:
                state.feed_token(token)
            token = tokens[-1]
            statements = state.feed_token(token, True)
        except UnexpectedToken:
            report.error("unexpected-token", f"unexpected `{token.text}`", token.span)
            statements, findings.damaged = [], True
    finally:
        report.current.reset(outer)
    diagnostics = sorted([*findings.diagnostics, *findings.doubts.values()], key=lambda found: found.span.start)
    return tree.File(Span(source, 0, len(source.text)), statements, comments, findings.damaged), diagnostics
