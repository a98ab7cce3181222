"""Turns a loop that counts up by one into Python's `for`, over a range or over the very array that it indexes.

If it cannot end early, all its passes are paid for as it starts.
"""

from rsshost.compile import ops
from rsshost.compile.domain import INT, MAP, UNKNOWN, Domain
from rsshost.compile.ir import (
    BREAK,
    CONTINUE,
    Atom,
    Block,
    Const,
    If,
    IRFunction,
    Let,
    Loop,
    Statement,
    Var,
    count_uses,
    lets,
    rewrite,
    summarise,
)
from rsshost.runtime.stack import deep

# How many statements before a loop are searched for its counter's first value.
LOOK_BACK = 8


def count(function: IRFunction) -> None:
    counter = _Counter(function)
    function.body = rewrite(function.body, counter.change)


class _Counter:
    def __init__(self, function: IRFunction) -> None:
        self.reads, self.writes = count_uses(function)
        self.measured: dict[Atom | None, Atom] = {
            let.target: let.args[0]
            for let in lets(function.body)
            if let.op is ops.LENGTH and self.writes[let.target] == self.writes[let.args[0]] == 1
        }

    def change(self, block: Block) -> Block:
        result: Block = []
        for statement in block:
            result += (isinstance(statement, Loop) and self._counted(statement, result)) or [statement]
        return result

    def _counted(self, loop: Loop, before: Block) -> Block | None:
        match loop.body:
            case [
                Let(op=ops.CHARGE) as charge,
                Let(op=ops.BELOW, args=(Var() as position, end)) as test,
                If(then=[], otherwise=[leave]) as guard,
                *rest,
            ] if (
                leave is BREAK
                and guard.test is test.target
                and self.reads[guard.test] == 1
                and test.operand(0).kinds == test.operand(1).kinds == INT
                and end not in loop.summary.writes
                and loop.live_out is not None
                and position not in loop.live_out
            ):
                body = _without_steps([*rest, CONTINUE], position)
            case _:
                return None
        if body is None or position in (shape := summarise(body)).writes:
            return None
        start, array, items = _start(position, before), self.measured.get(end), Var()
        from_zero = isinstance(start, Const) and start.value == 0
        # Copying the rest of an array is paid for only by passes that are sure to run.
        may_copy = test.operand(0).low >= 0 and BREAK not in shape.jumps
        reads = [let for let in lets(body) if let.op is ops.AT and let.args == (array, position)]
        reads = [let for let in reads if let.operand(0).kinds != MAP and (from_zero or may_copy)]
        setup: Block = []
        if not (reads and isinstance(array, Var) and array not in shape.writes):
            setup.append(Let(items, ops.RANGE, (start, end), ()))
            each, body = (position, items), body[:-1]
        else:
            # Where the counter has other uses, stepping it is cheaper than making a range.
            has_uses = count_uses(IRFunction(body=body))[0][position] > len(reads)
            item, body = Var(), rest if has_uses else body[:-1]
            if len(reads) == self.writes[reads[0].target] == 1 and reads[0].target:
                item = reads[0].target
            moves: dict[Statement, Statement] = {read: Let(read.target, ops.MOVE, (item,), read.site) for read in reads}
            body = rewrite(body, lambda block: [moves.get(one, one) for one in block if not _sets(one, item)])
            setup += [] if from_zero else [Let(items, ops.REST, (array, start), ())]
            each = item, array if from_zero else items
        if BREAK in shape.jumps:
            return [*setup, Loop([charge, *body], each, loop.live_out)]
        proved = Domain(INT, 0, 0) if from_zero else UNKNOWN, test.operand(1), UNKNOWN
        setup.insert(0, Let(None, ops.CHARGE_PASSES, (start, end, *charge.args), charge.site, proved))
        return [*setup, Loop(body, each, loop.live_out)]


def _sets(statement: Statement, var: Var) -> bool:
    return isinstance(statement, Let) and statement.target is var


@deep
def _without_steps(block: Block, position: Var) -> Block | None:
    """The block without the step that stands before each `continue`, or None if one lacks it."""
    result: Block = []
    for statement in block:
        if statement is CONTINUE and not (result and _is_step(result.pop(), position)):
            return None
        if isinstance(statement, If) and CONTINUE in statement.summary.jumps:
            then, otherwise = _without_steps(statement.then, position), _without_steps(statement.otherwise, position)
            if then is None or otherwise is None:
                return None
            statement = statement.with_branches(then, otherwise)
        result.append(statement)
    return result


def _is_step(statement: Statement, position: Var) -> bool:
    match statement:
        case Let(op=ops.PLUS, args=(source, Const(value=1))):
            return statement.target is source is position
    return False


def _start(position: Var, before: Block) -> Atom:
    for statement in reversed(before[-LOOK_BACK:]):
        if position in summarise([statement]).writes:
            match statement:
                case Let(op=ops.MOVE, args=(Const() as first,)):
                    return first
            break
    return position
