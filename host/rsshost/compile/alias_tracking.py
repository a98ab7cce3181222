"""Keeps the alias table (`runtime.alias_table`) of a function that updates nested collections.

RSS updates one by reading it, changing it and storing it back, or by building its holder anew. A copy each time would
make a loop of such updates quadratic. So each store on that round trip is entered in the table, and each write asks
it whether any live variable could still see the collection. *Tracked* variables are all those that may hold a value
which is in the table. Any use of one that is not known to be harmless lets its value escape, which
drops it from there.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from rsshost.compile import ops
from rsshost.compile.domain import SCALAR, SIZED, STRING
from rsshost.compile.flows import (
    CELLS,
    Flows,
    downstream,
    from_collections,
    holder,
    on_cycles,
    reusable,
    sources,
    stored,
)
from rsshost.compile.ir import (
    FALSE,
    NULL,
    ONE,
    Atom,
    Block,
    Const,
    If,
    IRFunction,
    Let,
    Loop,
    Statement,
    Var,
    constant,
    lets,
    lets_in_loops,
    scans,
    summarise,
)
from rsshost.runtime.alias_table import UNTRACKED, UNTRACKED_TEXT
from rsshost.runtime.stack import deep
from rsshost.runtime.walks import reached

# Only this many dead variables on either side drop their strings, so that the code stays in proportion to the source.
NEAR = 32
MAX_REPLACED = 8

# A collection and a key, or CELLS and a cell.
Slot = tuple[Atom, Atom]


class AliasTracker:
    def __init__(self, function: IRFunction, reaching_cells: set[IRFunction]) -> None:
        self.function = function
        self.reaching_cells = reaching_cells
        self.statements = lets(function.body)
        self.table = Var()
        # In the order in which they are first set.
        self.tracked: dict[Var, int] = {}
        self._tracked_stores: set[Let] = set()
        self._surroundings: dict[Let, tuple[list[Slot], list[Var]]] = {}
        self._referenced: dict[Var, None] = {}

    @cached_property
    def often(self) -> list[Let]:
        """What an entry point does outside any loop happens only once."""
        return lets_in_loops(self.function.body) if self.function.is_root else self.statements

    @cached_property
    def round_trips(self) -> set[Atom]:
        """The variables on them, if the function often writes to a collection that came out of another."""
        writes = [let for let in self.often if let.live_out is not None]
        written = {arg for let in writes for arg in let.args[: let.op.in_place] or reusable(let)}
        written &= from_collections(self.statements) if written else set()
        cyclic = on_cycles(self.statements) if written else set()
        return cyclic if written & cyclic else set()

    def start(self, *, with_cells: bool) -> None:
        """`with_cells` says that some function of the program enters the values of cells in the table."""
        cyclic = self.round_trips
        starts = [CELLS] * (with_cells and any(_uses_cell(let) for let in self.statements))
        for let in self.statements if cyclic else ():
            members = [arg for at in stored(let) if (arg := let.args[at]) in cyclic and isinstance(arg, Var)]
            if members and (target := holder(let)) in cyclic and let.live_out is not None:
                assert target
                self._tracked_stores.add(let)
                starts += target, *members
        if not starts:
            return
        flows: Flows = defaultdict(list)
        for let in self.statements:
            # A join or a slice may be made in place, and is then the very collection that it came from.
            for source in sources(let) or reusable(let):
                if let.target:
                    flows[source].append(let.target)
        for item, items in (loops := scans(self.function.body)):
            flows[items].append(item)
        tracked = downstream(starts, flows)
        ordered = [CELLS, *self.function.parameters, *(let.target for let in self.statements)]
        ordered += [item for item, _ in loops]
        self.tracked = {var: at for at, var in enumerate(dict.fromkeys(ordered)) if var and var in tracked}
        self._survey(self.function.body, [], [])

    @deep
    def _survey(self, block: Block, replaced: list[Slot], scanned: list[Var]) -> None:
        """Walks backwards. `replaced` are overwritten later and unseen until then; loops are going over `scanned`."""
        for statement in reversed(block):
            if isinstance(statement, Let):
                self._surroundings[statement] = replaced, scanned
                if statement.op is ops.MOVE and (source := statement.args[0]) in statement.last_uses:
                    others = [slot for slot in replaced if slot[0] is not source and slot[1] is not statement.target]
                    replaced = [(source if var is statement.target else var, key) for var, key in others]
                    continue
            replaced = [slot for slot in replaced if self._is_unseen(slot, statement)]
            if isinstance(statement, If):
                self._survey(statement.then, replaced, scanned)
                self._survey(statement.otherwise, replaced, scanned)
            elif isinstance(statement, Loop):
                self._survey(statement.body, replaced, scanned + [*(statement.each or ())][1:])
            elif isinstance(statement, Let) and (statement.op.replaces == "member" or statement.op is ops.STORE):
                var, key, value = statement.args[:3] if statement.op.replaces == "member" else (CELLS, *statement.args)
                if var in self.tracked and var is not value:
                    replaced = [(var, key), *replaced[: MAX_REPLACED - 1]]

    def _is_unseen(self, slot: Slot, statement: Statement) -> bool:
        var, key = slot
        shape = summarise([statement])
        if shape.jumps or key in shape.writes:
            return False
        if var is CELLS:
            return not any(let.op.reads == "cell" or self._reaches_cells(let) for let in lets([statement]))
        if var not in shape.reads and var not in shape.writes:
            return True
        return not shape.loops and all(_avoids(let, var, key) for let in lets([statement]))

    def _reaches_cells(self, let: Let) -> bool:
        return let.op is ops.CALL_VALUE or (let.op is ops.CALL and constant(let.args[0]) in self.reaching_cells)

    # The statements that `copy_on_write` adds

    def around(self, body: Block) -> Block:
        if not self.tracked:
            return body
        starts = ops.START, ops.START_CELLS
        start = max((at for at, each in enumerate(body, 1) if isinstance(each, Let) and each.op in starts), default=0)
        opening = [Let(var, ops.MOVE, (NULL,), ()) for var in self._referenced if var not in self.function.parameters]
        if CELLS not in self.tracked:
            return [*body[:start], *opening, Let(self.table, ops.RECORD, (), ()), *body[start:]]
        opening += Let(self.table, ops.SHARED_ALIASES, (), ()), Let(CELLS, ops.ALL_CELLS, (), ())
        return [*body[:start], *opening, *body[start:], *self.escape(self.function.result)]

    def escape(self, *atoms: Atom) -> Block:
        found: Block = [Let(None, ops.ESCAPE, (self.table, var), ()) for var in atoms if var in self.tracked]
        return [If(self.table, found, [])] if found else []

    def before(self, let: Let, changed: Atom | None) -> Block:
        """Drops what the statement may pass to something untracked. It changes the operand `changed` in place."""
        if not self.tracked:
            return []
        if let.op is ops.BORROW_MUT:
            return [Let(None, ops.ESCAPE_SHARED, (self.table, let.args[0]), ())] * (CELLS in self.tracked)
        escaping = [arg for arg in self._escaping(let) if arg is not changed]
        if CELLS not in self.tracked or not self._reaches_cells(let):
            return self.escape(*escaping)
        # The callee shares the table, but cannot list the variables here.
        assert let.live_out is not None
        live = {var: None for var in [*let.live_out, *self._surroundings[let][1]] if var in self.tracked}
        self._referenced |= live
        return self.escape(*escaping, *live) + self._clear_dead(let, let.target)

    def _escaping(self, let: Let) -> list[Atom]:
        op, args = let.op, list(let.args)
        if op.aliases in ("nothing", "operand", "member"):
            return []
        if op is ops.CALL and not self._reaches_cells(let) and not _may_return_arguments(constant(args[0])):
            return []
        if _gives_no_part(let):
            return []
        kept = [at for at in stored(let) if self._tracks(let, args[at])]
        return [
            arg for at, arg in enumerate(args) if at not in kept and at >= op.in_place and let.operand(at).kinds & SIZED
        ]

    def _tracks(self, let: Let, member: Atom) -> bool:
        is_once = let.args.count(member) == 1 and member is not let.target
        return let in self._tracked_stores and member in self.round_trips and is_once and let.target not in let.args[1:]

    def after(self, let: Let, flags: Mapping[Atom | None, Var]) -> Block:
        """Enters what the statement has stored."""
        block: Block = []
        for at in stored(let) if let in self._tracked_stores else ():
            member, target = let.args[at], holder(let)
            if not (target and self._tracks(let, member) and let.operand(at).kinds & SIZED):
                continue
            inner: Block = []
            key: Atom = Const(at) if let.op is ops.BUILD_ARRAY else let.args[at - 1]
            if let.op is ops.APPEND:
                inner.append(Let(length := Var(), ops.LENGTH, (target,), ()))
                inner.append(Let(key := Var(), ops.MINUS, (length, ONE), ()))
            owned = flags.get(member, FALSE)
            references = self._references(let, inner, member, target)
            inner.append(Let(None, ops.TRACK, (self.table, member, owned, target, key, *references), let.site))
            untracked = Const(UNTRACKED_TEXT if let.operand(at).kinds <= SCALAR else UNTRACKED)
            block += (
                Let(test := Var(), ops.WORTH_TRACKING, (self.table, owned, member, untracked), ()),
                If(test, inner, []),
            )
        return block

    def acquire(self, let: Let, var: Var, flag: Var) -> Block:
        """Sets the flag of an operand that is to be changed, if nothing else can see its value."""
        if var not in self.tracked or let.live_out is None:
            return []
        may_be_text = not let.op.in_place and let.operand(let.args.index(var)).kinds & {str, bytes}
        block = self._clear_dead(let, var) if may_be_text else []
        references = self._references(let, block, var)
        block.append(Let(flag, ops.CLAIM_UNIQUE, (self.table, var, *references), let.site))
        return [If(flag, [], [If(self.table, block, [])])]

    def _references(self, let: Let, block: Block, subject: Atom, *made: Var) -> list[Var]:
        """The variables through which the subject might be seen. Adds what describes them to the block."""
        assert let.live_out is not None
        replaced, scanned = self._surroundings[let]
        in_use = [*scanned, *(arg for arg in let.args if isinstance(arg, Var) and arg not in (subject, *made))]
        references = []
        for var, keys in (let.live_out | dict.fromkeys([CELLS, *made, *in_use])).items():
            if var in self.tracked:
                unread = [key for held, key in replaced if held is var and var not in in_use and key is not let.target]
                read = Const(None if keys is None else tuple(sorted(map(str, keys))))
                references.append(Var())
                block.append(Let(references[-1], ops.LIVE_REFERENCE, (var, read, *unread), ()))
                self._referenced[var] = None
        return references

    def _clear_dead(self, let: Let, near: Atom | None) -> Block:
        """Dead variables drop their strings. That changes no step, but lets Python append in place."""
        assert let.live_out is not None
        needed = {*let.live_out, *let.args, *self._surroundings[let][1], let.target}
        position = self.tracked.get(near, 0) if isinstance(near, Var) else 0
        dead = sorted((var for var in self._texts if var not in needed), key=lambda v: abs(self.tracked[v] - position))
        return [Let(None, ops.FORGET, (Const(tuple(dead[: 2 * NEAR])),), ())] if dead else []

    @cached_property
    def _texts(self) -> dict[Var, None]:
        may_be_text = (let for let in self.statements if not let.domain or let.domain.kinds & {str, bytes})
        return {let.target: None for let in may_be_text if let.target and let.target in self.tracked}


def alias_trackers(functions: list[IRFunction]) -> list[AliasTracker]:
    callers: dict[IRFunction, list[IRFunction]] = defaultdict(list)
    reaching: set[IRFunction] = set()
    found = [AliasTracker(function, reaching) for function in functions]
    using_cells = []
    for tracker in found:
        for let in tracker.statements:
            if let.op is ops.CALL:
                callers[constant(let.args[0])].append(tracker.function)
            elif _uses_cell(let) or let.op in (ops.CALL_VALUE, ops.NEW_CELL):
                using_cells.append(tracker.function)
    reaching.update(reached(using_cells, callers.__getitem__))
    with_cells = any(CELLS in tracker.round_trips for tracker in found)
    for tracker in found:
        tracker.start(with_cells=with_cells)
    return found


def _uses_cell(let: Let) -> bool:
    return let.op.reads == "cell" or let.op.replaces == "cell"


def _avoids(let: Let, var: Atom, key: Atom) -> bool:
    """Whether the statement leaves alone that member of the variable's collection."""
    if var not in let.args:
        return let.target is not var
    is_keyed = "member" in (let.op.reads, let.op.replaces)
    if not is_keyed or var in let.args[1:] or (let.target is var and not let.op.in_place):
        return let.op.reads == "kinds"
    keys = [each.value for each in (key, let.args[1]) if isinstance(each, Const) and type(each.value) is str]
    return len(set(keys)) == 2


def _gives_no_part(let: Let) -> bool:
    """Whether it keeps no operand, and its result is a number or the like, or text that is paid for by its length."""
    if let.op is ops.CALL_BUILTIN:
        return bool(constant(let.args[0]).result <= SCALAR)
    if let.op.keeps is not None or let.op.in_place:
        return False
    kinds = let.domain.kinds if let.domain else let.op.result
    is_number = let.op is ops.ADD and not let.operand(0).kinds & let.operand(1).kinds & SIZED
    return is_number or not kinds & SIZED or (let.op.fresh and kinds == STRING)


def _may_return_arguments(function: IRFunction) -> bool:
    """Whether its result may be or hold any part of them."""
    flows: Flows = defaultdict(list)
    for item, items in scans(function.body):
        flows[items].append(item)
    for let in lets(function.body):
        if let.target and not _gives_no_part(let) and (not let.domain or let.domain.kinds - (SCALAR - SIZED)):
            for arg in let.args:
                flows[arg].append(let.target)
    return function.result in downstream(function.parameters, flows)
