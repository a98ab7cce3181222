"""Reads a root file and all that it imports, each once."""

import os
from collections.abc import Callable, Iterator
from enum import Enum
from itertools import takewhile

from attrs import Factory, define

from rsshost.checker.declarations import Module
from rsshost.checker.names import resolve_names
from rsshost.checker.outline import Outline
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.runtime import library
from rsshost.runtime.builtins.registry import RESERVED_NAMESPACES
from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.fixes import Help
from rsshost.syntax.parser import Sections, decode, parse

# The Rust VM has these too. Their names stay reserved, so that a call of one is refused with the reason.
UNAVAILABLE_NAMESPACES = ("io", "jit")
BUILTIN_NAMESPACES = (*RESERVED_NAMESPACES, *UNAVAILABLE_NAMESPACES)

_FOLDERS = {"self": os.curdir, "super": os.pardir}


class NoFile(Enum):
    NAMESPACE = "a builtin or host namespace"
    FAULTY = "reported as wrong"


Imports = dict[tree.Use, Module | NoFile]


def load(
    root: str,
    read: Callable[[str], bytes],
    resolve: Callable[[str], str],
    program: Program,
    reporter: Reporter,
    kept: dict[str, Sections],
) -> tuple[list[Outline], Imports]:
    """The files in the order in which they run, and what each `use` names."""
    loader = _Loader(library.with_library(read), resolve, program, reporter, kept)
    loader.open(root, read(root))
    finished = []
    while loader.open_files:
        importer, (outline, uses) = next(reversed(loader.open_files.items()))
        if use := next(uses, None):
            loader.imports[use] = loader.follow(use, importer)
        else:
            del loader.open_files[importer]
            finished.append(outline)
    program.modules = [outline.module for outline in finished]
    program.imports = {use: module for use, module in loader.imports.items() if isinstance(module, Module)}
    return finished, loader.imports


def split_path(segments: list[str]) -> tuple[list[str], list[str]]:
    """The folders that the leading `self` and `super` of a `use` stand for, and the segments after them."""
    folders = [_FOLDERS[segment] for segment in takewhile(_FOLDERS.__contains__, segments)]
    return folders, segments[len(folders) :]


def locate(importer: str, relative: str, real_path: Callable[[str], str]) -> str:
    """An import starts where the importing file really is. Its path is spelled like the importer's if it can be."""
    spelled, real = (
        os.path.normpath(os.path.join(os.path.dirname(start), relative)) for start in (importer, real_path(importer))
    )
    return spelled if real_path(spelled) == real_path(real) else real


@define
class _Loader:
    read: Callable[[str], bytes]
    resolve: Callable[[str], str]
    program: Program
    reporter: Reporter
    kept: dict[str, Sections]
    modules: dict[str, Module] = Factory(dict)
    # A chain of imports from the root, each file with the `use`s that are still to be followed.
    open_files: dict[Module, tuple[Outline, Iterator[tree.Use]]] = Factory(dict)
    imports: Imports = Factory(dict)

    def open(self, path: str, data: bytes) -> Module:
        self.program.files[path] = data
        source, undecodable = decode(path, data)
        file = tree.File(Span(source, 0, 0), [], [], True)
        file, mistakes = (file, undecodable) if undecodable else parse(source, self.kept.setdefault(path, {}))
        for diagnostic in mistakes:
            self.reporter.add_syntax_error(diagnostic)
        module = self.modules[self.real_path(path)] = Module(source, file, mistakes)
        outlined = resolve_names(module, self.program, self.reporter)
        self.open_files[module] = outlined, iter(outlined.uses)
        return module

    def follow(self, use: tree.Use, importer: Module) -> Module | NoFile:
        segments = [word.text for word in use.path]
        alone = len(segments) == 1
        if (first := segments[0]) in BUILTIN_NAMESPACES:
            if alone and use.items is None and not use.star:
                return NoFile.NAMESPACE
            message = f"the builtin namespace `{first}` can only be imported whole"
            help = f"write `use {first};` and call `{first}::name(...)`, or start a file's path with `self::`"
            return self.refuse("import-form", message, use, help)

        folders, segments = split_path(segments)
        if not segments or (segments[0] == "crate" and not alone):
            help = "a path starts at the importing file: `use folder::file;`, or `use super::file;` for one folder up"
            return self.refuse("import-form", "this path names no file", use, help)

        path = locate(importer.source.path, os.path.join(*folders, *segments) + ".rss", self.real_path)
        if alone and self.modules.get(self.real_path(path)) is importer:
            return NoFile.NAMESPACE
        if found := self.find(path, use):
            return found
        if alone:
            return NoFile.NAMESPACE
        if segments[0] == library.NAME and not folders:
            return self.find_bundled(segments[1:], use)
        help = "a path starts at the importing file and ends in a file; for one function, write `use file::{name};`"
        return self.refuse("missing-module", f"there is no file {path}", use, help)

    def find_bundled(self, segments: list[str], use: tree.Use) -> Module | NoFile:
        name, bundled = segments[0], library.modules()
        if name in bundled and len(segments) == 1 and (found := self.find(bundled[name], use)):
            return found
        if name in bundled:
            help: Help = f"for one function, write `use std::{name}::{{{segments[-1]}}};`"
        else:
            help = self.reporter.suggest(name, bundled, use.path[1].span) or f"its modules are {', '.join(bundled)}"
        return self.refuse("missing-module", f"the standard library has no module `{'::'.join(segments)}`", use, help)

    def find(self, path: str, use: tree.Use) -> Module | NoFile | None:
        """None if there is no such file."""
        module = self.modules.get(self.real_path(path))
        if module and module in self.open_files:
            modules = [*self.open_files, module]
            cycle = " -> ".join(step.source.path for step in modules[modules.index(module) :])
            help = "move what they share to a new file"
            return self.refuse("import-cycle", f"files import each other: {cycle}", use, help)
        if module:
            return module
        try:
            data = self.read(path)
        except (FileNotFoundError, NotADirectoryError):
            self.program.files[path] = None
            return None
        except OSError as error:
            return self.refuse("missing-module", f"cannot read {path}: {error.strerror or error}", use)
        return self.open(path, data)

    def real_path(self, path: str) -> str:
        if path not in self.program.real_paths:
            self.program.real_paths[path] = self.resolve(path)
        return self.program.real_paths[path]

    def refuse(self, code: str, message: str, use: tree.Use, help: Help = None) -> NoFile:
        self.reporter.error(code, message, use.path[0].span.to(use.path[-1].span), help)
        return NoFile.FAULTY
