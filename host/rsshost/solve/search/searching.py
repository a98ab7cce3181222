"""Keeps each input that does something new, and varies it in turn."""

from collections.abc import Callable, Hashable, Sequence
from heapq import heappop
from random import Random
from typing import Any

from rsshost.checker import shapes
from rsshost.runtime.limits import Limits
from rsshost.solve.budget import Budget
from rsshost.solve.conforming import conformed
from rsshost.solve.rationed import RATION, SECONDS_PER_CALL, SECONDS_PER_STEP, Rationed
from rsshost.solve.search import paths, shrinking
from rsshost.solve.search.corpus import Corpus
from rsshost.solve.search.findings import TOO_SLOW, Failure, Trial
from rsshost.solve.search.instrumenting import instrument
from rsshost.solve.search.inventing import Inventor
from rsshost.solve.search.marking import Marks
from rsshost.solve.search.places import Place, note
from rsshost.solve.search.tracing import Trace, Tracer
from rsshost.solve.search.varying import MAX_ITEMS, Entry, Variation, stretches
from rsshost.solve.subject import Input, Outcome, Subject
from rsshost.syntax import tree

SECONDS_PER_NODE = 0.3e-3
SECONDS_PER_MARK = 0.15e-6
SECONDS_PER_EVENT = 2.5e-6
SECONDS_PER_VARIATION = 70e-6
SECONDS_PER_TYPED_CHARACTER = 0.2e-6
# How long one input is varied before the next is chosen.
TURN = 0.003
# An input of more characters waits its turn, and this long is spent on making it smaller.
LARGE, TRIMMING = 4000, 0.02
MAX_FILLED_LEVELS = 5
# A script that walks values of any shape has twice as many places at each level.
MAX_PROBED_NESTING = 3
# A distinctive value of each kind, which tracing can follow.
_SAMPLES: dict[type, Any] = {str: "text", int: 1001, float: 1001.5, bool: True, list: ["text"], dict: {"key": "text"}}


class Search:
    def __init__(
        self,
        subjects: Sequence[Subject],
        trial: Trial,
        budget: Budget,
        probed: Sequence[tree.Node] = (),
        with_results: bool = False,
    ) -> None:
        """The first subject gives the type of the context, and has the `probed` nodes."""
        self.hosts = {name: shape for subject in reversed(subjects) for name, shape in subject.hosts.items()}
        results = shapes.record(
            {name: shapes.make("list", "array", [shape, shape]) for name, shape in self.hosts.items()}
        )
        self.root = Place(shapes.record({"context": subjects[0].context_shape, "functions": results}))
        constants = self.constants = _constants(subjects)
        budget.spend(SECONDS_PER_NODE * sum(len(subject.nodes) for subject in subjects))
        self._trial, self._marks, self._tracer = trial, Marks(), Tracer(self.root, constants)
        self._marked = [self._marks.build(subject, probed if subject is subjects[0] else ()) for subject in subjects]
        self._traced = [self._traced_build(subject, with_results) for subject in subjects]
        self._turned: dict[object, int] = {}
        self.random = Random(0)
        self._inventor = Inventor(self.random, [*constants.values()])
        self.corpus = Corpus(self._marks, self.random)
        self.found = self.corpus.found
        self._variation = Variation(self._inventor, self.corpus.entries)

    def _traced_build(self, subject: Subject, with_results: bool) -> Rationed:
        lowered, events = instrument(subject.program, Limits(), ["result"] * with_results)
        build = Rationed(subject, lowered, (), **self._tracer.names_for(events))
        build.extra = 10 * RATION.steps
        return build

    def conformed(self, given: Input, budget: Budget) -> Input:
        """Also pays for having made it."""
        is_typed = self.root.child("context").shape not in (shapes.UNKNOWN, shapes.PLAIN["map"])
        budget.spend(SECONDS_PER_VARIATION + (SECONDS_PER_TYPED_CHARACTER * shrinking.size(given) if is_typed else 0))
        return conformed(given, self.root.shape)  # type: ignore[no-any-return]

    def features(self, given: Input, budget: Budget, extra: int = 0) -> set[Hashable]:
        """Its marks, and what the trial finds."""
        for build in self._marked:
            build.extra = extra
        findings = [*self._trial(self._marked, given)]
        marks, count = self._marks.take(is_failing=any(type(finding) is Failure for finding in findings))
        steps = sum(build.take_steps() for build in self._marked)
        budget.spend(
            SECONDS_PER_CALL * len(self._marked)
            + SECONDS_PER_STEP * steps
            + SECONDS_PER_MARK * (count + 2 * len(marks))
        )
        return {*marks, *findings}

    def outcome(self, given: Input, budget: Budget) -> Outcome:
        """Of the first subject, within its ration."""
        outcome = self._marked[0].outcome(given)
        self._marks.take(is_failing=False)
        budget.spend(SECONDS_PER_CALL + SECONDS_PER_STEP * self._marked[0].take_steps())
        return outcome

    def trace(self, given: Input, budget: Budget) -> Trace:
        for _ in self._trial(self._traced, self._tracer.start(given)):
            pass
        steps = sum(build.take_steps() for build in self._traced)
        budget.spend(4 * SECONDS_PER_CALL + SECONDS_PER_STEP * steps + SECONDS_PER_EVENT * self._tracer.trace.events)
        return self._tracer.trace

    def add_case(self, given: Input, budget: Budget) -> set[Hashable]:
        """One that a person wrote. It may take all the steps that the real policy allows."""
        features = self.features(given, budget, Limits().steps)
        is_new = "context" in given and not features <= self.corpus.seen
        if is_new and self.offer(given := self.conformed(given, budget), budget) and shrinking.size(given) < LARGE:
            for path, part in self.trace(given, budget).reads.items():
                if (value := paths.get(given, path)) is not paths.ABSENT:
                    note(part.place.examples, value)
        return features

    def offer(self, given: Input, budget: Budget) -> bool:
        """Keeps it if it does anything new."""
        return self.corpus.consider(given, self.features(given, budget))

    def run(self, budget: Budget, is_done: Callable[[], bool] = bool, patience: float = 0.25) -> None:
        """It also ends when there is no progress for `patience` seconds, nor for twice as long as all progress took."""
        start = last_progress = budget.left
        self.offer(self.conformed({"context": None, "functions": {}}, budget), budget)
        while budget and not is_done() and last_progress - budget.left < max(patience, 2 * (start - last_progress)):
            progress = self.corpus.progress
            waiting, entries = self.corpus.waiting, self.corpus.entries
            if waiting and (waiting[0][0] < LARGE or self._inventor.chance(0.03) or not entries):
                self._study(*heappop(waiting)[2:], budget)
            if not entries:
                return
            entry, turn = self.corpus.choose(), budget.part(1, TURN)
            while turn:
                if self.offer(self.varied(entry, turn), turn):
                    for place in self._variation.changed:
                        place.successes += 1
            last_progress = budget.left if self.corpus.progress > progress else last_progress

    def contexts(self) -> list[Any]:
        """Those of the inputs that were kept, but for large ones."""
        return [each.input["context"] for each in self.corpus.entries if shrinking.size(each.input) < LARGE / 4]

    def stretch(self, budget: Budget) -> None:
        """Tries each collection and string at sizes around the program's own numbers, which no small bound reaches."""
        limits = {
            int(value) for value in self.constants.values() if type(value) in (int, float) and 2 < value < MAX_ITEMS
        }
        # Twice as many are needed where every other item counts, as calls do among their results.
        sizes = sorted({size for limit in limits for size in (limit - 1, limit, limit + 1, 2 * limit + 3)})
        entries = sorted(self.corpus.entries, key=lambda entry: shrinking.size(entry.input))
        for entry, path in ((each, part.path) for each in entries for part in each.parts):
            for stretched in stretches(paths.get(entry.input, path), sizes):
                if not budget:
                    return
                given = self.conformed(paths.put(entry.input, path, stretched), budget)
                self.corpus.consider(given, self.features(given, budget, extra=10 * RATION.steps))

    def varied(self, entry: Entry, budget: Budget) -> Input:
        return self.conformed(self._variation.of(entry), budget)

    def _study(self, news: set[Hashable], given: Input, budget: Budget) -> None:
        """Takes it into the corpus, learns what each new place wants, and tries to turn each new comparison."""
        if shrinking.size(given) > LARGE / 4:
            trimming = budget.part(1, TRIMMING)
            given = self.shrunk(given, lambda tried: news <= self.features(tried, trimming), trimming)
        entry = Entry(given, self._full_trace(given, budget), budget.left)
        self.corpus.add(entry, self.features(given, budget))
        entry.seconds -= budget.left
        for comparison in entry.trace.comparisons:
            constant = comparison.right if type(comparison.right) is str and not comparison.parts[1] else None
            key = comparison.site, constant
            self._turned[key] = self._turned.get(key, 0) + 1
            for _ in range(4 if self._turned[key] <= 2 and budget and entry.seconds < TURN else 0):
                self.offer(self.conformed(self._variation.turned(entry, given, comparison), budget), budget)

    def _full_trace(self, given: Input, budget: Budget) -> Trace:
        """With what the policy would read from the maps that are absent, if they were there."""
        whole = trace = self.trace(given, budget)
        for _ in range(MAX_FILLED_LEVELS):
            self._probe(given, trace, budget)
            maps = [
                path for path, part in trace.reads.items() if dict in part.place.kinds[:1] and type(path[-1]) is str
            ]
            if not (absent := [path for path in maps if paths.get(given, path) is paths.ABSENT]):
                break
            for path in absent:
                given = paths.put(given, path, {})
            trace = self.trace(given := self.conformed(given, budget), budget)
            whole.reads |= trace.reads
        return whole

    def _probe(self, given: Input, trace: Trace, budget: Budget) -> None:
        """Tries a string in each place that is new, and then each kind that the place turns out to want."""
        for path, place in [(part.path, part.place) for part in (trace.context, *trace.reads.values())]:
            while budget and place.nesting <= MAX_PROBED_NESTING and (kinds := _untried(place)):
                place.tried.add(kinds[0])
                self.offer(sampled := self.conformed(paths.put(given, path, _SAMPLES[kinds[0]]), budget), budget)
                self._probe(sampled, self.trace(sampled, budget), budget)

    def shrunk(self, given: Input, still_does: Callable[[Input], bool], budget: Budget) -> Input:
        def is_good(tried: Input) -> bool:
            return self.conformed(tried, budget) == tried and still_does(tried)

        small = shrinking.shrink(given, is_good, budget)
        widened: Input = conformed(small, self.root.shape, widen=True)
        return widened if repr(widened) != repr(small) and still_does(widened) else small

    def smallest(self, feature: Hashable, budget: Budget, start: Input | None = None) -> Input:
        return self.shrunk(
            start or self.found[feature][1], lambda given: feature in self.features(given, budget), budget
        )

    def too_slow(self, budget: Budget) -> list[Input]:
        """An input that may pass the real limits, if any is small. A large one is slow for a good reason."""
        if TOO_SLOW not in self.found or self.found[TOO_SLOW][0] > LARGE / 4:
            return []
        given = self.smallest(TOO_SLOW, budget.part(0.5, at_most=0.5))
        for path, value in paths.walk(given):
            if type(value) is int and abs(value) >= 1000:  # It may count the passes of a loop.
                larger = paths.put(given, path, 10**18 if value > 0 else -(10**18))
                given = larger if TOO_SLOW in self.features(larger, budget) else given
        return [given]


def _untried(place: Place) -> list[type]:
    return [kind for kind in (str, *place.kinds) if kind in _SAMPLES and kind not in place.tried]


def _constants(subjects: Sequence[Subject]) -> dict[str, Any]:
    """By their `repr`, since Python takes 1, 1.0 and True for one key."""
    found: dict[str, Any] = {}
    for node in (node for subject in subjects for node in subject.nodes):
        match node:
            case tree.Literal(value=value) | tree.LiteralPattern(value=value):
                found[repr(value)] = value
            case tree.Unary(operator="-", operand=tree.Literal(value=int() | float() as number)):
                found[repr(-number)] = -number
    return found
