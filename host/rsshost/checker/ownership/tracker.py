"""The state of one walk over one body, and what a use of a variable requires of it."""

from attrs import Factory, define

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.flow import Flow
from rsshost.checker.ownership.liveness import LiveMembers
from rsshost.checker.ownership.states import FRESH, OTHER, Form, Key, VariableState, join_states
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter, quote
from rsshost.checker.visitor import Visitor
from rsshost.runtime.source import Source, Span
from rsshost.runtime.stack import deep
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, append

# Of the members moved out of one variable, no more are remembered.
MAX_MOVED_MEMBERS = 500

Changes = dict[Variable, VariableState]
Loop = tree.While | tree.ForRange | tree.ForMap


@define(eq=False)
class Context:
    program: Program
    reporter: Reporter
    lints: bool
    consuming: set[Variable]
    damaged: set[Source]
    # Where each read of a field that does not exist ends. It was reported, and moves nothing.
    unknown_fields: set[tuple[Source, int]]
    live_members: LiveMembers
    warned_of: set[tree.Binding] = Factory(set)
    # Each capture, by its first mention, which stands for the moment when it is taken.
    captures: dict[tree.Node, Variable] = Factory(dict)
    # For a read that moved a member, those that moved it on other paths. A join keeps only the first.
    other_moves: dict[tree.Node, list[tree.Node]] = Factory(dict)
    # For each loop, how its passes so far have left things. A nested loop starts from there, and so needs one pass.
    back_edges: dict[Loop, Changes] = Factory(dict)


@define(eq=False)
class Exits:
    mark: int
    breaks: list[Changes] = Factory(list)
    continues: list[Changes] = Factory(list)


class Tracker(Visitor[Form]):
    def __init__(self, context: Context) -> None:
        self.context = context
        self.program = context.program
        self.reporter = context.reporter
        self.flow: Flow[VariableState] = Flow()
        self.reachable = True
        self.exits: Exits | None = None
        self.takes = True
        # All variables that have ever had an identity.
        self.holders: dict[tree.Node, dict[Variable, None]] = {}

    def otherwise(self, node: tree.Node) -> Form:
        return OTHER

    def start(self, function: Function, captured: list[VariableState]) -> None:
        for variable, state in zip(function.captures, captured, strict=True):
            self.set_state(variable, state)
        for parameter in function.node.parameters:
            self.flow.set(self.program.variables[parameter], FRESH)
        if function.node.body:
            self.visit(function.node.body)

    def set_state(self, variable: Variable, state: VariableState) -> None:
        self.flow.set(variable, state)
        for identity in state.form.identities:
            self.holders.setdefault(identity, {})[variable] = None

    # Uses

    @deep
    def require_set(self, variable: Variable, place: tree.Node) -> VariableState:
        """Requires a variable to be set."""
        state = self.flow.known.get(variable)
        if state and state.is_set:
            return state
        if self.reachable and place.span.source not in self.context.damaged:
            help = f"give it a value before the branch or loop: `let mut {variable.name} = ...;`"
            self.reporter.error("maybe-unset", f"`{variable.name}` is not set on every path to here", place.span, help)
        self.flow.set(variable, FRESH)
        return FRESH

    def use(self, variable: Variable, place: tree.Node) -> VariableState:
        """Requires a variable to be set and not moved."""
        state = self.require_set(variable, place)
        if state.moved_at and self.reachable:
            name, mover = variable.name, state.moved_at
            message = f"`{name}` is gone: its value was moved {_where(mover, place)}"
            edits = [append(span, ".copy()") for span in self.plain_reads(variable, mover)]
            help: str | Fix = Fix(f"write `{name}.copy()` on line {mover.span.line}, which costs nothing", edits)
            self.reporter.error("moved-value", message, place.span, help)
            self.flow.set(variable, state := state._replace(moved_at=None, form=OTHER))
        for binding in state.overwritten_by and state.overwritten_by - self.context.warned_of:
            if place.span.start not in self.program.overwrites[binding] and self.reachable:
                self.context.warned_of.add(binding)
                message = f"this overwrites the outer `{variable.name}`, which is read on line {place.span.line}"
                help = "blocks open no scope: use another name, or assign to it if that is what you mean"
                self.reporter.warn("overwritten-variable", message, binding.name.span, help)
        return state

    def plain_reads(self, variable: Variable, mover: tree.Node) -> list[Span]:
        """A capture moves its variable until every read of it is a copy."""
        capture = self.context.captures.get(mover)
        spans = [name.span for name in capture.uses] if capture else [mover.span]
        return [span for span in spans if not span.source.text.startswith(".copy()", span.end)]

    def use_members(self, variable: Variable, place: tree.Node, key: Key = None) -> VariableState:
        """Also requires that a member, or with no key each member, is still there."""
        state = self.use(variable, place)
        if not state.moved_members or not self.reachable:
            return state
        seen = {key}
        if key is None and variable.role != "let" and isinstance(place, tree.Name):
            # A take is only warned of, so here it matters what the code really sees.
            capture = self.context.captures.get(place)
            seen = self.context.live_members.keys(capture.uses if capture else [place])
        if movers := [mover for moved, mover in state.moved_members if moved is None or seen & {None, moved}]:
            self.missing_members(variable, movers, place)
            self.flow.set(variable, state := state._replace(moved_members=()))
        return state

    def missing_members(self, variable: Variable, movers: list[tree.Node], place: tree.Node) -> None:
        mover = movers[0]
        if variable.role != "let":
            later = mover.span.start >= place.span.start
            self.warn_of_takes(variable, movers, "the next pass of the loop" if later else f"line {place.span.line}")
            return
        member = quote(mover.span, f"{variable.name}[...]")
        fixed = f"{member}.copy()"
        if isinstance(mover, tree.Slice):
            fixed = member.replace(variable.name, f"{variable.name}.copy()", 1)
        message = f"`{member}` was moved out of `{variable.name}` {_where(mover, place)}"
        help = self.copying(f"write `{fixed}` on line {mover.span.line}, which costs nothing", movers)
        self.reporter.error("moved-member", message, place.span, help)

    def warn_of_takes(self, variable: Variable, takes: list[tree.Node], reader: str) -> None:
        message = f"this takes the member out of `{variable.name}`, and {reader} no longer finds it there"
        help = self.copying(f"write `{quote(takes[0].span)}.copy()`, which costs nothing", takes)
        self.reporter.warn("taken-member", message, takes[0].span, help)

    def copying(self, help: str, reads: list[tree.Node]) -> Fix:
        """A slice moves even under `.copy()`, so there it is the variable that is copied."""
        for read in (reads := reads.copy()):
            reads += self.context.other_moves.pop(read, ())
        copied = dict.fromkeys(read.subject if isinstance(read, tree.Slice) else read for read in reads)
        return Fix(help, [append(node.span, ".copy()") for node in copied])

    def move_member(self, variable: Variable, key: Key, place: tree.Node) -> None:
        state = self.flow.known[variable]
        if (
            len(state.moved_members) < MAX_MOVED_MEMBERS
            and (place.span.source, place.span.end) not in self.context.unknown_fields
        ):
            self.flow.set(variable, state._replace(moved_members=(*state.moved_members, (key, place))))

    def move(self, variable: Variable, place: tree.Node) -> None:
        state = self.flow.known.get(variable)
        if state and state.form.movable:
            self.flow.set(variable, state._replace(moved_at=place))

    # Paths

    def path(self, node: tree.Node) -> tuple[Changes | None, Form]:
        """Visits one alternative and undoes it. It has no changes if it never reaches its end."""
        mark, reachable = self.flow.mark(), self.reachable
        form = self.visit(node)
        changes, ended, self.reachable = self.flow.rewind(mark), self.reachable, reachable
        return changes if ended else None, form

    def join(self, paths: list[Changes]) -> None:
        self.reachable &= bool(paths)
        for variable, ends in self.flow.alternatives(paths):
            joined = ends.pop()
            for end in ends:
                if joined and end and joined.moved_members and end.moved_members is not joined.moved_members:
                    self.note_other_moves(dict(joined.moved_members), end)
                joined = join_states(joined, end)
            if joined:
                self.flow.set(variable, joined)

    def note_other_moves(self, kept: dict[Key, tree.Node], other: VariableState) -> None:
        for key, read in other.moved_members:
            if kept.get(key, read) is not read:
                self.context.other_moves.setdefault(kept[key], []).append(read)

    def choose(self, node: tree.Node, options: list[tuple[tree.Expr | None, tree.Node | None]]) -> Form:
        """Visits alternatives, each after its own test and those before it."""
        paths, forms = [], []
        mark = self.flow.mark()
        tested: Changes = {}
        for test, body in options:
            if test:
                before = self.flow.mark()
                self.visit(test)
                tested.update(self.flow.since(before))
            changes, form = self.path(body) if body else ({}, OTHER)
            forms.append(form)
            if changes is not None:
                paths.append(tested | changes)
        self.flow.rewind(mark)
        self.join(paths)
        if all(form.identities for form in forms):
            return Form(identities=frozenset([node]))
        return Form(all(form.scalar for form in forms), all(form.movable for form in forms))


def _where(mover: tree.Node, place: tree.Node) -> str:
    later = mover.span.start >= place.span.start
    return f"on line {mover.span.line}" + (", in the loop's previous pass" if later else "")
