"""A program put together from pieces of what the user wrote, whose errors point into the originals."""

from bisect import bisect_right
from itertools import accumulate

from attrs import evolve

from rsshost.checker.analyse import analyse
from rsshost.checker.rechecking import Memo
from rsshost.compile.compiler import compile_program
from rsshost.embed.host import Host
from rsshost.embed.policy import Policy
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Limits
from rsshost.runtime.source import Span, read_file


class Script:
    def __init__(self, path: str, pieces: list[Span], host: Host, memo: Memo) -> None:
        """The script takes the place of the file at `path`, so its imports are found beside that."""
        self._path, self._pieces, self._host = path, pieces, host
        self._starts = [0, *accumulate(piece.end - piece.start + 1 for piece in pieces[:-1])]
        data = "\n".join(piece.text for piece in pieces).encode(errors="replace")
        self.program = analyse(
            path,
            functions=host.supplied,
            read=lambda name: data if name == path else read_file(name),
            lints=False,
            memo=memo,
        )
        errors = (found for found in self.program.diagnostics if found.severity == "error")
        self.errors = [evolve(error, span=self.original(error.span)) for error in errors]

    def original(self, span: Span) -> Span:
        if span.path != self._path:
            return span
        at = bisect_right(self._starts, span.start) - 1
        piece = self._pieces[at]
        shift = piece.start - self._starts[at]
        return Span(piece.source, span.start + shift, min(span.end + shift, piece.end))

    def run(self) -> None:
        for function in self.program.modules[-1].exports.values():
            function.public = False  # No host will call it, so it is compiled only if the top level does.
        # Not through `load`, which would leave all that is typed in the cache of compiled code.
        limits = Limits()
        try:
            Policy(compile_program(self.program, limits), limits, self._host)
        except ScriptError as error:
            error.stack = [frame._replace(span=self.original(frame.span)) for frame in error.stack]
            raise
