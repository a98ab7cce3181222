"""Makes collections values at little cost: copy on the first write to one that may be shared, then write in place.

Each variable that may be written to gets a flag, which is true while nothing else holds its collection. Appending to
a string follows the same rule; there the copy is Python's own, and the flag only decides whether it must be paid for.
"""

from collections import defaultdict

from rsshost.compile import ops, reclaim
from rsshost.compile.facts import SCALAR
from rsshost.compile.ir import (
    FALSE,
    NULL,
    TRUE,
    Atom,
    Block,
    Function,
    If,
    Let,
    Loop,
    Var,
    constant,
    flatten,
    lets,
    rewrite,
)

_JOINS = (ops.ADD, ops.CONCAT)


def growing(block: Block) -> set[Var]:
    """The variables that are written or appended to, and those that pass values to or from them."""
    found: list[Var] = []
    linked: dict[Var, list[Var]] = defaultdict(list)
    statements = flatten(block)
    for statement in statements:
        if isinstance(statement, Let) and statement.target:
            if statement.op.in_place:
                found.append(statement.target)
            elif (statement.op is ops.MOVE or statement.op in _JOINS) and isinstance(statement.args[0], Var):
                linked[statement.target].append(statement.args[0])
                linked[statement.args[0]].append(statement.target)
        elif isinstance(statement, Loop):
            found += _joined_back(flatten(statement.body))
    found += _joined_back(statements)
    for var in found:
        found += linked.pop(var, ())
    return set(found)


def _joined_back(statements: Block) -> list[Var]:
    """The results of joins that go back where their left sides came from: a variable, a collection or a cell."""
    found: list[Var] = []
    origin: dict[Atom, tuple[Atom, bool]] = {}
    for let in statements:
        if not isinstance(let, Let):
            continue
        if let.op in reclaim.REPLACING:
            value = let.args[len(reclaim.place(let))]
            if isinstance(value, Var) and origin.get(value) == (let.args[0], True):
                found.append(value)
        elif let.target and let.op in ops.EXTRACTING:
            origin[let.target] = let.args[0], False
        elif let.target and (let.op in reclaim.PASSING or let.op in _JOINS):
            source, joined = origin.get(let.args[0], (let.args[0], False))
            origin[let.target] = source, joined or let.op in _JOINS
            if origin[let.target] == (let.target, True):
                found.append(let.target)
    return found


def own(function: Function) -> None:
    flags: dict[Atom | None, Var] = {var: Var() for var in growing(function.body)}
    releases = reclaim.releases(function, flags)
    kept: set[Atom] = {function.result}

    def change(block: Block) -> Block:
        changed: Block = []
        for statement in block:
            if isinstance(statement, Let):
                kept.update(held := _held(statement))
                changed += _owned(statement, held, flags, releases.get(statement))
            elif isinstance(statement, Loop) and statement.each and statement.each[0] in flags:
                shared = Let(flags[statement.each[0]], ops.MOVE, (FALSE,), ())
                changed.append(Loop([shared, *statement.body], statement.each))
            else:
                changed.append(statement)
        return changed

    body = rewrite(function.body, change)
    body = [Let(flags[var], ops.MOVE, (FALSE,), ()) for var in function.parameters if var in flags] + body
    function.body = _without_true_flags(body, set(flags.values())) if flags else body
    function.kept = {position for position, var in enumerate(function.parameters) if var in kept}


def _without_true_flags(body: Block, flags: set[Var]) -> Block:
    flows: dict[Atom, list[Var]] = defaultdict(list)
    for let in lets(body):
        if let.target in flags:
            flows[let.args[0]].append(let.target)
    always_true = flags - reclaim.downstream(flows[FALSE], flows)

    def change(block: Block) -> Block:
        kept: Block = []
        for each in block:
            if isinstance(each, If) and each.test in always_true:
                kept += each.then
            elif (
                isinstance(each, Let)
                and each.args[:1]
                and each.args[0] in always_true
                and each.target not in always_true
            ):
                kept.append(Let(each.target, ops.MOVE, (TRUE,), each.site))
            elif not (isinstance(each, Let) and each.target in always_true):
                kept.append(each)
        return kept

    return rewrite(body, change)


def _held(let: Let) -> list[Atom]:
    """The operands that something may still hold after the statement."""
    if let.op.keeps is None or (let.op is ops.CALL_BUILTIN and constant(let.args[0]).result <= SCALAR):
        return []
    if let.op is ops.CALL and (kept := constant(let.args[0]).kept) is not None:
        return [let.args[1 + position] for position in sorted(kept)]
    return list(let.args[let.op.keeps :])


def _owned(let: Let, held: list[Atom], flags: dict[Atom | None, Var], release: Block | None) -> Block:
    def move(target: Var, value: Atom) -> Let:
        return Let(target, ops.MOVE, (value,), let.site)

    def claim(var: Var) -> If:
        copy = Let(var, ops.OWN if release is None else ops.RECLAIM, (var,), let.site)
        return If(flags[var], [], [*(release or []), copy, move(flags[var], TRUE)])

    target, source = let.target, let.args[0] if let.args else NULL
    if target and target in flags and isinstance(source, Var) and source in flags:
        handed_over: Block = []
        if source is not target and source in let.dying:
            # Python appends to a string in place only if no other variable holds it.
            handed_over = [move(target, source), move(flags[target], flags[source]), move(source, NULL)]
        if let.op is ops.MOVE and (handed_over or source is target):
            return handed_over
        appends = let.op is ops.CONCAT and let.operand(0).kinds != {bytes} and let.args[1] not in (source, target)
        if appends and (handed_over or source is target):
            return [*handed_over, claim(target), Let(target, ops.EXTEND, (target, let.args[1]), let.site, let.proved)]
    shared = [move(flags[arg], FALSE) for arg in held if arg in flags and arg not in let.dying]
    if target and let.op.in_place:
        return [claim(target), let, *shared]
    owned = ops.is_fresh(let) or (let.op is ops.MOVE and let.operand(0).known == ("",))
    return [let, *shared, *([move(flags[target], TRUE if owned else FALSE)] if target in flags else [])]
