"""Errors and warnings about a source, as data."""

from typing import Literal

from attrs import frozen

from rsshost.runtime.source import Span
from rsshost.runtime.terminal import printable
from rsshost.syntax.fixes import Fix, Help

# After these the parser only guesses what the line meant, and faults in its guess are not the author's.
_GUESSWORK = ("unexpected-token", "unclosed-", "unmatched-", "missing-brace", "missing-comma", "invalid-for")


@frozen(eq=False)
class Diagnostic:
    """An error stops a policy from loading; a warning does not."""

    code: str
    message: str
    span: Span
    _help: Help = None
    severity: Literal["error", "warning"] = "error"

    @property
    def help(self) -> str | None:
        return self._help.help if isinstance(self._help, Fix) else self._help

    @property
    def fix(self) -> Fix | None:
        return self._help if isinstance(self._help, Fix) else None

    @property
    def is_guesswork(self) -> bool:
        return self.code.startswith(_GUESSWORK)

    def __str__(self) -> str:
        lines = [f"{self.span}: {self.severity}[{self.code}]: {printable(self.message)}", self.span.excerpt()]
        if self.help:
            lines.append(f"  help: {printable(self.help)}")
        return "\n".join(lines)
