"""Which members of a variable are live: those that some code can read. Taking any other member does no harm."""

from rsshost.checker.declarations import Function, Variable
from rsshost.checker.forms import calls_builtin, literal_key, uncopied, variable_of
from rsshost.checker.ownership.states import Key
from rsshost.checker.program import Program
from rsshost.runtime.stack import deep
from rsshost.syntax import tree

# A literal key; or a parameter, for the key that its caller passes; or None, for any member.
Seen = set[Key | Variable]


class LiveMembers:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.known: dict[Variable, Seen] = {}
        self.files = {module.source: module.file for module in program.modules}
        self.users: dict[tree.Expr, tree.Node] = {}

    def user(self, name: tree.Name) -> tree.Node | None:
        """What stands around the name, past parentheses, `&` and `.copy()`."""
        if name not in self.users:
            for node in tree.walk(tree.statement_at(self.files[name.span.source], name.span.start)):
                for part in tree.children(node):
                    if isinstance(part, tree.Expr) and isinstance(inner := uncopied(part), tree.Name):
                        self.users.setdefault(inner, node)
        return self.users.get(name)

    def keys(self, names: list[tree.Name]) -> set[Key]:
        """Those that these mentions of a variable see."""
        return {None if isinstance(key, Variable) else key for name in names for key in self.at(name)}

    @deep
    def at(self, name: tree.Name) -> Seen:
        match user := self.user(name):
            case (
                tree.Index(subject=subject, key=key)
                | tree.Method(subject=subject, name=tree.Word(text="has"), argument=tree.Expr() as key)
            ) if uncopied(subject) is name:
                return {self.key(key)}
            case tree.Put(target=target) if target is name:
                return set()
            case tree.Call() if calls_builtin(self.program, user, "type"):
                return set()
            case tree.Call(callee=called) if isinstance(callee := self.program.meanings.get(called), Function):
                given = dict(zip(map(self.program.variables.get, callee.node.parameters), user.arguments, strict=False))
                return {
                    self.key(given.get(key)) if isinstance(key, Variable) else key
                    for parameter, argument in given.items()
                    if parameter and uncopied(argument) is name
                    for key in self.through(parameter)
                }
        return {None}

    def through(self, parameter: Variable) -> Seen:
        if parameter not in self.known:
            self.known[parameter] = {None}  # For a function that hands it to itself.
            # One that reads nothing yet is unfinished, and is taken to want it all.
            self.known[parameter] = {key for name in parameter.uses for key in self.at(name)} or {None}
        return self.known[parameter]

    def key(self, node: tree.Expr | None) -> Key | Variable:
        variable = variable_of(self.program, node and uncopied(node))
        return variable if variable and variable.role == "parameter" and not variable.reassigned else literal_key(node)
