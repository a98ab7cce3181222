"""Counting the lines and branches that run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import define

from rsshost.embed.policy import Policy
from rsshost.embed.probes import load_probed
from rsshost.runtime.limits import Limits
from rsshost.runtime.source import Source, Span
from rsshost.tools.coverage.tally import Tallies, Tally
from rsshost.tools.inputs import UsageError
from rsshost.tools.style import NEVER, one_line, short_path

if TYPE_CHECKING:
    from rsshost.checker.program import Program
    from rsshost.compile.lower.program import Lowered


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


def shares(files: list[File]) -> list[Share]:
    """Of the lines, and of the branches."""
    lines = [count for file in files for count in file.lines.values()]
    branches = [branch.count for file in files for branch in file.branches]
    return [Share(len(counts) - counts.count(0), len(counts)) for counts in (lines, branches)]


class Coverage:
    def __init__(self, included: Sequence[str] = ()) -> None:
        """With `included` files or folders, only those are measured."""
        self._included = included
        self._files: dict[str, Tallies] = {}
        self.key = f"coverage {[*map(os.path.realpath, included)]}"

    def load(self, path: str | os.PathLike[str], **options: Any) -> Policy:
        """A policy whose calls count toward this coverage."""
        return load_probed(path, self, **options)

    def instrument(self, program: "Program", limits: Limits) -> "tuple[Lowered, dict[Source, Tallies]]":
        from rsshost.tools.coverage.probing import instrument

        return instrument(program, limits, self._included)

    def connect(self, notes: dict[Source, Tallies]) -> dict[str, object]:
        """Policies that share a file add to the same tallies."""
        shared: list[Tally] = []
        for source, tallies in notes.items():
            known = self._files.setdefault(os.path.realpath(source.path), {})
            shared += [known.setdefault(place, tally) for place, tally in tallies.items()]
        return {"nodes": shared, "observe": Tally.count}

    def files(self) -> list[File]:
        for given in self._included:
            if not any(Path(path).is_relative_to(os.path.realpath(given)) for path in self._files):
                raise UsageError(f"--include {given}: the cases load no file that is there")
        return [_file(path, [*tallies.values()]) for path, tallies in sorted(self._files.items()) if tallies]


def _file(path: str, tallies: list[Tally]) -> File:
    lines = dict(sorted((tally.line.line, tally.counts[None]) for tally in tallies))  # The last is the highest.
    branches = [
        Branch(span, point, tally.counts[outcome], NEVER[outcome])
        for tally in tallies
        for span, point, outcome in tally.branches
    ]
    return File(short_path(path), tallies[0].line.source, lines, sorted(branches, key=lambda each: each.span.start))
