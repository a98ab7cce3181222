"""The order of the optimisation passes. Any of them can be left out."""

from collections.abc import Callable, Collection

from rsshost.compile.ir import IRFunction, Observer, summarise
from rsshost.compile.metering import callees_first, is_call_of, references
from rsshost.compile.passes.count import count
from rsshost.compile.passes.exports import spare_exports
from rsshost.compile.passes.fuse import fold_checks, fold_defaults, fuse
from rsshost.compile.passes.hoist import hoist
from rsshost.compile.passes.inline import LARGE_SIZE, SMALL_SIZE, cold_functions, count_calls, inline
from rsshost.compile.passes.prove import prove
from rsshost.compile.passes.prune import prune
from rsshost.compile.passes.sink import sink
from rsshost.compile.passes.tails import hold_tails
from rsshost.compile.passes.windows import open_windows

# By name, as `pass` or `pass:step`. A step changes the body of a function, and may say whether it changed anything.
STEPS: dict[str, Callable[[IRFunction], bool | None]] = {
    "prove": prove,
    "prune": prune,
    "fuse": fuse,
    "fuse:defaults": fold_defaults,
    "fuse:checks": fold_checks,
    "tails": hold_tails,
    "windows": open_windows,
    "hoist": hoist,
    "count": count,
    "sink": sink,
    "exports": spare_exports,
}
PASSES = ("inline", *(name for name in STEPS if ":" not in name))

# Inlining shows which closure a call means, and that call can be inlined in the next round.
ROUNDS = 4


def optimise(roots: list[IRFunction], passes: Collection[str], observe: Observer) -> list[IRFunction]:
    """Returns the functions that are still needed, callees first. The first root is the top level."""
    if unknown := set(passes) - set(PASSES):
        raise ValueError(f"there is no pass named {min(unknown)!r}; the passes are {', '.join(PASSES)}")
    functions = callees_first(roots)
    optimiser = _Optimiser(passes, observe, functions)
    for function in functions:
        optimiser.start(function)

    run, functions = optimiser.run, callees_first(roots)
    for function in functions:
        if summarise(function.body).loops:
            run(function, "hoist", "count", "hoist")
        run(function, "fuse:defaults", "prune", "sink", "prune")
        for name in ("tails", "windows") if "prune" in passes else ():
            if run(function, name):
                run(function, "prune")
    # Not the top level, whose collections its functions may hold too.
    for entry in roots[1:]:
        run(entry, "exports")
    for function in functions:
        run(function, "fuse:checks")
    return functions


class _Optimiser:
    """Inlines and simplifies, callees first."""

    def __init__(self, passes: Collection[str], observe: Observer, functions: list[IRFunction]) -> None:
        self.passes, self.observe = passes, observe
        self.calls = count_calls(functions)
        self.values = {to for caller in functions for to, let in references(caller) if not is_call_of(let, to)}
        self.cold = cold_functions(functions)
        self.ready: dict[IRFunction, int] = {}
        # Each will likely move to its only caller, so simplifying it first would do the same work twice.
        self.put_off: set[IRFunction] = set()

    def run(self, function: IRFunction, *names: str) -> bool:
        """Says whether any of the passes reported a change."""
        changed = False
        for name in names:
            if name.partition(":")[0] in self.passes:
                changed |= bool(STEPS[name](function))
                self.observe(name, function)
        return changed

    def start(self, function: IRFunction) -> None:
        self._inline(function)
        if waiting := dict.fromkeys(callee for callee, _ in references(function) if callee in self.put_off):
            for callee in waiting:
                self._finish(callee)
            self._inline(function)
        is_private = self.calls[function] == 1 and function not in self.values and function not in self.cold
        is_large = summarise(function.body).size > SMALL_SIZE
        if is_private and is_large and "inline" in self.passes:
            self.put_off.add(function)
            self.ready[function] = LARGE_SIZE
        else:
            self._finish(function)

    def _finish(self, function: IRFunction) -> None:
        self.put_off.discard(function)
        self.ready.pop(function, None)
        self._simplify(function)
        for _ in range(ROUNDS):
            if not self._inline(function):
                break
            self._simplify(function)
        if all(callee is not function for callee, _ in references(function)):
            self.ready[function] = SMALL_SIZE

    def _inline(self, function: IRFunction) -> bool:
        if changed := "inline" in self.passes and inline(function, self.ready, self.calls, function in self.cold):
            self.observe("inline", function)
        return changed

    def _simplify(self, function: IRFunction) -> None:
        if self.run(function, "prove", "prune", "fuse"):
            self.run(function, "prove", "prune")
