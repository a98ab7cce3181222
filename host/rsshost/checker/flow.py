"""What is known at one point of a body, kept so that a branch costs only as much as it changes."""

from collections.abc import Iterable
from typing import Generic, TypeVar

from rsshost.checker.declarations import Variable

Known = TypeVar("Known")


class Flow(Generic[Known]):
    def __init__(self) -> None:
        self.known: dict[Variable, Known] = {}
        self.trail: list[tuple[Variable, Known | None]] = []

    def set(self, variable: Variable, known: Known) -> None:
        before = self.known.get(variable)
        if before != known:
            self.trail.append((variable, before))
            self.known[variable] = known

    def update(self, changes: dict[Variable, Known]) -> None:
        for variable, known in changes.items():
            self.set(variable, known)

    def mark(self) -> int:
        return len(self.trail)

    def since(self, mark: int) -> dict[Variable, Known]:
        """The variables that have changed, as they are now."""
        return {variable: self.known[variable] for variable, _ in self.trail[mark:]}

    def rewind(self, mark: int) -> dict[Variable, Known]:
        """Undoes the changes since a mark, and returns them."""
        changes = self.since(mark)
        while len(self.trail) > mark:
            variable, before = self.trail.pop()
            if before is None:
                del self.known[variable]
            else:
                self.known[variable] = before
        return changes

    def alternatives(self, paths: list[dict[Variable, Known]]) -> Iterable[tuple[Variable, list[Known | None]]]:
        """For each variable that some path changed: its ends, and last its present state if a path left it so."""
        ends: dict[Variable, list[Known | None]] = {}
        for changes in paths:
            for variable, known in changes.items():
                ends.setdefault(variable, []).append(known)
        for variable, found in ends.items():
            if len(found) < len(paths):
                found.append(self.known.get(variable))
        return ends.items()
