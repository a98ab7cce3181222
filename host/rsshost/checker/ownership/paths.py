"""Follows alternatives from one state, and joins their ends."""

from rsshost.checker.ownership.states import OTHER, Form, Key, VariableState, join_states
from rsshost.checker.ownership.tracker import Changes, Tracker
from rsshost.syntax import tree


def walk_path(tracker: Tracker, node: tree.Node) -> tuple[Changes | None, Form]:
    """Visits one alternative and undoes it. It has no changes if it never reaches its end."""
    mark, reachable = tracker.flow.mark(), tracker.reachable
    form = tracker.visit(node)
    changes, ended, tracker.reachable = tracker.flow.rewind(mark), tracker.reachable, reachable
    return changes if ended else None, form


def join_paths(tracker: Tracker, paths: list[Changes]) -> None:
    tracker.reachable &= bool(paths)
    for variable, ends in tracker.flow.alternatives(paths):
        joined = ends.pop()
        for end in ends:
            if joined and end and joined.moved_members and end.moved_members is not joined.moved_members:
                _note_other_moves(tracker, dict(joined.moved_members), end)
            joined = join_states(joined, end)
        if joined:
            tracker.flow.set(variable, joined)


def _note_other_moves(tracker: Tracker, kept: dict[Key, tree.Node], other: VariableState) -> None:
    for key, read in other.moved_members:
        if kept.get(key, read) is not read:
            tracker.context.other_moves.setdefault(kept[key], []).append(read)


def walk_alternatives(
    tracker: Tracker, node: tree.Node, options: list[tuple[tree.Expr | None, tree.Node | None]]
) -> Form:
    """Visits alternatives, each after its own test and those before it."""
    paths, forms = [], []
    mark = tracker.flow.mark()
    tested: Changes = {}
    for test, body in options:
        if test:
            before = tracker.flow.mark()
            tracker.visit(test)
            tested.update(tracker.flow.since(before))
        changes, form = walk_path(tracker, body) if body else ({}, OTHER)
        forms.append(form)
        if changes is not None:
            paths.append(tested | changes)
    tracker.flow.rewind(mark)
    join_paths(tracker, paths)
    if all(form.identities for form in forms):
        return Form(identities=frozenset([node]))
    return Form(all(form.scalar for form in forms), all(form.movable for form in forms))
