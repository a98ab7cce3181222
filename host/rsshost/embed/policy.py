"""A loaded policy."""

from collections.abc import Callable
from functools import cached_property

from rsshost.embed.recording import Recording
from rsshost.runtime import namespace
from rsshost.runtime.builtins.registry import find
from rsshost.runtime.collections import missing
from rsshost.runtime.compiled import Compiled
from rsshost.runtime.declared import holding
from rsshost.runtime.errors import Frame, LimitError, ScriptError
from rsshost.runtime.limits import SHORT, SMALL, Limits, meter_class
from rsshost.runtime.source import Source, Span
from rsshost.runtime.values import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from rsshost.embed.host import Host

_FAILURES = (ScriptError, RecursionError, KeyError)


class Policy:
    """A compiled RSS file whose top level has run. Get one from `rsshost.load`.

    Calls do not affect one another, so threads may share it. It pickles, if what it was given does.
    """

    def __init__(self, compiled: Compiled, limits: Limits, host: "Host", **overrides: object) -> None:
        self.limits = limits
        self._compiled = compiled
        self._host = host
        self._globals: dict[str, Value] = {
            **namespace.NAMESPACE,
            **{name: find(builtin).code for name, builtin in compiled.builtins.items()},
            "Meter": meter_class(limits, host.write),
            "host": host.functions(),
            "statics": [None] * compiled.statics,
            "small": min(SMALL, limits.size),
            "short": min(SHORT, limits.size),
            "size": limits.size,
            **overrides,
        }
        for code in compiled.code:
            exec(code, self._globals)
        self._entries = {(name, arity): self._globals[code] for name, (code, arity) in compiled.entries.items()}
        if compiled.context:
            self._entries["run", 1] = holding(compiled.context, self._entries["run", 1])
        self._run: Callable[[object], Value] | None = self._entries.get(("run", 1))
        try:
            with Recording({name: [] for name in host.supplied}) as self._top_level_results:
                self.value: Value = self._globals[compiled.top_level]()
        except _FAILURES as error:
            self._fail(error)

    @property
    def path(self) -> str:
        return self._sources[-1].path

    @property
    def is_pure(self) -> bool:
        """Whether it was given no host function and no storage."""
        return not self._host.supplied and self._host.storage is None

    @cached_property
    def digest(self) -> str:
        """A SHA-256, in hex, of the text of this file and of all that it imports."""
        from hashlib import sha256

        return sha256(b"".join(sha256(source.text.encode()).digest() for source in self._sources)).hexdigest()

    def run(self, context: object) -> Value:
        """The same as `call("run", context)`."""
        run = self._run
        if run is None:
            self._refuse("run", 1)
        try:
            return run(context)
        except _FAILURES as error:
            self._fail(error)

    def call(self, name: str, /, *arguments: object) -> Value:
        """Calls a `pub fn` of the file. The arguments stay as they are, and the result shares nothing with them."""
        entry = self._entries.get((name, len(arguments))) or self._refuse(name, len(arguments))
        try:
            return entry(*arguments)
        except _FAILURES as error:
            self._fail(error)

    def recording(self) -> Recording:
        """For a `with` around a call. It gives what each host function returned, to the top level and then there."""
        return Recording(self._top_level_results)

    @cached_property
    def _sources(self) -> list[Source]:
        return [Source(path, text) for path, text in self._compiled.sources]

    def _refuse(self, name: str, count: int) -> "NoReturn":
        from rsshost.syntax.diagnostics import Diagnostic
        from rsshost.syntax.errors import CompileError

        if name in self._compiled.entries:
            raise namespace.wrong_count(name, self._compiled.entries[name][1], count)
        public = ", ".join(f"`{each}`" for each in self._compiled.entries) or "none"
        advice = f"the host calls only what is declared `pub fn`, and this file has {public}"
        raise CompileError(
            [Diagnostic("no-entry", f"there is no `pub fn {name}`", Span(self._sources[-1], 0, 0), advice)]
        )

    def _fail(self, cause: ScriptError | RecursionError | KeyError) -> "NoReturn":
        lines, traceback = [], cause.__traceback__
        while traceback:
            frame = traceback.tb_frame
            if frame.f_globals is self._globals:
                lines.append(traceback.tb_lineno)
            traceback = traceback.tb_next
        if not isinstance(cause, KeyError):
            error = cause if isinstance(cause, ScriptError) else LimitError("depth_limit", "Python's stack is full")
        elif frame.f_globals is self._globals and lines[-1] in self._compiled.lookups:
            error = missing(frame.f_locals[self._compiled.lookups[lines[-1]]], *cause.args)
        else:
            raise cause  # It is the host's own, as from `on_print`.
        error.stack = [
            Frame(function, Span(self._sources[source], start, end))
            for line in reversed(lines)
            for function, source, start, end in self._compiled.sites[line - 1]
        ]
        # The frames of generated code would mean nothing to a reader, and would keep all their values alive.
        raise error.with_traceback(None) from error.__cause__

    def __repr__(self) -> str:
        return f"<Policy {self.path}>"
