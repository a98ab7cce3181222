"""Fuses the defensive read, which asks `has`, then the type, then reads, into one lookup and one test.

`prove` has already made the type test a NARROW, which gives null for an absent member as for one of another kind.
So the `has` before it says nothing more, and what remains is a choice between the member and a default.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial

from rsshost.compile import ops
from rsshost.compile.domain import INT, NULL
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
from rsshost.compile.templates import likeliest_first
from rsshost.runtime.values import NUMBER

# The ops that pass on their first operand as it is, unless it is of these kinds.
_CHANGED = {ops.ADMIT: frozenset(), ops.WIDEN: INT, ops.OR_ELSE: NULL, ops.NUMBER_TEXT: NUMBER}


def fuse(function: IRFunction) -> bool:
    """Says whether `prove` has more to find, now that reads need no guard or a small function has changed."""
    _, writes = count_uses(function)
    fused: set[object] = set()

    def change(rule: Callable[..., Block | None], block: Block) -> Block:
        result: Block = []
        for statement in block:
            if result and type(statement) is If and (replacement := rule(result[-1], statement, writes)):
                fused.add(rule)
                result += replacement
            else:
                result.append(statement)
        return result

    for rule in (_without_has, _as_choice):
        function.body = rewrite(function.body, partial(change, rule))
    return _without_has in fused or (bool(fused) and len(writes) < 100)


def _without_has(has: Statement, guard: Statement, writes: Counter[Atom | None]) -> Block | None:
    if not (isinstance(has, Let) and has.op is ops.HAS_KEY and isinstance(guard, If) and guard.test is has.target):
        return None
    match guard.then:
        case [Let(op=ops.AT) as read, Let(op=ops.NARROW) as narrow, Let(op=ops.NOT_NULL) as test, *rest] if (
            _are_same(read.args, has.args)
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
            if len(when_null) == len(guard.otherwise) and all(map(_does_same, when_null, guard.otherwise)):
                return [Let(read.target, ops.GET, read.args, read.site), narrow, test, *rest]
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
    """A member that is admitted, perhaps converted and then checked needs none of that if it is as expected."""
    reads, writes = count_uses(function)

    def change(block: Block) -> Block:
        result: Block = []
        for each in block:
            if not (isinstance(each, Let) and each.op in (ops.CHECK, ops.DEMAND) and isinstance(each.args[0], Var)):
                result.append(each)
                continue
            value, kinds = each.args[0], constant(each.args[1])
            likely = kinds if len(kinds) <= 2 else kinds & {value.guess or list}
            steps: list[Let] = []
            source: Atom = value
            while result and isinstance(step := result[-1], Let) and step.target is source and step.op in _CHANGED:
                is_private = source is value or reads[source] == writes[source] == 1
                if not (is_private and likely - _CHANGED[step.op]) or value in step.args[1:]:
                    break
                likely, source = likely - _CHANGED[step.op], step.args[0]
                steps.insert(0, step)
                result.pop()
            result += _behind_one_test(steps, each, value, likely) if steps else [each]
        return result

    function.body = rewrite(function.body, change)


def _behind_one_test(steps: list[Let], check: Let, value: Var, likely: frozenset[type]) -> Block:
    first = steps[0]
    slow: Block = []
    for step in steps:
        op = ops.ADMIT_SLOWLY if step.op is ops.ADMIT else step.op
        is_present = Let(test := Var(), ops.NOT_NULL, (value,), step.site)
        changed = Let(value, op, (value, *step.args[1:]), step.site, domain=step.domain)
        slow += [is_present, If(test, [changed], [])] if step.op is ops.ADMIT and len(steps) > 1 else [changed]
    last_uses = tuple(var for var in first.last_uses if var is first.args[0] and var not in check.args)
    op = ops.IDENTITY if first.op is ops.ADMIT else ops.MOVE
    is_unusual = Let(
        test := Var(), ops.NOT_PLAIN, (value, Const(tuple(likeliest_first(likely, value.guess)))), first.site
    )
    return [Let(value, op, first.args[:1], first.site, (), None, last_uses), is_unusual, If(test, [*slow, check], [])]
