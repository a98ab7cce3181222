"""The intermediate form: structured statements whose operands are variables and constants.

Collections are still values here. Only `copy_on_write`, after all passes, turns writes into changes in place.
Statements are never changed once made, so passes may share them.

Stages leave their findings for one another in the fields below, and in no other way. A statement may lack any of them,
and its reader must then assume the worst. So a pass may drop them, but must not keep one that it has made untrue. The
exception is liveness, which a pass may leave out of date if `prune` runs next.

    field      written by     read by
    guess      lower, prove   flows, fuse, templates
    proved     prove          flows, count, tails, windows, exports, freshness, copy_on_write, alias_tracking, templates
    domain     lower, prove   flows, freshness, copy_on_write, alias_tracking
    last_uses  prune          fuse, sink, tails, freshness, copy_on_write, alias_tracking
    live_in    prune          fuse, sink
    live_out   prune          count, windows, alias_tracking
    kept       copy_on_write  copy_on_write

`prove` also reads what its earlier runs wrote. A pass that rebuilds a statement may copy a field, or fill it in.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from attrs import Factory, define, field

from rsshost.compile.domain import UNKNOWN, Domain, domain_of
from rsshost.compile.op import Op
from rsshost.runtime.errors import Frame
from rsshost.runtime.stack import deep

# A place in the source, then the places of the calls that were inlined to bring it here.
Site = tuple[Frame, ...]


@define(eq=False)
class Var:
    # Its likely kind, from a declared type or from its use. That proves nothing, and only picks which test comes first.
    guess: type | None = None
    # The source's, for the printer.
    name: str = ""


@define(eq=False)
class Const:
    """A scalar; or for the ops that say so, kinds, an IRFunction, a FunctionValue, a Builtin or a Static."""

    value: Any


Atom = Var | Const
# For each live variable, the keys that are read from it, or None for all of it.
Live = dict[Var, frozenset[object] | None]
NULL, TRUE, FALSE, ZERO, ONE = Const(None), Const(True), Const(False), Const(0), Const(1)


@define(eq=False)
class Let:
    target: Var | None
    op: Op
    args: tuple[Atom, ...]
    site: Site
    # What is proved of each operand, which `operand` gives, and of the result.
    proved: tuple[Domain, ...] = ()
    domain: Domain | None = None
    # The operands that are dead afterwards.
    last_uses: tuple[Var, ...] = ()
    # For a statement that may write, store or call, all that is live afterwards.
    live_out: Live | None = None

    def operand(self, position: int) -> Domain:
        if self.proved:
            return self.proved[position]
        return domain_of(arg.value) if isinstance(arg := self.args[position], Const) else UNKNOWN


@define(eq=False)
class Jump:
    word: str


BREAK, CONTINUE = Jump("break"), Jump("continue")


class Summary(NamedTuple):
    """Of some statements and all within them. `jumps` are those that belong to a loop outside."""

    reads: set[Var]
    writes: set[Var]
    jumps: set[Jump]
    size: int
    nesting: int
    loops: int


@define(eq=False)
class If:
    """`test` counts as it does in Python. `site` is that of the condition, and is empty if the source has none."""

    test: Atom
    then: "Block"
    otherwise: "Block"
    site: Site = ()
    # The variables that are live at the start of each branch.
    live_in: tuple[Iterable[Var], Iterable[Var]] | None = None

    def with_branches(self, then: "Block", otherwise: "Block") -> "If":
        return If(self.test, then, otherwise, self.site)

    @cached_property
    @deep
    def summary(self) -> Summary:
        inner = summarise(self.then + self.otherwise)
        if isinstance(self.test, Var):
            inner.reads.add(self.test)
        return inner._replace(size=inner.size + 1, nesting=inner.nesting + 1)


@define(eq=False)
class Loop:
    """Runs until a break or, with `each`, once for each item of a range or list."""

    body: "Block"
    each: tuple[Var, Var] | None = None
    # The variables that are live after it.
    live_out: Iterable[Var] | None = None

    @cached_property
    @deep
    def summary(self) -> Summary:
        inner = summarise(self.body)
        if self.each:
            inner.writes.add(self.each[0])
            inner.reads.add(self.each[1])
        return Summary(inner.reads, inner.writes, set(), inner.size + 1, inner.nesting + 1, inner.loops + 1)


Statement = Let | If | Loop | Jump
Block = list[Statement]


@define(eq=False)
class IRFunction:
    """Its result is in `result` when the body ends. Callers have checked that the arguments fit `parameters`."""

    parameters: dict[Var, Domain] = Factory(dict)
    body: Block = field(factory=list, repr=False)
    result: Var = Factory(Var)
    name: str = ""
    domain: Domain = UNKNOWN
    # The host calls it, so it makes the meter rather than taking one.
    is_root: bool = False
    # The positions of the arguments that it may hold on to, once `copy_on_write` has looked.
    kept: set[int] | None = None


@define(eq=False)
class FunctionValue:
    """A callable that captures nothing, and so is made once."""

    name: str
    function: IRFunction
    arity: int


@define(eq=False)
class Static:
    """A value that the top level sets once, for functions to read."""

    index: int
    domain: Domain = UNKNOWN


# Is told the name of each stage that has just run on a function.
Observer = Callable[[str, IRFunction], None]


def summarise(block: Block) -> Summary:
    reads: set[Any] = set()
    writes: set[Any] = set()
    jumps: set[Jump] = set()
    size = nesting = loops = 0
    for statement in block:
        if isinstance(statement, Let):
            for arg in statement.args:
                if type(arg) is Var:
                    reads.add(arg)
            writes.add(statement.target)
            size += 1
        elif isinstance(statement, Jump):
            jumps.add(statement)
        else:
            inner = statement.summary
            reads |= inner.reads
            writes |= inner.writes
            jumps |= inner.jumps
            size, nesting, loops = size + inner.size, max(nesting, inner.nesting), max(loops, inner.loops)
    writes.discard(None)
    return Summary(reads, writes, jumps, size, nesting, loops)


def flatten(block: Block) -> Block:
    """Every statement, however deep, in order."""
    found: Block = []
    pending = block[::-1]
    while pending:
        found.append(statement := pending.pop())
        if type(statement) is If:
            pending += statement.otherwise[::-1] + statement.then[::-1]
        elif type(statement) is Loop:
            pending += statement.body[::-1]
    return found


def lets(block: Block) -> list[Let]:
    return [each for each in flatten(block) if type(each) is Let]


@deep
def lets_in_loops(block: Block) -> list[Let]:
    found: list[Let] = []
    for each in block:
        if isinstance(each, Loop):
            found += lets(each.body)
        elif isinstance(each, If) and each.summary.loops:
            found += lets_in_loops(each.then) + lets_in_loops(each.otherwise)
    return found


@deep
def rewrite(block: Block, change: Callable[[Block], Block]) -> Block:
    """Apply `change` to the block, and first to each within it that is not empty. What it leaves alone is shared."""
    rebuilt: Block = []
    for each in block:
        if type(each) is If:
            then, otherwise = (
                each.then and rewrite(each.then, change),
                each.otherwise and rewrite(each.otherwise, change),
            )
            if then != each.then or otherwise != each.otherwise:
                each = If(each.test, then, otherwise, each.site, each.live_in)
        elif type(each) is Loop and (body := rewrite(each.body, change)) != each.body:
            each = Loop(body, each.each, each.live_out)
        rebuilt.append(each)
    return change(rebuilt)


def replace_lets(block: Block, change: Callable[[Let], Block]) -> Block:
    return rewrite(block, lambda part: [new for old in part for new in (change(old) if type(old) is Let else [old])])


def scans(block: Block) -> list[tuple[Var, Var]]:
    """For each loop that Python's `for` runs, its item and what it goes over. No statement sets or reads them."""
    return [each.each for each in flatten(block) if type(each) is Loop and each.each]


def count_uses(function: IRFunction) -> tuple[Counter[Atom | None], Counter[Atom | None]]:
    """How many places read each variable, and how many write it."""
    reads: list[Atom | None] = [function.result]
    writes: list[Atom | None] = [*function.parameters]
    for statement in flatten(function.body):
        if type(statement) is Let:
            reads += statement.args
            writes.append(statement.target)
        elif isinstance(statement, If):
            reads.append(statement.test)
        elif isinstance(statement, Loop) and statement.each:
            writes.append(statement.each[0])
            reads.append(statement.each[1])
    return Counter(reads), Counter(writes)


def identity(atom: Atom) -> object:
    """Equal for the same variable, and for constants of the same kind and value."""
    if isinstance(atom, Var):
        return atom
    return type(atom.value), repr(atom.value) if type(atom.value) is float else atom.value


def constant(atom: Atom) -> Any:
    """The value of an operand that its op requires to be a constant."""
    assert isinstance(atom, Const)
    return atom.value
