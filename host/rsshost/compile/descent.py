"""Keeps deep RSS calls off Python's stack.

A function that can start a long chain of calls gets a twin, which is a generator. Past a certain depth the function
hands over to its twin, and `runtime.stack.descend` runs that.
"""

import math
from functools import partial

from rsshost.compile import ops
from rsshost.compile.ir import Block, Const, Function, Let, constant, lets, rewrite

# A chain of up to this many calls always runs on Python's stack.
SHORT = 16

_SUSPENDING = {ops.CALL: ops.SUSPEND, ops.CALL_VALUE: ops.SUSPEND_VALUE}


def add_twins(functions: list[Function]) -> list[Function]:
    """`functions` are in the order of `callees_first`, so a callee that has no height yet is part of a cycle."""
    heights: dict[Function, float] = {}

    def height(call: Let) -> float:
        return 1 + heights.get(constant(call.args[0]), math.inf) if call.op is ops.CALL else math.inf

    twins = []
    for function in functions:
        calls = {let: height(let) for let in lets(function.body) if let.op.calls}
        heights[function] = max(calls.values(), default=0)
        if heights[function] <= SHORT:
            continue
        if function.is_root:
            start = next(at for at, each in enumerate(function.body) if isinstance(each, Let) and each.op is ops.START)
            function.body.insert(start + 1, Let(None, ops.PLAN_CALLS, (), ()))
            continue
        tall = {call for call in calls if calls[call] > SHORT}
        body = rewrite(function.body, partial(_suspended, tall))
        twins.append(Function(function.parameters, body, function.result, f"{function.name} (generator)"))
        function.body.insert(0, Let(None, ops.HAND_OVER, (Const(twins[-1]), *function.parameters), ()))
    return twins + functions


def _suspended(calls: set[Let], block: Block) -> Block:
    def suspended(call: Let) -> Let:
        return Let(call.target, _SUSPENDING[call.op], call.args, call.site)

    return [suspended(each) if isinstance(each, Let) and each in calls else each for each in block]
