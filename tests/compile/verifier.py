"""Checks the rules of the intermediate form. Give `verify` to `translate`, which calls it after every stage."""

import re
from functools import cache

from rsshost.compile import ops
from rsshost.compile.ir import (
    BREAK,
    CONTINUE,
    Atom,
    Block,
    Const,
    If,
    IRFunction,
    Jump,
    Let,
    Loop,
    Var,
    constant,
    lets,
    summarise,
)
from rsshost.compile.op import Op
from rsshost.compile.printer import Printer
from rsshost.runtime.stack import deep
from rsshost.syntax.limits import MAX_LOOPS


class InvalidIR(Exception):
    """A fault in the compiler, never in a script."""


class _Fault(Exception):
    def __init__(self, rule: str, let: Let | None = None) -> None:
        self.rule, self.let = rule, let


def verify(stage: str, function: IRFunction) -> None:
    try:
        summary = summarise(function.body)
        if summary.jumps:
            raise _Fault("a break or continue is outside any loop")
        if summary.loops > MAX_LOOPS:
            raise _Fault(f"loops are nested more than {MAX_LOOPS} deep")
        for let in lets(function.body):
            _check_let(let, stage)
        _check_assigned(function.body, assigned := set(function.parameters))
        # A function that never ends has no result.
        if function.result not in assigned and not summary.loops:
            raise _Fault("nothing sets the result")
        # Between these two a mark may be out of date, as long as `prune` runs again before it is used.
        if stage in ("prune", "optimise"):
            _live_before(function.body, {function.result}, {}, {})
    except _Fault as fault:
        text = (printer := Printer()).function(function)
        place = f", at `{printer.let(fault.let)}`" if fault.let else ""
        raise InvalidIR(f"after {stage}, {fault.rule}{place}\n{text}") from None


def _check_let(let: Let, stage: str) -> None:
    op = let.op
    if not _operand_pattern(op).fullmatch("".join(["c" if isinstance(arg, Const) else "v" for arg in let.args])):
        raise _Fault(f"the operands do not fit `{op.signature}`", let)
    if op.in_place and let.target is not let.args[0]:
        raise _Fault("an op in place has a target other than its first operand", let)
    if 0 < len(let.proved) < len(let.args):
        raise _Fault("`proved` leaves out an operand", let)
    if op is ops.COST and stage != "lower":
        raise _Fault("a cost is left that nothing will charge", let)
    if op is ops.CALL and len(let.args) - 1 != len(constant(let.args[0]).parameters):
        raise _Fault("the arguments do not fit the function", let)
    # The call in an entry point has no site, since it is no frame of the script's.
    if op.raises and not op.calls and not let.site:
        raise _Fault("an op that may raise has no site", let)


def operand_names(op):
    return op.signature.split()[1:]


@cache
def _operand_pattern(op: Op) -> re.Pattern[str]:
    """Matches a letter for each operand: `c` for a constant and `v` for a variable."""
    names = operand_names(op)
    return re.compile("".join(("c" if n.isupper() else ".") + "*" * ("*" in n) + "?" * ("?" in n) for n in names))


@deep
def _check_assigned(block: Block, assigned: set[Var]) -> None:
    """On some path, not on all: a long chain of branches is joined by flags, which rule out the other paths."""

    def read(*atoms: Atom, let: Let | None = None) -> None:
        if not all(isinstance(atom, Const) or atom in assigned for atom in atoms):
            raise _Fault("a variable is read before anything can have set it", let)

    for each in block:
        if isinstance(each, Let):
            read(*each.args, let=each)
            if each.target:
                assigned.add(each.target)
        elif isinstance(each, If):
            read(each.test)
            only_then = summarise(each.then).writes - assigned
            _check_assigned(each.then, assigned)
            assigned -= only_then
            _check_assigned(each.otherwise, assigned)
            assigned |= only_then
        elif isinstance(each, Loop):
            read(*each.each[1:] if each.each else ())
            assigned |= each.summary.writes
            _check_assigned(each.body, assigned)


@deep
def _live_before(
    block: Block, live: set[Atom], jumps: dict[Jump, set[Atom]], heads: dict[Loop, set[Atom]]
) -> set[Atom]:
    """Checks the last uses against liveness that is worked out anew. A false one would let a shared value change."""
    live = set(live)
    for each in reversed(block):
        if isinstance(each, Let):
            live -= {each.target}
            if not live.isdisjoint(each.last_uses):
                raise _Fault("a variable is read after its last use", each)
            live.update([arg for arg in each.args if isinstance(arg, Var)])
        elif isinstance(each, If):
            live = _live_before(each.then, live, jumps, heads) | _live_before(each.otherwise, live, jumps, heads)
            live.add(each.test)
        elif isinstance(each, Loop):
            item, items = each.each or (None, None)
            head = heads.setdefault(each, set())
            head |= live if items else set()
            while new := _live_before(each.body, head, {BREAK: live, CONTINUE: head}, heads) - head - {item}:
                head |= new
            live = head | ({items} if items else set())
        else:
            live = set(jumps[each])
    return live
