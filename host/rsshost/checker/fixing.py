"""Applies the fixes that are certain, in memory, until none is left."""

from codecs import BOM_UTF8
from collections.abc import Callable, Collection

from rsshost.checker.analyse import analyse
from rsshost.checker.program import Program
from rsshost.runtime.source import Source
from rsshost.syntax.fixes import Fix, edited, merged

# One fix can bring the next to light, as a repaired loop does the mistakes in its body.
MAX_ROUNDS = 100


def fix(path: str, functions: Collection[str], read: Callable[[str], bytes]) -> tuple[dict[str, bytes], int]:
    """The new contents of those files of a program that change, and the count of fixes."""
    changed: dict[str, bytes] = {}
    total = 0
    for _ in range(MAX_ROUNDS):
        program = analyse(path, functions=functions, read=lambda name: changed.get(name) or read(name))
        if not (pending := _certain_fixes(program)):
            break
        for source, fixes in pending.items():
            edits, count = merged(fixes)
            mark = BOM_UTF8 if (program.files[source.path] or b"").startswith(BOM_UTF8) else b""
            changed[source.path] = mark + edited(source.text, edits).encode()
            total += count
    return changed, total


def _certain_fixes(program: Program) -> dict[Source, list[Fix]]:
    """Syntax comes first, since what the checker finds in a misread file may be no fault."""
    modules = [module for module in program.modules if not module.is_standard]
    found: dict[Source, list[Fix]] = {}
    for module in modules:
        for mistake in module.mistakes:
            if mistake.fix and mistake.fix.is_certain:
                found.setdefault(module.source, []).append(mistake.fix)
            elif mistake.is_guesswork:
                break
    if not found:
        well_parsed = {one.source for one in modules if not any(mistake.is_guesswork for mistake in one.mistakes)}
        for diagnostic in program.diagnostics:
            if diagnostic.fix and diagnostic.fix.is_certain and diagnostic.span.source in well_parsed:
                found.setdefault(diagnostic.span.source, []).append(diagnostic.fix)
    return found
