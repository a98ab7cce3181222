"""Finds the collections that are trees of a function's own making, and so need no walk to be checked.

A collection is fresh if all that ever went into it was a scalar, or another fresh one that its variable gave up.
"""

from collections import defaultdict

from rsshost.compile import ops
from rsshost.compile.domain import ARRAY, SCALAR, STRING
from rsshost.compile.ir import Atom, IRFunction, Let, lets, scans

MAX_DEPTH = 16


def fresh_variables(function: IRFunction) -> set[Atom]:
    """A collection that may hold itself from an earlier pass is deeper than `MAX_DEPTH`."""
    unbounded = MAX_DEPTH + 1
    depths: dict[Atom, int] = dict.fromkeys([*function.parameters, *dict(scans(function.body))], unbounded)
    flows: dict[Atom, list[tuple[Atom, int]]] = defaultdict(list)
    for each in lets(function.body):
        if each.target:
            members = _members(each)
            if members is None or not all(is_moved(each, member) for member in members):
                depths[each.target] = unbounded
            depths.setdefault(each.target, 1)
            for member in members or ():
                flows[member].append((each.target, each.op is not ops.MOVE))
    pending = list(depths)
    while pending:
        source = pending.pop()
        for target, step in flows[source]:
            if depths[target] < min(depths[source] + step, unbounded):
                depths[target] = depths[source] + step
                pending.append(target)
    return {var for var, depth in depths.items() if depth <= MAX_DEPTH}


def branches(let: Let) -> list[tuple[int, Atom]]:
    """The operands that may be more than scalars, with their positions."""
    return [(at, arg) for at, arg in enumerate(let.args) if at >= let.op.in_place and let.operand(at).kinds - SCALAR]


def is_literal(let: Let) -> bool:
    """Whether it makes a collection of its operands, and cannot fail."""
    return bool(let.op.stores) and let.op.fresh and let.op.pure


def is_moved(let: Let, member: Atom) -> bool:
    return member in let.last_uses and let.args.count(member) == 1


def _members(let: Let) -> list[Atom] | None:
    """The collections that the statement puts into its target, or None if it may put anything there."""
    if let.domain and let.domain.kinds <= SCALAR:
        return []
    if let.op.replaces == "member":
        is_plain = let.operand(0).kinds == ARRAY or let.operand(1).kinds == STRING
    else:
        is_plain = is_literal(let) or let.op in (ops.MOVE, ops.APPEND, ops.TAKE)
    return [member for _, member in branches(let)] if is_plain else None
