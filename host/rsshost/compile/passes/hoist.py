"""Moves work that is the same on every pass out of its loop.

What may fail, or only some passes need, cannot be moved. It stays, but only the first pass to reach it runs it.
"""

from collections import Counter
from itertools import groupby

from rsshost.compile import ops
from rsshost.compile.ir import (
    FALSE,
    NULL,
    TRUE,
    Atom,
    Block,
    If,
    IRFunction,
    Let,
    Loop,
    Statement,
    Var,
    count_uses,
    lets,
    rewrite,
)
from rsshost.runtime.stack import deep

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
            if op is ops.LENGTH and is_first and not invariant[0]:
                invariant[0] = {let.op for let in lets(loop.body) if let.target is subjects[0]} == {ops.SET_AT}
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


def hoist_lazily(function: IRFunction) -> bool:
    """Says whether it changed anything."""
    if not any(isinstance(each, If | Loop) and each.summary.loops for each in function.body):
        return False
    memoiser = _Memoiser(function)
    function.body = memoiser.block(function.body)
    return memoiser.has_changed


class _Memoiser:
    def __init__(self, function: IRFunction) -> None:
        _, self.writes = count_uses(function)
        # For each loop around, outermost first: what varies in it, and the statements to put before it.
        self.loops: list[tuple[set[Atom | None], Block]] = []
        self.has_changed = False

    @deep
    def block(self, block: Block) -> Block:
        result: Block = []
        for level, group in groupby(block, self._level):
            run = list(group)
            if level is not None and any(let.op.aliases == "member" or let.op is ops.ADMIT for let in lets(run)):
                done, self.has_changed = Var(), True
                results = [Let(let.target, ops.MOVE, (NULL,), ()) for let in lets(run) if let.target]
                self.loops[level][1].extend([*results, Let(done, ops.MOVE, (FALSE,), ())])
                result.append(If(done, [], [*run, Let(done, ops.MOVE, (TRUE,), ())]))
                continue
            for each in run:
                if isinstance(each, If) and (self.loops or each.summary.loops):
                    each = each.with_branches(self.block(each.then), self.block(each.otherwise))
                elif isinstance(each, Loop):
                    self.loops.append(({*each.summary.writes}, []))
                    each = Loop(self.block(each.body), each.each)
                    result += self.loops.pop()[1]
                result.append(each)
        return result

    def _level(self, statement: Statement) -> int | None:
        """Of the outermost loop in which the statement always does the same."""
        if not (
            isinstance(statement, Let) and (statement.op in _TESTS or (statement.op.pure and not statement.op.fresh))
        ):
            return None
        if statement.target and self.writes[statement.target] > 1:
            return None
        for level, (varying, _) in enumerate(self.loops):
            if varying.isdisjoint(statement.args):
                for inner, _ in self.loops[level:]:
                    inner.discard(statement.target)
                return level
        return None
