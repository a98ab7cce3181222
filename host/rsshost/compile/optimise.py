"""The order of the optimisation passes. Any of them can be left out."""

from collections import Counter
from collections.abc import Callable, Collection

from rsshost.compile import ops
from rsshost.compile.ir import IRFunction, Observer
from rsshost.compile.metering import callees_first, references
from rsshost.compile.passes.charges import merge_charges
from rsshost.compile.passes.count import count
from rsshost.compile.passes.encodings import spare_encodings
from rsshost.compile.passes.exports import spare_exports
from rsshost.compile.passes.fuse import fold_checks, fold_defaults, fuse
from rsshost.compile.passes.hoist import hoist
from rsshost.compile.passes.inline import cold_functions, inline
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
    "charges": merge_charges,
    "tails": hold_tails,
    "windows": open_windows,
    "hoist": hoist,
    "count": count,
    "sink": sink,
    "encodings": spare_encodings,
    "exports": spare_exports,
}
PASSES = ("inline", *(name for name in STEPS if ":" not in name))

# Inlining shows which closure a call means, and that call can be inlined in the next round.
ROUNDS = 3


def optimise(roots: list[IRFunction], passes: Collection[str], observe: Observer) -> list[IRFunction]:
    """Returns the functions that are still needed, callees first. The first root is the top level."""
    if unknown := set(passes) - set(PASSES):
        raise ValueError(f"there is no pass named {min(unknown)!r}; the passes are {', '.join(PASSES)}")

    def run(function: IRFunction, *names: str) -> bool:
        """Says whether the last pass changed anything."""
        changed = False
        for name in names:
            changed = False
            if name.partition(":")[0] in passes:
                changed = bool(STEPS[name](function))
                observe(name, function)
        return changed

    def run_inline(function: IRFunction, ready: set[IRFunction], calls: Counter[IRFunction]) -> bool:
        if changed := "inline" in passes and inline(function, ready, calls, is_cold=function in cold):
            observe("inline", function)
        return changed

    def simplify(function: IRFunction) -> None:
        if run(function, "prove", "prune", "fuse"):
            run(function, "prove", "prune")

    functions = callees_first(roots)
    calls = Counter(callee for caller in functions for callee, let in references(caller) if let.op is ops.CALL)
    ready: set[IRFunction] = set()
    cold = cold_functions(functions)
    if "prove" in passes:
        # The functions learn from this what the top level gives them to capture.
        prove(IRFunction(body=roots[0].body))

    for function in functions:
        for round in range(ROUNDS):
            if not run_inline(function, ready, calls) and round:
                break
            simplify(function)
        if all(callee is not function for callee, _ in references(function)):
            ready.add(function)
        elif run_inline(function, {function}, Counter()):
            # Once unrolled, a small recursive function makes half as many calls.
            simplify(function)

    functions = callees_first(roots)
    for function in functions:
        run(function, "charges", "hoist", "count", "hoist", "fuse:defaults", "prune", "sink", "prune")
        for name in ("tails", "windows"):
            if "prune" in passes and run(function, name):
                run(function, "prune")
        run(function, "encodings")
    # Not the top level, whose collections its functions may hold too.
    for entry in roots[1:]:
        run(entry, "exports")
    for function in functions:
        run(function, "fuse:checks")
    return functions
