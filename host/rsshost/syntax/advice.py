"""What to write for the methods and loops of other languages. The checker asks again once it knows their subject."""

import re
from itertools import chain, count
from typing import NamedTuple

from rsshost.runtime.source import Span
from rsshost.runtime.values import KIND_NAMES
from rsshost.syntax import tree
from rsshost.syntax.fixes import Edit, Fix, Help, append, quote, replace, statement_before

# `{0}` is the subject, `{1}` the first argument, `{all}` all of them, and `{T}` the type of the subject's elements.
# A key with a kind in front holds only for a subject of that kind. `!` marks a spelling that means the very same.
_METHODS = {
    "push append add push_back": "{0}[{0}.length] = {1};",
    "array.push array.append array.push_back": "!{0}[{0}.length] = {1};",
    "len length size": "!{0}.length",
    "count": "{0}.length",
    "keys": "!{0}.keys",
    "is_empty isEmpty": "{0}.length == 0",
    "unwrap expect": "{0}.unwrap_or(default)",
    "clone to_owned": "!{0}.copy()",
    "get": "{0}?.[{1}]",
    "insert set put": "{0}[{1}] = value;",
    "remove delete": "{0}[{1}] = null;",
    "pop": "{0} = {0}[:-1];",
    "contains_key containsKey hasOwnProperty": "!{0}.has({1})",
    "string.contains string.includes": "!string_contains({0}, {1})",
    "array.contains array.includes": "!arrays::contains::<{T}>({0}, {1})",
    "map.contains map.includes": "{0}.has({1})",
    "split": "string_split_literal({0}, {1})",
    "replace replaceAll": "string_replace_literal({0}, {all})",
    "lower to_lowercase toLowerCase": "string_lower_ascii({0})",
    "is_some": "{0} != null",
    "is_none": "{0} == null",
    "to_string toString": '"" + {0}',
    "slice substring": "{0}[start:end]",
    "starts_with startswith startsWith": "strings::starts_with({0}, {1})",
    "ends_with endswith endsWith": "strings::ends_with({0}, {1})",
    "trim strip": "strings::trim({0})",
    "chars": "strings::chars({0})",
    "split_whitespace": "strings::words({0})",
    "join": "strings::join({0}, {1})",
    "string.join": "strings::join({1}, {0})",
    "string.find string.index string.indexOf": "strings::index_of({0}, {1})",
    "index indexOf": "arrays::index_of::<{T}>({0}, {1})",
    "parse": "numbers::parse_int({0}).unwrap_or(default)",
    "toFixed": "numbers::fixed({0}, {1})",
    "sort sorted sort_by sort_by_key": "{0} = arrays::sort_by::<{T}>({0}, |item| {key});",
    "reverse rev": "arrays::reverse::<{T}>({0})",
    "filter": "arrays::filter::<{T}>({0}, {1})",
    "any some": "arrays::any::<{T}>({0}, {1})",
    "all every": "arrays::all::<{T}>({0}, {1})",
    "map": "arrays::map::<{T}, U>({0}, {1})",
    "sum": "arrays::sum({0})",
    "values": "maps::values::<{T}>({0})",
    "items entries map.iter": "for (key, value) in &{0} {{ ... }}",
    "iter enumerate forEach": "for i in 0..{0}.length {{ ... }}",
    **{name: f"math::{name}({{0}})" for name in ("abs", "floor", "ceil", "round", "sqrt")},
    **{name: f"math::{name}({{0}}, {{1}})" for name in ("min", "max")},
}
METHODS = {name: spelling for names, spelling in _METHODS.items() for name in names.split()}
_KINDS = {"array": "an array", "string": "a string", "map": "a map"}


class Known(NamedTuple):
    """Of a subject: its kind, which is "unknown" for a dynamic value, and the type of its members."""

    kind: str | None = None
    member: str | None = None


def method_help(subject: tree.Expr, name: str, arguments: list[tree.Expr], call: Span, known: Known) -> Help:
    spelling = METHODS.get(f"{known.kind}.{name}") or METHODS.get(name)
    if not known.kind and type(subject) is tree.Name and re.search(rf"\buse [\w:]*\b{subject.text};", call.source.text):
        dot = call.source.text.index(".", subject.span.end)
        return Fix(f"write `{subject.text}::{name}(...)`", [Edit(dot, dot + 1, "::")], is_certain=False)
    if not spelling:
        kinds = {kind: noun for kind, noun in _KINDS.items() if f"{kind}.{name}" in METHODS}
        helps = (method_help(subject, name, arguments, call, Known(kind)) for kind in kinds)
        each = [f"for {noun}, {getattr(help, 'help', help)}" for noun, help in zip(kinds.values(), helps, strict=True)]
        texts = ", ".join(quote(part.span) for part in (subject, *arguments))
        return "; ".join(each) or f"if `{name}` is a function, write `{name}({texts})`"
    if "sort_by" in spelling and known.member == "string":
        spelling = "{0} = strings::sort({0});"
    # What is looked for among the elements shows their type.
    sought = [KIND_NAMES[type(each.value)] for each in arguments if isinstance(each, tree.Literal)]
    member = known.member or next(iter(sought), "int" if "sort_by" in spelling else "T")
    help = f"write `{_filled(spelling, [quote(part.span) for part in (subject, *arguments)], member)}`"
    if module := re.search(r"(\w+)::", spelling):
        help += f", after `use {'' if module[1] == 'math' else 'std::'}{module[1]};`"
    if "{T}" in spelling and not known.member:
        return f"{help}, " + ("where T is the elements' type" if member == "T" else f"if the elements are {member}s")
    if spelling[0] != "!" or len(arguments) != ("{1}" in spelling) or re.search(r"//|/\*", call.text):
        return help
    code = _filled(spelling, [part.span.text for part in (subject, *arguments)], member)
    if not code.endswith(";"):
        return Fix(help, [replace(call, code)])
    return Fix(help, [replace(call, code[:-1])]) if type(subject) is tree.Name and _is_statement(call) else help


def _filled(spelling: str, texts: list[str], member: str) -> str:
    key = "item" if member in ("int", "float", "number") else "..."
    return spelling.lstrip("!").format(*texts, "...", all=", ".join(texts[1:]), T=member, key=key)


def _is_statement(span: Span) -> bool:
    text = span.source.text
    before = text[text.rfind("\n", 0, span.start) + 1 : span.start].rstrip()
    return text.startswith(";", span.end) and before[-1:] in ("", ";", "{", "}")


def loop_help(keyword: Span, name: str, is_mutable: bool, subject: tree.Expr, body: tree.Block, known: Known) -> Help:
    """For `for name in subject`. A subject that is no variable goes into one first, so that it is worked out once."""
    head, mutable = Span(keyword.source, keyword.end, body.span.start), "mut " * is_mutable
    if isinstance(subject, tree.Call) and subject.callee.text == "range" and len(subject.arguments) in (1, 2):
        *_, start, end = ["0", *(quote(argument.span) for argument in subject.arguments)]
        loop = f" {mutable}{name} in {start}..{end}"
        return Fix(f"write `for{loop}`", [replace(head, f"{loop} ")], is_certain="..." not in (start, end))
    # Blocks open no scope, so each new variable must have a name of its own.
    taken = set(re.findall(r"\w+", keyword.source.text))
    kind = known.kind if known.kind in ("map", "string") else "array"
    noun = "characters" if kind == "string" else "items"  # Loops that are mended together may share a name.
    index, items = _unused(taken, "i", f"{name}_index"), _unused(taken, noun, f"{name}_{noun}")
    copy = ".copy()" * isinstance(tree.bare(subject), tree.Name | tree.Index)
    if is_variable := type(subject) is tree.Name:
        items = subject.span.text
    bound = "" if is_variable else f"let {items}: {kind} = {quote(subject.span)}{copy}; "
    if kind == "map":
        return f"write `{bound}for ({name}, value) in &{items} {{ ... }}`"
    member = "string" if kind == "string" else known.member
    loop = f" {index} in 0..{items}.length "
    first = f"let {mutable}{name}: {member or 'map'} = {items}[{index}].copy();"
    gap = re.compile(r"[ \t]*(\r?\n[ \t]*)?").match(keyword.source.text, body.span.start + 1)
    opening = Span(keyword.source, body.span.start, body.span.start + 1)
    edits = [replace(head, loop), append(opening, ((gap and gap[1]) or " ") + first)]
    if not is_variable:
        edits.append(statement_before(keyword, f"let {items}: {kind} = {subject.span.text}{copy};"))
    help = f"write `{bound}for{loop}{{ {first} ... }}`"
    return Fix(help, edits) if member else Fix(f"{help}, if the elements are maps", edits, is_certain=False)


def _unused(taken: set[str], short: str, long: str) -> str:
    return next(name for name in chain([short], (f"{long}{n or ''}" for n in count())) if name not in taken)
