"""Puts off each pure statement until it is needed, and moves it into the one branch that needs it.

So a field that the branch taken never uses is never read, and a default that it replaces is never built.
"""

from rsshost.compile import ops
from rsshost.compile.flows import growing, reusable
from rsshost.compile.ir import Atom, Block, If, IRFunction, Jump, Let, Loop, Statement, Var, lets, summarise
from rsshost.runtime.stack import deep

# Each statement is compared with those that wait, so their number is bounded.
MAX_WAITING = 80


def sink(function: IRFunction) -> None:
    # A write to a nested collection can be in place only if the key under which it will go back is known by then.
    keys = {let.args[1] for let in lets(function.body) if let.op.replaces == "member"}
    function.body = _sunk(function.body, growing(function.body), keys)


@deep
def _sunk(block: Block, changing: set[Var], keys: set[Atom]) -> Block:
    result: Block = []
    waiting: list[Let] = []
    for statement in block:
        given = _moved(statement, changing)
        if isinstance(statement, Let) and _can_wait(statement) and not given and statement.target not in keys:
            waiting.append(statement)
            if len(waiting) > MAX_WAITING:
                result.append(waiting.pop(0))
            continue
        now, waiting, into = _sort(waiting, statement, given)
        if isinstance(statement, If):
            statement = statement.with_branches(
                _sunk(into[0] + statement.then, changing, keys),
                _sunk(into[1] + statement.otherwise, changing, keys),
            )
        elif isinstance(statement, Loop):
            statement = Loop(_sunk(statement.body, changing, keys), statement.each)
        result += [*now, statement]
    return [*result, *waiting]


def _can_wait(let: Let) -> bool:
    return let.op.pure and not let.op.in_place


def _moved(statement: Statement, changing: set[Var]) -> set[Var]:
    """The variables that pass their collections on to be written. A read put off to later would force a copy."""
    if not changing or (isinstance(statement, If | Loop) and changing.isdisjoint(statement.summary.reads)):
        return set()
    return {
        source
        for let in lets([statement])
        for source in let.last_uses
        if source in changing and (let.op is ops.MOVE or source in reusable(let))
    }


def _sort(waiting: list[Let], statement: Statement, given: set[Var]) -> tuple[Block, list[Let], tuple[Block, Block]]:
    """Which of those that wait run before the statement, which go on waiting, and which go into each branch."""
    into: tuple[Block, Block] = ([], [])
    if not waiting or isinstance(statement, Jump):
        return list(waiting), [], into
    shape = summarise([statement])
    reads: set[Atom | None] = set(shape.reads)
    writes: set[Atom | None] = {*shape.writes, *given}
    needs: list[set[Atom | None]] = [set(each) for each in statement.live_in or ()] if isinstance(statement, If) else []
    # What those that run before the statement read and write.
    early_reads: set[Atom | None] = {statement.test} if isinstance(statement, If) else set()
    early_writes: set[Atom | None] = set()
    now: Block = []
    later: list[Let] = []
    for let in reversed(waiting):
        target = let.target
        if not (shape.jumps or target in reads or target in writes or not writes.isdisjoint(let.args)):
            later.append(let)
            for needed in needs:
                needed.update(let.args)
            continue
        reads.update(let.args)
        writes.add(target)
        sides = [side for side, needed in enumerate(needs) if target in needed]
        pinned = target in early_reads or target in early_writes or not early_writes.isdisjoint(let.args)
        if len(sides) == 1 and not pinned:
            into[sides[0]].insert(0, let)
            needs[sides[0]].update(let.args)
        else:
            now.append(let)
            early_reads.update(let.args)
            early_writes.add(target)
    return now[::-1], later[::-1], into
