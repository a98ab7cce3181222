"""Finding and reading case files. docs/testing.md describes their forms."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from attrs import define, evolve, frozen

from rsshost.tools.cases.layout import members, skip_gap
from rsshost.tools.cases.recognising import HEADER_KEYS, holds_cases, is_header, meant
from rsshost.tools.files import find_files
from rsshost.tools.inputs import JSON_SUFFIXES, Document, UsageError, read_documents
from rsshost.tools.style import brief, cut, paint

_CASE_KEYS = frozenset({"name", "note", "policy", "context", "decision", "error"})
_EXPECTATIONS = ("decision", "error")


@frozen
class Header:
    """What the cases of a file or a table share."""

    file: str
    in_folder: bool  # The file was found by a search, and not named by the user.
    policy: str | None = None
    base: dict[str, Any] | None = None


@define
class Case:
    written: dict[str, Any]  # The case as it stands in its file.
    context: Any
    header: Header
    line: int
    column: int  # Of its opening brace, from 0.

    @property
    def name(self) -> str:
        return str(self.written.get("name", f"line {self.line}"))

    @property
    def where(self) -> str:
        return f"{self.header.file}:{self.line}"

    def title(self) -> str:
        if "name" not in self.written:
            return paint(self.where, "bold")
        return f"{paint(cut(self.name, 200), 'bold')} {paint(f'({self.where})', 'dim')}"

    @property
    def policy(self) -> str | None:
        """The path of the policy that it names."""
        named = self.written.get("policy", self.header.policy)
        return None if named is None else os.path.join(os.path.dirname(self.header.file), named.replace("\\", "/"))


def read_cases(paths: list[str]) -> Iterator[Case]:
    """A path without cases is a mistake, which the cases of the other paths must not hide."""
    files = set()
    for header, document in read_case_documents(paths):
        for case in cases_in(header, document):
            files.add(header.file)
            yield case
    read = set(map(os.path.realpath, files))
    for path in paths if files and paths[1:] else ():
        if path != "-" and read.isdisjoint(os.path.realpath(file) for file, _ in find_case_files([path])):
            raise UsageError(paint(f"there are no cases in {path}"))


def find_case_files(paths: Iterable[str]) -> Iterator[tuple[str, bool]]:
    return find_files(paths, JSON_SUFFIXES, follow_links=True)


def read_case_documents(paths: Iterable[str]) -> Iterator[tuple[Header, Document]]:
    """Streams the documents after each file's header, most of them not yet parsed."""
    for path, in_folder in find_case_files(paths):
        yield from open_case_file(path, in_folder) or ()


def open_case_file(path: str, in_folder: bool) -> Iterator[tuple[Header, Document]] | None:
    """None for a file that was found in a folder and is other JSON."""
    documents = read_documents(path, lazily=True)
    start = [next(documents)]
    header = Header(start[0].file, in_folder)
    if in_folder and not holds_cases(start[0].value):
        second = None
        with suppress(UsageError):
            start += islice(documents, 1)
            second = start[-1].parsed()
        if not holds_cases(None, second):
            return None
    return _under_header(header, chain(start, documents))


def _under_header(header: Header, documents: Iterator[Document]) -> Iterator[tuple[Header, Document]]:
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
        yield _case(value, header, line, start, bare_contexts)
        return
    counted_to = line_start = 0
    for item, member in zip(value, members(text, start), strict=True):
        line += text.count("\n", counted_to, member.start)
        line_start = text.rfind("\n", counted_to, member.start) + 1 or line_start
        counted_to = member.start
        yield _case(item, header, line, member.start - line_start, bare_contexts)


def _case(written: Any, header: Header, line: int, column: int, bare_contexts: bool) -> Case:
    if bare_contexts and type(written) is dict and written.keys().isdisjoint(("context", "decision")):
        written = written if is_header(written) else {"context": written}
    if cause := _mistake(written, header):
        raise UsageError(f"{header.file}:{line}: {cause}")
    context = written.get("context", {})
    return Case(written, context if header.base is None else _merged(header.base, context), header, line, column)


def _mistake(written: Any, header: Header) -> str | None:
    if type(written) is not dict:
        return f'a case is an object with a "context", not {brief(written, 40)}'
    if "context" not in written and is_header(written):
        return 'a line with only "policy" or "base" must be the first of its file'
    expects = [key for key in _EXPECTATIONS if key in written]
    for key in sorted(written.keys() - _CASE_KEYS):
        if key == "cases":
            return 'a case cannot hold "cases"; give them a table of their own'
        # Left alone, such a slip would test something else, or `--update` would record whatever the policy gives.
        known = meant(key, ("policy", "context", *(() if expects else _EXPECTATIONS)))
        if known and known not in written:
            return f'{brief(key, 40)} is not a key of a case; did you mean "{known}"?'
        if header.base is not None:
            return f'{brief(key, 40)} is not a key of a case; overrides of the base go in "context"'
    if "context" not in written and header.base is None:
        keys = brief(list(written), 60)
        return f'a case needs a "context", and a table needs "cases", but this has only the keys {keys}'
    for key in "policy", "error":
        if type(written.get(key, "")) is not str:
            return f'"{key}" must be a string, not {brief(written[key], 40)}'
    return f'a case expects "{expects[0]}" or "{expects[1]}", not both' if expects[1:] else None


def _merged(base: Any, override: Any) -> Any:
    """JSON Merge Patch: objects merge, null removes a key, and anything else replaces."""
    if type(override) is not dict:
        return override
    merged = dict(base) if type(base) is dict else {}
    for key, value in override.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value)
    return merged


def _extended(header: Header, written: dict[str, Any], where: str) -> Header:
    if unknown := written.keys() - HEADER_KEYS - {"cases", "name"}:
        raise UsageError(f'{where}: a table has "policy", "base", "cases" and "note", not {brief(min(unknown), 40)}')
    for key, kind, wanted in ("policy", str, "a string"), ("base", dict, "an object"):
        if key in written:
            if type(written[key]) is not kind:
                raise UsageError(f'{where}: "{key}" must be {wanted}, not {brief(written[key], 40)}')
            header = evolve(header, **{key: written[key]})
    return header
