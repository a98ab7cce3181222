"""Turns a loop that counts up by one into Python's `for`, over a range or over the very array that it indexes.

If it cannot end early, all its passes are paid for as it starts.
"""

from rsshost.compile import ops
from rsshost.compile.domain import INT
from rsshost.compile.ir import (
    BREAK,
    CONTINUE,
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
                Let(op=ops.BELOW | ops.NOT_ABOVE, args=(Var() as position, end)) as test,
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
        body.pop()
        start, items, setup = _start(position, before), Var(), []
        if test.op is ops.NOT_ABOVE:
            setup.append(Let(beyond := Var(), ops.PLUS, (end, ONE), test.site))
            end = beyond
        if BREAK in shape.jumps:
            body.insert(0, charge)
        else:
            setup.append(Let(None, ops.CHARGE_PASSES, (start, end, *charge.args), charge.site))

        array = self.measured.get(end) or _measured_last(end, before)
        read = self._only_read(body, array, position) if array not in shape.writes else None
        from_zero = isinstance(start, Const) and start.value == 0
        # Copying the rest of an array is paid for only by passes that are sure to run.
        may_copy = test.operand(0).low >= 0 and BREAK not in shape.jumps
        if not (read and read.target and isinstance(array, Var) and (from_zero or may_copy)):
            return [*setup, Let(items, ops.RANGE, (start, end), ()), Loop(body, (position, items), loop.live_out)]
        body = rewrite(body, lambda block: [each for each in block if each is not read])
        if from_zero:
            return [*setup, Loop(body, (read.target, array), loop.live_out)]
        return [*setup, Let(items, ops.REST, (array, start), ()), Loop(body, (read.target, items), loop.live_out)]

    def _only_read(self, body: Block, array: Atom | None, position: Var) -> Let | None:
        """The one use of the counter, if that is to index the array."""
        reads, _ = count_uses(IRFunction(body=body))
        found = [let for let in lets(body) if let.op is ops.AT and let.args == (array, position)]
        return found[0] if len(found) == reads[position] == 1 and self.writes[found[0].target] == 1 else None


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


def _measured_last(length: Atom, before: Block) -> Atom | None:
    match before[-1:]:
        case [Let(op=ops.LENGTH, target=target, args=(array,))] if target is length and array is not length:
            return array
    return None
