"""The state of the ownership check: a `Tracker` for each pass over a body, and the `Context` that they share."""

from attrs import Factory, define

from rsshost.checker.declarations import Variable
from rsshost.checker.flow import Flow
from rsshost.checker.ownership.liveness import LiveMembers
from rsshost.checker.ownership.states import OTHER, Form, VariableState
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.checker.visitor import Descent, Rules
from rsshost.runtime.source import Source
from rsshost.syntax import tree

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
    rules: Rules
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


class Tracker(Descent[Form]):
    """One pass over one body. Every rule takes this as its first argument."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.program = context.program
        self.reporter = context.reporter
        self.rules = context.rules
        self.flow: Flow[VariableState] = Flow()
        self.reachable = True
        self.exits: Exits | None = None
        # Whether a statement here takes the member that it reads.
        self.takes = True
        # All variables that have ever had an identity.
        self.holders: dict[tree.Node, dict[Variable, None]] = {}

    def otherwise(self, node: tree.Node) -> Form:
        return OTHER
