"""What a use of a variable requires of it, and what a move does to it."""

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.ownership.states import FRESH, OTHER, Key, VariableState
from rsshost.checker.ownership.tracker import Tracker
from rsshost.runtime.source import Span
from rsshost.runtime.stack import deep
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, append, quote

# Of the members moved out of one variable, no more are remembered.
MAX_MOVED_MEMBERS = 500


@deep
def walk_body(tracker: Tracker, function: Function, captured: list[VariableState]) -> None:
    for variable, state in zip(function.captures, captured, strict=True):
        set_state(tracker, variable, state)
    for parameter in function.node.parameters:
        tracker.flow.set(tracker.program.variables[parameter], FRESH)
    if function.node.body:
        tracker.visit(function.node.body)


def set_state(tracker: Tracker, variable: Variable, state: VariableState) -> None:
    tracker.flow.set(variable, state)
    for identity in state.form.identities:
        tracker.holders.setdefault(identity, {})[variable] = None


def require_set(tracker: Tracker, variable: Variable, place: tree.Node) -> VariableState:
    """Requires a variable to be set."""
    state = tracker.flow.known.get(variable)
    if state and state.is_set:
        return state
    if tracker.reachable and place.span.source not in tracker.context.damaged:
        help = f"give it a value before the branch or loop: `let mut {variable.name} = ...;`"
        tracker.reporter.error("maybe-unset", f"`{variable.name}` is not set on every path to here", place.span, help)
    tracker.flow.set(variable, FRESH)
    return FRESH


def use(tracker: Tracker, variable: Variable, place: tree.Node) -> VariableState:
    """Requires a variable to be set and not moved."""
    state = require_set(tracker, variable, place)
    if state.moved_at and tracker.reachable:
        name, mover = variable.name, state.moved_at
        message = f"`{name}` is gone: its value was moved {_where(mover, place)}"
        edits = [append(span, ".copy()") for span in _plain_reads(tracker, variable, mover)]
        help: str | Fix = Fix(f"write `{name}.copy()` on line {mover.span.line}, which costs nothing", edits)
        tracker.reporter.error("moved-value", message, place.span, help)
        tracker.flow.set(variable, state := state._replace(moved_at=None, form=OTHER))
    for binding in state.overwritten_by and state.overwritten_by - tracker.context.warned_of:
        if place.span.start not in tracker.program.overwrites[binding] and tracker.reachable:
            tracker.context.warned_of.add(binding)
            message = f"this overwrites the outer `{variable.name}`, which is read on line {place.span.line}"
            help = "blocks open no scope: use another name, or assign to it if that is what you mean"
            tracker.reporter.warn("overwritten-variable", message, binding.name.span, help)
    return state


def _plain_reads(tracker: Tracker, variable: Variable, mover: tree.Node) -> list[Span]:
    """A capture moves its variable until every read of it is a copy."""
    capture = tracker.context.captures.get(mover)
    spans = [name.span for name in capture.uses] if capture else [mover.span]
    return [span for span in spans if not span.source.text.startswith(".copy()", span.end)]


def use_members(tracker: Tracker, variable: Variable, place: tree.Node, key: Key = None) -> VariableState:
    """Also requires that a member, or with no key each member, is still there."""
    state = use(tracker, variable, place)
    if not state.moved_members or not tracker.reachable:
        return state
    seen = {key}
    if key is None and variable.role != "let" and isinstance(place, tree.Name):
        # A take is only warned of, so here it matters what the code really sees.
        tracker.reporter.looked_elsewhere(place.span)
        capture = tracker.context.captures.get(place)
        seen = tracker.context.live_members.keys(capture.uses if capture else [place])
    if movers := [mover for moved, mover in state.moved_members if moved is None or seen & {None, moved}]:
        _report_missing_members(tracker, variable, movers, place)
        tracker.flow.set(variable, state := state._replace(moved_members=()))
    return state


def _report_missing_members(tracker: Tracker, variable: Variable, movers: list[tree.Node], place: tree.Node) -> None:
    mover = movers[0]
    if variable.role != "let":
        later = mover.span.start >= place.span.start
        warn_of_takes(tracker, variable, movers, "the next pass of the loop" if later else f"line {place.span.line}")
        return
    member = quote(mover.span, f"{variable.name}[...]")
    fixed = f"{member}.copy()"
    if isinstance(mover, tree.Slice):
        fixed = member.replace(variable.name, f"{variable.name}.copy()", 1)
    message = f"`{member}` was moved out of `{variable.name}` {_where(mover, place)}"
    help = _copy_fix(tracker, f"write `{fixed}` on line {mover.span.line}, which costs nothing", movers)
    tracker.reporter.error("moved-member", message, place.span, help)


def warn_of_takes(tracker: Tracker, variable: Variable, takes: list[tree.Node], reader: str) -> None:
    message = f"this takes the member out of `{variable.name}`, and {reader} no longer finds it there"
    help = _copy_fix(tracker, f"write `{quote(takes[0].span)}.copy()`, which costs nothing", takes)
    tracker.reporter.warn("taken-member", message, takes[0].span, help)


def _copy_fix(tracker: Tracker, help: str, reads: list[tree.Node]) -> Fix:
    """A slice moves even under `.copy()`, so there it is the variable that is copied."""
    for read in (reads := reads.copy()):
        reads += tracker.context.other_moves.pop(read, ())
    copied = dict.fromkeys(read.subject if isinstance(read, tree.Slice) else read for read in reads)
    return Fix(help, [append(node.span, ".copy()") for node in copied])


def move_member(tracker: Tracker, variable: Variable, key: Key, place: tree.Node) -> None:
    state = tracker.flow.known[variable]
    is_reported = (place.span.source, place.span.end) in tracker.context.unknown_fields
    if len(state.moved_members) < MAX_MOVED_MEMBERS and not is_reported:
        tracker.flow.set(variable, state._replace(moved_members=(*state.moved_members, (key, place))))


def move(tracker: Tracker, variable: Variable, place: tree.Node) -> None:
    state = tracker.flow.known.get(variable)
    if state and state.form.movable:
        tracker.flow.set(variable, state._replace(moved_at=place))


def _where(mover: tree.Node, place: tree.Node) -> str:
    later = mover.span.start >= place.span.start
    return f"on line {mover.span.line}" + (", in the loop's previous pass" if later else "")
