"""Makes collections values at little cost: copy on the first write to one that may be shared, then write in place.

Each variable that may be written to gets a flag, which is true while nothing else holds its collection. Appending to
a string follows the same rule; there the copy is Python's own, and the flag only decides whether it must be paid for.
"""

from collections import defaultdict

from rsshost.compile import ops
from rsshost.compile.facts import SCALAR
from rsshost.compile.flows import Flows, circulating, downstream, growing, remade
from rsshost.compile.ir import FALSE, NULL, TRUE, Atom, Block, Function, If, Let, Loop, Var, constant, lets, rewrite
from rsshost.compile.tracking import Tracker, trackers

Flags = dict[Atom | None, Var]


def own(functions: list[Function]) -> None:
    """`functions` are in the order of `callees_first`."""
    for tracker in trackers(functions):
        _own(tracker.function, tracker)


def _own(function: Function, tracker: Tracker) -> None:
    flags: Flags = {var: Var() for var in growing(function.body)}
    again = circulating(tracker.statements) if flags else set()
    kept: set[Atom] = {function.result}

    def change(block: Block) -> Block:
        changed: Block = []
        for statement in block:
            if isinstance(statement, Let):
                kept.update(held := _held(statement))
                changed += _owned(statement, _reused(statement, flags, again), held, flags, tracker)
            elif isinstance(statement, Loop) and statement.each and statement.each[0] in flags:
                shared = Let(flags[statement.each[0]], ops.MOVE, (FALSE,), ())
                changed.append(Loop([shared, *statement.body], statement.each))
            else:
                changed.append(statement)
        return changed

    body = tracker.around(rewrite(function.body, change))
    body = [Let(flags[var], ops.MOVE, (FALSE,), ()) for var in function.parameters if var in flags] + body
    function.body = _without_true_flags(body, set(flags.values())) if flags else body
    function.kept = {position for position, var in enumerate(function.parameters) if var in kept}


def _without_true_flags(body: Block, flags: set[Var]) -> Block:
    flows: Flows = defaultdict(list)
    for let in lets(body):
        if let.target in flags:
            flows[let.args[0]].append(let.target)
    always_true = flags - downstream(flows[FALSE], flows)

    def change(block: Block) -> Block:
        kept: Block = []
        for each in block:
            if isinstance(each, If) and each.test in always_true:
                kept += each.then
            elif not isinstance(each, Let):
                kept.append(each)
            elif each.target not in always_true:
                args = tuple([TRUE if arg in always_true else arg for arg in each.args])
                kept.append(each if args == each.args else Let(each.target, each.op, args, each.site))
        return kept

    return rewrite(body, change)


def _held(let: Let) -> list[Atom]:
    """The operands that something may still hold after the statement."""
    if let.op.keeps is None or (let.op is ops.CALL_BUILTIN and constant(let.args[0]).result <= SCALAR):
        return []
    if let.op is ops.CALL and (kept := constant(let.args[0]).kept) is not None:
        return [let.args[1 + position] for position in sorted(kept)]
    return list(let.args[let.op.keeps :])


def _reused(let: Let, flags: Flags, again: set[Atom]) -> Var | None:
    """The operand that can become the result, since nothing needs it afterwards."""
    operands = let.args if let.op is ops.MOVE else remade(let)[: 1 if let.op is ops.ADD else 2]
    for arg in sorted(operands, key=lambda arg: arg not in again) if let.target in flags else ():
        is_free = arg is let.target or (arg in let.dying and let.target not in let.args)
        if isinstance(arg, Var) and arg in flags and is_free and let.args.count(arg) == 1:
            return arg
    return None


def _owned(let: Let, source: Var | None, held: list[Atom], flags: Flags, tracker: Tracker) -> Block:
    def move(target: Var, value: Atom) -> Let:
        return Let(target, ops.MOVE, (value,), let.site)

    def claim(var: Var) -> Block:
        copy = [*tracker.forget(var), Let(var, ops.OWN, (var,), let.site), move(flags[var], TRUE)]
        return [If(flags[var], [], copy)]

    target = let.target
    block = tracker.before(let, source)
    if target and source:
        if let.op is not ops.MOVE:
            block += tracker.acquire(let, source, flags[source])
        # Python appends to a string in place only if no other variable holds it.
        handed_over: Block = [move(target, source), move(flags[target], flags[source]), move(source, NULL)]
        handed_over *= source is not target
        if let.op is ops.MOVE:
            return block + handed_over
        if let.op.aliases == "slice":
            trim = Let(target, ops.TRIM, (target, *let.args[1:]), let.site)
            choice = If(flags[source], [*handed_over, trim], [let, move(flags[target], TRUE)])
            return [*block, *tracker.forget(source), choice]
        if source is let.args[0]:
            join = Let(target, ops.EXTEND, (target, let.args[1]), let.site, let.proved)
        else:
            join = Let(target, ops.PREPEND, (target, let.args[0]), let.site)
            block += tracker.forget(source)  # Its members move.
        return [*block, *claim(source), *handed_over, join]
    if target and let.op.in_place:
        block += [*tracker.acquire(let, target, flags[target]), *claim(target)]
    block += [let, *tracker.after(let, flags)]
    block += [move(flags[arg], FALSE) for arg in held if arg in flags and arg not in let.dying]
    if target in flags and not let.op.in_place:
        owned = ops.is_fresh(let) or (let.op is ops.MOVE and let.operand(0).known == ("",))
        block.append(move(flags[target], TRUE if owned else FALSE))
    return block
