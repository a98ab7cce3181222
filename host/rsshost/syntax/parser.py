"""Source text to a tree. Whatever the input, the result is a tree and diagnostics."""

import codecs
from collections.abc import Iterator
from contextlib import suppress

from rsshost.runtime.source import Source, Span
from rsshost.runtime.stack import roomy
from rsshost.syntax import report, tree
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.syntax.driver import Driver
from rsshost.syntax.limits import MAX_SOURCE_SIZE, within_limits
from rsshost.syntax.scanner import has_cr_line_ends, hidden_line, lacks_a_quote, scan
from rsshost.syntax.sections import Section, sections_of

Sections = dict[str, Section]  # By their text.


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
def parse(source: Source, kept: Sections | None = None) -> tuple[tree.File, list[Diagnostic]]:
    """The tree is within the limits, and keeps the rules stated in tree.py, even where there are diagnostics.

    `kept` carries sections from one parse of a file to the next, which takes the earlier tree apart to reuse them.
    """
    if len(source.text) > MAX_SOURCE_SIZE:
        return tree.File(Span(source, 0, 0), [], [], damaged=True), [_too_large(source)]
    if has_cr_line_ends(source.text) and (hidden := hidden_line(scan(source)[1])):
        message = "the file's lines end in CR alone, which does not end a `//` comment, so the comment above hides this"
        mistake = Diagnostic("cr-line-ends", message, hidden, "save the file with LF or CRLF line ends")
        return tree.File(Span(source, 0, 0), [], [], damaged=True), [mistake]
    file = tree.File(Span(source, 0, len(source.text)), [], [])
    with report.collecting() as reported:
        for section in _sections(source, {} if kept is None else kept):
            file.statements += section.statements
            file.comments += section.comments
            if reported.is_abandoned:
                break
    file.damaged = reported.damaged
    file.skipped_words = None if reported.skipped_words is None else frozenset(reported.skipped_words)
    return file, reported.diagnostics()


def _sections(source: Source, kept: Sections) -> Iterator[Section]:
    """Those with errors are parsed together with the next that has none, since that shows what they lack."""
    earlier = kept.copy()
    kept.clear()
    faulty = None
    for place in sections_of(source):
        if section := earlier.pop(text := place.text, None):
            section.move_to(place)
        if section := section or _without_errors(place):
            kept[text] = section
            yield _recovered(faulty.to(place)) if faulty else section
        faulty = None if section else (faulty or place).to(place)
    if faulty:
        yield _recovered(faulty)


def _without_errors(place: Span) -> Section | None:
    tokens, comments = scan(place.source, place)
    with report.collecting() as reported, suppress(report.GiveUp):
        if (driver := Driver()).feed(tokens):
            section = Section(place, within_limits(driver.values[0]), comments)
            return None if reported.diagnostics() else section
    return None


def _recovered(place: Span) -> Section:
    from rsshost.syntax.recovery import Recovery  # Few files need it, and it is slow to import.

    tokens, comments = scan(place.source, place)
    if lacks_a_quote(tokens):
        tokens, comments = scan(place.source, place, single_line_strings=True)
    return Section(place, within_limits(Recovery(tokens).run()), comments)


def _too_large(source: Source) -> Diagnostic:
    message = f"the file is larger than {MAX_SOURCE_SIZE >> 20} MiB"
    return Diagnostic("source-too-large", message, Span(source, 0, 0), "split it into modules")
