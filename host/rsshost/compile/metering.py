"""Fixes what each loop pass and each call costs, and where depth needs checking, before anything is optimised.

A block costs what its dearest path does. A small function's cost is added to that of its callers, so that most calls
charge nothing at run time; loops, recursion, callables and large functions charge for themselves.
"""

import math
from collections.abc import Iterator

from rsshost.compile import ops
from rsshost.compile.ir import (
    ZERO,
    Block,
    Const,
    FunctionValue,
    If,
    IRFunction,
    Let,
    Loop,
    Site,
    constant,
    identity,
    lets,
)
from rsshost.runtime.limits import Limits
from rsshost.runtime.stack import deep

CALL_COST = 14
ABSORBED_COST = 400
_FUNCTIONS = IRFunction, FunctionValue


def references(function: IRFunction) -> Iterator[tuple[IRFunction, Let]]:
    """The functions that it calls or makes values of, each with the statement that does so."""
    for let in lets(function.body):
        for arg in let.args:
            if type(arg) is Const and type(arg.value) in _FUNCTIONS:
                yield arg.value if isinstance(arg.value, IRFunction) else arg.value.function, let


def callees_first(roots: list[IRFunction]) -> list[IRFunction]:
    """All that the roots can reach. A function comes after those that it refers to, except around a cycle."""
    ordered, seen = [], set(roots)
    path = [(root, references(root)) for root in reversed(roots)]
    while path:
        callee = next((callee for callee, _ in path[-1][1] if callee not in seen), None)
        if callee:
            seen.add(callee)
            path.append((callee, references(callee)))
        else:
            ordered.append(path.pop()[0])
    return ordered


def call_depths(functions: list[IRFunction]) -> tuple[dict[IRFunction, float], set[IRFunction]]:
    """How many calls may be active when each one runs, and those that close a cycle or are used as values.

    `functions` are in the order of `callees_first`.
    """
    referred = {function: list(references(function)) for function in functions}
    rank = {function: position for position, function in enumerate(functions)}
    unbounded = {
        callee
        for caller in functions
        for callee, let in referred[caller]
        if rank[callee] >= rank[caller] or not is_call_of(let, callee)
    }
    depths = {function: math.inf if function in unbounded else 0 for function in functions}
    for caller in reversed(functions):
        for callee, _ in referred[caller]:
            depths[callee] = max(depths[callee], depths[caller] + 1)
    return depths, unbounded


def meter(functions: list[IRFunction], limits: Limits) -> None:
    """`functions` are in the order of `callees_first`."""
    depths, unbounded = call_depths(functions)
    absorbed: dict[IRFunction, int] = {}
    for function in functions:
        site = next((let.site for let in lets(function.body) if let.site), ())
        body, cost = _metered(function.body, absorbed, depths[function] >= limits.depth, None)
        if function.is_root:
            body = _opening(cost, limits, site) + body
        elif function in unbounded or cost > ABSORBED_COST:
            body.insert(0, Let(None, ops.CHARGE, (Const(CALL_COST + cost),), site))
        else:
            absorbed[function] = max(cost, 1)
        function.body = body


def _opening(cost: int, limits: Limits, site: Site) -> Block:
    """How a call from the host starts."""
    opening: Block = [Let(None, ops.START, (Const(limits.steps - cost),), site)]
    if cost > limits.steps:
        opening.append(Let(None, ops.CHARGE, (ZERO,), site))
    return opening


def is_call_of(let: Let, function: IRFunction) -> bool:
    return let.op is ops.CALL and constant(let.args[0]) is function


@deep
def _metered(block: Block, absorbed: dict[IRFunction, int], checks_depth: bool, paid: object) -> tuple[Block, int]:
    """`paid` is the last read before the block. A test of a member and the read that it guards count as one."""
    tested = paid
    metered: Block = []
    cost = 0
    for statement in block:
        if isinstance(statement, Let):
            op = statement.op
            if op is ops.COST:
                cost += constant(statement.args[0])
                continue
            if op is ops.CHECK_DEPTH and not checks_depth:
                continue
            if op is ops.INDEX:
                tested = tuple(map(identity, statement.args))
                cost -= op.cost if tested == paid else 0
            cost += absorbed.get(constant(statement.args[0]), op.cost) if op is ops.CALL else op.cost
        elif isinstance(statement, If):
            then, then_cost = _metered(statement.then, absorbed, checks_depth, tested)
            otherwise, otherwise_cost = _metered(statement.otherwise, absorbed, checks_depth, tested)
            statement = statement.with_branches(then, otherwise)
            cost += max(then_cost, otherwise_cost)
        elif isinstance(statement, Loop):
            body, pass_cost = _metered(statement.body, absorbed, checks_depth, None)
            marker = statement.body[0]  # Each loop starts with the cost of a pass, which has the loop's site.
            assert isinstance(marker, Let)
            statement = Loop([Let(None, ops.CHARGE, (Const(pass_cost),), marker.site), *body])
        metered.append(statement)
    return metered, cost
