"""Puts off a join that may be thrown away, as in `let next = text + more; if next.length < limit { text = next; }`.

A variable that would extend a *base* holds only its tail, with a mark that says so. Its length allows for the base. Any
other use makes the join first, and by then the base is often dead, so that it can be extended in place.
"""

from collections import defaultdict
from collections.abc import Iterable

from rsshost.compile import ops
from rsshost.compile.domain import ARRAY, LENGTH, SEQUENCE, STRING, Domain
from rsshost.compile.flows import Flows, downstream, from_collections, on_cycles
from rsshost.compile.ir import FALSE, TRUE, Atom, Block, Const, If, IRFunction, Let, Loop, Var, constant, lets, scans
from rsshost.runtime.stack import deep

# Each base costs a walk over the function.
MAX_BASES = 8

# Their results start with their first operands.
_LINKS = {ops.MOVE, ops.CONCAT}


def hold_tails(function: IRFunction) -> bool:
    """Says whether it changed anything."""
    statements = lets(function.body)
    links = [let for let in statements if let.op in _LINKS]
    if not any(let.op is ops.CONCAT and let.target is not let.args[0] for let in links):
        return False
    cyclic = on_cycles(statements)
    measured = {let.args[0] for let in statements if let.op is ops.LENGTH}
    taken = {var for scan in scans(function.body) for var in scan}
    flows: Flows = defaultdict(list)
    for let in links:
        assert let.target
        flows[let.args[0]].append(let.target)
    members = from_collections(statements)
    joined = {let.target for let in links if let.op is ops.CONCAT}
    bases = 0
    for let in links:
        base = let.args[0]
        if not (isinstance(base, Var) and base in cyclic and base not in taken and let.target and _starts_tail(let)):
            continue
        onward, flows[base] = flows[base], []
        group = downstream([let.target], flows) - {base}
        flows[base] = onward
        # The base must outlive the join, in its variable or in the collection that it came from.
        is_tried = group & measured and base in members if base in let.last_uses else group & (measured | cyclic)
        if is_tried and bases < MAX_BASES and group & joined and group.isdisjoint(taken):
            ordered = [each.target for each in links if each.target in group]
            _Tails(base, {var: Var() for var in ordered}, let).apply(function)
            taken |= {base, *group}
            bases += 1
    return bases > 0


def _starts_tail(let: Let) -> bool:
    return len(kinds := let.operand(0).kinds) == 1 and kinds <= SEQUENCE


class _Tails:
    def __init__(self, base: Var, marks: dict[Atom | None, Var], first: Let) -> None:
        self.base = base
        self.marks = marks
        # Those whose marks may be set at the statement that is being changed.
        self.marked: set[Atom | None] = set()
        self.domain = Domain(first.operand(0).kinds)
        self.site = first.site

    def apply(self, function: IRFunction) -> None:
        unmarked: Block = [Let(mark, ops.MOVE, (FALSE,), ()) for mark in self.marks.values()]
        function.body = unmarked + self._block(function.body) + self._joined([function.result])

    @deep
    def _block(self, block: Block) -> Block:
        result: Block = []
        for each in block:
            if isinstance(each, If):
                before = self.marked.copy()
                then = self._block(each.then)
                after, self.marked = self.marked, before
                each = each.with_branches(then, self._block(each.otherwise))
                self.marked |= after
            elif isinstance(each, Loop):
                around = self.marked | (each.summary.writes & self.marks.keys())
                self.marked = around.copy()
                each, self.marked = Loop(self._block(each.body), each.each), around
            result += self._changed(each) if isinstance(each, Let) else [each]
        return result

    def _mark(self, var: Var | None, value: Atom) -> Block:
        if var not in self.marks:
            return []
        (self.marked.discard if value is FALSE else self.marked.add)(var)
        return [Let(self.marks[var], ops.MOVE, (value,), ())]

    def _joined(self, atoms: Iterable[Atom | None]) -> Block:
        """`prune` drops those that nothing needs."""
        block: Block = []
        for var in atoms:
            if isinstance(var, Var) and var in self.marked:
                join = Let(whole := Var(), ops.CONCAT, (self.base, var), self.site, (self.domain,) * 2, self.domain)
                block.append(If(self.marks[var], [join, Let(var, ops.MOVE, (whole,), ()), *self._mark(var, FALSE)], []))
        return block

    def _changed(self, let: Let) -> Block:
        target, source = let.target, let.args[0] if let.args else None
        is_link = target in self.marks and let.op in _LINKS
        if is_link and source is self.base and let.operand(0).kinds == self.domain.kinds:
            return [*self._joined(let.args[1:]), self._tail(let), *self._mark(target, TRUE)]
        if is_link and source in self.marked and source not in let.args[1:]:
            return [*self._joined(let.args[1:]), let, *self._mark(target, self.marks[source])]
        is_plain = target is not self.base and target not in self.marks
        if is_plain and (let.op is ops.IS or (let.op is ops.CHECK and self.domain.kinds <= constant(let.args[1]))):
            return [let]
        if let.op is ops.JOINABLE:
            marked, fits = self.marked.copy(), Let(test := Var(), ops.SAME_KIND, let.args, let.site)
            failing, self.marked = self._used(let), marked
            return [fits, If(test, [], failing)] if marked.intersection(let.args) else [let]
        if let.op is ops.LENGTH and source in self.marked and is_plain:
            assert target
            more = Let(length := Var(), ops.LENGTH, (self.base,), let.site, domain=LENGTH)
            return [let, If(self.marks[source], [more, Let(target, ops.PLUS, (target, length), (), domain=LENGTH)], [])]
        return self._used(let)

    def _used(self, let: Let) -> Block:
        others = [var for var in self.marks if var not in let.args] if let.target is self.base else []
        return [*self._joined([*others, *let.args]), let, *self._mark(let.target, FALSE)]

    def _tail(self, let: Let) -> Let:
        if let.op is ops.CONCAT:
            return Let(let.target, ops.MOVE, let.args[1:], let.site)
        if self.domain.kinds == ARRAY:
            return Let(let.target, ops.BUILD_ARRAY, (), let.site)
        return Let(let.target, ops.MOVE, (Const("" if self.domain.kinds == STRING else b""),), let.site)
