"""Fuses the defensive read, which asks `has`, then the type, then reads, into one lookup and one test.

`prove` has already made the type test a NARROW, which gives null for an absent member as for one of another kind.
So the `has` before it says nothing more, and what remains is a choice between the member and a default.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial

from rsshost.compile import ops
from rsshost.compile.ir import (
    FALSE,
    Atom,
    Block,
    Const,
    If,
    IRFunction,
    Let,
    Statement,
    Var,
    constant,
    count_uses,
    identity,
    rewrite,
)

# For each way of asking `has`, the read that it guards and one that needs no guard.
_READS = {ops.HAS_KEY: (ops.GET, ops.GET), ops.HAS: (ops.GET, ops.GET), ops.HAS_POSITION: (ops.AT, ops.AT_OR_NULL)}


def fuse(function: IRFunction) -> bool:
    """Says whether it changed anything."""
    _, writes = count_uses(function)
    fused = False

    def change(rule: Callable[[Statement, Statement], Block | None], block: Block) -> Block:
        nonlocal fused
        result: Block = []
        for statement in block:
            replacement = rule(result[-1], statement) if result and isinstance(statement, If) else None
            fused |= bool(replacement)
            result += replacement or [statement]
        return result

    for rule in (partial(_without_has, writes=writes), partial(_as_choice, writes=writes)):
        function.body = rewrite(function.body, partial(change, rule))
    return fused


def _without_has(has: Statement, guard: Statement, writes: Counter[Atom | None]) -> Block | None:
    if not (isinstance(has, Let) and has.op in _READS and isinstance(guard, If) and guard.test is has.target):
        return None
    guarded, unguarded = _READS[has.op]
    match guard.then:
        case [Let() as read, Let(op=ops.NARROW) as narrow, Let(op=ops.NOT_NULL) as test, *rest] if (
            read.op is guarded
            and _are_same(read.args, has.args)
            and (narrow.args[0], test.args[0]) == (read.target, narrow.target)
            and writes[read.target] == writes[narrow.target] == 1
        ):
            match rest:
                case []:
                    when_null: Block = [Let(test.target, ops.MOVE, (FALSE,), ())]
                case [If() as choice] if choice.test is test.target and writes[test.target] == 1:
                    when_null = choice.otherwise
                case _:
                    return None
            if _do_same(when_null, guard.otherwise):
                return [Let(read.target, unguarded, read.args, read.site), narrow, test, *rest]
    return None


def _as_choice(test: Statement, choice: Statement, writes: Counter[Atom | None]) -> Block | None:
    match test, choice:
        case Let(op=ops.NOT_NULL, target=tested, args=(value,)), If(then=[Let(op=ops.MOVE) as keep]) if (
            choice.test is tested and keep.args[0] is value and keep.target
        ):
            default, chosen = Var(), Var(keep.target.guess)
            match choice.otherwise:
                case [] if choice.live_in and keep.target in choice.live_in[1] and writes[keep.target] > 1:
                    fallback = Let(default, ops.MOVE, (keep.target,), keep.site)
                case [Let() as other] if other.target is keep.target and (
                    other.op is ops.MOVE or (other.op.pure and not other.args)
                ):
                    fallback = Let(default, other.op, other.args, other.site)
                case _:
                    return None
            return [
                fallback,
                Let(chosen, ops.OR_ELSE, (value, default), keep.site),
                Let(keep.target, ops.MOVE, (chosen,), keep.site),
            ]
    return None


def _are_same(first: tuple[Atom, ...], second: tuple[Atom, ...]) -> bool:
    return [*map(identity, first)] == [*map(identity, second)]


def _do_same(first: Block, second: Block) -> bool:
    return len(first) == len(second) and all(map(_does_same, first, second))


def _does_same(first: Statement, second: Statement) -> bool:
    if isinstance(first, Let) and isinstance(second, Let):
        alike = first.op is second.op and first.target is second.target and _are_same(first.args, second.args)
        return alike and (first.op.pure or first.site == second.site)
    return first is second


def fold_defaults(function: IRFunction) -> None:
    """Gives a NARROW its default, where nothing else wants the null. It comes last, since it hides the test."""
    reads, writes = count_uses(function)

    def change(block: Block) -> Block:
        narrowed: dict[Atom | None, Let] = {}
        result: Block = []
        for each in block:
            if isinstance(each, Let) and each.op is ops.NARROW:
                if reads[each.target] == writes[each.target] == 1 and writes[each.args[0]] == 1:
                    narrowed[each.target] = each
            elif isinstance(each, Let) and each.op is ops.OR_ELSE and (narrow := narrowed.get(each.args[0])):
                each = Let(each.target, ops.NARROW, (*narrow.args, each.args[1]), narrow.site, domain=each.domain)
            result.append(each)
        return result

    function.body = rewrite(function.body, change)


def fold_checks(function: IRFunction) -> None:
    """A member that is admitted and then checked needs neither if it is a plain value of the kind expected."""

    def change(block: Block) -> Block:
        result: Block = []
        for each in block:
            match result[-1] if result else None, each:
                case Let(op=ops.ADMIT, target=Var() as value) as admit, Let(op=ops.CHECK) as check if check.args[
                    0
                ] is value and value.guess in constant(check.args[1]):
                    result[-1:] = [
                        Let(value, ops.IDENTITY, admit.args, admit.site),
                        Let(test := Var(), ops.NOT_PLAIN, (value, Const(value.guess)), admit.site),
                        If(test, [Let(value, ops.ADMIT_SLOWLY, (value,), admit.site), check], []),
                    ]
                case Let(op=ops.WIDEN, target=Var() as wide, args=(Var() as value,)) as widen, Let(op=ops.CHECK) if (
                    isinstance(each, Let) and each.args[0] is wide
                ):
                    slow: Block = [widen, each]
                    result.pop()
                    if result and isinstance(last := result[-1], Let) and last.op is ops.ADMIT and last.target is value:
                        result[-1] = Let(value, ops.IDENTITY, last.args, last.site)
                        slow.insert(0, Let(value, ops.ADMIT_SLOWLY, (value,), last.site))
                    unusual = Let(test := Var(), ops.NOT_PLAIN, (value, Const(float)), widen.site)
                    result += [unusual, If(test, slow, [Let(wide, ops.MOVE, (value,), widen.site)])]
                case _:
                    result.append(each)
        return result

    function.body = rewrite(function.body, change)
