"""Finds the variable behind each name of one file, and what each function captures.

Functions, structs and imports are file-wide, so the names that are no variable are only gathered here, for `linking`.
Whether a variable may be written depends on text order alone, so that is checked on the way.
"""

from typing import Literal

from rsshost.checker.declarations import Function, Meaning, Module, Variable
from rsshost.checker.outline import Outline, TypeParameters
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.checker.scopes import BlockScopes, Scope
from rsshost.checker.visitor import Descent, chain, rules_in
from rsshost.runtime.stack import roomy
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, Help, prepend

# How a capture is read decides whether it is moved, copied or shared.
Reading = Literal["plain", "copy", "borrow"]


@roomy
def resolve_names(module: Module, program: Program, reporter: Reporter) -> Outline:
    resolver = _Resolver(module, program, reporter)
    resolver.on_block(tree.Block(module.file.span, module.file.statements))
    return resolver.outline


class _Resolver(Descent[None]):
    """A node without a method of its own only has its parts visited, in text order."""

    def __init__(self, module: Module, program: Program, reporter: Reporter) -> None:
        self.rules = rules_in(_Resolver)
        self.outline = Outline(module)
        self.program = program
        self.reporter = reporter
        self.top = self.scope = Scope(None, None, module.file.span.end)
        self.blocks = BlockScopes()
        # The maps that the open `for (k, v)` loops go over.
        self.iterated: list[Meaning | None] = []
        # By a variable's first declaration: its latest `let` or range loop, which is where a `mut` would help.
        self.latest: dict[tree.Binding, tree.Binding] = {}
        self.type_parameters: TypeParameters = ()
        self.reading: Reading = "plain"
        # It rises at each read of a parameter of the present body.
        self.parameter_reads = 0

    def otherwise(self, node: tree.Node) -> None:
        for part in tree.children(node):
            if type(part) is not tree.Literal:  # They are many, and hold no name.
                self.visit(part)

    # Variables

    def resolve(self, name: tree.Name, call: tree.Call | None = None) -> Variable | None:
        for argument in name.type_arguments:
            self.annotation(argument)
        variable = self.scope.find(name) if len(name.path) == 1 else None
        if not variable:
            self.outline.free_names.append((name, call, self.scope))
            return None
        self.program.meanings[name] = variable
        if name.type_arguments:
            message = f"`{variable.name}` is a variable, so it takes no type arguments"
            self.reporter.error("type-arguments", message, name.span, "give them where the variable gets its function")
        return variable

    def new_variable(self, binding: tree.Binding, role: Literal["let", "parameter", "pattern"]) -> Variable:
        variable = Variable(binding.name.text, binding, role=role, scope_end=self.scope.end)
        self.program.variables[binding] = self.scope.tables[-1][variable.name] = variable
        return variable

    def declare(self, binding: tree.Binding, block_scope: range) -> Variable:
        """The variable of a `let` or range loop: the one of that name in the table, or else a new one."""
        variable = self.scope.tables[-1].get(binding.name.text) or self.new_variable(binding, "let")
        self.program.variables[binding] = variable
        variable.reassigned = variable.declaration is not binding
        self.latest[variable.declaration] = binding
        self.refuse_if_iterated(variable, binding.name)
        if self.blocks.declare(variable, binding.span.start, block_scope.stop):
            self.program.overwrites[binding] = block_scope
        return variable

    def write(self, name: tree.Name) -> None:
        variable = self.program.meanings.get(name) or self.scope.find(name)
        if not isinstance(variable, Variable):
            if not self.outline.module.file.may_have_skipped(name.text):
                suggestion = self.reporter.suggest(name.text, (one.name for one in self.scope.variables()), name.span)
                help: Help = suggestion or f"declare it first: `let mut {name.text} = ...;`"
                self.reporter.error("unknown-name", f"there is no variable `{name.text}` here", name.span, help)
            return
        self.program.meanings[name] = variable
        self.share(variable)
        variable.reassigned = True
        if not self.refuse_if_iterated(variable, name) and variable not in self.scope.mutable:
            help = f"change a copy of it: `let mut changed: T = {variable.name};`, with its type for T"
            if binding := self.latest.get(variable.declaration):
                advice = f"declare it with `mut {variable.name}` on line {binding.span.line}"
                help = Fix(advice, [prepend(binding.span, "mut ")])
            self.reporter.error("immutable", f"`{variable.name}` is not mutable", name.span, help)

    def refuse_if_iterated(self, variable: Variable, place: tree.Node) -> bool:
        if is_iterated := variable in self.iterated:
            message = f"`{variable.name}` cannot change while a `for` loop goes over it"
            self.reporter.error("changed-in-loop", message, place.span, "write to a second map instead")
        return is_iterated

    @staticmethod
    def share(variable: Variable) -> None:
        while variable.outer:
            variable.shared = True
            variable = variable.outer

    def annotation(self, written: tree.Type | None) -> None:
        if written:
            self.outline.types.append((written, self.type_parameters))

    def refuse_repeats(self, words: list[tree.Word], noun: str) -> None:
        seen = set()
        for word in words:
            if word.text in seen:
                self.reporter.error("duplicate-name", f"the {noun} `{word.text}` is named twice", word.span)
            seen.add(word.text)

    # Expressions

    def on_name(self, node: tree.Name) -> None:
        variable = self.resolve(node)
        if not variable:
            return
        if variable.role == "parameter":
            self.parameter_reads += 1
        elif self.reading == "borrow":
            self.share(variable)
        elif self.reading == "plain":
            while variable.outer:
                variable.read_plainly = True
                variable = variable.outer

    def visit_as(self, reading: Reading, node: tree.Expr) -> None:
        before, self.reading = self.reading, reading
        self.visit(node)
        self.reading = before

    def on_misuse(self, node: tree.Misuse) -> None:
        # A lone name that is no variable may be a namespace, as in `json.encode(x)`.
        if not isinstance(node.subject, tree.Name) or self.scope.find(node.subject):
            self.visit(node.subject)

    def on_unary(self, node: tree.Unary) -> None:
        if node.operator[0] != "&":
            return self.visit(node.operand)
        self.visit_as("borrow", node.operand)
        if node.operator == "&mut":
            target = tree.bare(node.operand)
            if isinstance(target, tree.Index) and not target.optional:
                target = tree.bare(target.subject)
            if isinstance(target, tree.Name) and target in self.program.meanings:
                self.write(target)
            elif not isinstance(target, tree.Invalid):
                message = "`&mut` needs a variable, or one field or element of a variable"
                self.reporter.error("borrow-target", message, node.span, "drop it: a callee always gets its own copy")

    def on_binary(self, node: tree.Binary) -> None:
        links, reads = chain(node), self.parameter_reads
        self.visit(links[0].left)
        for link in links:
            self.visit(link.right)
            if link.operator == "+":
                self.note_addition(reads)

    def note_addition(self, reads_before: int) -> None:
        if self.scope.function and self.parameter_reads > reads_before:
            self.scope.function.adds_parameter = True

    def on_call(self, node: tree.Call) -> None:
        self.resolve(node.callee, node)
        if self.scope.function:
            self.scope.function.calls.append(node)
        for argument in node.arguments:
            self.visit(argument)

    def on_method(self, node: tree.Method) -> None:
        self.visit_as("copy" if node.name.text == "copy" else self.reading, node.subject)
        if node.argument:
            self.visit(node.argument)

    def on_arm(self, node: tree.Arm) -> None:
        if not isinstance(node.pattern, tree.SomePattern):
            return self.visit(node.value)
        around, self.scope.end = self.scope.end, node.span.end
        self.scope.tables.append({})
        self.new_variable(node.pattern.binding, "pattern")
        self.visit(node.value)
        self.scope.tables.pop()
        self.scope.end = around

    def on_closure(self, node: tree.Closure | tree.Fn) -> None:
        function = self.program.functions[node] = Function(node, self.outline.module, self.scope.function)
        around = self.scope, self.reading, self.parameter_reads
        owner = node if isinstance(node, tree.Fn) else self.scope.owner
        self.scope, self.reading = Scope(function, self.scope, node.span.end, owner), "plain"
        self.refuse_repeats([parameter.name for parameter in node.parameters], "parameter")
        for parameter in node.parameters:
            self.annotation(parameter.type)
            variable = self.new_variable(parameter, "parameter")
            self.scope.mutable.add(variable)
            self.blocks.outermost[variable] = node.span.end, self.blocks.depth + isinstance(node, tree.Fn)
        if node.body:
            self.visit(node.body)
        self.scope, self.reading, self.parameter_reads = around

    # Statements

    def on_block(self, node: tree.Block) -> None:
        around, self.blocks.end = self.blocks.end, node.span.end
        self.blocks.depth += 1
        self.otherwise(node)
        self.blocks.depth -= 1
        self.blocks.end = around

    def on_let(self, node: tree.Let) -> None:
        self.outline.lets.append(node)
        self.annotation(node.binding.type)
        value, block_scope = node.value, range(node.span.end, self.blocks.end)
        # A closure that opens with `||` sees the earlier meaning of the name, as any other initializer does.
        if isinstance(value, tree.Closure) and not value.span.source.text.startswith("||", value.span.start):
            variable = self.declare(node.binding, block_scope)
            self.visit(value)
        else:
            self.visit(value)
            variable = self.declare(node.binding, block_scope)
        self.note_recursion(variable, value)
        if variable.declaration is node.binding:
            variable.let = node
        if node.mutable:
            self.scope.mutable.add(variable)

    def note_recursion(self, variable: Meaning | None, value: tree.Expr) -> None:
        if isinstance(closure := tree.bare(value), tree.Closure):
            for capture in self.program.functions[closure].captures:
                capture.itself = capture.outer is variable

    def on_assign(self, node: tree.Assign) -> None:
        reads = self.parameter_reads
        self.outline.written.append(node.target)
        self.write(node.target)
        self.visit(node.value)
        target = self.program.meanings.get(node.target)
        self.note_recursion(target, node.value)
        if node.operator == "+=":
            self.note_addition(reads - (isinstance(target, Variable) and target.role == "parameter"))

    def on_put(self, node: tree.Put) -> None:
        self.outline.written.append(node.target)
        self.write(node.target)
        self.visit(node.key)
        self.visit(node.value)

    def loop(self, body: tree.Block) -> None:
        self.scope.open_loops += 1
        self.on_block(body)
        self.scope.open_loops -= 1

    def on_while(self, node: tree.While) -> None:
        self.visit(node.condition)
        self.loop(node.body)

    def on_for_range(self, node: tree.ForRange) -> None:
        self.visit(node.start)
        self.visit(node.end)
        self.blocks.depth += 1
        variable = self.declare(node.binding, range(node.span.start, node.span.end))
        (self.scope.mutable.add if node.mutable else self.scope.mutable.discard)(variable)
        self.loop(node.body)
        self.blocks.depth -= 1

    def on_for_map(self, node: tree.ForMap) -> None:
        self.visit_as("borrow", node.subject)
        self.refuse_repeats([node.key.name, node.value.name, *node.subject.path], "loop's variable")
        table = self.scope.tables[-1]
        hidden = {binding.name.text: table.get(binding.name.text) for binding in (node.key, node.value)}
        for binding in (node.key, node.value):
            self.annotation(binding.type)
            self.new_variable(binding, "pattern").scope_end = node.span.end
        self.iterated.append(self.program.meanings.get(node.subject))
        self.loop(node.body)
        self.iterated.pop()
        for name, variable in hidden.items():
            if variable:
                table[name] = variable
            else:
                del table[name]

    def on_break(self, node: tree.Break | tree.Continue) -> None:
        if not self.scope.open_loops:
            word = "break" if isinstance(node, tree.Break) else "continue"
            self.reporter.error("outside-loop", f"`{word}` is outside any loop of this body", node.span)

    on_continue = on_break

    def generics(self, words: list[tree.Word]) -> TypeParameters:
        """Brings type parameters into scope, and returns those that were in scope before."""
        self.refuse_repeats(words, "type parameter")
        around = self.type_parameters
        self.type_parameters += tuple(word.text for word in words)
        return around

    def on_fn(self, node: tree.Fn) -> None:
        self.outline.functions.append(node)
        if variable := self.top.tables[0].get(node.name.text):
            message = f"`{variable.name}` is already the variable of line {variable.declaration.span.line}"
            self.reporter.error("duplicate-name", message, node.name.span, "rename one of the two")
        around = self.generics(node.type_parameters)
        self.annotation(node.result)
        if node.body:
            self.on_closure(node)
        else:
            for parameter in node.parameters:
                self.annotation(parameter.type)
        self.type_parameters = around

    def on_struct(self, node: tree.Struct) -> None:
        self.outline.structs.append(node)
        around = self.generics(node.type_parameters)
        for field in node.fields:
            self.annotation(field.type)
        self.type_parameters = around

    def on_use(self, node: tree.Use) -> None:
        self.outline.uses.append(node)
