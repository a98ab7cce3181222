"""Source text to a tree. Whatever the input, the result is a tree and diagnostics."""

import codecs
from collections.abc import Callable

from lark import UnexpectedToken

from rsshost.runtime.source import Source, Span
from rsshost.runtime.stack import roomy
from rsshost.syntax import report, tables, tree
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.syntax.limits import MAX_SOURCE_SIZE, check_stack, within_limits
from rsshost.syntax.recovery import Recovery
from rsshost.syntax.scanner import has_cr_line_ends, hidden_line, lacks_a_quote, scan
from rsshost.syntax.tokens import Token

_TOKENS_PER_CHECK = 1000


def decode(path: str, data: bytes) -> tuple[Source, list[Diagnostic]]:
    """The text of a file, without a byte order mark. After a diagnostic, the text is not worth parsing."""
    empty = Span(Source(path, ""), 0, 0)
    if len(data) > MAX_SOURCE_SIZE:
        return empty.source, [_too_large(empty.source)]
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


@roomy
def parse(source: Source) -> tuple[tree.File, list[Diagnostic]]:
    """The tree is within the limits, and keeps the rules stated in tree.py, even where there are diagnostics."""
    if len(source.text) > MAX_SOURCE_SIZE:
        return tree.File(Span(source, 0, 0), [], [], damaged=True), [_too_large(source)]
    tokens, comments = scan(source)
    if has_cr_line_ends(source.text) and (hidden := hidden_line(comments)):
        message = "the file's lines end in CR alone, which does not end a `//` comment, so the comment above hides this"
        mistake = Diagnostic("cr-line-ends", message, hidden, "save the file with LF or CRLF line ends")
        return tree.File(Span(source, 0, 0), [], [], damaged=True), [mistake]
    try:
        return _attempt(source, comments, lambda: _feed(tokens))
    except (UnexpectedToken, report.GiveUp):
        pass
    if lacks_a_quote(tokens):
        tokens, comments = scan(source, single_line_strings=True)
    return _attempt(source, comments, Recovery(tokens).run)


def _feed(tokens: list[Token]) -> list[tree.Statement]:
    state = tables.start()
    feed, last = state.feed_token, len(tokens) - 1
    for start in range(0, last, _TOKENS_PER_CHECK):
        check_stack(len(state.state_stack), tokens[start].span)
        for token in tokens[start : min(start + _TOKENS_PER_CHECK, last)]:
            feed(token)
    statements: list[tree.Statement] = feed(tokens[-1], True)
    return statements


def _attempt(
    source: Source, comments: list[Span], run: Callable[[], list[tree.Statement]]
) -> tuple[tree.File, list[Diagnostic]]:
    reported = report.Report()
    outer = report.current.set(reported)
    try:
        statements = within_limits(run())
    finally:
        report.current.reset(outer)
    skipped = None if reported.skipped_words is None else frozenset(reported.skipped_words)
    file = tree.File(Span(source, 0, len(source.text)), statements, comments, reported.damaged, skipped)
    return file, reported.diagnostics()


def _too_large(source: Source) -> Diagnostic:
    message = f"the file is larger than {MAX_SOURCE_SIZE >> 20} MiB"
    return Diagnostic("source-too-large", message, Span(source, 0, 0), "split it into modules")
