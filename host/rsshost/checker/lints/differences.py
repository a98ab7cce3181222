"""Warns where a program may give another answer on the Rust VM, whose defects are not kept here."""

from codecs import BOM_UTF8

from rsshost.checker.declarations import Function, Meaning, Module
from rsshost.checker.facts import NUMERIC
from rsshost.checker.forms import calls_builtin, variable_of
from rsshost.checker.lints.lint import Lint
from rsshost.runtime.source import Span
from rsshost.runtime.walks import reached
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, Help, append, quote, write

# These hold no statement that runs with them.
_NEVER_WAITED_IN = {tree.Literal, tree.Name, tree.Word, tree.Closure, tree.Fn}


def _is_active(operand: tree.Expr) -> bool:
    """Whether it can fail or print."""
    nodes = tree.walk(operand)
    return any(type(node) is tree.Call or (type(node) is tree.Binary and node.operator in "/%") for node in nodes)


class Differences(Lint):
    def run(self) -> None:
        self.discarded = {tree.bare(node.value) for node in self.nodes if type(node) is tree.Evaluate}
        # The nodes that run while an operand before them waits.
        self.waited_for: set[tree.Node] = set()
        super().run()

    def warn(self, difference: str, span: Span, help: Help) -> None:
        self.reporter.warn("vm-difference", f"the Rust VM {difference}", span, help)

    def wait_for(self, *operands: tree.Expr) -> None:
        pending: list[tree.Node] = [*operands]
        while pending:
            if type(node := pending.pop()) not in _NEVER_WAITED_IN and node not in self.waited_for:
                self.waited_for.add(node)
                pending += tree.children(node)

    def on_call(self, node: tree.Call) -> None:
        through_variable = variable_of(self.program, node.callee) is not None
        self.wait_for(*node.arguments[0 if through_variable else 1 :])
        if calls_builtin(self.program, node, "assert") and node not in self.discarded:
            self.warn("fails where the value of `assert` is used", node.span, "make it a statement of its own")
        if not calls_builtin(self.program, node, "type") or len(node.arguments) != 1:
            return
        operand = tree.bare(node.arguments[0])
        fact = self.fact(operand)
        if fact.optional or fact.imprecise or fact.kind in ("unknown", "faulty") or isinstance(operand, tree.Call):
            return
        if fact.kind == "number" or self.is_unproved(operand):
            help = "test the member of the plain map where it is, or `match` on it with `Some(int)` and the like"
            self.warn(f'always answers "{fact.kind}" here, from the declared type', node.span, help)
        elif _is_active(operand):
            self.warn("does not run this operand", operand.span, "put it in a variable first")

    def on_method(self, node: tree.Method) -> None:
        subject = tree.bare(node.subject)
        if node.name.text == "has" and node.argument:
            self.key(node.argument)
        elif node.name.text == "length" and isinstance(subject, tree.Map) and subject.entries:
            self.warn("gives 0 for the length of a map literal", node.span, "put the map in a variable first")
        elif node.name.text == "length" and isinstance(subject, tree.Array) and _is_active(subject):
            self.warn("counts these elements without running them", node.span, "put the array in a variable first")

    def on_binary(self, node: tree.Binary) -> None:
        if node.operator in ("<=", ">="):
            self.comparison(node.left, node.right, node.span)
        elif node.operator not in ("&&", "||"):
            self.wait_for(node.right)
        if node.operator == "*":
            for factor, other in ((tree.bare(node.right), node.left), (tree.bare(node.left), node.right)):
                value = factor.value if isinstance(factor, tree.Literal) else None
                if type(value) is int and value.bit_count() == 1 and self.fact(other).kind in ("float", "number"):
                    # A `number` may hold an int, whose product would become a float.
                    help = write(factor.span, f"{value}.0", is_certain=self.fact(other).kind == "float")
                    self.warn(f"fails to multiply a float by the int {value}", node.span, help)

    def on_for_range(self, node: tree.ForRange) -> None:
        if node.inclusive:
            self.comparison(node.start, node.end, node.start.span.to(node.end.span))

    def comparison(self, left: tree.Expr, right: tree.Expr, span: Span) -> None:
        kinds = {self.fact(left).kind, self.fact(right).kind}
        literals = [side.value for side in map(tree.bare, (left, right)) if isinstance(side, tree.Literal)]
        fractional = any(isinstance(value, float) and not value.is_integer() for value in literals)
        if kinds <= set(NUMERIC) and kinds not in ({"int"}, {"float"}) and not fractional:
            help = "use `<` or `>`, as in `!(a > b)`, or multiply the int by `1.0`"
            self.warn("finds this false for an int and a float of the same value", span, help)

    def on_index(self, node: tree.Index) -> None:
        self.key(node.key)
        if node in self.program.takes and self.fact(node.subject).kind in ("string", "bytes"):
            help = Fix(f"write `{quote(node.span)}.copy()`", [append(node.span, ".copy()")])
            self.warn("fails here, as it tries to take the element out", node.span, help)

    def on_entry(self, node: tree.Entry | tree.Put) -> None:
        self.wait_for(node.value)
        if node.key:
            self.key(node.key)

    on_put = on_entry

    def key(self, node: tree.Expr) -> None:
        self.wait_for(node)
        if self.fact(node).kind in ("array", "map"):
            help = "make a string of it, such as with `json::encode`"
            self.warn("matches an array or map as a key by identity; here it fails", node.span, help)

    def on_array(self, node: tree.Array) -> None:
        self.wait_for(*node.items)

    def on_assign(self, node: tree.Assign) -> None:
        if node.operator == "+=":
            self.wait_for(node.value)

    def on_evaluate(self, node: tree.Evaluate) -> None:
        if node in self.waited_for and not calls_builtin(self.program, tree.bare(node.value), "assert"):
            help = "bind the whole `if` with `let` first, or bind this value: `let unused = ...;`"
            self.warn("puts this value in place of an operand that waits for the `if`", node.span, help)

    def run_on_file(self) -> None:
        """Finds those that no one statement shows."""
        module = self.outline.module
        if (self.program.files[module.source.path] or b"").startswith(BOM_UTF8):
            self.warn("refuses a file with a byte order mark", Span(module.source, 0, 0), "save it as plain UTF-8")
        if module is self.program.modules[-1]:
            self.calls_from_host(module)

    def calls_from_host(self, root: Module) -> None:
        functions = self.program.functions
        entries: list[Meaning] = [functions[node] for node in root.exports.values() if node in functions]
        for caller in (each for each in reached(entries, self.program.called_by) if isinstance(each, Function)):
            for capture in caller.captures if not caller.parent else ():
                if capture.reassigned:
                    message = (
                        f"keeps what is written to `{capture.name}` for the host's next call; here it is forgotten"
                    )
                    self.warn(message, capture.uses[0].span, "return it, and have the host pass it in the next context")
            for call in caller.calls:
                callee = self.program.meanings.get(call.callee)
                if isinstance(callee, Function) and callee.captures and not callee.parent and callee is not caller:
                    name = callee.captures[0].name
                    message = (
                        f"fails here under a call from the host, as `{call.callee.text}` uses the top-level `{name}`"
                    )
                    self.warn(message, call.callee.span, f"pass `{name}` as an argument, or make it a function")
