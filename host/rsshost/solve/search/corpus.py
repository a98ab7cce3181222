"""The inputs that did something new, and which of them to vary next."""

from collections.abc import Hashable
from heapq import heappush
from random import Random

from rsshost.solve.search import shrinking
from rsshost.solve.search.findings import TOO_SLOW
from rsshost.solve.search.marking import FAILING, Marks
from rsshost.solve.search.varying import Entry
from rsshost.solve.subject import Input


class Corpus:
    """A *feature* of an input is a mark that its run leaves, or something that the trial finds."""

    def __init__(self, marks: Marks, random: Random) -> None:
        self._marks, self._random = marks, random
        # Inputs wait here, the smallest first and each with what is new about it, until they are made entries.
        self.waiting: list[tuple[int, int, set[Hashable], Input]] = []
        self.entries: list[Entry] = []
        # The smallest input for each feature, with its size.
        self.found: dict[Hashable, tuple[int, Input]] = {}
        self.seen: set[Hashable] = set()
        # How many of the features are findings, or ways that a test went.
        self.progress = 0
        self._having: dict[Hashable, list[Entry]] = {}

    def consider(self, given: Input, features: set[Hashable]) -> bool:
        """Whether it is kept."""
        is_slow = TOO_SLOW in features
        news: set[Hashable] = {TOO_SLOW} if is_slow else features - self.seen
        if not news and (self.entries or self.waiting):
            return False
        size = shrinking.size(given)
        for feature in news if is_slow else features:
            if feature not in self.found or size < self.found[feature][0]:
                self.found[feature] = size, given
        if not is_slow:
            self.seen.update(news, *(self._marks.outdone_by(each) for each in news if type(each) is int))
            self.progress += sum(type(each) is not int or self._marks.is_way(each) for each in news)
            heappush(self.waiting, (size, len(self.seen), news, given))
        return not is_slow

    def add(self, entry: Entry, features: set[Hashable]) -> None:
        self.entries.append(entry)
        for feature in features:
            self._having.setdefault(feature, []).append(entry)

    def choose(self) -> Entry:
        """Seldom a slow one."""
        pick = self._random.random()
        pool = self._at_frontier() if pick < 0.5 else self._on_rare_way() if pick < 0.8 else None
        entries = self._random.choices(pool or self.entries, k=4)
        return self._random.choices(entries, [1 / entry.seconds for entry in entries])[0]

    def _at_frontier(self) -> list[Entry] | None:
        """Those that come to a test which has only ever gone one way."""
        tests = self._marks.own_tests if self._random.random() < 0.6 else self._marks.tests
        for first in self._random.choices(tests, k=20) if tests else ():
            if (first in self.seen) != (first + 1 in self.seen):
                return self._having.get(first) or self._having.get(first + 1)
        return None

    def _on_rare_way(self) -> list[Entry] | None:
        tests = self._marks.own_tests
        ways = [first + self._random.randrange(2) for first in self._random.choices(tests, k=4)] if tests else []
        return min(
            filter(None, (self._having.get(way) or self._having.get(way + FAILING) for way in ways)),
            key=len,
            default=None,
        )
