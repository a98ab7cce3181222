"""One run of `rss test`: each chosen case is run, judged, shown and perhaps updated."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable
from functools import cache
from itertools import groupby
from time import perf_counter
from typing import Any

from attrs import Factory, define, frozen

from rsshost.runtime.errors import ScriptError
from rsshost.tools import github
from rsshost.tools.cases.case import Case
from rsshost.tools.cases.judging import expectation, faults, pinned
from rsshost.tools.cases.recording import can_record, record
from rsshost.tools.cases.running import Policies
from rsshost.tools.cases.selection import Selection
from rsshost.tools.inputs import UsageError
from rsshost.tools.style import cut, paint, say, say_block, unpainted

SHOWN_PRINTS = 20
VERDICTS = ("passed", "updated", "failed")


@frozen
class Result:
    name: str
    file: str
    line: int
    policy: str
    verdict: str
    messages: list[str]
    printed: list[str]
    seconds: float


@define
class Suite:
    selection: Selection
    policy: str | None  # For every case, in place of the one that it names.
    update: bool
    results: list[Result] | None  # None if no report needs them, since a log may hold millions.
    counts: Counter[str] = Factory(Counter)
    printed: deque[str] = Factory(lambda: deque(maxlen=SHOWN_PRINTS))

    def run(self, cases: Iterable[Case], policies: Policies, on_policy: Callable[[str], object]) -> int:
        """Gives the exit status. `policies` must print to `self.printed`."""

        @cache
        def resolve(path: str) -> str | None:
            on_policy(path)
            return os.path.relpath(os.path.realpath(path)) if os.path.isfile(path) else None

        for file, in_file in groupby(filter(self.selection.takes, cases), lambda case: case.header.file):
            updates: list[tuple[Case, Any]] = []
            for case in in_file:
                policy = self.policy or (case.policy and resolve(case.policy))
                if not policy:
                    cause = f"names {case.policy}, which is not a file" if case.policy else "names no policy"
                    raise UsageError(paint(f"{case.where}: the case {cause}; use `rss test POLICY CASES`"))
                updates += self._run_case(case, policy, policies)
            if updates:
                record(file, updates)
        return self._summarise()

    def _run_case(self, case: Case, policy: str, policies: Policies) -> list[tuple[Case, Any]]:
        self.printed.clear()
        start = perf_counter()
        outcome = policies.decide(policy, case)
        seconds = perf_counter() - start
        verdict, lines = _judge(case, outcome, self.update)
        self.counts[verdict] += 1
        if verdict == "passed" and self.results is None:
            return []
        printed = [cut(line, 200) for line in "".join(self.printed).splitlines()[-SHOWN_PRINTS:]]
        if verdict != "passed":
            _show(case, verdict, lines, printed)
        if self.results is not None:
            messages = [unpainted(line) for line in lines]
            result = Result(case.name, case.header.file, case.line, policy, verdict, messages, printed, seconds)
            self.results.append(result)
        return [(case, pinned(case, outcome))] if verdict == "updated" else []

    def _summarise(self) -> int:
        counts, selection = self.counts, self.selection
        if not counts:
            say(selection.none_found())
            return 1
        summary = ", ".join(f"{counts[kind]:,} {kind}" for kind in VERDICTS if counts[kind])
        left_out = f" ({selection.left_out()})" if selection.others else ""
        say(paint(summary, "red" if counts["failed"] else "green") + left_out)
        return 1 if counts["failed"] else 0


def _judge(case: Case, outcome: Any, update: bool) -> tuple[str, list[str]]:
    if not update or isinstance(outcome, ScriptError) or "error" in case.written:
        lines = faults(case, outcome)
        return "failed" if lines else "passed", lines
    if not (lines := faults(case, outcome, ("was", "now"))):
        return "passed", lines
    new = pinned(case, outcome)
    if not can_record(new):
        return "failed", [lines[0], "JSON cannot hold this decision, so it was not recorded"]
    if "includes" in case.written and not (new and type(new) is type(case.written["includes"])):
        return "failed", [lines[0], 'the result has nothing for "includes" to pin, so it was not recorded']
    return "updated", lines if expectation(case) in case.written else lines[:1]


def _show(case: Case, verdict: str, lines: list[str], printed: list[str]) -> None:
    mark = paint("FAIL", "red") if verdict == "failed" else paint("UPDATE", "yellow")
    output = [paint(f"printed: {line}", "dim") for line in printed]
    say_block(f"{mark} {case.title()}", lines + output)
    if verdict == "failed":
        github.annotate("error", cut(case.name, 200), "\n".join(lines), case.header.file, case.line)
