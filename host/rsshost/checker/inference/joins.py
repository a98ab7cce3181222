"""What is known where paths meet: of each variable, and of the value of an `if` or `match`."""

from rsshost.checker.declarations import Variable
from rsshost.checker.facts import ANYTHING, ClosureValue, Fact, common_kind, common_member
from rsshost.checker.inference.fitting import alike, signatures_clash
from rsshost.checker.inference.help import annotate_help, one_type_help
from rsshost.checker.inference.state import Walk
from rsshost.checker.shapes import NULL, Shape
from rsshost.syntax import tree

Outcome = tuple[Fact, tree.Node]


def compatible(walk: Walk, one: Fact, other: Fact) -> bool:
    kinds = (one.kind, other.kind)
    if "faulty" in kinds or ((one.imprecise or one.kind == "unknown") and (other.imprecise or other.kind == "unknown")):
        return True
    if "unknown" in kinds:
        return walk.mode.lenient
    return "null" in kinds or (common_kind(*kinds) != "unknown" and not signatures_clash(one, other))


def join_variables(walk: Walk, paths: list[dict[Variable, Fact]], place: tree.Node) -> None:
    """A variable that some path leaves unset is dropped."""
    walk.joins += 1
    for variable, ends in walk.flow.alternatives(paths):
        facts = [fact for fact in ends if fact]
        if len(facts) < len(ends):
            continue
        facts.sort(key=lambda fact: fact.kind != "null")  # A null would hide the kind of those after it.
        joined = first = facts.pop()
        for fact in reversed(facts):
            fits = compatible(walk, first if fact.kind == "null" else joined, fact)
            if not fits and walk.mode.reports and variable not in walk.output.faulty:
                walk.output.faulty.add(variable)
                message = f"`{variable.name}` is {joined.described()} on one path and {fact.described()} on another"
                help = one_type_help(variable, [joined, fact])
                walk.error("mixed-types", message, walk.last_write.get(variable, place), help)
            joined = _merge(joined, fact)
        walk.flow.set(variable, joined)


def _merge(one: Fact, other: Fact) -> Fact:
    """What holds of a variable whichever of two paths was taken."""
    if one == other or "faulty" in (one.kind, other.kind):
        return one if one == other else ANYTHING
    return Fact(
        common_kind(one.kind, other.kind),
        one.shape if alike(one.shape, other.shape) else None,
        one.optional or other.optional,
        one.declared and other.declared,
        common_member(one.member, other.member),
        one.callee if one.callee is other.callee and type(one.callee) is not ClosureValue else None,
        one.imprecise or other.imprecise,
    )


def blur_assigned(walk: Walk, paths: list[dict[Variable, Fact]]) -> None:
    """Assignments inside an expression leave types as they were, but one of another kind makes them unsure."""
    for changes in paths:
        for variable, fact in changes.items():
            held = walk.flow.known.get(variable)
            if held and (fact.kind != held.kind or fact.imprecise):
                walk.flow.set(variable, held._replace(imprecise=True))


def join_values(walk: Walk, outcomes: list[Outcome], known: list[Shape | None]) -> Fact:
    """`known` are the shapes that must agree for the whole to have one."""
    joined: Fact | None = None
    nullable = False
    for fact, node in outcomes:
        inner = tree.bare(node) if isinstance(node, tree.Expr) else node
        seen = fact._replace(imprecise=True) if isinstance(inner, tree.Index) and inner.optional else fact
        if joined and not compatible(walk, joined._replace(imprecise=True) if nullable else joined, seen):
            return _report_mixed_branches(walk, joined, fact, node, outcomes)
        if fact.kind == "faulty" or (joined and joined.kind == "faulty"):
            joined = ANYTHING
        elif not joined or (joined.kind == "null") != (fact.kind == "null"):
            nullable = joined is not None
            joined = joined if joined and fact.kind == "null" else seen
        else:
            kind, member = common_kind(joined.kind, fact.kind), common_member(joined.member, fact.member)
            joined = Fact(kind, joined.shape or fact.shape, member=member, imprecise=joined.imprecise or seen.imprecise)
    if not joined or joined.kind == "faulty":
        return ANYTHING
    first, *others = [shape for shape in known if shape is not NULL] or [NULL]
    optional = any(fact.optional for fact, _ in outcomes)
    return Fact(
        "unknown" if nullable and not optional else joined.kind,
        first if all(alike(first, other) for other in others) else None,
        optional,
        any(fact.declared for fact, _ in outcomes),
        joined.member,
        imprecise=joined.imprecise or (nullable and optional),
    )


def _report_mixed_branches(walk: Walk, others: Fact, fact: Fact, node: tree.Node, outcomes: list[Outcome]) -> Fact:
    kinds, help = {others.kind, fact.kind}, None
    if "unknown" in kinds:
        known = fact if others.kind == "unknown" else others
        fact, node = next((one for one in outcomes if one[0].kind == "unknown"), (fact, node))
        others = known
        if isinstance(node, tree.Expr):
            help = annotate_help(node, "T?" if known.kind == "null" else known.kind)
    elif kinds == {"int", "float"}:
        help = "write both as floats, such as `2.0` for `2`"
    message = f"this branch gives {fact.described()}, but another gives {others.described()}"
    return walk.error("mixed-types", message, node, help)


def combine(one: Fact, other: Fact) -> Fact:
    """The kind and shape of two values that should agree. Where nothing is known of one, the other decides."""
    kind = other.kind if one.kind == "unknown" else one.kind
    shape = one.shape or other.shape
    return Fact(
        kind if other.kind == "unknown" else common_kind(kind, other.kind),
        shape if not other.shape or alike(shape, other.shape) else None,
    )
