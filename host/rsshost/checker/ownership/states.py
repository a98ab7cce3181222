"""What the ownership rules know of a variable, and of the value of an expression. Both go by form, never by type."""

from typing import NamedTuple

from rsshost.syntax import tree

# A literal key. None stands for a computed key or a slice, which may be any member.
Key = str | int | None


class Form(NamedTuple):
    scalar: bool = False
    # A string or bytes literal, which binding it to another name moves.
    movable: bool = False
    # The array or map literals that it may be, or be a copy of.
    identities: frozenset[tree.Node] = frozenset()
    # The members that were visibly given a scalar, and so can be read any number of times.
    scalar_members: frozenset[Key] = frozenset()


class VariableState(NamedTuple):
    form: Form = Form()
    # It has a value on every path.
    is_set: bool = True
    moved_at: tree.Node | None = None
    # The members that were moved out, each with the read that did it.
    moved_members: tuple[tuple[Key, tree.Node], ...] = ()
    # The declarations in inner blocks whose value it may hold.
    overwritten_by: frozenset[tree.Binding] = frozenset()


OTHER = Form()
SCALAR = Form(scalar=True)
MOVABLE = Form(movable=True)
FRESH = VariableState()


def join_states(one: VariableState | None, other: VariableState | None) -> VariableState | None:
    """The worst of two paths. None is a variable that has never been set."""
    if one == other:
        return one
    if one is None or other is None:
        identities = (one or other or FRESH).form.identities
        return VariableState(Form(identities=identities), is_set=False) if identities else None
    mine, theirs = one.form, other.form
    form = Form(
        mine.scalar and theirs.scalar,
        mine.movable and theirs.movable,
        mine.identities | theirs.identities,
        mine.scalar_members & theirs.scalar_members,
    )
    moved = dict(one.moved_members)
    return VariableState(
        form,
        one.is_set and other.is_set,
        one.moved_at or other.moved_at,
        one.moved_members + tuple([member for member in other.moved_members if member[0] not in moved]),
        one.overwritten_by | other.overwritten_by,
    )
