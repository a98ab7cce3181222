"""Policies that report what they do, for coverage and explanations. With a warm cache, this imports no compiler."""

import marshal
import os
import pickle
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache as once
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from rsshost.embed import code_cache
from rsshost.embed.host import Host
from rsshost.embed.loading import cache_key, checked
from rsshost.embed.policy import Policy
from rsshost.runtime import cache, library
from rsshost.runtime.boundary import call_host
from rsshost.runtime.compiled import Compiled
from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.runtime.limits import Limits, meter_class
from rsshost.runtime.source import read_file
from rsshost.runtime.values import Value

if TYPE_CHECKING:
    from rsshost.checker.program import Program
    from rsshost.compile.lower.program import Lowered
    from rsshost.embed.host import Store

# Those that keep loops linear. With probes all over the code, the others gain nothing.
_PASSES = ("inline", "prove", "prune", "sink", "tails", "windows")


class Watcher(Protocol):
    # Stands for all that `instrument` depends on, besides its arguments and this package's own code.
    key: str

    def instrument(self, program: "Program", limits: Limits) -> "tuple[Lowered, Any]":
        """The functions with their probes, and notes on those. Both are cached, so the notes must pickle."""

    def connect(self, notes: Any) -> dict[str, object]:
        """The names that the probes use. The values that they report are live: the script may go on to change them."""


def load_probed(
    path: str | os.PathLike[str],
    watcher: Watcher,
    *,
    limits: Limits | None = None,
    functions: Mapping[str, Callable[..., object]] | None = None,
    storage: "Store | None" = None,
    on_print: Callable[[str], object] | None = None,
    read: Callable[[str], bytes] = read_file,
) -> Policy:
    """Like `load`, but the policy reports to the watcher, and serves one thread at a time."""
    path, host, limits = os.fspath(path), Host(functions, storage, on_print), limits or Limits()
    read = once(library.with_library(read))
    key = cache_key(path, read(path), limits, host)  # The ordinary build is the one that `load` makes.
    program = once(partial(checked, path, host.supplied, read))
    if not (ordinary := code_cache.find(key, read, os.path.realpath)):
        from rsshost.compile.compiler import compile_program

        code_cache.keep(key, ordinary := compile_program(program(), limits))
    # `find` has compared these files with those that are there now.
    stamp = code_cache.stamp("embed", "solve", "tools")  # Probes are made outside the compiler.
    probed_key = repr((key, watcher.key, stamp, ordinary.files, ordinary.real_paths))
    if saved := cache.read(probed_key):
        code, notes = pickle.loads(saved)
        probed = Compiled(*marshal.loads(code))
    else:
        from rsshost.compile.compiler import compile_program

        lowered, notes = watcher.instrument(program(), limits)
        probed = compile_program(program(), limits, _PASSES, lowered)
        with suppress(RecursionError):  # Notes that nest very deeply are made anew each time.
            cache.write(probed_key, pickle.dumps((marshal.dumps(tuple(probed)), notes)))
    return _ProbedPolicy(ordinary, probed, watcher.connect(notes), limits, host)


class _ProbedPolicy(Policy):
    """Probes change what can be optimised, and so would change the steps. Hence each call runs twice.

    The first run is an ordinary one, and alone gives the outcome, prints and calls the host. The second has the probes.
    """

    def __init__(
        self, ordinary: Compiled, probed: Compiled, names: dict[str, object], limits: Limits, host: Host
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
            self._probed = Policy(probed, limits, host, Meter=Lenient, call_host=self._replay, **names)

        self._twice(partial(super().__init__, ordinary, limits, host, call_host=self._record), start_probed)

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
