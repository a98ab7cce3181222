"""How much work is left. It is counted, not timed, so that the same inputs give the same output."""

from collections.abc import Callable
from time import monotonic

from attrs import define

# Work is counted in seconds of a middling machine. Only this part of the time is planned, so that the clock seldom
# has to cut in.
PLANNED = 0.7


@define
class Clock:
    deadline: float
    # Is told the seconds of each piece of work.
    on_work: Callable[[float], object] = bool
    # Why the work was stopped before its count was done, if it was.
    stopped: str = ""
    # Ends work that cannot look at the clock.
    on_stop: Callable[[], object] = bool


@define
class Budget:
    left: float
    clock: Clock
    outer: "Budget | None" = None

    @classmethod
    def of(cls, seconds: float) -> "Budget":
        return cls(seconds * PLANNED, Clock(monotonic() + seconds))

    def part(self, share: float, at_most: float = float("inf")) -> "Budget":
        """A share of what is left. What it does not spend stays here."""
        return Budget(min(self.left * share, at_most), self.clock, self)

    def spend(self, seconds: float) -> None:
        self.left -= seconds
        if self.outer:
            self.outer.spend(seconds)
        else:
            self.clock.on_work(seconds)

    def stop(self, reason: str) -> None:
        self.clock.stopped = self.clock.stopped or reason
        self.clock.on_stop()

    def __bool__(self) -> bool:
        if monotonic() > self.clock.deadline:
            self.stop("the time ran out")
        return self.left > 0 and not self.clock.stopped

    def for_finishing(self, seconds: float) -> "Budget":
        """For tidying what was found. Even work that was stopped gets a moment for that."""
        if self.clock.stopped:
            return Budget(seconds, Clock(monotonic() + seconds, self.clock.on_work))
        return Budget(max(self.left, seconds), Clock(self.clock.deadline + seconds, self.clock.on_work), self)
