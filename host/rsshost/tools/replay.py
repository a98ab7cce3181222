"""Replaying cases on two versions of a policy, and grouping what changed.

The cases stream through in batches. Only a few batches are out at a time, so memory does not grow with their number.
"""

import json
import os
import signal
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import Any

from attrs import Factory, define, evolve

from rsshost.tools.cases.case import Header
from rsshost.tools.cases.reading import cases_in
from rsshost.tools.cases.running import Policies
from rsshost.tools.cases.selection import Selection
from rsshost.tools.changes import detail_of, title_of
from rsshost.tools.inputs import Document
from rsshost.tools.style import brief, paint

BATCH_SIZE = 512 * 1024  # In characters.
SERIAL_BATCHES = 4  # Starting the workers takes longer than this many.
MAX_GROUPS = 200

Batch = list[tuple[Header, Document]]


@define
class Group:
    """The cases that changed in one way, with the lines that show the one that has the smallest context."""

    count: int
    size: int
    example: list[str]


@define
class Changes:
    cases: int = 0
    characters: int = 0
    groups: dict[str, Group] = Factory(dict)
    left_out: Counter[str] = Factory(Counter)

    def add(self, later: "Changes") -> None:
        self.cases += later.cases
        self.left_out += later.left_out
        for title, group in later.groups.items():
            if title not in self.groups and len(self.groups) >= MAX_GROUPS:
                title = "other changes"
            known = self.groups.setdefault(title, evolve(group, count=0))
            known.count += group.count
            if group.size < known.size:
                known.size, known.example = group.size, group.example


@define
class Replay:
    policies: Policies
    old: str
    new: str
    selection: Selection

    def run(self, documents: Iterable[tuple[Header, Document]], jobs: int) -> Iterator[Changes]:
        """The changes of each batch, in order."""
        batches = _batches(documents)
        yield from map(self.compare, batches if jobs == 1 else islice(batches, SERIAL_BATCHES))
        if not (first := next(batches, None)):
            return
        with ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(self,)) as pool:
            out: deque[Future[Changes]] = deque()
            for batch in chain([first], batches):
                # Plain tuples cross to a worker several times faster than objects.
                out.append(pool.submit(_compare, [(header, d.value, d.text, d.line, d.size) for header, d in batch]))
                if len(out) > 2 * jobs:
                    yield out.popleft().result()
            yield from (future.result() for future in out)

    def compare(self, batch: Batch) -> Changes:
        selection = evolve(self.selection, others=Counter())
        changes = Changes(left_out=selection.others)
        for header, document in batch:
            changes.characters += document.size
            for case in filter(selection.takes, cases_in(header, document, bare_contexts=True)):
                changes.cases += 1
                old, new = self.policies.decide(self.old, case), self.policies.decide(self.new, case)
                if not (title := title_of(old, new)):
                    continue
                size = len(json.dumps(case.context, default=repr, skipkeys=True))
                group = changes.groups.setdefault(title, Group(0, size + 1, []))
                group.count += 1
                if size < group.size:
                    heading = f"smallest: {case.title()}"
                    group.size = size
                    group.example = [heading, paint(f"context: {brief(case.context, 400)}"), *detail_of(old, new)]
        return changes


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else min(os.cpu_count() or 1, 61)


def _batches(documents: Iterable[tuple[Header, Document]]) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for item in documents:
        batch.append(item)
        size += item[1].size + 100  # A short line still costs its objects.
        if size >= BATCH_SIZE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


_worker: Replay


def _start_worker(replay: Replay) -> None:
    global _worker
    _worker = replay
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent answers Ctrl-C.


def _compare(lines: list[tuple[Header, Any, str, int, int]]) -> Changes:
    return _worker.compare(
        [(header, Document(value, text, header.file, line, size)) for header, value, text, line, size in lines]
    )
