"""A build whose runs leave marks: one for each way that a test went, and for how near each comparison came to a tie."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import partial

from rsshost.checker.branches import is_library
from rsshost.checker.readers import find_readers
from rsshost.compile import ops
from rsshost.compile.ir import Block, Const, If, Let, Statement, constant, rewrite
from rsshost.compile.op import Op
from rsshost.runtime.source import Span
from rsshost.solve.rationed import Rationed
from rsshost.solve.subject import Subject, functions_of
from rsshost.syntax import tree

# The marks of one test, probe or comparison are neighbours: its number times this, plus the outcome.
OUTCOMES = 16
# A comparison's outcome is a tie, or above or below that by how many of these the gap passes.
TIE, GAPS = 8, (0, 1, 3, 15, 255, 4095, 2**20)
# Is added to the marks of a run that fails.
FAILING = 2**40
# More passes take longer to compile than they save.
PASSES = ("inline", "prove", "prune", "fuse", "sink", "tails", "windows")
ORDERINGS = (ops.LESS, ops.AT_MOST, ops.GREATER, ops.AT_LEAST)

MARK = Op("mark MARK", "mark(a)", aliases="nothing")
MARK_VALUE = Op("mark_value MARK value", "mark(a + (b is True) + 2 * (b is False))", aliases="nothing")
MARK_GAP = Op("mark_gap MARK left right", "mark_gap(a, b, c)", aliases="nothing")
_OUTCOMES = {None: 0, True: 1, False: 2}


def mark_of(probe: int, outcome: bool | None) -> int:
    """Of a probed node in the first build."""
    return probe * OUTCOMES + _OUTCOMES[outcome]


class Marks:
    """Those of one run, over any number of builds."""

    def __init__(self) -> None:
        self._made: list[int] = []
        self._numbers = 0
        # The first mark of each test, and of those outside the standard library; and the tie of each comparison.
        self.tests: list[int] = []
        self.own_tests: list[int] = []
        self._ties: set[int] = set()

    def build(self, subject: Subject, probed: Sequence[tree.Node] = ()) -> Rationed:
        lowered = subject.lowered(probed)
        self._numbers += len(probed)
        counters = {node.span for node in subject.nodes if isinstance(node, tree.ForRange | tree.ForMap)}
        # A reader's tests are about kinds, which tracing learns at once.
        readers = find_readers(subject.program) - {*subject.entries.values()}
        unmarked = {node.span for reader in readers for node in tree.walk(reader)}
        for function in functions_of(lowered):
            function.body = rewrite(function.body, partial(self._marked, unmarked, counters))
        return Rationed(subject, lowered, PASSES, mark=self._made.append, mark_gap=self._mark_gap)

    def _next(self) -> int:
        self._numbers += 1
        return (self._numbers - 1) * OUTCOMES

    def _marked(self, unmarked: set[Span], counters: set[Span], block: Block) -> Block:
        marked: list[Statement] = []
        for each in block:
            if isinstance(each, If) and each.site and each.site[0].span not in unmarked:
                self.tests.append(first := self._next())
                self.own_tests += [] if is_library(each.site[0].span.path) else [first]
                then, otherwise = (Let(None, MARK, (Const(first + way),), each.site) for way in (0, 1))
                each = each.with_branches([then, *each.then], [otherwise, *each.otherwise])
            elif isinstance(each, Let) and each.op is ops.PROBE:
                each = Let(None, MARK_VALUE, (Const(mark_of(constant(each.args[0]), None)), each.args[1]), each.site)
            elif isinstance(each, Let) and each.op in ORDERINGS and each.site[0].span not in counters:
                self._ties.add(tie := self._next() + TIE)
                marked.append(Let(None, MARK_GAP, (Const(tie), *each.args), each.site))
            marked.append(each)
        return marked

    def _mark_gap(self, tie: int, left: float, right: float) -> None:
        if type(left) in (int, float) and type(right) in (int, float):
            distance = bisect_left(GAPS, abs(left - right))
            self._made.append(tie + distance if left > right else tie - distance)

    def take(self, is_failing: bool) -> tuple[set[int], int]:
        """The marks since it was last asked, and how many were made. A repeated one also gives its complement."""
        counts, made = Counter(self._made), len(self._made)
        self._made.clear()
        if is_failing:
            return {mark + FAILING for mark in counts if self.is_way(mark)}, made
        return {*counts, *[~mark for mark, count in counts.items() if count > 1]}, made

    def is_way(self, mark: int) -> bool:
        """Whether it is of a test or a probe, rather than of a repeat or a gap."""
        return mark >= 0 and mark - mark % OUTCOMES + TIE not in self._ties

    def outdone_by(self, mark: int) -> list[int]:
        """What is no longer new after it: the same way in a run that fails, a wider gap, or a repeat of a gap."""
        if mark < 0 or self.is_way(mark):
            return [mark + FAILING] if 0 <= mark < FAILING else []
        tie = mark - mark % OUTCOMES + TIE
        gaps = range(tie - len(GAPS), tie + len(GAPS) + 1)
        return [*(gap for gap in gaps if tie < mark < gap or gap < mark < tie), *(~gap for gap in gaps)]
