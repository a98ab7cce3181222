"""The order of the optimisation passes. Any of them can be left out."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial

from rsshost.compile import ops
from rsshost.compile.ir import Function
from rsshost.compile.metering import callees_first, references
from rsshost.compile.passes.count import count
from rsshost.compile.passes.exports import spare_exports
from rsshost.compile.passes.fuse import fold_defaults, fuse
from rsshost.compile.passes.hoist import hoist
from rsshost.compile.passes.inline import inline
from rsshost.compile.passes.prove import prove
from rsshost.compile.passes.prune import prune
from rsshost.compile.passes.sink import sink

PASSES = ("inline", "prove", "prune", "fuse", "hoist", "count", "sink", "exports")

# Inlining shows which closure a call means, and that call can be inlined in the next round.
ROUNDS = 3


def optimise(roots: list[Function], passes: Collection[str]) -> list[Function]:
    """Returns the functions that are still needed, callees first. The first root is the top level."""
    if unknown := set(passes) - set(PASSES):
        raise ValueError(f"there is no pass named {min(unknown)!r}; the passes are {', '.join(PASSES)}")

    def run(name: str, step: Callable[[Function], bool | None]) -> bool:
        return name in passes and bool(step(function))

    functions = callees_first(roots)
    calls = Counter(callee for caller in functions for callee, let in references(caller) if let.op is ops.CALL)
    ready: set[Function] = set()
    # The functions learn from this what the top level gives them to capture.
    function = Function(body=roots[0].body)
    run("prove", prove)

    for function in functions:
        for round in range(ROUNDS):
            inlined = run("inline", partial(inline, ready=ready, calls=calls))
            if round and not inlined:
                break
            run("prove", prove)
            run("prune", prune)
            if run("fuse", fuse):
                run("prove", prove)
                run("prune", prune)
        ready.add(function)

    functions = callees_first(roots)
    for function in functions:
        run("hoist", hoist)
        run("count", count)
        run("hoist", hoist)
        run("fuse", fold_defaults)
        run("prune", prune)
        run("sink", sink)
        run("prune", prune)
        run("exports", spare_exports)
    return functions
