"""Where strings and collections go within a function, whatever the order of its statements."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from rsshost.compile import ops
from rsshost.compile.domain import SEQUENCE, SIZED
from rsshost.compile.ir import Atom, Block, Let, Var, lets
from rsshost.runtime.walks import reached

Flows = dict[Atom, list[Var]]

# Stands for the list of all cells, as if it were a variable.
CELLS = Var()


def is_join(let: Let) -> bool:
    """Whether it surely or probably joins two sequences."""
    if let.op is not ops.ADD or not (let.operand(0).kinds & let.operand(1).kinds & SEQUENCE):
        return let.op is ops.CONCAT
    guesses = {atom.guess if isinstance(atom, Var) else type(atom.value) for atom in (let.target, *let.args) if atom}
    return not guesses.isdisjoint(SEQUENCE)


def reusable(let: Let) -> tuple[Atom, ...]:
    """The operands of a join or a slice that could be changed into its result."""
    if not let.op.fresh:
        return ()
    if let.op is ops.ADD or let.op is ops.CONCAT:
        return let.args if is_join(let) else ()
    return let.args[:1] if let.op.aliases == "slice" else ()


def sources(let: Let) -> tuple[Atom, ...]:
    """The operands that the result is, or is a member of."""
    if let.op.reads == "cell":
        return (CELLS,)
    if let.domain and not let.domain.kinds & SIZED:
        return ()
    return let.args if let.op.aliases == "operand" else let.args[:1] if let.op.aliases == "member" else ()


def stored(let: Let) -> range:
    """The positions of the operands that become members of `holder(let)`."""
    return range(len(let.args))[let.op.stores] if let.op.stores else range(0)


def holder(let: Let) -> Var | None:
    return CELLS if let.op.replaces == "cell" else let.target


def flows_of(statements: Iterable[Let]) -> Flows:
    flows: Flows = defaultdict(list)
    for let in statements:
        op = let.op
        if (op.aliases != "any" or op.stores or op.fresh) and (target := holder(let)):
            for arg in reusable(let) or sources(let) or [let.args[position] for position in stored(let)]:
                if type(arg) is Var and (arg is not target or op.aliases != "operand"):
                    flows[arg].append(target)
    return flows


def downstream(starts: Iterable[Var], flows: Flows) -> set[Var]:
    return {*reached(starts, lambda var: flows.get(var, ()))}


def from_collections(statements: list[Let]) -> set[Var]:
    """The variables that may hold a member of a collection, or the value of a cell."""
    members = [let.target for let in statements if let.target and (let.op.aliases == "member" or let.op is ops.LOAD)]
    return downstream(members, flows_of(let for let in statements if let.op.aliases == "operand"))


def on_cycles(statements: list[Let]) -> set[Atom]:
    """The variables whose values can come back to them, and those that lie between two such."""
    edges: list[tuple[Atom, Atom]] = [(var, to) for var, targets in flows_of(statements).items() for to in targets]
    for _ in ("peel off the sources", "then the sinks"):
        entering, leaving = Counter(to for _, to in edges), defaultdict(list)
        for var, to in edges:
            leaving[var].append(to)
        peeled = [var for var in leaving if not entering[var]]
        for var in peeled:
            for to in leaving.pop(var, ()):
                entering[to] -= 1
                if not entering[to]:
                    peeled.append(to)
        edges = [(to, var) for var, targets in leaving.items() for to in targets]
    return {var for var, _ in edges}


def growing(block: Block) -> set[Var]:
    """The variables that are written, joined or sliced over and over, and those that pass values to or from them."""
    statements = lets(block)
    cyclic = on_cycles(statements) if any(map(reusable, statements)) else set()
    found: list[Var] = []
    linked: Flows = defaultdict(list)
    for let in statements:
        if not let.target:
            continue
        if let.op.in_place or (let.target in cyclic and not cyclic.isdisjoint(reusable(let))):
            found.append(let.target)
        for position, arg in enumerate(let.args if let.op is ops.MOVE else reusable(let)):
            if isinstance(arg, Var) and ({arg, let.target} <= cyclic or (position == 0 and let.op.aliases != "slice")):
                linked[let.target].append(arg)
                linked[arg].append(let.target)
    return downstream(found, linked)
