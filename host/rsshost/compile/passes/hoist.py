"""Moves work that is the same on every pass out of its loop."""

from collections import Counter

from rsshost.compile import ops
from rsshost.compile.ir import (
    Atom,
    Block,
    If,
    IRFunction,
    Let,
    Loop,
    Var,
    count_uses,
    rewrite,
)

# The ops that may fail, and are worth moving all the same.
_TESTS = {ops.CHECK, ops.DEMAND, ops.CHECK_DEPTH, ops.INDEX, ops.FIELD}


def hoist(function: IRFunction) -> None:
    _, writes = count_uses(function)

    def change(block: Block) -> Block:
        result: Block = []
        for statement in block:
            hoisted, rest = _split(statement, writes) if isinstance(statement, Loop) else ([], [])
            if not hoisted or not isinstance(statement, Loop):
                result.append(statement)
                continue
            hoisted.append(Loop(rest, statement.each, statement.live_out))
            # What no pass would have read must not be read.
            result += [If(statement.each[1], hoisted, [])] if statement.each else hoisted
        return result

    function.body = rewrite(function.body, change)


def _split(loop: Loop, writes: Counter[Atom | None]) -> tuple[Block, Block]:
    """Looks only at what every pass runs, up to the first test that a later op may count on."""
    varying: set[Atom | None] = set(loop.summary.writes)
    hoisted: Block = []
    rest: Block = []
    # Until something has failed or acted, a test that would fail on the first pass may as well fail before it.
    is_first = True
    for position, statement in enumerate(loop.body):
        if isinstance(statement, Let):
            # An op may guard later ones even if its subject is a constant, by always failing.
            subjects = [*statement.args[:1], *(arg for arg in statement.args[1:] if isinstance(arg, Var))]
            op, invariant = statement.op, [arg not in varying for arg in subjects]
            movable = (op.pure and not op.fresh) or (is_first and op in _TESTS)
            if movable and all(invariant) and (statement.target is None or writes[statement.target] == 1):
                varying.discard(statement.target)
                hoisted.append(statement)
                continue
            harmless = op.pure or op.pays
            stops, is_first = not harmless and any(invariant), is_first and harmless
        else:
            stops, is_first = not isinstance(statement, If) or bool(statement.summary.jumps), False
        if stops:
            return hoisted, rest + loop.body[position:]
        rest.append(statement)
    return hoisted, rest
