"""The help texts of type errors."""

from collections.abc import Sequence

from rsshost.checker.declarations import Variable
from rsshost.checker.facts import Fact
from rsshost.checker.shapes import Shape
from rsshost.syntax import tree
from rsshost.syntax.fixes import Edit, Fix, Help, append, prepend, quote, write


def unwrap_help(node: tree.Expr) -> str:
    if isinstance(node, tree.Name):
        return f"write `{node.text}.unwrap_or(default)`, or use it in the first branch of `if {node.text} != null`"
    return f"give a default: `{quote(node.span, '(...)')}.unwrap_or(default)`"


def annotate_help(node: tree.Expr, label: str) -> str:
    """How to give a dynamic value a type."""
    node, name, value = tree.bare(node), "value", quote(node.span)
    if isinstance(node, tree.Index) and not node.optional:
        value += ".copy()"  # Without it, the `let` would take the member out.
        if isinstance(node.key, tree.Literal) and node.key.span.text.isidentifier():
            name = node.key.span.text
    return f"give it a type first: `let {name}: {label} = {value};`"


def one_type_help(variable: Variable, facts: Sequence[Fact]) -> str:
    kinds = {fact.kind for fact in facts}
    known = kinds - {"null", "unknown"}
    if len(known) == 1 or known <= {"int", "float", "number"}:
        label = ("number" if len(known) > 1 else known.pop() if known else "T") + "?" * ("null" in kinds)
        return f"write its type where it is declared: `{variable.name}: {label}`"
    return "a name is one variable in its whole function, even across blocks, so use another name"


def mismatch_help(value: Fact, wanted: Shape, node: tree.Expr) -> Help:
    inner = tree.bare(node)
    number = inner.operand if isinstance(inner, tree.Unary) and inner.operator == "-" else inner
    if wanted.kind == "float" and isinstance(number, tree.Literal) and number.span.text.isdecimal():
        return write(number.span, f"{number.span.text}.0")
    if isinstance(inner, tree.Method) and inner.name.text in ("length", "keys") and wanted.kind != "float":
        return f'`.{inner.name.text}` never reads a field; for that, write `["{inner.name.text}"]`'
    if isinstance(inner, tree.Array) and inner.span.text[0] == "{" and len(inner.items) == 1:
        return "braces here make an array, not a block: drop them"
    if value.kind == "unknown":
        return annotate_help(node, str(wanted))
    if value.kind == "null":
        return f"to allow null, write the type as `{wanted}?`"
    if wanted.form == "struct" and value.kind == "map":
        return "a map does not pass for a struct: write a literal with the struct's fields"
    return {
        ("float", "int"): "an int is not a float: multiply by `1.0`, or declare it as `number`",
        ("int", "float"): f"write `numbers::to_int({quote(node.span)})`, after `use std::numbers;`",
        ("int", "number"): f"write `numbers::to_int({quote(node.span)})`, after `use std::numbers;`",
        ("string", "int"): 'to make text of a number, join it to a literal: `"" + n`',
    }.get((wanted.kind, value.kind))


def concatenation_help(node: tree.Assign) -> Fix:
    name, value, text = node.target.text, node.value.span, node.span.source.text
    operator = text.index("+=", node.target.span.end)
    is_grouped = isinstance(node.value, tree.Binary)
    edits = [Edit(operator, operator + 2, f"= {name} +"), *[prepend(value, "("), append(value, ")")] * is_grouped]
    return Fix(f"write `{name} = {name} + ...;`", edits, is_certain=text[node.target.span.end : operator].strip() == "")
