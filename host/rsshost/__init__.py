"""Run agent policies written in RSS (RustScript)."""

from importlib import import_module

TYPE_CHECKING = False  # Spares the import of `typing` at start-up; type checkers take the name as true.

# Each name is imported on first use, so that running a cached policy loads neither Lark, attrs nor SQLite.
_MODULES = {
    "CompileError": "syntax.errors",
    "LimitError": "runtime.errors",
    "ScriptError": "runtime.errors",
    "Limits": "runtime.limits",
    "Diagnostic": "syntax.diagnostics",
    "check": "checker.analyse",
    "bundled": "embed.loading",
    "load": "embed.loading",
    "Policy": "embed.policy",
    "Hooks": "embed.hooks",
    "Storage": "storage",
    "Outcome": "agent",
    "Runner": "agent",
    "RunnerError": "agent",
    "ToolError": "agent",
}
__all__ = [
    "CompileError",
    "Diagnostic",
    "Hooks",
    "LimitError",
    "Limits",
    "Outcome",
    "Policy",
    "Runner",
    "RunnerError",
    "ScriptError",
    "Storage",
    "ToolError",
    "bundled",
    "check",
    "load",
]

if TYPE_CHECKING:
    from rsshost.agent import Outcome, Runner, RunnerError, ToolError
    from rsshost.checker.analyse import check
    from rsshost.embed.hooks import Hooks
    from rsshost.embed.loading import bundled, load
    from rsshost.embed.policy import Policy
    from rsshost.runtime.errors import LimitError, ScriptError
    from rsshost.runtime.limits import Limits
    from rsshost.storage import Storage
    from rsshost.syntax.diagnostics import Diagnostic
    from rsshost.syntax.errors import CompileError
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'rsshost' has no attribute {name!r}")
        from rsshost.runtime.stack import deep

        globals()[name] = getattr(deep(import_module)(f"rsshost.{_MODULES[name]}"), name)
        return globals()[name]
