"""Finds the variable behind each name of one file, and what each function captures.

Functions, structs and imports are file-wide, so the names that are no variable are only gathered here, for `linking`.
"""

from collections.abc import Iterator
from typing import Literal

from attrs import Factory, define

from rsshost.checker.declarations import Function, Meaning, Module, Variable
from rsshost.checker.findings import Findings
from rsshost.checker.program import Program
from rsshost.checker.visitor import Visitor, chain
from rsshost.runtime.stack import deep, roomy
from rsshost.syntax import tree
from rsshost.syntax.fixes import Fix, Help, prepend

Reading = Literal["plain", "copy", "borrow"]
TypeParameters = tuple[str, ...]


@define(eq=False)
class Body:
    """A top level, function or closure while it is being read."""

    function: Function | None
    outer: "Body | None"
    # The body's one table, then one for each `Some(name)` arm that is open.
    tables: list[dict[str, Variable]] = Factory(lambda: [{}])
    captures: dict[Variable, Variable] = Factory(dict)
    reading: Reading = "plain"
    loops: int = 0
    parameter_reads: int = 0

    def variables(self) -> Iterator[Variable]:
        """Those of this body and of the bodies around it."""
        body: Body | None = self
        while body:
            for table in body.tables:
                yield from table.values()
            body = body.outer


@define(eq=False)
class Outline:
    """The file-wide declarations of a file, and what refers to them, all in text order."""

    module: Module
    functions: list[tree.Fn] = Factory(list)
    structs: list[tree.Struct] = Factory(list)
    uses: list[tree.Use] = Factory(list)
    types: list[tuple[tree.Type, TypeParameters]] = Factory(list)
    # Each with the call whose callee it is, if any.
    free_names: list[tuple[tree.Name, tree.Call | None, Body]] = Factory(list)


@roomy
def outline(module: Module, program: Program, findings: Findings) -> Outline:
    resolver = _Resolver(module, program, findings)
    resolver.on_block(tree.Block(module.file.span, module.file.statements))
    return resolver.outline


class _Resolver(Visitor[None]):
    def __init__(self, module: Module, program: Program, findings: Findings) -> None:
        self.outline = Outline(module)
        self.program = program
        self.findings = findings
        self.top = self.body = Body(None, None)
        self.type_parameters: TypeParameters = ()
        self.mutable: set[Variable] = set()
        self.last_declared: dict[Variable, tree.Binding] = {}
        self.iterated: list[Variable] = []
        self.block_end = 0
        self.depth = 0
        # If blocks had scopes: where that of each variable's outermost `let` would end, and how deep it is.
        self.scopes: dict[Variable, tuple[int, int]] = {}

    # Variables

    @deep
    def find(self, name: tree.Name, body: Body) -> Variable | None:
        text = name.path[0].text
        for table in reversed(body.tables):
            if variable := table.get(text):
                break
        else:
            if not (body.function and body.outer and (outer := self.find(name, body.outer))):
                return None
            if not (variable := body.captures.get(outer)):
                variable = body.captures[outer] = Variable(text, outer.declaration, outer, role="capture")
                body.function.captures.append(variable)
                if outer in self.mutable:
                    self.mutable.add(variable)
        variable.uses.append(name)
        return variable

    def resolve(self, name: tree.Name, call: tree.Call | None = None) -> Variable | None:
        for argument in name.type_arguments:
            self.annotation(argument)
        variable = self.find(name, self.body) if len(name.path) == 1 else None
        if not variable:
            self.outline.free_names.append((name, call, self.body))
            return None
        self.program.meanings[name] = variable
        if name.type_arguments:
            self.findings.error(
                "type-arguments",
                f"`{variable.name}` is a variable, so it takes no type arguments",
                name.span,
                "give them where the variable gets its function",
            )
        return variable

    def new_variable(self, binding: tree.Binding, role: Literal["let", "parameter", "pattern"]) -> Variable:
        variable = Variable(binding.name.text, binding, role=role)
        self.program.variables[binding] = self.body.tables[-1][variable.name] = variable
        return variable

    def declare(self, binding: tree.Binding, scope: range) -> Variable:
        """The variable of a `let` or range loop: the one of that name in the table, or else a new one."""
        variable = self.body.tables[-1].get(binding.name.text) or self.new_variable(binding, "let")
        self.program.variables[binding] = variable
        variable.reassigned = variable.declaration is not binding
        self.last_declared[variable] = binding
        self.refuse_if_iterated(variable, binding.name)
        outer_end, outer_depth = self.scopes.get(variable, (0, 0))
        if outer_end > binding.span.start and outer_depth < self.depth:
            self.program.overwrites[binding] = scope
        else:
            self.scopes[variable] = scope.stop, self.depth
        return variable

    def write(self, name: tree.Name) -> None:
        variable = self.program.meanings.get(name) or self.find(name, self.body)
        if not isinstance(variable, Variable):
            if not self.outline.module.file.may_have_lost(name.text):
                guess = self.findings.guess(name.text, (one.name for one in self.body.variables()), name.span)
                help: Help = guess or f"declare it first: `let mut {name.text} = ...;`"
                self.findings.error("unknown-name", f"there is no variable `{name.text}` here", name.span, help)
            return
        self.program.meanings[name] = variable
        self.share(variable)
        variable.reassigned = True
        if not self.refuse_if_iterated(variable, name) and variable not in self.mutable:
            help = f"change a copy of it: `let mut changed: T = {variable.name};`, with its type for T"
            if binding := self.last_declared.get(self.program.variables[variable.declaration]):
                advice = f"declare it with `mut {variable.name}` on line {binding.span.line}"
                help = Fix(advice, [prepend(binding.span, "mut ")])
            self.findings.error("immutable", f"`{variable.name}` is not mutable", name.span, help)

    def refuse_if_iterated(self, variable: Variable, place: tree.Node) -> bool:
        if variable not in self.iterated:
            return False
        message = f"`{variable.name}` cannot change while a `for` loop goes over it"
        self.findings.error("changed-in-loop", message, place.span, "write to a second map instead")
        return True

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
                self.findings.error("duplicate-name", f"the {noun} `{word.text}` is named twice", word.span)
            seen.add(word.text)

    # Expressions

    def on_name(self, node: tree.Name) -> None:
        variable = self.resolve(node)
        if not variable:
            return
        if variable.role == "parameter":
            self.body.parameter_reads += 1
        elif self.body.reading == "borrow":
            self.share(variable)
        elif self.body.reading == "plain":
            while variable.outer:
                variable.read_plainly = True
                variable = variable.outer

    def visit_as(self, reading: Reading, node: tree.Expr) -> None:
        before, self.body.reading = self.body.reading, reading
        self.visit(node)
        self.body.reading = before

    def on_misuse(self, node: tree.Misuse) -> None:
        # A lone name that is no variable may be a namespace, as in `json.encode(x)`.
        if not isinstance(node.subject, tree.Name) or self.find(node.subject, self.body):
            self.visit(node.subject)

    def on_group(self, node: tree.Group) -> None:
        self.visit(node.inner)

    def on_array(self, node: tree.Array) -> None:
        for item in node.items:
            self.visit(item)

    def on_map(self, node: tree.Map) -> None:
        for entry in node.entries:
            if entry.key:
                self.visit(entry.key)
            self.visit(entry.value)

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
                self.findings.error("borrow-target", message, node.span, "drop it: a callee always gets its own copy")

    def on_binary(self, node: tree.Binary) -> None:
        links, reads = chain(node), self.body.parameter_reads
        self.visit(links[0].left)
        for link in links:
            self.visit(link.right)
            if link.operator == "+":
                self.note_addition(reads)

    def note_addition(self, reads_before: int) -> None:
        if self.body.function and self.body.parameter_reads > reads_before:
            self.body.function.adds_parameter = True

    def on_call(self, node: tree.Call) -> None:
        self.resolve(node.callee, node)
        if self.body.function:
            self.body.function.calls.append(node)
        for argument in node.arguments:
            self.visit(argument)

    def on_index(self, node: tree.Index) -> None:
        self.visit(node.subject)
        self.visit(node.key)

    def on_slice(self, node: tree.Slice) -> None:
        for part in (node.subject, node.start, node.end):
            if part:
                self.visit(part)

    def on_method(self, node: tree.Method) -> None:
        self.visit_as("copy" if node.name.text == "copy" else self.body.reading, node.subject)
        if node.argument:
            self.visit(node.argument)

    def on_if(self, node: tree.If | tree.IfExpr) -> None:
        for branch in node.branches:
            self.visit(branch.condition)
            self.on_block(branch.body)
        if node.otherwise:
            self.on_block(node.otherwise)

    on_if_expr = on_if

    def on_match(self, node: tree.Match) -> None:
        self.visit(node.subject)
        for arm in node.arms:
            if isinstance(arm.pattern, tree.SomePattern):
                self.body.tables.append({})
                self.new_variable(arm.pattern.binding, "pattern")
                self.visit(arm.value)
                self.body.tables.pop()
            else:
                self.visit(arm.value)

    def on_closure(self, node: tree.Closure | tree.Fn) -> None:
        function = self.program.functions[node] = Function(node, self.outline.module, self.body.function)
        around, self.body = self.body, Body(function, self.body)
        self.refuse_repeats([parameter.name for parameter in node.parameters], "parameter")
        for parameter in node.parameters:
            self.annotation(parameter.type)
            variable = self.new_variable(parameter, "parameter")
            self.mutable.add(variable)
            self.scopes[variable] = node.span.end, self.depth + isinstance(node, tree.Fn)
        if node.body:
            self.visit(node.body)
        self.body = around

    # Statements

    def on_block(self, node: tree.Block) -> None:
        around, self.block_end = self.block_end, node.span.end
        self.depth += 1
        for statement in node.statements:
            self.visit(statement)
        if node.value:
            self.visit(node.value)
        self.depth -= 1
        self.block_end = around

    def on_evaluate(self, node: tree.Evaluate) -> None:
        self.visit(node.value)

    def on_let(self, node: tree.Let) -> None:
        self.annotation(node.binding.type)
        value, scope = node.value, range(node.span.end, self.block_end)
        # A closure that opens with `||` sees the earlier meaning of the name, as any other initializer does.
        if isinstance(value, tree.Closure) and not value.span.source.text.startswith("||", value.span.start):
            variable = self.declare(node.binding, scope)
            self.visit(value)
        else:
            self.visit(value)
            variable = self.declare(node.binding, scope)
        self.note_recursion(variable, value)
        if variable.declaration is node.binding:
            variable.let = node
        if node.mutable:
            self.mutable.add(variable)

    def note_recursion(self, variable: Meaning | None, value: tree.Expr) -> None:
        if isinstance(closure := tree.bare(value), tree.Closure):
            for capture in self.program.functions[closure].captures:
                capture.itself = capture.outer is variable

    def on_assign(self, node: tree.Assign) -> None:
        reads = self.body.parameter_reads
        self.write(node.target)
        self.visit(node.value)
        target = self.program.meanings.get(node.target)
        self.note_recursion(target, node.value)
        if node.operator == "+=":
            self.note_addition(reads - (isinstance(target, Variable) and target.role == "parameter"))

    def on_put(self, node: tree.Put) -> None:
        self.write(node.target)
        self.visit(node.key)
        self.visit(node.value)

    def loop(self, body: tree.Block) -> None:
        self.body.loops += 1
        self.on_block(body)
        self.body.loops -= 1

    def on_while(self, node: tree.While) -> None:
        self.visit(node.condition)
        self.loop(node.body)

    def on_for_range(self, node: tree.ForRange) -> None:
        self.visit(node.start)
        self.visit(node.end)
        self.depth += 1
        variable = self.declare(node.binding, range(node.span.start, node.span.end))
        (self.mutable.add if node.mutable else self.mutable.discard)(variable)
        self.loop(node.body)
        self.depth -= 1

    def on_for_map(self, node: tree.ForMap) -> None:
        self.visit_as("borrow", node.subject)
        self.refuse_repeats([node.key.name, node.value.name, *node.subject.path], "loop's variable")
        table = self.body.tables[-1]
        hidden = {binding.name.text: table.get(binding.name.text) for binding in (node.key, node.value)}
        for binding in (node.key, node.value):
            self.annotation(binding.type)
            self.new_variable(binding, "pattern")
        around, subject = self.iterated, self.program.meanings.get(node.subject)
        self.iterated = [*around, subject] if isinstance(subject, Variable) else around
        self.loop(node.body)
        self.iterated = around
        for name, variable in hidden.items():
            if variable:
                table[name] = variable
            else:
                del table[name]

    def on_break(self, node: tree.Break | tree.Continue) -> None:
        if not self.body.loops:
            word = "break" if isinstance(node, tree.Break) else "continue"
            self.findings.error("outside-loop", f"`{word}` is outside any loop of this body", node.span)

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
            self.findings.error("duplicate-name", message, node.name.span, "rename one of the two")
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
