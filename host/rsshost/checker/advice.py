"""Refines help texts with what is known only once the whole program is checked."""

from attrs import evolve

from rsshost.checker import shapes
from rsshost.checker.facts import Fact
from rsshost.checker.forms import calls_builtin, uncopied, variable_of
from rsshost.checker.inference.fitting import common_part
from rsshost.checker.inference.generics import spelling
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter
from rsshost.runtime.source import Source
from rsshost.syntax import tree
from rsshost.syntax.advice import Known
from rsshost.syntax.fixes import Fix, Help, append, quote

_SPLIT = "string_split_literal"
_MISUSES = ("unknown-method", "for-needs-range")
_FOR_WANT_OF_A_TYPE = ("dynamic-value", "needs-type", "type-mismatch")


def refine_help(program: Program, reporter: Reporter) -> None:
    files = {module.source: module.file for module in program.modules if module.file.statements}
    errors = [found.span for found in reporter.diagnostics.values() if found.severity == "error"]
    faulty = {tree.statement_at(files[span.source], span.start): None for span in errors if span.source in files}
    misused: dict[tuple[Source, int], Help] = {}
    split: dict[tuple[Source, int, int], Help] = {}
    for node in (node for statement in faulty for node in tree.walk(statement)):
        if isinstance(node, tree.Misuse) and (fact := program.facts.get(node.subject)) and fact.kind != "faulty":
            is_split = _split_call(node.subject, program) is not None
            member = "string" if is_split else _member(fact, node.span.source)
            known = Known("unknown") if fact.optional else Known(fact.kind, member)
            misused[node.span.source, node.reported_at] = node.advise(known)
        value, place = (node.value, node.binding.name.span) if isinstance(node, tree.Let) else (node, node.span)
        if isinstance(value, tree.Expr) and (help := _split_help(uncopied(value), program)):
            split[place.source, place.start, place.end] = help
    for key, found in reporter.diagnostics.items():
        span = found.span
        help = split.get((span.source, span.start, span.end)) if found.code in _FOR_WANT_OF_A_TYPE else None
        if help := misused.get((span.source, span.start)) if found.code in _MISUSES else help:
            reporter.diagnostics[key] = evolve(found, help=help)


def _member(fact: Fact, source: Source) -> str | None:
    if fact.shape and fact.shape.kind in ("array", "map"):
        return spelling(common_part(shapes.required(fact.shape)), source)
    return fact.member if fact.member in shapes.SCALARS else None


def _split_call(node: tree.Expr, program: Program) -> tree.Expr | None:
    """The call, if this is a split or a variable that holds nothing else and has no written type."""
    variable = variable_of(program, node := uncopied(node))
    if variable and variable.let and not variable.reassigned and not variable.declaration.type:
        node = uncopied(variable.let.value)
    return node if calls_builtin(program, node, _SPLIT) else None


def _split_help(node: tree.Expr, program: Program) -> Help:
    """The Rust VM does not know that the parts of a split are strings."""
    if not isinstance(node, tree.Index) or not _split_call(node.subject, program):
        return None
    if not (variable := variable_of(program, uncopied(node.subject))):
        return f"give it a type first: `let part: string = {quote(node.span)};`"
    help = f"say what the split holds, on line {variable.declaration.span.line}: `{variable.name}: [string]`"
    return Fix(help, [append(variable.declaration.span, ": [string]")])
