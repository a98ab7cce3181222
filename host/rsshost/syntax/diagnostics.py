"""Findings about a source, as data."""

from typing import Literal

from attrs import frozen

from rsshost.runtime.source import Span
from rsshost.runtime.terminal import printable


@frozen(eq=False)
class Diagnostic:
    """An error stops a policy from loading; a warning does not."""

    code: str
    message: str
    span: Span
    help: str | None = None
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        lines = [f"{self.span}: {self.severity}[{self.code}]: {printable(self.message)}", self.span.excerpt()]
        if self.help:
            lines.append(f"  help: {printable(self.help)}")
        return "\n".join(lines)
