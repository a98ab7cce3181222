"""Which variables a name can reach. Each body has one scope, and its blocks open none."""

from collections.abc import Iterator

from attrs import Factory, define

from rsshost.checker.declarations import Function, Variable
from rsshost.syntax import tree


@define(eq=False)
class Scope:
    """The variables of a top level, function or closure, as far as it has been read."""

    function: Function | None
    outer: "Scope | None"
    # The offset at which the last of `tables` ends.
    end: int
    # The nearest `fn` around it, which may be its own function.
    owner: tree.Fn | None = None
    # The body's one table, then one for each `Some(name)` arm that is open.
    tables: list[dict[str, Variable]] = Factory(lambda: [{}])
    # By the variable of the outer scope that each stands for.
    captures: dict[Variable, Variable] = Factory(dict)
    mutable: set[Variable] = Factory(set)
    open_loops: int = 0

    def find(self, name: tree.Name) -> Variable | None:
        """Also notes the use. A variable of an outer scope is captured by each scope on the way here."""
        text, scope = name.path[0].text, self
        inner: list[tuple[Scope, Function]] = []
        while not (variable := scope._own(text)):
            if not (scope.function and scope.outer):
                return None
            inner.append((scope, scope.function))
            scope = scope.outer
        variable.uses.append(name)
        while inner:
            scope, function = inner.pop()
            variable = scope._captured(variable, function)
            variable.uses.append(name)
        return variable

    def _own(self, text: str) -> Variable | None:
        for table in reversed(self.tables):
            if text in table:
                return table[text]
        return None

    def _captured(self, outer: Variable, function: Function) -> Variable:
        if not (variable := self.captures.get(outer)):
            variable = self.captures[outer] = Variable(outer.name, outer.declaration, outer, role="capture")
            function.captures.append(variable)
            if self.outer and outer in self.outer.mutable:
                self.mutable.add(variable)
        return variable

    def variables(self) -> Iterator[Variable]:
        """Those of this scope and of the scopes around it."""
        scope: Scope | None = self
        while scope:
            for table in scope.tables:
                yield from table.values()
            scope = scope.outer


class BlockScopes:
    """The scopes that blocks would open in other languages. A `let` that would shadow there overwrites here."""

    def __init__(self) -> None:
        self.end = 0
        self.depth = 0
        # Where the scope of each variable's outermost declaration would end, and how deep it is.
        self.outermost: dict[Variable, tuple[int, int]] = {}

    def declare(self, variable: Variable, start: int, end: int) -> bool:
        """Notes a declaration at `start` whose scope would reach to `end`. True if it would shadow an outer one."""
        outer_end, outer_depth = self.outermost.get(variable, (0, 0))
        if outer_end > start and outer_depth < self.depth:
            return True
        self.outermost[variable] = end, self.depth
        return False
