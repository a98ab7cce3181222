"""Finding and reading case files. docs/testing.md describes their forms."""

import os
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import lru_cache
from itertools import chain
from typing import Any

from attrs import define, evolve, frozen

from rsshost.tools.cases.layout import members, skip_gap
from rsshost.tools.files import find_files
from rsshost.tools.inputs import JSON_SUFFIXES, Document, UsageError, read_documents
from rsshost.tools.style import brief, cut, paint

_HEADER_KEYS = {"policy", "base", "note"}
_CASE_KEYS = {"context", "decision", "cases"}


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


def read_cases(paths: Iterable[str]) -> Iterator[Case]:
    for header, document in read_case_documents(paths):
        yield from cases_in(header, document)


def read_case_documents(paths: Iterable[str]) -> Iterator[tuple[Header, Document]]:
    """Streams the documents after each file's header, most of them not yet parsed."""
    for path, in_folder in find_files(paths, JSON_SUFFIXES):
        documents = read_documents(path, lazily=True)
        first = next(documents)
        header = Header(first.file, in_folder)
        if _is_header(first.value):
            header = _extended(header, first.value, first.where)
        elif not in_folder or holds_cases(first.value):
            documents = chain([first], documents)
        else:
            continue
        for document in documents:
            yield header, document


def holds_cases(first_document: Any) -> bool:
    """Tells a case file from the other JSON in a folder."""
    first = first_document[0] if type(first_document) is list and first_document else first_document
    return _is_header(first) or (type(first) is dict and not _CASE_KEYS.isdisjoint(first))


def cases_in(header: Header, document: Document, *, bare_contexts: bool = False) -> Iterator[Case]:
    value, text, line = document.parsed(), document.text, document.line
    start = skip_gap(text, 0)
    if type(value) is dict and "cases" in value:
        header = _extended(header, value, document.where)
        start = next(member.start for member in members(text, start) if member.key == "cases")
        value = value["cases"]
        if type(value) is not list:
            raise UsageError(f'{document.where}: "cases" must be an array, not {brief(value, 40)}')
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
    def fault(cause: str) -> UsageError:
        return UsageError(f"{header.file}:{line}: {cause}")

    if type(written) is not dict:
        raise fault(f'a case is an object with a "context", not {brief(written, 40)}')
    if "context" not in written:
        if _is_header(written):
            raise fault('a line with only "policy" or "base" must be the first of its file')
        if bare_contexts and "decision" not in written:
            written = {"context": written}
        elif header.base is None:
            raise fault(f'a case needs a "context", but this has only the keys {brief(list(written), 60)}')
    if header.base is not None and (unknown := written.keys() - {"name", "note", "policy", "error"} - _CASE_KEYS):
        # Left alone, a misplaced override would test the base instead, and say nothing.
        raise fault(f'{brief(min(unknown), 40)} is not a key of a case; overrides of the base go in "context"')
    if "decision" not in written and "error" not in written:
        for key in written:
            # Left alone, `--update` would record whatever the policy gives, in place of what was meant.
            if meant := _misspelt_expectation(key):
                raise fault(f'{brief(key, 40)} is not a key of a case; did you mean "{meant[0]}"?')
    for key in "policy", "error":
        if type(written.get(key, "")) is not str:
            raise fault(f'"{key}" must be a string, not {brief(written[key], 40)}')
    if "error" in written and "decision" in written:
        raise fault('a case expects a "decision" or an "error", not both')
    context = written.get("context", {})
    return Case(written, context if header.base is None else _merged(header.base, context), header, line, column)


@lru_cache(maxsize=256)
def _misspelt_expectation(key: str) -> list[str]:
    return get_close_matches(key[:40].lower(), ("decision", "error"), 1, 0.85)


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


def _is_header(value: Any) -> bool:
    return type(value) is dict and value.keys() <= _HEADER_KEYS and ("policy" in value or "base" in value)


def _extended(header: Header, written: dict[str, Any], where: str) -> Header:
    if unknown := written.keys() - _HEADER_KEYS - {"cases", "name"}:
        raise UsageError(f'{where}: a table has "policy", "base", "cases" and "note", not {brief(min(unknown), 40)}')
    for key, kind, wanted in ("policy", str, "a string"), ("base", dict, "an object"):
        if key in written:
            if type(written[key]) is not kind:
                raise UsageError(f'{where}: "{key}" must be {wanted}, not {brief(written[key], 40)}')
            header = evolve(header, **{key: written[key]})
    return header
