"""Pays at one go for inlined calls that are sure to follow one another, or to follow the start of a loop pass."""

from rsshost.compile import ops
from rsshost.compile.ir import Block, Const, If, IRFunction, Let, constant, rewrite


def merge_charges(function: IRFunction) -> None:
    function.body = rewrite(function.body, merged)


def merged(block: Block) -> Block:
    result: Block = []
    first: tuple[int, Let] | None = None
    for statement in block:
        if isinstance(statement, Let) and statement.op in (ops.CHARGE, ops.START):
            steps = constant(statement.args[0])
            if first and (first[1].op is ops.CHARGE or constant(first[1].args[0]) >= steps):
                index, earlier = first
                total = constant(earlier.args[0]) + (steps if earlier.op is ops.CHARGE else -steps)
                first = index, Let(None, earlier.op, (Const(total),), earlier.site)
                result[index] = first[1]
                continue
            first = len(result), statement
        elif isinstance(statement, If) and statement.summary.jumps:
            first = None
        result.append(statement)
    return result
