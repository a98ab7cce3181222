"""Warns of code that runs, but not as it reads."""

from rsshost.checker import shapes
from rsshost.checker.declarations import Variable
from rsshost.checker.facts import ANYTHING
from rsshost.checker.forms import calls_builtin, literal_key, uncopied, variable_of
from rsshost.checker.lints.unproved import Unproved
from rsshost.checker.outline import Outline
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.syntax import tree
from rsshost.syntax.fixes import Edit, Fix, append, quote, write

_HIDING = ("length", "keys")


def find_traps(outline: Outline, nodes: list[tree.Node], program: Program, reporter: Reporter) -> None:
    """`nodes` are all those of some statements of the file's top level."""
    _nulls_in_maps(outline, nodes, reporter)
    _bare_entries(nodes, reporter)
    _hidden_fields(nodes, program, reporter)
    _int_divisions(nodes, program, reporter)


def _nulls_in_maps(outline: Outline, nodes: list[tree.Node], reporter: Reporter) -> None:
    # A literal must spell out a struct's optional field, so there `null` is the way to leave it out.
    fields = [field for struct in outline.structs for field in struct.fields]
    optional = {field.name.text for field in fields if isinstance(field.type, tree.OptionalType)}
    for entry in [node for node in nodes if type(node) is tree.Entry]:
        value = tree.bare(entry.value)
        if not isinstance(value, tree.Literal) or value.value is not None:
            continue
        reporter.looked_elsewhere(entry.span)
        if literal_key(entry.key) not in optional:
            message = "a map never stores `null`, so this key will be absent"
            reporter.warn("null-in-map", message, entry.span, "remove the entry, or give it a value")


def _bare_entries(nodes: list[tree.Node], reporter: Reporter) -> None:
    maps = [node for node in nodes if type(node) is tree.Map and any(entry.key for entry in node.entries)]
    for entries in (node.entries for node in maps):
        for position, entry in enumerate(each for each in entries if not each.key):
            help: Fix | str = "give it a key"
            if type(name := uncopied(entry.value)) is tree.Name and "::" not in name.text:
                help = write(entry.span, f"{name.text}: {entry.span.text}", is_certain=False)
            reporter.warn("bare-entry", f"this entry has no key, so it gets the key {position}", entry.span, help)


def _hidden_fields(nodes: list[tree.Node], program: Program, reporter: Reporter) -> None:
    """`m.length` and `m.keys`, where there is a sign that `m` has a field of that name."""
    reads = [node for node in nodes if type(node) is tree.Method and node.name.text in _HIDING]
    reads = [node for node in reads if program.facts.get(node.subject, ANYTHING).kind == "map"]
    signs: set[tuple[Variable | None, object]] = set()
    type_tested = set()
    for node in nodes if reads else ():
        match node:
            case (
                tree.Method(name=tree.Word(text="has"), subject=subject, argument=key)
                | tree.Put(target=subject, key=key)
            ):
                signs.add((variable_of(program, subject), literal_key(key)))
            case tree.Let(value=tree.Map(entries=entries)):
                signs.update((program.variables[node.binding], literal_key(entry.key)) for entry in entries)
            case tree.Call(arguments=[argument]) if calls_builtin(program, node, "type"):
                type_tested.add(tree.bare(argument))
    for node in reads:
        name, fact, variable = node.name.text, program.facts[node.subject], variable_of(program, node.subject)
        declared = fact.shape is not None and name in shapes.fields_of(fact.shape)
        if declared or node in type_tested or (variable and (variable, name) in signs):
            meaning = "the number of entries" if name == "length" else "the list of keys"
            message = f"`.{name}` gives {meaning}, not the field `{name}`"
            edit = Edit(node.subject.span.end, node.span.end, f'["{name}"]')
            help = Fix(f"write `{quote(node.subject.span)}{edit.text}`", [edit], is_certain=False)
            reporter.warn("hidden-field", message, node.name.span, help)


def _int_divisions(nodes: list[tree.Node], program: Program, reporter: Reporter) -> None:
    """JSON writers turn 2.0 into 2, and only an operator between two floats converts it."""
    divisions = [node for node in nodes if type(node) is tree.Binary and node.operator == "/"]
    if not (divisions := [node for node in divisions if program.kinds.get(node) is float]):
        return
    unproved = Unproved(nodes, program)
    may_be_int: set[tree.Node] = set()
    for node in reversed(nodes):
        if not isinstance(node, tree.Expr) or (kind := program.kinds.get(node)) not in (int, float):
            continue
        is_operation = isinstance(node, tree.Binary | tree.Group) and node not in program.demands
        if kind is int or uncopied(node) in unproved or (is_operation and may_be_int.issuperset(tree.children(node))):
            may_be_int.add(node)
    for node in divisions:
        if node in may_be_int:
            declared, other = (node.left, node.right) if program.kinds[node.left] is float else (node.right, node.left)
            message = f"`{quote(declared.span)}` is an int if its JSON has no `.0`, and ints divide without a fraction"
            help = Fix(f"write `{quote(node.left.span)} * 1.0`", [append(node.left.span, " * 1.0")], is_certain=False)
            if isinstance(other, tree.Literal):
                help = write(other.span, f"{other.value!r}.0", is_certain=False)
            reporter.warn("int-division", message, node.span, help)
