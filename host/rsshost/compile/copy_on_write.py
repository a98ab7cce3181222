"""Makes collections values at little cost: copy on the first write to one that may be shared, then write in place.

Each variable that may be written to gets a flag, which is true while nothing else holds its collection. Appending to
a string follows the same rule; there the copy is Python's own, and the flag only decides whether it must be paid for.

A short string is free to make. It is paid for here, where it may be kept.
"""

from collections import defaultdict

from rsshost.compile import ops
from rsshost.compile.alias_tracking import AliasTracker, alias_trackers
from rsshost.compile.domain import SCALAR
from rsshost.compile.flows import Flows, downstream, growing, on_cycles, reusable
from rsshost.compile.ir import FALSE, NULL, TRUE, Atom, Block, If, IRFunction, Let, Loop, Var, constant, rewrite

Flags = dict[Atom | None, Var]


def copy_on_write(functions: list[IRFunction]) -> None:
    """`functions` are in the order of `callees_first`."""
    for tracker in alias_trackers(functions):
        _add_copies(tracker.function, tracker)


def _add_copies(function: IRFunction, tracker: AliasTracker) -> None:
    flags: Flags = {var: Var() for var in growing(function.body)}
    cyclic = on_cycles(tracker.statements) if flags else set()
    kept: set[Atom] = {function.result}
    unpaid, often = _unpaid_strings(tracker.statements), set(tracker.often)

    def change(block: Block) -> Block:
        changed: Block = []
        for statement in block:
            if isinstance(statement, Let):
                kept.update(held := _held(statement))
                if statement in often and statement.op.aliases != "operand":
                    changed += [_payment(statement, arg) for arg in held if arg in unpaid]
                changed += _with_copies(statement, _reused(statement, flags, cyclic), held, flags, tracker)
            elif isinstance(statement, Loop) and statement.each and statement.each[0] in flags:
                shared = Let(flags[statement.each[0]], ops.MOVE, (FALSE,), ())
                changed.append(Loop([shared, *statement.body], statement.each))
            else:
                changed.append(statement)
        return changed

    body = tracker.around(rewrite(function.body, change))
    if function.result in unpaid and not function.is_root:
        last = next(let for let in reversed(tracker.statements) if let.target is function.result)
        body.append(Let(None, ops.PAY_TO_KEEP, (function.result,), last.site, (function.domain,)))
    function.body = [Let(flags[var], ops.MOVE, (FALSE,), ()) for var in function.parameters if var in flags] + body
    function.kept = {position for position, var in enumerate(function.parameters) if var in kept}


def _unpaid_strings(statements: list[Let]) -> set[Var]:
    made: list[Var] = []
    flows: Flows = defaultdict(list)
    for let in statements:
        if let.target and (not let.domain or str in let.domain.kinds):
            if let.op in (ops.CONCAT, ops.CUT) or (let.op is ops.CALL_PURE and constant(let.args[0]).inline):
                made.append(let.target)
            for arg in let.args if let.op.aliases == "operand" else reusable(let):
                flows[arg].append(let.target)
    return downstream(made, flows)


def _payment(keeping: Let, value: Atom) -> Let:
    return Let(None, ops.PAY_TO_KEEP, (value,), keeping.site, (keeping.operand(keeping.args.index(value)),))


def _held(let: Let) -> list[Atom]:
    """The operands that something may still hold after the statement."""
    builtin = constant(let.args[0]) if let.op is ops.CALL_BUILTIN else None
    if let.op.keeps is None or (builtin and (builtin.result <= SCALAR or builtin.makes)):
        return []
    if let.op is ops.CALL and (kept := constant(let.args[0]).kept) is not None:
        return [let.args[1 + position] for position in sorted(kept)]
    return list(let.args[let.op.keeps :])


def _reused(let: Let, flags: Flags, cyclic: set[Atom]) -> Var | None:
    """The operand that can become the result, since nothing needs it afterwards."""
    operands = let.args if let.op is ops.MOVE else reusable(let)[: 1 if let.op is ops.ADD else 2]
    for arg in sorted(operands, key=lambda arg: arg not in cyclic) if let.target in flags else ():
        is_free = arg is let.target or (arg in let.last_uses and let.target not in let.args)
        if isinstance(arg, Var) and arg in flags and is_free and let.args.count(arg) == 1:
            return arg
    return None


def _with_copies(let: Let, source: Var | None, held: list[Atom], flags: Flags, tracker: AliasTracker) -> Block:
    def move(target: Var, value: Atom) -> Let:
        return Let(target, ops.MOVE, (value,), let.site)

    def claim(var: Var) -> Block:
        copy = [*tracker.escape(var), Let(var, ops.UNSHARE, (var,), let.site), move(flags[var], TRUE)]
        return [If(flags[var], [], copy)]

    target = let.target
    block = tracker.before(let, source)
    if target and source:
        if let.op is not ops.MOVE:
            block += tracker.acquire(let, source, flags[source])
        # Python appends to a string in place only if no other variable holds it.
        moves: Block = [move(target, source), move(flags[target], flags[source])]
        moves += [move(source, NULL)] * bool(let.operand(let.args.index(source)).kinds & {str, bytes})
        moves *= source is not target
        if let.op is ops.MOVE:
            return block + moves
        if let.op.aliases == "slice":
            trim = Let(target, ops.TRIM, (target, *let.args[1:]), let.site, let.proved * (let.op is ops.CUT))
            choice = If(flags[source], [*moves, trim], [let, move(flags[target], TRUE)])
            return [*block, *tracker.escape(source), choice]
        if source is let.args[0]:
            join = Let(target, ops.EXTEND, (target, let.args[1]), let.site, let.proved)
        else:
            join = Let(target, ops.PREPEND, (target, let.args[0]), let.site, let.proved[::-1])
            block += tracker.escape(source)  # Its members move.
        return [*block, *claim(source), *moves, join]
    if target and let.op.in_place:
        block += [*tracker.acquire(let, target, flags[target]), *claim(target)]
    block += [let, *tracker.after(let, flags)]
    block += [move(flags[arg], FALSE) for arg in held if arg in flags and arg not in let.last_uses]
    if target in flags and not let.op.in_place:
        owned = ops.is_fresh(let) or (let.op is ops.MOVE and let.operand(0).known == ("",))
        block.append(move(flags[target], TRUE if owned else FALSE))
    return block
