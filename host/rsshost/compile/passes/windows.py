"""Lets a loop take from the front of an array or a text, as in `queue = queue[1:]`, without moving the rest each time.

Within the loop, each variable on that round trip has a count of the members at its front that are gone but not yet cut
off. Lengths, positions and appends allow for the count. Any other use makes the cut first, and so does the loop's end.
"""

from rsshost.compile import ops
from rsshost.compile.domain import LENGTH, SEQUENCE
from rsshost.compile.flows import is_join, on_cycles
from rsshost.compile.ir import (
    ZERO,
    Atom,
    Block,
    Const,
    If,
    IRFunction,
    Let,
    Loop,
    Var,
    constant,
    lets,
    replace_lets,
    scans,
)
from rsshost.compile.op import Op
from rsshost.runtime.stack import deep
from rsshost.runtime.values import MAX_INT

# The ops for which this pass has a form that allows for the count.
_COMPARING = {ops.EQUAL, ops.SAME, ops.SAME_TEXT}
_READING = {ops.INDEX, ops.INDEX_BELOW, ops.AT, ops.PEEK, ops.HAS_POSITION}


def open_windows(function: IRFunction) -> bool:
    """Says whether it may have changed anything."""
    if found := any(map(_drops_front, lets(function.body))):
        function.body = _opened(function.body)
    return found


def _drops_front(let: Let) -> bool:
    return let.op.aliases == "slice" and let.operand(1).high > 0


@deep
def _opened(block: Block) -> Block:
    result: Block = []
    for each in block:
        if isinstance(each, If):
            each = If(each.test, _opened(each.then), _opened(each.otherwise), each.site, each.live_in)
        if isinstance(each, Loop) and each.live_out is not None and (windows := _Windows(each)).counts:
            result += [Let(count, ops.MOVE, (ZERO,), ()) for count in windows.counts.values()]
            result.append(Loop(replace_lets(each.body, windows.changed), each.each, each.live_out))
            result += [windows.close(var) for var in each.live_out if var in windows.counts]
        else:
            result.append(each)
    return result


class _Windows:
    def __init__(self, loop: Loop) -> None:
        statements = lets(loop.body)
        cyclic = on_cycles(
            [let for let in statements if let.op is ops.MOVE or let.op.aliases == "slice" or is_join(let)]
        )
        cuts = [let for let in statements if _drops_front(let) and {let.target, let.args[0]} <= cyclic]
        scanned = {var for scan in scans([loop]) for var in scan}  # It would go over the members that are gone.
        variables = [let.target for let in statements if let.target in cyclic and cuts and cyclic.isdisjoint(scanned)]
        self.counts: dict[Atom | None, Var] = {var: Var() for var in variables}
        self.site = cuts[0].site if cuts else ()

    def close(self, var: Var) -> If:
        count = self.counts[var]
        cut = Let(var, ops.SLICE, (var, count, Const(MAX_INT)), self.site)
        return If(count, [cut, Let(count, ops.MOVE, (ZERO,), ())], [])

    def _close_unless(self, op: Op, var: Var, *args: Atom) -> If:
        fits = Let(test := Var(), op, (var, self.counts[var], *args), self.site)
        return If(self.counts[var], [fits, If(test, [], [self.close(var)])], [])

    def changed(self, let: Let) -> Block:
        used = [arg for arg in let.args if isinstance(arg, Var) and arg in self.counts]
        count = self.counts.get(let.target)
        is_subject = len(used) == 1 and (used[0] is let.args[0] or let.op in _COMPARING)
        if is_subject and (block := self._through_window(let, used[0], count)):
            return block
        return [*map(self.close, dict.fromkeys(used)), let, *_carry(count, ZERO)]

    def _through_window(self, let: Let, var: Var, count: Var | None) -> Block | None:
        """`count` is that of the statement's target."""
        op, gone, others = let.op, self.counts[var], [arg for arg in let.args if arg is not var]
        if op is ops.MOVE and count:
            return [let, *_carry(count, gone)]
        if op is ops.LENGTH and not count:
            whole = Var()
            return [
                Let(whole, op, (var,), let.site),
                Let(let.target, ops.MINUS, (whole, gone), let.site, domain=LENGTH),
            ]
        if op is ops.APPEND:
            return [let]
        if op is ops.JOINABLE or (is_join(let) and count):
            return [self._close_unless(ops.WINDOW_JOINS, var, *others), let, *_carry(count, gone)]
        if op is ops.CHECK and let.operand(0).kinds & SEQUENCE <= constant(others[0]):
            return [let]
        if op is ops.CHECK:
            passes = Let(test := Var(), ops.IS, (var, others[0]), let.site)
            return [passes, If(test, [], [self.close(var), let])]
        if op in _COMPARING and not count:
            return [self._close_unless(ops.WINDOW_DIFFERS, var, *others), let]
        if (is_write := op is ops.PUT) or op in _READING:
            test_op = ops.WINDOW_TAKES if is_write else ops.WINDOW_HAS
            checked, (shift, position) = self._close_unless(test_op, var, others[0]), _shifted(others[0], gone)
            moved = Let(let.target, op, (var, position, *others[1:]), let.site, let.proved, let.domain)
            return [checked, shift, moved, *(_carry(count, ZERO) if not is_write else ())]
        if op.aliases == "slice":
            return self._slice(let, var, count)
        return None

    def _slice(self, let: Let, var: Var, count: Var | None) -> Block:
        gone, bounds = self.counts[var], let.args[1:]
        (first, start), (last, end) = (_shifted(bound, gone) for bound in bounds)
        cut = Let(let.target, ops.SLICE, (var, start, end), let.site, domain=let.domain)
        block: Block = [self._close_unless(ops.WINDOW_SPANS, var, *bounds), first, last]
        if not count:
            return [*block, cut]
        is_rest = Let(test := Var(), ops.IS_REST, (var, start, end), let.site)
        skip = [Let(let.target, ops.MOVE, (var,), let.site), *_carry(count, start)]
        return [*block, is_rest, If(test, skip, [cut, *_carry(count, ZERO)])]


def _shifted(position: Atom, gone: Var) -> tuple[Let, Var]:
    shifted = Var(int if isinstance(position, Const) else position.guess)
    return Let(shifted, ops.SHIFT, (position, gone), ()), shifted


def _carry(count: Var | None, gone: Atom) -> Block:
    return [Let(count, ops.MOVE, (gone,), ())] if count else []
