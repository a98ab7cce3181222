"""Finding and reading case files. docs/testing.md describes their forms."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from attrs import evolve

from rsshost.tools.cases import logs
from rsshost.tools.cases.case import CASE_KEYS, Case, Header, Session, mistake_in_functions
from rsshost.tools.cases.layout import members, skip_gap
from rsshost.tools.cases.recognising import HEADER_KEYS, holds_cases, is_header
from rsshost.tools.files import find_files
from rsshost.tools.inputs import (
    JSON_SUFFIXES,
    Document,
    UsageError,
    documents_in,
    merged,
    name_of,
    read_lines,
    read_object,
)
from rsshost.tools.style import brief, paint

Documents = Iterator[tuple[Header, Document]]


def read_cases(
    paths: list[str], on_base: Callable[[str], object] | None = None, *, bare_contexts: bool = False
) -> Iterator[Case]:
    """A path without cases is a mistake, which the cases of the other paths must not hide.

    `on_base` gets the path of each base file, before it is read.
    """
    files = set()
    for header, document in read_case_documents(paths, on_base):
        for case in cases_in(header, document, bare_contexts=bare_contexts):
            files.add(header.file)
            yield case
    read = set(map(os.path.realpath, files))
    for path in paths if files and paths[1:] else ():
        if path != "-" and read.isdisjoint(os.path.realpath(file) for file, _ in find_case_files([path])):
            raise UsageError(paint(f"there are no cases in {path}"))


def find_case_files(paths: Iterable[str]) -> Iterator[tuple[str, bool]]:
    return find_files(paths, JSON_SUFFIXES, follow_links=True)


def read_case_documents(paths: Iterable[str], on_base: Callable[[str], object] | None = None) -> Documents:
    """Streams the documents after each file's header, most of them not yet parsed."""
    for path, in_folder in find_case_files(paths):
        yield from open_case_file(path, Header(name_of(path), in_folder, on_base=on_base)) or ()


def open_case_file(path: str, header: Header) -> Documents | None:
    """None for a file that was found in a folder and is other JSON."""
    lines = read_lines(path)
    first_lines = list(islice(lines, 2))
    lines = chain(first_lines, lines)
    if logs.is_log(first_lines):
        header = evolve(header, is_log=True)
        return ((header, document) for document in logs.log_documents(lines, header.file))
    documents = documents_in(lines, header.file, lazily=True)
    start = [next(documents)]
    if header.in_folder and not holds_cases(start[0].value):
        second = None
        with suppress(UsageError):
            start += islice(documents, 1)
            second = start[-1].parsed()
        if not holds_cases(None, second):
            return None
    return _under_header(header, chain(start, documents))


def _under_header(header: Header, documents: Iterator[Document]) -> Documents:
    first: Document | None = next(documents)
    if first and is_header(first.value):
        header, first = _extended(header, first.value, first.where), next(documents, None)
    if not first:
        raise UsageError(f"{header.file}: the file has a header, but no cases")
    for document in chain([first], documents):
        yield header, document


def cases_in(header: Header, document: Document, *, bare_contexts: bool = False) -> Iterator[Case]:
    value, text, line = document.parsed(), document.text, document.line
    start = skip_gap(text, 0)
    if type(value) is dict and "cases" in value:
        header = _extended(header, value, document.where)
        start = next(member.start for member in members(text, start) if member.key == "cases")
        value = value["cases"]
        if type(value) is not list:
            raise UsageError(f'{document.where}: "cases" must be an array, not {brief(value, 40)}')
        if not value:
            raise UsageError(f"{document.where}: the table has no cases")
    if type(value) is not list:
        yield from _cases(value, header, _Place(text, start, line, start), bare_contexts)
        return
    for item, place in zip(value, _places(_Place(text, 0, line, 0), start), strict=True):
        yield from _cases(item, header, place, bare_contexts)


class _Place(NamedTuple):
    text: str
    offset: int
    line: int
    column: int


def _places(known: _Place, opening: int) -> Iterator[_Place]:
    """Of the items of an array that opens at or after a known place."""
    text, counted_to, line, column = known
    line_start = counted_to - column
    for member in members(text, opening):
        line += text.count("\n", counted_to, member.start)
        line_start = text.rfind("\n", counted_to, member.start) + 1 or line_start
        counted_to = member.start
        yield _Place(text, member.start, line, member.start - line_start)


def _cases(written: Any, header: Header, place: _Place, bare_contexts: bool) -> list[Case]:
    """One case, or the steps of a session."""
    if type(written) is not dict or type(written.get("session")) is not list or "context" in written:
        return [_case(written, header, place.line, place.column, bare_contexts)]
    where, steps = f"{header.file}:{place.line}", written["session"]
    if not steps:
        raise UsageError(f"{where}: the session has no steps")
    own = _extended(header, {key: value for key, value in written.items() if key != "session"}, where)
    header = evolve(own, base=merged(header.base or {}, own.base or {}) if own.base is not None else None)
    session = Session(str(written.get("name", f"line {place.line}")))
    opening = next(member.start for member in members(place.text, place.offset) if member.key == "session")
    for index, (step, at) in enumerate(zip(steps, _places(place, opening), strict=True)):
        case = evolve(_case(step, header, at.line, at.column, bare_contexts), session=session, step=index)
        if case.function != "run" or type(case.context) is not dict:
            raise UsageError(f'{case.where}: a step of a session needs a "context" that is an object')
        session.steps.append(case)
    return session.steps


def _case(written: Any, header: Header, line: int, column: int, bare_contexts: bool) -> Case:
    if bare_contexts and type(written) is dict and _is_bare_context(written, header):
        written = {"context": written}
    return Case.of(written, header, line, column)


def _is_bare_context(value: dict[str, Any], header: Header) -> bool:
    if "context" in value or "decision" in value or is_header(value):
        return False
    has_an_input = header.base is not None or type(value.get("call")) is str
    return not (has_an_input and value.keys() <= CASE_KEYS)


def _extended(header: Header, written: dict[str, Any], where: str) -> Header:
    def refuse(cause: str) -> UsageError:
        return UsageError(f"{where}: {cause}")

    if unknown := written.keys() - HEADER_KEYS - {"cases", "name"}:
        raise refuse(f'a table has "policy", "base", "functions", "cases" and "note", not {brief(min(unknown), 40)}')
    if type(written.get("policy", "")) is not str:
        raise refuse(f'"policy" must be a string, not {brief(written["policy"], 40)}')
    if cause := mistake_in_functions(written):
        raise refuse(cause)
    base = written.get("base", header.base)
    if type(base) is str:
        path = header.beside(base)
        if header.on_base:
            header.on_base(path)
        try:
            base = read_object(os.path.abspath(path) if path == "-" else path, '"base"')
        except UsageError as error:
            raise refuse(str(error)) from None
    elif "base" in written and type(base) is not dict:
        raise refuse(f'"base" must be an object or the path of a JSON file, not {brief(base, 40)}')
    functions = header.functions | written.get("functions", {})
    return evolve(header, policy=written.get("policy", header.policy), base=base, functions=functions)
