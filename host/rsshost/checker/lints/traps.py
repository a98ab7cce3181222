"""Warns of code that runs, but not as it reads."""

from functools import cached_property

from rsshost.checker import shapes
from rsshost.checker.declarations import Variable
from rsshost.checker.forms import calls_builtin, literal_key, uncopied, variable_of
from rsshost.checker.lints.lint import Lint
from rsshost.syntax import tree
from rsshost.syntax.fixes import Edit, Fix, append, quote, write


class Traps(Lint):
    @cached_property
    def optional_fields(self) -> set[str]:
        fields = [field for struct in self.outline.structs for field in struct.fields]
        return {field.name.text for field in fields if isinstance(field.type, tree.OptionalType)}

    def on_map(self, node: tree.Map) -> None:
        for entry in node.entries:
            if isinstance(value := tree.bare(entry.value), tree.Literal) and value.value is None:
                self.reporter.looked_elsewhere(entry.span)
                # A literal must spell out a struct's optional field, so there `null` is the way to leave it out.
                if literal_key(entry.key) not in self.optional_fields:
                    message = "a map never stores `null`, so this key will be absent"
                    self.reporter.warn("null-in-map", message, entry.span, "remove the entry, or give it a value")
        # Braces in which no entry has a key are an array.
        for position, entry in enumerate(each for each in node.entries if not each.key):
            help: Fix | str = "give it a key"
            if type(name := uncopied(entry.value)) is tree.Name and "::" not in name.text:
                help = write(entry.span, f"{name.text}: {entry.span.text}", is_certain=False)
            self.reporter.warn("bare-entry", f"this entry has no key, so it gets the key {position}", entry.span, help)

    @cached_property
    def signs(self) -> set[tuple[Variable | None, object] | tree.Expr]:
        """Each variable with a key that it is asked for or given, and each operand of `type`."""
        found: set[tuple[Variable | None, object] | tree.Expr] = set()
        for node in self.nodes:
            match node:
                case (
                    tree.Method(name=tree.Word(text="has"), subject=subject, argument=key)
                    | tree.Put(target=subject, key=key)
                ):
                    found.add((variable_of(self.program, subject), literal_key(key)))
                case tree.Let(value=tree.Map(entries=entries)):
                    found.update((self.program.variables[node.binding], literal_key(entry.key)) for entry in entries)
                case tree.Call(arguments=[argument]) if calls_builtin(self.program, node, "type"):
                    found.add(tree.bare(argument))
        return found

    def on_method(self, node: tree.Method) -> None:
        """`m.length` and `m.keys`, where there is a sign that `m` has a field of that name."""
        if (name := node.name.text) not in ("length", "keys") or (fact := self.fact(node.subject)).kind != "map":
            return
        variable = variable_of(self.program, node.subject)
        declared = fact.shape is not None and name in shapes.fields_of(fact.shape)
        if declared or node in self.signs or (variable and (variable, name) in self.signs):
            meaning = "the number of entries" if name == "length" else "the list of keys"
            message = f"`.{name}` gives {meaning}, not the field `{name}`"
            edit = Edit(node.subject.span.end, node.span.end, f'["{name}"]')
            help = Fix(f"write `{quote(node.subject.span)}{edit.text}`", [edit], is_certain=False)
            self.reporter.warn("hidden-field", message, node.name.span, help)

    @cached_property
    def may_be_int(self) -> set[tree.Node]:
        """JSON writers turn 2.0 into 2, and only an operator between two floats converts it."""
        found: set[tree.Node] = set()
        for node in reversed(self.nodes):
            if isinstance(node, tree.Expr) and (kind := self.program.kinds.get(node)) in (int, float):
                is_operation = isinstance(node, tree.Binary | tree.Group) and node not in self.program.demands
                is_of_ints = is_operation and found.issuperset(tree.children(node))
                if kind is int or is_of_ints or self.is_unproved(uncopied(node)):
                    found.add(node)
        return found

    def on_binary(self, node: tree.Binary) -> None:
        kinds = self.program.kinds
        if node.operator == "/" and kinds.get(node) is float and node in self.may_be_int:
            declared, other = (node.left, node.right) if kinds[node.left] is float else (node.right, node.left)
            message = f"`{quote(declared.span)}` is an int if its JSON has no `.0`, and ints divide without a fraction"
            help = Fix(f"write `{quote(node.left.span)} * 1.0`", [append(node.left.span, " * 1.0")], is_certain=False)
            if isinstance(other, tree.Literal):
                help = write(other.span, f"{other.value!r}.0", is_certain=False)
            self.reporter.warn("int-division", message, node.span, help)
