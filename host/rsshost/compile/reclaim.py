"""Lets a collection that came out of another be written in place, when nothing else holds it any more.

RSS updates a nested collection by reading it, changing it and storing it back. Copying it each time would make a loop
of such updates quadratic. So before the copy, the holders that are about to let go do so early: dead variables, and
the member or cell that the result will replace. If Python's reference count then shows no other, no copy is made.
"""

from collections import defaultdict
from collections.abc import Iterable

from rsshost.compile import ops
from rsshost.compile.facts import SCALAR, STRING
from rsshost.compile.ir import NULL, Atom, Block, Function, If, Let, Loop, Statement, Var, lets, summarise
from rsshost.runtime.stack import deep

# Only this many variables on either side let go, so that the code stays in proportion to the source.
NEAR = 24

PASSING = {
    ops.MOVE,
    ops.IDENTITY,
    ops.ADMIT,
    ops.ADMIT_UNUSUAL,
    ops.NARROW,
    ops.OR_ELSE,
    ops.NUMBER_TEXT,
    ops.CONCAT,
    ops.SETTLE,
}
REPLACING = {ops.PUT, ops.PUT_WITHIN_SIZE, ops.SET_KEY, ops.STORE}
_REACHING_CELLS = {ops.LOAD, ops.BORROW, ops.WITHDRAW, ops.CALL, ops.CALL_VALUE}


def releases(function: Function, flags: dict[Atom | None, Var]) -> dict[Let, Block]:
    """For each write that may get its collection back, the statements that make the other holders let go."""
    statements = lets(function.body)
    flows: dict[Atom, list[Var]] = defaultdict(list)
    for let in statements:
        if let.target and let.op in PASSING:
            for arg in let.args:
                flows[arg].append(let.target)
    # From Python 3.14 on, a parameter may hold its value without being counted.
    extracted = downstream([let.target for let in statements if let.target and let.op in ops.EXTRACTING], flows)
    extracted -= downstream(function.parameters, flows)
    found: dict[Let, Block] = {}

    @deep
    def visit(block: Block, replaced: list[Let], holders: "Holders | None") -> None:
        """Walks backwards. `replaced` are the later stores before which nothing looks at what they overwrite."""
        for statement in reversed(block):
            replaced = [store for store in replaced if _is_unseen(store, statement)]
            if isinstance(statement, If):
                visit(statement.then, replaced, holders)
                visit(statement.otherwise, replaced, holders)
            elif isinstance(statement, Loop):
                visit(statement.body, replaced, Holders(statement.body) if holders is None else holders)
            elif isinstance(statement, Let):
                if holders is not None and statement.live is not None and statement.args[0] in extracted:
                    found[statement] = _release(statement, replaced, holders, flags)
                if statement.op in REPLACING:
                    replaced = [statement, *replaced[:3]]

    if not extracted.isdisjoint(flags):
        # What an entry point does outside any loop happens only once.
        visit(function.body, [], None if function.is_root else Holders(function.body))
    return found


def place(store: Let) -> tuple[Atom, ...]:
    """The cell, or the collection and key, that a REPLACING op writes to. Its value is the next operand."""
    return store.args[: 1 if store.op is ops.STORE else 2]


def downstream(sources: Iterable[Var], flows: dict[Atom, list[Var]]) -> set[Atom]:
    reached: set[Atom] = set()
    pending = list(sources)
    while pending:
        if (var := pending.pop()) not in reached:
            reached.add(var)
            pending += flows[var]
    return reached


class Holders:
    """The variables of a block that may hold a string or a collection, in the order in which they are first set."""

    def __init__(self, block: Block) -> None:
        harmless = SCALAR - STRING
        found = [let.target for let in lets(block) if let.target and not (let.fact and let.fact.kinds <= harmless)]
        self._ordered = list(dict.fromkeys(found))
        self._positions = {var: position for position, var in enumerate(self._ordered)}

    def near(self, var: Var) -> list[Var]:
        position = self._positions.get(var, 0)
        return self._ordered[max(0, position - NEAR) : position + NEAR]


def _is_unseen(store: Let, statement: Statement) -> bool:
    """Whether the statement, coming before the store, leaves alone the place that it overwrites."""
    shape = summarise([statement])
    if shape.jumps or not shape.writes.isdisjoint(place(store)):
        return False
    if store.op is ops.STORE:
        return not any(let.op in _REACHING_CELLS for let in lets([statement]))
    return store.args[0] not in shape.reads


def _release(write: Let, replaced: list[Let], holders: Holders, flags: dict[Atom | None, Var]) -> Block:
    assert write.live is not None and write.target
    needed = {*write.live, *write.args, write.target}
    release: Block = [
        Let(var, ops.MOVE, (NULL,), write.site) for var in holders.near(write.target) if var not in needed
    ]
    for store in replaced:
        if store.op is ops.STORE:
            release.append(Let(None, ops.STORE, (store.args[0], NULL), write.site))
        else:
            vacate = Let(None, ops.VACATE, (*place(store), write.target), write.site)
            release.append(If(flags[store.target], [vacate], []))
    return release
