"""Drops what nobody needs, and marks what is live for the passes that follow.

It walks backwards. A map of which only some fields are read again is live in those alone, so most takes vanish.
"""

from rsshost.compile import ops
from rsshost.compile.flows import reusable
from rsshost.compile.ir import BREAK, Atom, Block, Const, If, IRFunction, Let, Live, Loop, Var
from rsshost.runtime.stack import deep


def prune(function: IRFunction) -> None:
    function.body = _Pruner().block(function.body, {function.result: None})


class _Pruner:
    def __init__(self) -> None:
        # What is live at each loop's head. Remembering it keeps nested loops from taking exponential time.
        self.heads: dict[Loop, Live] = {}
        self.jumps: list[tuple[Live, Live]] = []

    @deep
    def block(self, block: Block, live: Live) -> Block:
        """Changes `live` from what is live after the block to what is live before it."""
        kept: Block = []
        for statement in reversed(block):
            if type(statement) is Let:
                kept += _let(statement, live)
            elif isinstance(statement, If):
                other = live.copy()
                then = statement.then and self.block(statement.then, live)
                otherwise = statement.otherwise and self.block(statement.otherwise, other)
                if then or otherwise:
                    kept.append(If(statement.test, then, otherwise, statement.site, (live.copy(), other)))
                    _merge(live, other)
                    _need(live, statement.test, None)
            elif isinstance(statement, Loop):
                kept.append(self.loop(statement, live))
            else:
                live.clear()
                live.update(self.jumps[-1][statement is BREAK])
                kept = [statement]
        return kept[::-1]

    def loop(self, loop: Loop, live: Live) -> Loop:
        after, head = live.copy(), self.heads.setdefault(loop, {})
        if loop.each:
            _merge(head, after)
        self.jumps.append((head, after))
        while True:
            before = head.copy()
            body = self.block(loop.body, start := head.copy())
            if loop.each:
                start.pop(loop.each[0], None)
            _merge(head, start)
            if head == before:
                break
        self.jumps.pop()
        live.clear()
        live.update(head)
        if loop.each:
            live[loop.each[1]] = None
        return Loop(body, loop.each, after)


def _let(let: Let, live: Live) -> list[Let]:
    op, target, args = let.op, let.target, let.args
    if op.pure and (target not in live or (op is ops.MOVE and args[0] is target)):
        return []
    keys = live.pop(target, None) if target else None
    writes = op.in_place or (op.fresh and bool(reusable(let)))
    if writes or op.keeps is not None:
        last_uses = tuple([arg for arg in args if type(arg) is Var and arg not in live])
        needs_all = writes or op.calls or (op.stores and Var in map(type, args[op.stores]))
        if needs_all or last_uses != let.last_uses or let.live_out is not None:
            let = Let(target, op, args, let.site, let.proved, let.domain, last_uses, live.copy() if needs_all else None)
    if op is ops.MOVE or op is ops.TAKE:
        _need(live, args[0], keys)
        return [] if op is ops.TAKE and keys is not None and _key(let) not in keys else [let]
    if op.reads == "member" and type(key := _key(let)) is str:
        _need(live, args[0], frozenset({key}))
    elif op.reads == "kinds":
        for arg in args:
            _need(live, arg, frozenset())
    else:
        for arg in args:
            if type(arg) is Var:
                live[arg] = None
    return [let]


def _key(let: Let) -> object:
    return let.args[1].value if len(let.args) == 2 and type(let.args[1]) is Const else None


def _need(live: Live, atom: Atom, keys: frozenset[object] | None) -> None:
    if type(atom) is Var:
        others = live.get(atom, keys)
        live[atom] = None if keys is None or others is None else keys | others


def _merge(live: Live, other: Live) -> None:
    for var, keys in other.items():
        if live.get(var, ()) is not keys:
            _need(live, var, keys)
