"""What an op declares about itself. The ops are in `ops.py`.

An analysis reads these declarations and keeps no list of its own, so a new op needs only to be declared truly.
"""

from collections.abc import Callable
from typing import Any, Literal

from attrs import define, field

from rsshost.runtime.values import ANY, Kinds

# Stands in `raises` for whatever the code that an op calls may raise.
CALLEES = "*"


@define(eq=False, repr=False)
class Op:
    # Its name, then those of its operands. `KEY` is a constant, `key?` may be left out, and `*keys` are any number.
    signature: str
    # Its Python, or a function from the `Let` to that. `t` is the target, `a` to `d` are the first operands, and
    # `*rest` are those after the last one named.
    template: str | Callable[[Any], str]
    # In steps. Only the ops of lowering have one, since costs are fixed before any pass runs.
    cost: int = 0
    result: Kinds = ANY

    # The codes of the errors that it may raise, with spaces between. Those of a limit, and of meeting a host's object
    # that is no RSS value, are left out: nearly any op may raise them, and a pass need not keep them.
    raises: str = field(default="", kw_only=True)
    # It raises nothing and has no effect but its result, so it may be dropped, shared or put off.
    pure: bool = field(default=False, kw_only=True)
    # It has no result and no effect but to take steps, so other statements may pass it.
    pays: bool = field(default=False, kw_only=True)
    # What it looks at: its operands, only their kinds, only the member of the first at the key that is the second, or
    # a cell.
    reads: Literal["operands", "kinds", "member", "cell"] = field(default="operands", kw_only=True)
    # What its result may be, if that is a string or a collection:
    #   "nothing"  no operand and no part of one, and it lets none escape in any other way
    #   "operand"  one of the operands
    #   "member"   a member of the first operand
    #   "slice"    a new sequence with some members of the first operand
    #   "cell"     the value of the cell that the first operand names
    #   "any"      anything that is made from the operands
    aliases: Literal["nothing", "operand", "member", "slice", "cell", "any"] = field(default="any", kw_only=True)
    # What it overwrites: the member of the first operand at the key that is the second, a cell or a static.
    replaces: Literal["nothing", "member", "cell", "static"] = field(default="nothing", kw_only=True)
    # The operands that become members of its target, or the value of a cell.
    stores: slice | None = field(default=None, kw_only=True)
    # The first operand from which on its result, or the program's state, may hold on to them.
    keeps: int | None = field(default=None, kw_only=True)
    # Its result is a collection that nothing else holds.
    fresh: bool = field(default=False, kw_only=True)
    # Its target is also its first operand.
    in_place: bool = field(default=False, kw_only=True)
    # It runs a function of the script's.
    calls: bool = field(default=False, kw_only=True)

    @property
    def name(self) -> str:
        return self.signature.split()[0]

    def __repr__(self) -> str:
        return f"<op {self.name}>"
