"""Policies that report what they do, for coverage and explanations."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from rsshost.checker.program import Program
from rsshost.compile.compiler import compile_program
from rsshost.embed.host import Host
from rsshost.embed.loading import checked
from rsshost.embed.policy import Policy
from rsshost.runtime.boundary import call_host
from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.runtime.limits import Limits, meter_class
from rsshost.runtime.namespace import Copied
from rsshost.runtime.source import read_file
from rsshost.runtime.values import Value
from rsshost.syntax import tree

if TYPE_CHECKING:
    from rsshost.embed.host import Store

__all__ = ["Copied", "load_probed"]

# Those that keep loops linear. With probes all over the code, the others gain nothing.
_PASSES = ("inline", "prove", "prune", "sink", "tails", "windows")


def load_probed(
    path: str | os.PathLike[str],
    choose: Callable[[Program], Iterable[tree.Node]],
    observe: Callable[[tree.Node, Value], object],
    *,
    limits: Limits | None = None,
    functions: Mapping[str, Callable[..., object]] | None = None,
    storage: "Store | None" = None,
    on_print: Callable[[str], object] | None = None,
    read: Callable[[str], bytes] = read_file,
) -> Policy:
    """Like `load`, but `observe(node, value)` is called for each node that `choose` picks.

    An expression is reported with its value once it has one; a statement, block or arm with None as it starts. A chosen
    write or take that must first copy its collection also reports a `Copied`. The values are live: the script may go
    on to change a collection in place. The policy serves one thread at a time.
    """
    host, limits = Host(functions, storage, on_print), limits or Limits()
    program = checked(os.fspath(path), host.supplied, read)
    return _ProbedPolicy(program, list(choose(program)), observe, limits, host)


class _ProbedPolicy(Policy):
    """Probes change what can be optimised, and so would change the steps. Hence each call runs twice.

    The first run is an ordinary one, and alone gives the outcome, prints and calls the host. The second has the probes.
    """

    def __init__(
        self, program: Program, nodes: list[tree.Node], observe: Callable[..., object], limits: Limits, host: Host
    ) -> None:
        self._answers: deque[Value] = deque()
        self._is_within_limits = False
        policy = self

        class Lenient(meter_class(limits, len)):  # type: ignore[misc]
            def exhausted(self) -> None:
                if not policy._is_within_limits:
                    super().exhausted()
                self.steps = limits.steps

        def start_probed() -> None:
            compiled = compile_program(program, limits, _PASSES, nodes)
            names = {"observe": observe, "nodes": nodes, "Meter": Lenient, "call_host": self._replay}
            self._probed = Policy(compiled, limits, host, **names)

        start = partial(super().__init__, compile_program(program, limits), limits, host, call_host=self._record)
        self._twice(start, start_probed)

    def run(self, context: object) -> Value:
        return self.call("run", context)

    def call(self, name: str, /, *arguments: object) -> Value:
        return self._twice(partial(super().call, name, *arguments), partial(self._probed.call, name, *arguments))

    def _twice(self, ordinary: Callable[[], Value], probed: Callable[[], object]) -> Value:
        self._answers.clear()
        try:
            result = ordinary()
        except ScriptError as error:
            self._repeat(probed, is_within_limits=not isinstance(error, LimitError))
            raise
        self._repeat(probed, is_within_limits=True)
        return result

    def _repeat(self, probed: Callable[[], object], *, is_within_limits: bool) -> None:
        self._is_within_limits = is_within_limits
        with suppress(ScriptError):
            probed()

    def _record(self, *arguments: Value) -> Value:
        self._answers.append(call_host(*arguments))
        return self._answers[-1]

    def _replay(self, *_: Value) -> Value:
        if not self._answers:
            raise ScriptError("host_error", "the first run got no further")
        return self._answers.popleft()
