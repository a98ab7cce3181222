"""What the name at an offset stands for: its description, and where it is defined."""

import inspect
import os
from bisect import bisect_left
from itertools import takewhile

from attrs import frozen

from rsshost.checker.declarations import Function, HostFunction, Meaning, Variable
from rsshost.checker.program import Program
from rsshost.runtime.builtins.registry import Builtin
from rsshost.runtime.source import Span
from rsshost.runtime.values import ANY, KIND_NAMES, NUMBER, Kinds
from rsshost.syntax import tree

METHODS = {
    "length": (".length: int", "The size of a string, bytes, array or map."),
    "keys": (".keys: array", "A map's keys, or an array's indexes."),
    "has": (".has(key) -> bool", "Whether a map has the key, or an array the index."),
    "copy": (".copy()", "The same value, read without moving or taking it."),
    "unwrap_or": (".unwrap_or(default)", "The value, or the default if it is null."),
}


@frozen
class Symbol:
    code: str
    manual: str = ""
    definition: Span | None = None


def path_to(file: tree.File, offset: int) -> list[tree.Node]:
    """The nodes around an offset, outermost first. Where two meet, the later one counts."""
    path: list[tree.Node] = [file]
    while around := [part for part in tree.children(path[-1]) if part.span.start <= offset <= part.span.end]:
        path.append(around[-1])
    return path


def symbol_at(program: Program, offset: int) -> tuple[Span, Symbol] | None:
    root = program.modules[-1]
    *parents, word = path_to(root.file, offset)
    if not parents or not isinstance(word, tree.Word | tree.Literal):
        return None
    symbol = None
    match parent := parents[-1]:
        case tree.Name() if word is not parent.path[-1]:
            symbol = _of_module(next(iter(root.namespaces.get(parent.path[0].text, [])), None), program)
        case tree.Name() if parent in program.meanings:
            symbol = of_meaning(program.meanings[parent], program, parent)
        case tree.Binding():
            symbol = Symbol(_typed(parent.name.text, parent, parent, program), _comment(parent, program), word.span)
        case tree.Fn() | tree.Struct() if word is parent.name:
            symbol = of_declaration(parent, program)
        case tree.NamedType():
            struct = root.structs.get(parent.name.text)
            symbol = of_declaration(struct, program) if struct else None
        case tree.Use():
            symbol = _of_module(parent, program)
        case tree.UseItem() if isinstance(use := parents[-2], tree.Use) and use in program.imports:
            function = program.imports[use].exports.get(parent.name.text)
            symbol = of_declaration(function, program) if function else None
        case tree.Method() if word is parent.name:
            symbol = Symbol(*METHODS[parent.name.text])
        case tree.Index() if word is parent.key:
            symbol = _of_field(parent, program)
    return (word.span, symbol) if symbol else None


def of_meaning(meaning: Meaning, program: Program, use: tree.Name | None = None) -> Symbol:
    match meaning:
        case Variable(declaration=binding):
            code = _typed(meaning.name, use or binding, binding, program)
            return Symbol(code, _comment(binding, program), binding.name.span)
        case Function(node=tree.Fn() as node) | HostFunction(declaration=tree.Fn() as node):
            return of_declaration(node, program)
        case HostFunction():
            return Symbol(f"fn {meaning.name}(...)", "A function that the host supplies.")
        case Builtin():
            return of_builtin(meaning)
    return Symbol("closure")


def of_declaration(node: tree.Fn | tree.Struct, program: Program) -> Symbol:
    end = node.body.span.start if isinstance(node, tree.Fn) and node.body else node.span.end
    code = node.span.source.text[node.span.start : end].rstrip("=; \t\r\n")
    return Symbol(code, _comment(node, program), node.name.span)


def of_builtin(builtin: Builtin) -> Symbol:
    parameters = [f"{name}: {_written(kinds)}" for name, kinds in builtin.parameters.items()]
    parameters[builtin.required :] = [f"[{parameter}]" for parameter in parameters[builtin.required :]]
    parameters += ["..."] * ("rest" in builtin.code.__annotations__)
    code = f"{builtin.name}({', '.join(parameters)}) -> {_written(builtin.result)}"
    return Symbol(code, " ".join((inspect.getdoc(builtin.code) or "").split()))


def _written(kinds: Kinds) -> str:
    if kinds in (ANY, NUMBER):
        return "any" if kinds == ANY else "number"
    names = [name for kind, name in KIND_NAMES.items() if kind in kinds]
    return names[1] + "?" if names[0] == "null" and names[1:] else " or ".join(names)


def _typed(name: str, place: tree.Expr | tree.Binding, binding: tree.Binding, program: Program) -> str:
    fact = program.facts.get(place) or program.facts.get(binding)
    if fact and fact.kind not in ("unknown", "faulty"):
        return f"{name}: {fact}"
    return f"{name}: {binding.type.span.text}" if binding.type else name


def _of_field(read: tree.Index, program: Program) -> Symbol | None:
    subject, fact, name = program.facts.get(read.subject), program.facts.get(read), read.key.span.text.strip("\"'")
    if subject and subject.shape and subject.shape.struct:
        declared = (module.structs.get(subject.shape.struct.name) for module in reversed(program.modules))
        for field in (field for struct in declared if struct for field in struct.fields if field.name.text == name):
            return Symbol(_typed(name, read, field, program), _comment(field, program), field.name.span)
    return Symbol(f"{name}: {fact}") if fact and fact.kind != "faulty" else None


def _of_module(use: tree.Use | None, program: Program) -> Symbol | None:
    module = use and program.imports.get(use)
    if not module:
        return None
    manual = "\n".join(map(_without_marks, takewhile(lambda line: line.startswith("//"), module.source.lines)))
    return Symbol(os.path.basename(module.source.path), manual, Span(module.source, 0, 0))


def _comment(node: tree.Node, program: Program) -> str:
    """The comments on the lines directly above a declaration that starts its line, or follows `let` there."""
    source = node.span.source
    comments = next(module.file.comments for module in program.modules if module.source is source)
    end = source.line_starts[node.span.line - 1]
    if set(source.text[end : node.span.start].split()) - {"let", "mut", "for"}:
        return ""
    texts: list[str] = []
    for at in reversed(range(bisect_left(comments, end, key=lambda comment: comment.start))):
        comment, start = comments[at], source.line_starts[comments[at].line - 1]
        if source.text[comment.end : end].strip(" \t\r") != "\n" or source.text[start : comment.start].strip():
            break
        texts.append(_without_marks(comment.text))
        end = start
    return "\n".join(reversed(texts))


def _without_marks(comment: str) -> str:
    if comment.startswith("//"):
        return comment.lstrip("/").removeprefix(" ").rstrip()
    return "\n".join(line.strip(" \t\r*") for line in comment[2:-2].split("\n")).strip()
