"""Keeps deep RSS calls off Python's stack.

A function that can stand in the midst of a long chain of calls gets a second version, which is a generator. Past a
certain depth the function calls that version, and `runtime.stack.trampoline` runs it.
"""

import math
from functools import partial

from rsshost.compile import ops
from rsshost.compile.ir import Block, Const, IRFunction, Let, constant, lets, replace_lets
from rsshost.compile.metering import call_depths

# A chain of up to this many calls always runs on Python's stack.
SHORT = 16

_SUSPENDING = {ops.CALL: ops.SUSPEND, ops.CALL_VALUE: ops.SUSPEND_VALUE}


def add_generators(functions: list[IRFunction]) -> list[IRFunction]:
    """`functions` are in the order of `callees_first`, so a callee that has no height yet is part of a cycle."""
    heights: dict[IRFunction, float] = {}

    def height(call: Let) -> float:
        return 1 + heights.get(constant(call.args[0]), math.inf) if call.op is ops.CALL else math.inf

    calls_of = {}
    for function in functions:
        calls_of[function] = {let: height(let) for let in lets(function.body) if let.op.calls}
        heights[function] = max(calls_of[function].values(), default=0)

    generators, depths = [], call_depths(functions)[0]
    for function, calls in calls_of.items():
        if heights[function] > SHORT and function.is_root:
            start = next(at for at, each in enumerate(function.body) if isinstance(each, Let) and each.op is ops.START)
            function.body.insert(start + 1, Let(None, ops.PLAN_CALLS, (), ()))
        if heights[function] <= SHORT or depths[function] <= SHORT:
            continue
        body = replace_lets(function.body, partial(_suspended, {call for call in calls if calls[call] > SHORT}))
        generators.append(IRFunction(function.parameters, body, function.result, f"{function.name} (generator)"))
        function.body.insert(0, Let(None, ops.TRAMPOLINE, (Const(generators[-1]), *function.parameters), ()))
    return generators + functions


def _suspended(calls: set[Let], let: Let) -> Block:
    return [Let(let.target, _SUSPENDING[let.op], let.args, let.site) if let in calls else let]
