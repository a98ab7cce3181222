"""Where the findings of the parse in progress go.

One Lark parser, with one stateless builder, serves every thread; so what belongs to a parse is in a context variable.
"""

from contextvars import ContextVar

from attrs import Factory, define

from rsshost.runtime.source import Span
from rsshost.syntax import tree
from rsshost.syntax.diagnostics import Diagnostic


@define
class Report:
    diagnostics: list[Diagnostic] = Factory(list)
    damaged: bool = False
    # Errors that stand unless the node turns out to be in the one place where it is right.
    doubts: dict[tree.Node, Diagnostic] = Factory(dict)


current: ContextVar[Report] = ContextVar("report")


def error(code: str, message: str, span: Span, help: str | None = None) -> tree.Invalid:
    current.get().diagnostics.append(Diagnostic(code, message, span, help))
    return tree.Invalid(span)


def doubt(node: tree.Node, code: str, message: str, span: Span, help: str | None = None) -> None:
    current.get().doubts[node] = Diagnostic(code, message, span, help)


def acquit(node: tree.Node) -> None:
    current.get().doubts.pop(node, None)


def mark_damaged() -> None:
    current.get().damaged = True


def quoted(span: Span, otherwise: str = "...") -> str:
    """The source text, if it is short enough to repeat in a fix."""
    return span.text if span.end - span.start <= 40 and "\n" not in span.text else otherwise
