"""Counting the lines and branches that run."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from attrs import Factory, define

from rsshost.checker.branches import conditions_of, is_library, reachable
from rsshost.checker.program import Program
from rsshost.embed.policy import Policy
from rsshost.embed.probes import Copied, load_probed
from rsshost.runtime.source import Source, Span
from rsshost.syntax import tree
from rsshost.tools.inputs import UsageError
from rsshost.tools.style import one_line, short_path


@define
class Tally:
    """How often one node ran, and for a condition, how often it was false or true."""

    runs: int = 0
    false: int = 0
    true: int = 0


@define
class Branch:
    span: Span
    point: int  # The same for the branches of one condition or `match`.
    count: int
    never: str  # What to say if the count is 0.

    def __str__(self) -> str:
        return f"{self.never}: {one_line(self.span)}"


@define
class File:
    path: str
    source: Source
    lines: dict[int, int]  # How often each line with code ran.
    branches: list[Branch]


@define
class Share:
    reached: int
    total: int

    @property
    def percent(self) -> str:
        """Rounded down, so that 100% means all."""
        return f"{1000 * self.reached // self.total / 10:g}%" if self.total else "100%"


def line_share(files: list[File]) -> Share:
    return _share([count for file in files for count in file.lines.values()])


def branch_share(files: list[File]) -> Share:
    return _share([branch.count for file in files for branch in file.branches])


def _share(counts: list[int]) -> Share:
    return Share(len(counts) - counts.count(0), len(counts))


@define
class _Probes:
    """Those of one file, by their place in its text, so that policies which share the file add to the same counts."""

    source: Source
    tallies: dict[tuple[type, int, int], Tally] = Factory(dict)
    lines: dict[int, tuple[int, Tally]] = Factory(dict)
    conditions: dict[tuple[int, int], tuple[Span, Tally]] = Factory(dict)
    arms: dict[int, tuple[Span, int, Tally]] = Factory(dict)

    def file(self, path: str) -> File:
        lines: dict[int, int] = {}
        for line, tally in self.lines.values():
            lines[line] = max(lines.get(line, 0), tally.runs)
        branches = [Branch(span, point, tally.runs, "never matched") for span, point, tally in self.arms.values()]
        for span, tally in self.conditions.values():
            branches.append(Branch(span, span.start, tally.true, "never true"))
            branches.append(Branch(span, span.start, tally.false, "never false"))
        return File(path, self.source, dict(sorted(lines.items())), sorted(branches, key=lambda each: each.span.start))


def is_measured(source: Source, program: Program, included: Sequence[str]) -> bool:
    """The standard library, or a copy of it, counts only if it is asked for."""
    if not included:
        return source is program.modules[-1].source or not is_library(source.path)
    path = Path(os.path.realpath(source.path))
    places = [path, path.parent] if is_library(source.path) else [path, *path.parents]
    return any(Path(os.path.realpath(given)) in places for given in included)


class Coverage:
    def __init__(self, included: Sequence[str] = ()) -> None:
        """With `included` files or folders, only those are measured."""
        self._included = included
        self._files: dict[str, _Probes] = {}
        self._tallies: dict[tree.Node, Tally] = {}

    def load(self, path: str | os.PathLike[str], **options: Any) -> Policy:
        """A policy whose calls count toward this coverage."""
        tallies = self._tallies

        def observe(node: tree.Node, value: object) -> None:
            tally = tallies[node]
            tally.runs += type(value) is not Copied
            if value is True:
                tally.true += 1
            elif value is False:
                tally.false += 1

        return load_probed(path, self._choose, observe, **options)

    def files(self) -> list[File]:
        for given in self._included:
            if not any(Path(path).is_relative_to(os.path.realpath(given)) for path in self._files):
                raise UsageError(f"--include {given}: the cases load no file that is there")
        return [probes.file(short_path(path)) for path, probes in sorted(self._files.items()) if probes.lines]

    def _choose(self, program: Program) -> list[tree.Node]:
        files = {
            module.source: self._files.setdefault(os.path.realpath(module.source.path), _Probes(module.source))
            for module in program.modules
            if is_measured(module.source, program, self._included)
        }
        chosen = []

        def probe(node: tree.Node, line: Span) -> Tally:
            probes = files[node.span.source]
            tally = probes.tallies.setdefault((type(node), node.span.start, node.span.end), Tally())
            probes.lines[id(tally)] = line.line, tally
            self._tallies[node] = tally
            chosen.append(node)
            return tally

        for node in reachable(program):
            if not (probes := files.get(node.span.source)):
                continue
            for started, line in _lines(node):
                probe(started, line)
            for condition in conditions_of(node):
                span = condition.span
                probes.conditions[span.start, span.end] = span, probe(tree.bare(condition), span)
            if isinstance(node, tree.Match):
                for arm in node.arms:
                    probes.arms[arm.span.start] = arm.pattern.span, node.span.start, probe(arm, arm.span)
        return chosen


def _lines(node: tree.Node) -> Iterator[tuple[tree.Node, Span]]:
    """What to probe to learn that a line ran, and where that line is."""
    if isinstance(node, tree.Statement) and not isinstance(node, tree.Fn | tree.Struct | tree.Use):
        yield node, node.span
    elif isinstance(node, tree.Block) and node.value:
        # An expression is seen only once it has a value, so one that fails is better seen by the start of its block.
        yield tree.bare(node.value) if node.statements else node, node.value.span
    elif isinstance(node, tree.Closure):
        yield tree.bare(node.body), node.body.span
