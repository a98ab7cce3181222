"""Which nodes coverage probes."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from rsshost.checker.branches import branches_of, is_library, reachable
from rsshost.checker.program import Program
from rsshost.compile.lower.program import Lowered, lower
from rsshost.runtime.limits import Limits
from rsshost.runtime.source import Source, Span
from rsshost.syntax import tree
from rsshost.tools.coverage.tally import Tallies, Tally


def is_measured(source: Source, program: Program, included: Sequence[str]) -> bool:
    """The standard library, or a copy of it, counts only if it is asked for."""
    if not included:
        return source is program.modules[-1].source or not is_library(source.path)
    path = Path(os.path.realpath(source.path))
    places = [path, path.parent] if is_library(source.path) else [path, *path.parents]
    return any(Path(os.path.realpath(given)) in places for given in included)


def instrument(program: Program, limits: Limits, included: Sequence[str]) -> tuple[Lowered, dict[Source, Tallies]]:
    """The probes are numbered in the order of the tallies."""
    sources = [module.source for module in program.modules]
    files: dict[Source, dict[tree.Node, Tally]] = {each: {} for each in sources if is_measured(each, program, included)}
    for node in reachable(program):
        if (tallies := files.get(node.span.source)) is None:
            continue
        for started, line in _lines(node):
            tallies.setdefault(started, Tally(line))
        for probed, outcome, span in branches_of(node):
            point = node.span.start if outcome is None else span.start
            tallies.setdefault(probed, Tally(span)).branches.append((span, point, outcome))
    notes = {
        source: {(type(node).__name__, node.span.start, node.span.end): tally for node, tally in tallies.items()}
        for source, tallies in files.items()
    }
    return lower(program, limits, [node for tallies in files.values() for node in tallies]), notes


def _lines(node: tree.Node) -> Iterator[tuple[tree.Node, Span]]:
    """What to probe to learn that a line ran, and where that line is."""
    if isinstance(node, tree.Statement) and not isinstance(node, tree.Fn | tree.Struct | tree.Use):
        yield node, node.span
    elif isinstance(node, tree.Block) and node.value:
        # An expression is seen only once it has a value, so one that fails is better seen by the start of its block.
        yield tree.bare(node.value) if node.statements else node, node.value.span
    elif isinstance(node, tree.Closure):
        yield tree.bare(node.body), node.body.span
