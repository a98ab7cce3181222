"""What a search can find, besides marks."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rsshost.checker.branches import is_library
from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.solve.subject import Build, Input, Outcome

# Runs an input on one build of each subject, and names what it finds.
Trial = Callable[[Sequence[Build], Input], Iterable[Hashable]]
# A run has used up its ration of steps.
TOO_SLOW = "too slow"
DECIDED = "decided"


class Failure(NamedTuple):
    """Failures are told apart by their code, and by their innermost place outside the standard library."""

    places: tuple[tuple[str, int], ...]
    code: str


def failures_of(outcome: Outcome) -> Iterator[Hashable]:
    if isinstance(outcome, LimitError):
        yield TOO_SLOW
    elif isinstance(outcome, ScriptError):
        places = [(frame.span.path, frame.span.start) for frame in outcome.stack if not is_library(frame.span.path)]
        yield Failure(tuple(places[:1]), outcome.code)
    else:
        yield DECIDED


def failures(builds: Sequence[Build], given: Input) -> Iterator[Hashable]:
    """The trial for one policy."""
    return failures_of(builds[0].outcome(given))
