"""What may be typed at an offset. The text before it picks the kind, since the statement there is unfinished."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

from rsshost.checker.analyse import analyse
from rsshost.checker.declarations import Variable
from rsshost.checker.modules import locate, split_path
from rsshost.checker.program import Program
from rsshost.checker.shapes import PLAIN, Shape, fields_of, required
from rsshost.runtime import library
from rsshost.runtime.builtins.registry import NAMESPACES, members
from rsshost.runtime.source import Source
from rsshost.syntax import tables, tree
from rsshost.syntax.scanner import scan
from rsshost.syntax.tokens import STRAY
from rsshost.tools.lsp import symbols
from rsshost.tools.lsp.symbols import Symbol

Kind = Literal["Variable", "Function", "Module", "Field", "Method", "Struct", "Keyword", "Folder"]
Choice = tuple[str, Kind, Symbol | None]

_LOOK_BACK = 500
_IMPORT = re.compile(r"\buse\s+((?:\w+::)*)(\{[\w\s,]*)?\w*\Z")
_MEMBER = re.compile(r"\b(\w+)::\w*\Z")
_FIELD = re.compile(r"(?:\b(\w+(?:\??\.\w+)*)|[)\]}])\??\.\w*\Z")


def choices(program: Program, offset: int) -> list[Choice]:
    root = program.modules[-1]
    before = root.source.text[max(0, offset - _LOOK_BACK) : offset]
    if _is_in_text(root.file, offset, before) or (before.endswith(":") and not before.endswith("::")):
        return []
    if match := _IMPORT.search(before):
        found = _importable(program, match[1].split("::")[:-1], in_list=bool(match[2]))
    elif match := _MEMBER.search(before):
        found = _members(program, match[1])
    elif match := _FIELD.search(before):
        found = _fields(program, offset, re.findall(r"\w+", match[1] or ""))
    else:
        found = _in_scope(program, offset)
    # The first of each name hides the others.
    return list({choice[0]: choice for choice in reversed(list(found))}.values())[::-1]


def _is_in_text(file: tree.File, offset: int, before: str) -> bool:
    if any(span.start < offset < span.end + span.text.startswith("//") for span in file.comments):
        return True
    tokens, _ = scan(Source("", before.rpartition("\n")[2]))
    return any(token.type == STRAY and token.text[0] in "\"'" for token in tokens)


def _importable(program: Program, segments: list[str], *, in_list: bool) -> Iterator[Choice]:
    folders, rest = split_path(segments)
    place = Path(locate(program.modules[-1].source.path, os.path.join(os.curdir, *folders, *rest), os.path.realpath))
    bundled = library.modules()
    if in_list:
        module = next((each for each in program.modules if Path(each.source.path) == place.with_suffix(".rss")), None)
        if module:
            yield from _functions(module.exports, program)
        elif segments[:-1] == [library.NAME] and segments[-1] in bundled:
            yield from _bundled_functions(bundled[segments[-1]])
        return
    if not segments:
        yield from ((name, "Module", None) for name in ("self", "super", library.NAME, *NAMESPACES) if name)
    if segments == [library.NAME]:
        yield from ((name, "Module", None) for name in bundled)
    with suppress(OSError):
        for entry in sorted(place.iterdir()):
            if entry.stem.isidentifier() and (entry.suffix == ".rss" or entry.is_dir()):
                yield entry.stem, "Folder" if entry.is_dir() else "Module", None


def _functions(functions: dict[str, tree.Fn], program: Program) -> Iterator[Choice]:
    return ((name, "Function", symbols.of_declaration(node, program)) for name, node in functions.items())


@cache
def _bundled_functions(path: str) -> list[Choice]:
    """Of a standard module that the file does not import yet."""
    program = analyse(path, lints=False)
    return list(_functions(program.modules[-1].exports, program))


def _builtins(namespace: str) -> Iterator[Choice]:
    with suppress(ImportError):
        for name, builtin in members(namespace).items():
            if builtin.by_name:
                yield name, "Function", symbols.of_builtin(builtin)


def _members(program: Program, namespace: str) -> Iterator[Choice]:
    uses = program.modules[-1].namespaces.get(namespace, [])
    if not uses and (path := library.modules().get(namespace)):
        yield from _bundled_functions(path)
    for use in uses:
        if module := program.imports.get(use):
            yield from _functions(module.exports, program)
        elif use.path[-1].text in NAMESPACES:
            yield from _builtins(use.path[-1].text)


def _fields(program: Program, offset: int, names: list[str]) -> Iterator[Choice]:
    if names and names[0].isdigit():
        return
    shape: Shape | None = None
    for binding, variable in _variables(program, offset):
        if variable.name in names[:1]:
            fact = program.facts.get(binding)
            shape = program.shapes.get(binding.type) if binding.type else fact.shape if fact else None
            break
    for name in names[1:]:
        shape = shape and fields_of(required(shape)).get(name)
    for name, field in fields_of(required(shape)).items() if shape else ():
        if name.isidentifier():
            yield name, "Field", Symbol(f"{name}: {field}")
    yield from ((name, "Method", Symbol(*description)) for name, description in symbols.METHODS.items())


def _variables(program: Program, offset: int) -> list[tuple[tree.Binding, Variable]]:
    """Those that the offset can see, the latest first."""
    source = program.modules[-1].source
    visible = [
        (binding, variable)
        for binding, variable in program.variables.items()
        if binding.span.source is source and binding.span.end < offset <= variable.scope_end
    ]
    return sorted(visible, key=lambda pair: -pair[0].span.start)


def _in_scope(program: Program, offset: int) -> Iterator[Choice]:
    root = program.modules[-1]
    for _, variable in _variables(program, offset):
        yield variable.name, "Variable", symbols.of_meaning(variable, program)
    yield from _functions(root.functions, program)
    yield from ((name, "Module", None) for name in root.namespaces)
    imported = {name: found[0] for name, found in root.imported.items() if isinstance(found[0], tree.Fn)}
    yield from _functions(imported, program)
    yield from _builtins("")
    yield from ((name, "Struct", symbols.of_declaration(node, program)) for name, node in root.structs.items())
    keywords = sorted(filter(str.isalpha, tables.load().fixed_types))
    yield from ((word, "Keyword", None) for word in (*keywords, "mut", "in", *PLAIN))
