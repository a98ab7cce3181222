"""What the root file of a program imports, and what files declare."""

import os
from functools import lru_cache
from itertools import dropwhile
from typing import TypeVar

from rsshost.checker.declarations import Module
from rsshost.checker.program import Program
from rsshost.runtime.source import Source, Span
from rsshost.syntax import tree

Declaration = TypeVar("Declaration", tree.Fn, tree.Struct, tree.Use)


def declared(file: tree.File, kind: type[Declaration]) -> list[Declaration]:
    return [node for node in _declarations(file) if isinstance(node, kind)]


@lru_cache(maxsize=4)
def _declarations(file: tree.File) -> list[tree.Node]:
    """They are file-wide, wherever they stand."""
    return [node for node in tree.walk(file) if isinstance(node, tree.Fn | tree.Struct | tree.Use)]


def namespaces(program: Program) -> dict[str, list[tree.Use]]:
    found: dict[str, list[tree.Use]] = {}
    for use in declared(program.modules[-1].file, tree.Use):
        if use.items is None:
            found.setdefault((use.alias or use.path[-1]).text, []).append(use)
    return found


def structs(file: tree.File) -> dict[str, tree.Struct]:
    return {node.name.text: node for node in declared(file, tree.Struct)}


def exports(module: Module | None) -> dict[str, tree.Fn]:
    return {node.name.text: node for node in declared(module.file, tree.Fn) if node.public} if module else {}


def place_of(segments: list[str], program: Program) -> str:
    """The path, without `.rss`, that these segments of a `use` in the root file lead to."""
    steps = [{"self": os.curdir, "super": os.pardir}.get(segment, segment) for segment in segments]
    return os.path.abspath(os.path.join(os.path.dirname(program.modules[-1].source.path), *steps))


def import_of(source: Source, program: Program) -> Span:
    """The `use` of the root file that led to another file. Modules are listed after all that they import."""
    root = program.modules[-1]
    later = list(dropwhile(lambda module: module.source is not source, program.modules))
    leading = (use for use in declared(root.file, tree.Use) if program.imports.get(use) in later)
    return next((use.span for use in leading), Span(root.source, 0, 0))
