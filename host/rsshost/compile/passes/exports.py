"""Spares a result the walk that copies it out, in those parts that are proved to be the call's own.

A literal made just before the end is exported member by member, so only what came from outside is walked. A collection
built over time needs no walk if all that ever went into it was scalar or such a collection, given up by its variable.
"""

from collections import defaultdict

from rsshost.compile import ops
from rsshost.compile.facts import ARRAY, SCALAR, STRING
from rsshost.compile.ir import Atom, Block, Function, If, Let, Loop, Site, Var, flatten, lets, summarise

# Deeper than this, a collection may be part of itself from an earlier pass, and the walk must measure it.
MAX_FRESH_DEPTH = 16
MAX_SEARCH = 200

_LITERALS = (ops.BUILD_ARRAY, ops.RECORD, ops.SPARSE_RECORD)


def spare_exports(function: Function) -> None:
    match function.body:
        case [*rest, Let(op=ops.EXPORT, args=(Var() as value,)) as export]:
            body = _exported(rest, value, export.site, _fresh_variables(function))
            function.body = [*body, Let(export.target, ops.MOVE, (value,), export.site)]


def _exported(block: Block, var: Var, site: Site, fresh: set[Atom]) -> Block:
    """The block, changed so that `var`, which has no later use, holds an exported value at its end."""
    if var in fresh:
        return block
    for position in reversed(range(len(block))[-MAX_SEARCH:]):
        statement, head, tail = block[position], block[:position], block[position + 1 :]
        shape = summarise([statement])
        if var in shape.writes and isinstance(statement, If):
            then, otherwise = (_exported(branch, var, site, fresh) for branch in (statement.then, statement.otherwise))
            return [*head, If(statement.test, then, otherwise), *tail]
        if (
            var in shape.writes
            and isinstance(statement, Let)
            and (statement.op in _LITERALS or statement.op is ops.MOVE)
        ):
            args = list(statement.args)
            for index, member in _collections(statement):
                if isinstance(member, Var) and _is_given_up(statement, member):
                    head = _exported(head, member, site, fresh)
                else:
                    args[index] = copy = Var()
                    head.append(Let(copy, ops.EXPORT, (member,), site))
            return [*head, Let(var, statement.op, tuple(args), statement.site), *tail]
        # An export can fail, so it may not overtake anything that fails or acts.
        if var in shape.writes | shape.reads or not all(
            let.op.pure or let.op is ops.EXPORT for let in lets([statement])
        ):
            break
    return [*block, Let(var, ops.EXPORT, (var,), site)]


def _collections(let: Let, first: int = 0) -> list[tuple[int, Atom]]:
    """The operands that may be more than scalars."""
    return [
        (index, arg) for index, arg in enumerate(let.args) if index >= first and not let.operand(index).kinds <= SCALAR
    ]


def _is_given_up(let: Let, member: Atom) -> bool:
    return member in let.dying and let.args.count(member) == 1


def _fresh_variables(function: Function) -> set[Atom]:
    depths: dict[Atom, int] = dict.fromkeys(function.parameters, MAX_FRESH_DEPTH)
    flows: dict[Atom, list[tuple[Atom, int]]] = defaultdict(list)
    for each in flatten(function.body):
        if isinstance(each, Loop) and each.each:
            depths[each.each[0]] = MAX_FRESH_DEPTH
        elif isinstance(each, Let) and each.target:
            depths.setdefault(each.target, 0)
            members = _members(each)
            if members is None or not all(_is_given_up(each, member) for member in members):
                depths[each.target] = MAX_FRESH_DEPTH
            for member in members or ():
                flows[member].append((each.target, each.op is not ops.MOVE and each.op is not ops.CONCAT))
    pending = list(depths)
    while pending:
        source = pending.pop()
        for target, step in flows[source]:
            if depths[target] < min(depths[source] + step, MAX_FRESH_DEPTH):
                depths[target] = depths[source] + step
                pending.append(target)
    return {var for var, depth in depths.items() if depth < MAX_FRESH_DEPTH}


def _members(let: Let) -> list[Atom] | None:
    """The collections that the statement puts into its target, or None if it may put anything there."""
    if let.fact and let.fact.kinds <= SCALAR:
        return []
    named = let.op is ops.PUT and (let.operand(0).kinds == ARRAY or let.operand(1).kinds == STRING)
    if let.op in (*_LITERALS, ops.MOVE, ops.CONCAT, ops.APPEND, ops.SET_KEY, ops.TAKE) or named:
        return [member for _, member in _collections(let, let.op.in_place)]
    return [] if ops.is_fresh(let) and let.fact and let.fact.kinds == ARRAY and let.fact.members <= SCALAR else None
