"""Runs the passes of the checker over a program."""

import os
from collections.abc import Callable, Collection

from rsshost.checker import modules
from rsshost.checker.advice import refine_help
from rsshost.checker.annotations import Annotations
from rsshost.checker.declarations import Module
from rsshost.checker.inference.bodies import infer_types
from rsshost.checker.linking import Linker
from rsshost.checker.lints.differences import Differences
from rsshost.checker.lints.futile import Futile
from rsshost.checker.lints.traps import Traps
from rsshost.checker.lints.unused import find_unused
from rsshost.checker.outline import Outline
from rsshost.checker.ownership.bodies import check_ownership
from rsshost.checker.ownership.consuming import consuming_parameters
from rsshost.checker.program import Program
from rsshost.checker.rechecking import Memo, Recheck
from rsshost.checker.reporting import Reporter
from rsshost.runtime.source import read_file
from rsshost.runtime.stack import roomy
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic


def analyse(
    path: str,
    *,
    functions: Collection[str] = (),
    read: Callable[[str], bytes] = read_file,
    resolve: Callable[[str], str] = os.path.realpath,
    lints: bool = True,
    memo: Memo | None = None,
) -> Program:
    """Checks a file and all that it imports.

    `functions` are the host functions that will be supplied: their names, or a mapping from those to the callables.
    A `memo` makes it quick to check the same file again and again, with the same other arguments.

    Raises OSError if the file itself cannot be read.
    """
    program, reporter = Program(), Reporter()
    outlines, imports = modules.load(path, read, resolve, program, reporter, memo.sections if memo else {})
    _check_modules(outlines, imports, program, reporter, functions, lints, memo)
    return program


@roomy
def _check_modules(
    outlines: list[Outline],
    imports: modules.Imports,
    program: Program,
    reporter: Reporter,
    functions: Collection[str],
    lints: bool,
    memo: Memo | None,
) -> None:
    """This comes after all reading, since the host's `read` must be called on the host's thread."""
    linker, annotations = Linker(program, reporter, imports, functions), Annotations(program, reporter)
    for outline in outlines:
        linker.link(outline)
        annotations.read(outline)
    consuming = consuming_parameters(program)
    recheck = Recheck(memo, outlines, program, consuming)
    infer_types(program, reporter, recheck)
    check_ownership(program, reporter, consuming, recheck.skipped, lints=lints)
    refine_help(program, reporter)
    is_sound = all(found.severity != "error" for found in reporter.diagnostics.values())
    linted = [outline for outline in outlines if lints and _is_linted(outline.module, program)]
    for outline in linted:
        file = outline.module.file
        nodes = [node for each in file.statements if each not in recheck.skipped for node in tree.walk(each)]
        for lint in (Traps, Futile, Differences):
            lint(outline, nodes, program, reporter).run()
    recheck.finish(reporter.places)
    for outline in linted:
        Differences(outline, [], program, reporter).run_on_file()
        if is_sound:  # An error can hide a use.
            find_unused(outline, program, reporter)
    order = {module.source: index for index, module in enumerate(program.modules)}
    program.diagnostics = sorted(
        reporter.diagnostics.values(), key=lambda found: (order[found.span.source], found.span.start)
    )


def _is_linted(module: Module, program: Program) -> bool:
    return not module.file.damaged and (module is program.modules[-1] or not module.is_standard)


def check(path: str | os.PathLike[str], functions: Collection[str] = ()) -> list[Diagnostic]:
    """Every error and warning of a file and of the files that it imports. Nothing is run."""
    return analyse(os.fspath(path), functions=functions).diagnostics
