"""Runs the passes of the checker over a program."""

import os
from collections.abc import Callable, Collection

from rsshost.checker import modules
from rsshost.checker.advice import sharpen_help
from rsshost.checker.annotations import Annotations
from rsshost.checker.differences import find_differences
from rsshost.checker.findings import Findings
from rsshost.checker.futile import find_futile
from rsshost.checker.hints import is_standard
from rsshost.checker.inference.bodies import infer_types
from rsshost.checker.linking import Linker
from rsshost.checker.lints import find_traps
from rsshost.checker.outline import Outline
from rsshost.checker.ownership.statements import check_ownership
from rsshost.checker.program import Program
from rsshost.checker.unused import find_unused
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
) -> Program:
    """Checks a file and all that it imports.

    `functions` are the host functions that will be supplied: their names, or a mapping from those to the callables.

    Raises OSError if the file itself cannot be read.
    """
    program, findings = Program(), Findings()
    outlines, imports = modules.load(path, read, resolve, program, findings)
    _check_modules(outlines, imports, program, findings, functions, lints)
    return program


@roomy
def _check_modules(
    outlines: list[Outline],
    imports: modules.Imports,
    program: Program,
    findings: Findings,
    functions: Collection[str],
    lints: bool,
) -> None:
    """This comes after all reading, since the host's `read` must be called on the host's thread."""
    linker, annotations = Linker(program, findings, imports, functions), Annotations(program, findings)
    for outline in outlines:
        linker.link(outline)
        annotations.read(outline)
    infer_types(program, findings)
    check_ownership(program, findings, lints=lints)
    sharpen_help(program, findings)
    is_sound = not findings.has_errors()
    for module in program.modules:
        if lints and not module.file.damaged and (module is program.modules[-1] or not is_standard(module)):
            nodes = list(tree.walk(module.file))
            find_traps(nodes, program, findings)
            find_futile(nodes, program, findings)
            find_differences(module, nodes, program, findings)
            if is_sound:  # An error can hide a use.
                find_unused(module, nodes, program, findings)
    order = {module.source: index for index, module in enumerate(program.modules)}
    program.diagnostics = sorted(
        findings.found.values(), key=lambda found: (order[found.span.source], found.span.start)
    )


def check(path: str | os.PathLike[str], functions: Collection[str] = ()) -> list[Diagnostic]:
    """Every error and warning of a file and of the files that it imports. Nothing is run."""
    return analyse(os.fspath(path), functions=functions).diagnostics
