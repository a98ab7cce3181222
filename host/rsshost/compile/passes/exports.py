"""Spares a result the walk that copies it out, in those parts that are proved to be the call's own.

A literal made just before the end is exported member by member, so only what came from outside is walked. A collection
built over time needs no walk if it is fresh.
"""

from rsshost.compile import ops
from rsshost.compile.ir import Atom, Block, If, IRFunction, Let, Site, Var, lets, summarise
from rsshost.compile.passes.freshness import branches, fresh_variables, is_literal, is_moved
from rsshost.runtime.stack import deep

MAX_SEARCH = 200


def spare_exports(function: IRFunction) -> None:
    match function.body:
        case [*rest, Let(op=ops.EXPORT, args=(Var() as value,)) as export]:
            body = _exported(rest, value, fresh_variables(function), export.site)
            function.body = [*body, Let(export.target, ops.MOVE, (value,), export.site)]


@deep
def _exported(block: Block, var: Var, fresh: set[Atom], site: Site) -> Block:
    """The block, changed so that `var`, which has no later use, holds an exported value at its end."""
    if var in fresh:
        return block
    for position in reversed(range(len(block))[-MAX_SEARCH:]):
        statement, head, tail = block[position], block[:position], block[position + 1 :]
        shape = summarise([statement])
        if var in shape.writes and isinstance(statement, If):
            then, otherwise = (_exported(branch, var, fresh, site) for branch in (statement.then, statement.otherwise))
            return [*head, statement.with_branches(then, otherwise), *tail]
        if var in shape.writes and isinstance(statement, Let) and (is_literal(statement) or statement.op is ops.MOVE):
            args = list(statement.args)
            for index, member in branches(statement):
                if isinstance(member, Var) and is_moved(statement, member):
                    head = _exported(head, member, fresh, site)
                else:
                    args[index] = copy = Var()
                    head.append(Let(copy, ops.EXPORT, (member,), site))
            return [*head, Let(var, statement.op, tuple(args), statement.site, statement.proved), *tail]
        # An export can fail, so it may not overtake anything that fails or acts.
        if var in shape.writes | shape.reads or not all(
            let.op.pure or let.op is ops.EXPORT for let in lets([statement])
        ):
            break
    return [*block, Let(var, ops.EXPORT, (var,), site)]
