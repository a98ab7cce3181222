"""Annotations, which GitHub Actions reads from a job's output and shows on the lines of a pull request."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from rsshost.runtime.errors import ScriptError
from rsshost.syntax.errors import CompileError
from rsshost.tools.style import say, unpainted

if TYPE_CHECKING:
    from rsshost.syntax.diagnostics import Diagnostic

_IN_A_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotate(level: str, title: str, message: str, path: str | None = None, line: int = 1) -> None:
    """Does nothing anywhere else. The level is `error`, `warning` or `notice`."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    properties = {"title": title}
    if path:
        with suppress(ValueError):  # It is on another drive.
            path = os.path.relpath(path, os.environ.get("GITHUB_WORKSPACE"))
        properties = {"file": path.replace(os.sep, "/"), "line": str(line), **properties}
    listed = ",".join(f"{key}={unpainted(value).translate(_IN_A_PROPERTY)}" for key, value in properties.items())
    say(f"::{level} {listed}::{unpainted(message).translate(_IN_A_MESSAGE)}")


def annotate_diagnostic(found: "Diagnostic") -> None:
    message = f"{found.message}\nhelp: {found.help}" if found.help else found.message
    annotate(found.severity, found.code, message, found.span.path, found.span.line)


def annotate_error(error: Exception) -> None:
    if isinstance(error, CompileError):
        for found in error.diagnostics:
            annotate_diagnostic(found)
    elif isinstance(error, ScriptError) and error.stack:
        annotate("error", error.code, error.message, error.stack[0].span.path, error.stack[0].span.line)
    else:
        annotate("error", "rss", str(error))
