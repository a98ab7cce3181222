"""An explanation as text. Likely mistakes in the context come before the path, so that they are on the first screen."""

import math
import os
import textwrap
from collections.abc import Iterator
from typing import Any

from rsshost.runtime.errors import ScriptError
from rsshost.runtime.source import Span
from rsshost.runtime.stack import deep
from rsshost.tools.explain.findings import Finding, Findings
from rsshost.tools.explain.record import Choice, Visit
from rsshost.tools.explain.watching import Watcher
from rsshost.tools.style import brief, counted, location, one_line, paint

WIDTH = 100
SHORT_PATH = 20  # In rows. Calls are opened while it stays within this.
SHOWN_FINDINGS = 8
SHOWN_UNREAD = 30

Row = tuple[Span, str]


def report(outcome: Any, run: Watcher, *, everything: bool) -> Iterator[str]:
    findings, made = Findings(run), run.decision and run.decision.made
    if isinstance(outcome, ScriptError) or not made:
        yield from str(outcome).split("\n")
        last = run.visit
    else:
        site, last = made
        yield f"{paint('decision', 'bold')}  {paint(brief(outcome, 3 * WIDTH - 10))}"
        yield f"{paint('made at', 'bold')}   {paint(_made_at(site, last))}"

    limit = None if everything else SHOWN_FINDINGS
    if findings.mistakes:
        yield "\n" + paint("Likely mistakes in the context", "yellow")
        for finding in findings.mistakes[:limit]:
            others = f" (and {finding.count - 1:,} more like it)" * (finding.count > 1)
            yield f"  {paint(finding.path, 'yellow')} {paint(finding.note + others)}"
            if finding.site:
                yield f"    {_lookup(finding)}"
        yield from _more(findings.mistakes, limit)

    path = _Path(run.root, set(last.call_stack()), math.inf if everything else 0)
    while path.folded and len((deeper := _Path(run.root, path.decision_stack, path.open_depth + 1)).rows) <= SHORT_PATH:
        path = deeper
    if rows := path.rows:
        yield "\n" + paint("Path", "bold")
        width = max(len(_place(span)) for span, _ in rows)
        for span, text in rows:
            lead = f"  {paint(f'{_place(span):{width}}', 'dim')}  "
            yield lead + text.replace("\n", "\n" + " " * (width + 4))
        if path.folded:
            yield paint(f"  ({counted(path.folded, 'call')} folded; --all shows them)", "dim")

    if findings.absent:
        yield "\n" + paint("Looked for, but absent", "bold")
        names = [_absent(finding) for finding in findings.absent[:limit]]
        for name, finding in zip(names, findings.absent, strict=False):
            yield f"  {name:{max(map(len, names))}}  {_lookup(finding)}"
        yield from _more(findings.absent, limit)
    if findings.unread:
        limit = None if everything else SHOWN_UNREAD
        yield "\n" + paint("Never read", "bold")
        listed = ", ".join(paint(finding.pattern) for finding in findings.unread[:limit])
        yield from textwrap.wrap(listed, WIDTH, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
        yield from _more(findings.unread, limit)


def _made_at(span: Span, visit: Visit) -> str:
    inside = f", in {visit.function.name.text}" if visit.function else ""
    return location(span) + inside + (f", called at {_place(visit.call)}" if visit.call else "")


def _place(span: Span) -> str:
    return f"{os.path.basename(span.path)}:{span.line}"


def _lookup(finding: Finding) -> str:
    assert finding.site
    given = "" if finding.given is ... else f" gave {brief(finding.given, 30)}"
    return paint(f"{_place(finding.site)}: {one_line(finding.site, 70)}{given}", "dim")


def _absent(finding: Finding) -> str:
    name = finding.path if finding.count == 1 else f"{finding.pattern} ({finding.count:,} times)"
    return paint(name + " (null)" * (finding.note == "is null"))


def _more(findings: list[Finding], limit: int | None) -> Iterator[str]:
    if limit and len(findings) > limit:
        yield paint(f"  ({len(findings) - limit:,} more; --all shows them)", "dim")


class _Path:
    """The calls that led to the decision are open, and so are those up to `open_depth` below them. The rest are a line.

    A call that a choice made opens one level sooner.
    """

    def __init__(self, root: Visit, decision_stack: set[Visit], open_depth: float) -> None:
        self.decision_stack = decision_stack
        self.open_depth = open_depth
        self.folded = 0
        entries = [entry for entry in root.parts.values() if isinstance(entry, Visit)]
        self.rows = [row for entry in entries for row in self._rows(entry, "", 0)]

    @deep
    def _rows(self, visit: Visit, indent: str, depth: int) -> list[Row]:
        return list(self._parts(visit, indent, depth))

    def _parts(self, visit: Visit, indent: str, depth: int) -> Iterator[Row]:
        """`depth` counts the calls between this one and the decision stack."""
        waiting: list[Visit] = []  # A call in a condition ends before the choice is made, but reads better after it.
        choices = [part for part in visit.parts.values() if isinstance(part, Choice)]
        for part in _in_order(visit):
            if isinstance(part, Choice):
                yield part.span, _choice(part, indent)
                for callee in [callee for callee in waiting if _is_inside(callee, part)]:
                    waiting.remove(callee)
                    yield from self._inside(callee, indent, depth, is_open=depth <= self.open_depth)
            elif _has_choices(part):
                if any(_is_inside(part, choice) for choice in choices):
                    waiting.append(part)
                else:
                    yield from self._call(part, indent, depth)
        for callee in waiting:
            yield from self._call(callee, indent, depth)

    def _call(self, visit: Visit, indent: str, depth: int) -> Iterator[Row]:
        assert visit.function
        span = visit.call or visit.function.name
        if visit.count > 1:
            note = f" ({visit.count:,} calls)"
        else:
            note = "" if visit in self.decision_stack or visit.result is ... else f" = {brief(visit.result, 30)}"
        yield span, indent + paint(one_line(span, 70) + note)
        yield from self._inside(visit, indent, depth, is_open=depth < self.open_depth)

    def _inside(self, visit: Visit, indent: str, depth: int, *, is_open: bool) -> Iterator[Row]:
        if visit in self.decision_stack or is_open:
            yield from self._rows(visit, indent + "  ", 0 if visit in self.decision_stack else depth + 1)
        else:
            self.folded += 1


def _in_order(visit: Visit) -> list[Choice | Visit]:
    """A loop may first meet its parts in any order. Those of closures stay after the part that was met before them."""
    ends: dict[Choice | Visit, int] = {}
    end = 0
    for part in visit.parts.values():
        span = part.span if isinstance(part, Choice) else part.call
        if span and visit.function and _is_within(span, visit.function.span):
            end = span.end
        ends[part] = end
    return sorted(ends, key=ends.__getitem__)


def _is_within(inner: Span, outer: Span) -> bool:
    return inner.source is outer.source and outer.start <= inner.start < outer.end


def _is_inside(visit: Visit, choice: Choice) -> bool:
    return visit.call is not None and _is_within(visit.call, choice.span)


@deep
def _has_choices(visit: Visit) -> bool:
    return any(isinstance(part, Choice) or _has_choices(part) for part in visit.parts.values())


def _choice(choice: Choice, indent: str) -> str:
    rarest = min(choice.counts, key=choice.counts.__getitem__)
    because = choice.reasons[rarest]
    if sum(choice.counts.values()) == 1:
        outcome = rarest
    else:
        outcome = ", ".join(f"{name} x{count:,}" for name, count in choice.counts.items())
        because = because and f"first {rarest}: {because}"
    colour = {"yes": "green", "no": "red"}.get(outcome, "cyan")
    text = f"{indent}{paint(choice.label)}: {paint(outcome, colour)}"
    if not because:
        return text
    fits = len(indent + choice.label + outcome + because) < WIDTH - 20
    return text + (" " if fits else f"\n{indent}    ") + paint(f"({because})", "cyan")
