"""Repeats a loop's body to a fixed point, so that a move meets itself on the next pass."""

from rsshost.checker.forms import variable_of
from rsshost.checker.ownership.paths import join_paths
from rsshost.checker.ownership.statements import declare, on_block
from rsshost.checker.ownership.states import FRESH, OTHER, Form
from rsshost.checker.ownership.tracker import Exits, Loop, Tracker
from rsshost.checker.ownership.uses import use, use_members
from rsshost.syntax import tree

# A loop reaches its fixed point in two or three passes, unless its assignments hand a move along a chain step by step.
MAX_PASSES = 12


def on_break(tracker: Tracker, node: tree.Break | tree.Continue) -> None:
    if tracker.exits:
        exits = tracker.exits.breaks if isinstance(node, tree.Break) else tracker.exits.continues
        exits.append(tracker.flow.since(tracker.exits.mark))
    tracker.reachable = False


on_continue = on_break


def on_for_range(tracker: Tracker, node: tree.ForRange) -> None:
    declare(tracker, node.binding, node.start)
    on_while(tracker, node)


def on_for_map(tracker: Tracker, node: tree.ForMap) -> None:
    """The map has no identity while the loop holds it, and afterwards no member counts as a scalar."""
    variable, identities = variable_of(tracker.program, node.subject), OTHER.identities
    if variable:
        state = use_members(tracker, variable, node.subject)
        identities = state.form.identities
        tracker.flow.set(variable, state._replace(form=OTHER))
    on_while(tracker, node)
    if variable:
        tracker.flow.set(variable, tracker.flow.known[variable]._replace(form=Form(identities=identities)))


def on_while(tracker: Tracker, node: Loop) -> None:
    if not tracker.reachable:
        return
    around, back_edge = tracker.exits, tracker.context.back_edges.setdefault(node, {})
    join_paths(tracker, [back_edge, {}])
    for _ in range(MAX_PASSES):
        tracker.exits = exits = Exits(tracker.flow.mark())
        _one_pass(tracker, node, exits)
        changes, ended, tracker.reachable = tracker.flow.rewind(exits.mark), tracker.reachable, True
        back_edge.update(changes if ended else {})
        join_paths(tracker, [changes if ended else {}, {}])
        if tracker.flow.mark() == exits.mark:
            break
    tracker.exits = around
    join_paths(tracker, exits.breaks)


def _one_pass(tracker: Tracker, node: Loop, exits: Exits) -> None:
    if isinstance(node, tree.While):
        tracker.visit(node.condition)
    elif isinstance(node, tree.ForRange):
        counter = tracker.program.variables[node.binding]
        use(tracker, counter, node.binding)
        tracker.visit(node.end)
    exits.breaks.append(tracker.flow.since(exits.mark))
    if isinstance(node, tree.ForMap):
        tracker.flow.update({tracker.program.variables[binding]: FRESH for binding in (node.key, node.value)})
    on_block(tracker, node.body)
    if exits.continues:
        changes, ended, tracker.reachable = tracker.flow.rewind(exits.mark), tracker.reachable, True
        join_paths(tracker, [*exits.continues, changes] if ended else exits.continues)
