"""What the generator knows at one place in the program that it is writing."""

from attrs import Factory, define, evolve

SCALARS = ["int", "float", "bool", "string"]
COLLECTIONS = ["[int]", "array", "map", "map<int>", "Point"]
UNARY = "fn(int) -> int"


@define(eq=False)
class Variable:
    name: str
    type: str
    mutable: bool = False
    # Its members can be read bare, as those of a parameter can.
    free: bool = False
    # It never holds a literal, so the ownership rules let it be aliased and captured.
    anonymous: bool = True
    # For a loop's counter: the array that it indexes.
    indexes: "Variable | None" = None


@define
class Function:
    name: str
    parameters: list[str]
    result: str


@define
class Scope:
    variables: list[Variable] = Factory(list)
    # Those of the body around this one.
    captured: list[Variable] = Factory(list)
    functions: list[Function] = Factory(list)
    loops: int = 0
    conditions: int = 0
    can_jump: bool = False
    in_expression: bool = False
    # An operand waits for the value of the expression that this is part of.
    awaited: bool = False
    can_print: bool = True
    frozen: tuple[Variable, ...] = ()

    def inner(self, **changes):
        """For a block, whose variables and functions are forgotten after it."""
        return evolve(self, **{"variables": [*self.variables], "functions": [*self.functions], **changes})

    def all(self, *types):
        return [variable for variable in self.variables + self.captured if variable.type in types]

    def writable(self, *types):
        return [variable for variable in self.all(*types) if variable.mutable and variable not in self.frozen]
