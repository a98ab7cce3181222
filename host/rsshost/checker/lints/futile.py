"""Warns of code that is certain to fail, or that cannot be meant. The Rust VM compiles it all, so none is an error."""

from functools import cached_property

from rsshost.checker import shapes
from rsshost.checker.facts import ANYTHING, NUMERIC, Fact
from rsshost.checker.forms import calls_builtin, literal_key, literal_kind, null_test, uncopied
from rsshost.checker.lints.lint import Lint
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.runtime.limits import new_meter
from rsshost.runtime.values import KIND_NAMES
from rsshost.syntax import tree
from rsshost.syntax.fixes import Edit, Fix, Help, append, prepend, quote, write

_ORDERINGS = ("<", "<=", ">", ">=")
_TYPE_NAMES = {"str": "string", "integer": "int", "boolean": "bool", "list": "array", "dict": "map", "object": "map"}


class Futile(Lint):
    def run(self) -> None:
        self.literal_kinds: dict[tree.Expr, type | None] = {}
        self.meter = new_meter()
        super().run()

    def sure_fact(self, node: tree.Expr) -> Fact:
        """The members of a collection without a written type may have been replaced."""
        fact = self.fact(node)
        is_replaceable = isinstance(uncopied(node), tree.Index) and not fact.declared
        return ANYTHING if fact.imprecise or fact.kind == "unknown" or is_replaceable else fact

    # Operators

    def on_binary(self, node: tree.Binary) -> None:
        left, right, operator = self.sure_fact(node.left), self.sure_fact(node.right), node.operator
        kinds = {left.kind, right.kind}
        if operator in ("==", "!="):
            self.equality(node, left, right)
        elif operator in ("&&", "||"):
            self.condition(node.left)
            self.condition(node.right)
        elif operator in ("/", "%") and left.kind == "int" and literal_key(node.right) == 0:
            self.reporter.warn("certain-failure", "an int cannot be divided by zero", node.span)
        elif operator == "+" and "faulty" not in kinds:
            self.addition(node, left, right)
        elif operator != "+" and (wrong := [one for one in (left, right) if one.kind not in (*NUMERIC, "faulty")]):
            help = None
            if operator in _ORDERINGS and kinds <= {"string", "faulty"}:
                call = f"strings::compare({quote(node.left.span)}, {quote(node.right.span)})"
                help = f"write `{call} {operator} 0`, after `use std::strings;`"
            message = f"`{operator}` takes only numbers, so it fails on {Fact(wrong[0].kind).described()}"
            self.reporter.warn("certain-failure", message, node.span, help)

    def addition(self, node: tree.Binary, left: Fact, right: Fact) -> None:
        kinds = {left.kind, right.kind}
        if kinds <= set(NUMERIC) or kinds in ({"string"}, {"bytes"}, {"array"}):
            return
        message, help = f"`+` fails on {Fact(left.kind).described()} and {Fact(right.kind).described()}", None
        text, other = (node.left, node.right) if left.kind == "string" else (node.right, node.left)
        if "string" in kinds and kinds & set(NUMERIC):
            if literal_kind(text, self.literal_kinds) is str:
                return
            opening, closing = ('("" + (', "))") if isinstance(other, tree.Binary) else ('("" + ', ")")
            help = Fix(
                f"only a string literal makes text of a number: write `{opening}{quote(other.span)}{closing}`",
                [prepend(other.span, opening), append(other.span, closing)],
            )
        self.reporter.warn("certain-failure", message, node.span, help)

    def on_unary(self, node: tree.Unary) -> None:
        fact = self.sure_fact(node.operand)
        if node.operator == "!":
            self.condition(node.operand)
        elif node.operator == "-" and fact.kind not in (*NUMERIC, "faulty"):
            self.reporter.warn("certain-failure", f"`-` fails on {Fact(fact.kind).described()}", node.span)

    def condition(self, node: tree.Expr) -> None:
        fact = self.sure_fact(node)
        if fact.kind in ("bool", "faulty"):
            return
        test = "!= null" if fact.optional else {"int": "!= 0", "float": "!= 0.0", "string": '!= ""'}.get(fact.kind)
        help = None
        if test or fact.kind in ("array", "map"):
            help = f"compare it: `{quote(node.span)}{f' {test}' if test else '.length > 0'}`"
        message = f"this is {fact.described()}, and only a bool is true or false"
        self.reporter.warn("certain-failure", message, node.span, help)

    def on_branch(self, node: tree.Branch | tree.While) -> None:
        self.condition(node.condition)

    on_while = on_branch

    def equality(self, node: tree.Binary, left: Fact, right: Fact) -> None:
        if tested := null_test(node):
            return self.null_tested(tested)
        outcome = "false" if node.operator == "==" else "true"
        for call, name in (node.left, node.right), (node.right, node.left):
            if calls_builtin(self.program, tree.bare(call), "type"):
                self.type_name(name, literal_key(name))
        if _never_equal(left.kind, right.kind):
            message = f"this is always {outcome}: {Fact(left.kind).described()} never equals "
            help: Help = None
            if {left.kind, right.kind} == {"int", "float"}:
                whole = node.left if left.kind == "int" else node.right
                help = f"compare floats: `({quote(whole.span)}) * 1.0`"
                if isinstance(whole, tree.Literal):
                    help = write(whole.span, f"{whole.value!r}.0", is_certain=False)
            self.reporter.warn("never-equal", message + Fact(right.kind).described(), node.span, help)

    def type_name(self, node: tree.Node, name: object) -> None:
        if isinstance(name, str) and name not in KIND_NAMES.values():
            help: Help = "it gives " + ", ".join(f'"{kind}"' for kind in KIND_NAMES.values())
            if meant := _TYPE_NAMES.get(name.lower()):
                help = write(node.span, f'"{meant}"', is_certain=False)
            self.reporter.warn("never-equal", f"`type` never gives {quote(node.span)}", node.span, help)

    # Optional fields

    @cached_property
    def asked(self) -> set[tuple[str, object]]:
        """The members of which the file asks somewhere whether they are there."""
        found: set[tuple[str, object]] = set()
        for node in tree.walk(self.outline.module.file):
            if type(node) is tree.Method and node.name.text == "has":
                found.add((_spelling(node.subject), literal_key(node.argument)))
            elif type(node) is tree.Index and node.optional:
                found.add((_spelling(node.subject), literal_key(node.key)))
        return found

    def null_tested(self, node: tree.Expr) -> None:
        read = uncopied(node)
        if not isinstance(read, tree.Index) or read.optional or not isinstance(name := literal_key(read.key), str):
            return
        subject = self.fact(read.subject)
        field = shapes.fields_of(subject.shape).get(name) if subject.shape and subject.shape.struct else None
        if not field or field.form != "optional":
            return
        self.reporter.looked_elsewhere(read.span)
        if (_spelling(read.subject), name) not in self.asked:
            help: Help = f'ask first: `{quote(read.subject.span)}.has("{name}")`'
            if subject.declared:
                mark = "?" if read.span.end == read.key.span.end else "?."
                fixed = quote(read.subject.span) + mark + read.span.source.text[read.subject.span.end : read.span.end]
                help = Fix(f"write `{fixed}`", [Edit(read.subject.span.end, read.subject.span.end, mark)])
            message = f"`{name}` may be absent, and then this read fails before it can give null"
            self.reporter.warn("absent-field", message, read.span, help)

    def on_let(self, node: tree.Let) -> None:
        if isinstance(node.binding.type, tree.OptionalType):
            self.null_tested(node.value)

    # Repeats

    def on_map(self, node: tree.Map) -> None:
        firsts: dict[object, tree.Literal] = {}
        for key in (tree.bare(entry.key) for entry in node.entries if entry.key):
            if type(key) is tree.Literal and (first := firsts.setdefault((type(key.value), key.value), key)) is not key:
                message = f"this key is also on line {first.span.line}, and only its last value is kept"
                self.reporter.warn("repeated-key", message, key.span, "remove one of the two")

    def on_match(self, node: tree.Match) -> None:
        subject = self.sure_fact(node.subject)
        earlier: dict[object, tree.Pattern] = {}
        for pattern in (arm.pattern for arm in node.arms[:-1]):
            *wider, own = _fitted(pattern)
            if first := next((earlier[each] for each in (*wider, own) if each in earlier), None):
                message = f"this arm never runs, as `{quote(first.span)}` on line {first.span.line} fits first"
                self.reporter.warn("repeated-arm", message, pattern.span, "remove it, or change its pattern")
            earlier.setdefault(own, pattern)
            if own == "null":
                self.null_tested(node.subject)
            elif isinstance(pattern, tree.LiteralPattern):
                if _never_equal(subject.kind, kind := KIND_NAMES[type(pattern.value)]):
                    message = f"this arm never runs: {Fact(subject.kind).described()} never equals this {kind}"
                    self.reporter.warn("never-equal", message, pattern.span)
                elif calls_builtin(self.program, tree.bare(node.subject), "type"):
                    self.type_name(pattern, pattern.value)

    # Patterns

    def on_call(self, node: tree.Call) -> None:
        callee = self.program.meanings.get(node.callee)
        if not isinstance(callee, Builtin) or "pattern" not in callee.parameters:
            return
        given = dict(zip(callee.parameters, map(literal_key, node.arguments), strict=False))
        arguments = [given[name] if name in ("pattern", "flags") else "" for name in given]
        if len(arguments) >= callee.required and all(isinstance(argument, str) for argument in arguments):
            try:
                callee.code(self.meter, *arguments)
            except LimitError:
                pass  # The file has more patterns than a check has time for.
            except ScriptError as error:
                self.reporter.warn("invalid-regex", error.message, node.arguments[0].span)


def _never_equal(one: str, other: str) -> bool:
    """A declared type does not keep null out, so a test for that may be meant."""
    kinds = {one, other}
    return len(kinds) > 1 and not kinds & {"faulty", "null"} and not ("number" in kinds and kinds <= set(NUMERIC))


def _fitted(pattern: tree.Pattern) -> list[object]:
    """The sets of values that hold all that a pattern fits, from the widest to its own."""
    if isinstance(pattern, tree.SomePattern):
        return ["some"]
    if isinstance(pattern, tree.KindPattern):
        return ["some", *["number"] * (pattern.kind in ("int", "float")), pattern.kind]
    if isinstance(pattern, tree.LiteralPattern) and pattern.value is not None:
        kind = KIND_NAMES[type(pattern.value)]
        return [*_fitted(tree.KindPattern(pattern.span, kind)), (kind, pattern.value)]
    return ["null"]


def _spelling(node: tree.Expr) -> str:
    return quote(uncopied(node).span)
