"""Where the diagnostics of the parse in progress go.

The rules' builders hold no state, and serve every thread; so what belongs to a parse is in a context variable.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from attrs import Factory, define

from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.syntax.fixes import Help

# With more than this, the file is hardly RSS. It also bounds the time that recovery takes.
MAX_ERRORS = 100

_DECLARES = re.compile(r"\b(let|fn|for|use|struct)\b")
# An import, or a declaration that lacks its name.
_DECLARES_ANYTHING = re.compile(r"\b(use|import|include|require|mod)\b|\b(let|mut|fn|for)\s*([=:(<]|in\b)|[(,]\s*:")


class GiveUp(Exception):
    """The rest of the file is not worth parsing, for the reason just reported."""


@define
class Report:
    # By the offset at which they start: a second error in one place follows from the first.
    errors: dict[int, Diagnostic] = Factory(dict)
    # Errors that stand unless the node turns out to be in the one place where it is right, or is skipped.
    provisional: dict[tree.Node, Diagnostic] = Factory(dict)
    damaged: bool = False
    skipped_words: set[str] | None = Factory(set)
    is_abandoned: bool = False

    def diagnostics(self) -> list[Diagnostic]:
        found = {one.span.start: one for one in self.provisional.values()} | self.errors
        return [found[start] for start in sorted(found)][: MAX_ERRORS + 1]


current: ContextVar[Report] = ContextVar("report")


@contextmanager
def collecting() -> Iterator[Report]:
    outer = current.set(reported := Report())
    try:
        yield reported
    finally:
        current.reset(outer)


def error(code: str, message: str, span: Span, help: Help = None) -> tree.Invalid:
    errors = current.get().errors
    if len(errors) >= MAX_ERRORS:
        last = Diagnostic("too-many-errors", f"stopped after {MAX_ERRORS} errors", span)
        errors.setdefault(len(span.source.text) + 1, last)
        raise GiveUp
    errors.setdefault(span.start, Diagnostic(code, message, span, help))
    return tree.Invalid(span)


def has_error(span: Span) -> bool:
    return any(span.start <= start < span.end for start in current.get().errors)


def provisional_error(node: tree.Node, code: str, message: str, span: Span, help: Help = None) -> None:
    current.get().provisional[node] = Diagnostic(code, message, span, help)


def withdraw(node: tree.Node) -> None:
    current.get().provisional.pop(node, None)


def withdraw_from(start: int) -> None:
    provisional = current.get().provisional
    while provisional and next(reversed(provisional.values())).span.start >= start:
        provisional.popitem()


def skip(span: Span, *, declares: bool = False) -> tree.Invalid:
    """Stands for source that is left out of the tree. Only if it may declare a name is the file damaged."""
    report = current.get()
    report.damaged = report.damaged or declares or bool(_DECLARES.search(span.source.text, span.start, span.end))
    if report.skipped_words is None or _DECLARES_ANYTHING.search(span.text):
        report.skipped_words = None
    else:
        report.skipped_words.update(re.findall(r"\w+", span.text))
    return tree.Invalid(span)
