"""Turns written types into shapes, and declares structs."""

from rsshost.checker import shapes
from rsshost.checker.outline import Outline, TypeParameters
from rsshost.checker.program import Program
from rsshost.checker.reporting import Reporter, count
from rsshost.checker.shapes import FAULTY, PLAIN, Shape, Struct
from rsshost.runtime.stack import deep
from rsshost.syntax import later, tree
from rsshost.syntax.fixes import Edit, Fix, Help, quote, write

_SPELLINGS = {
    **dict.fromkeys(("i32", "i64", "u8", "u32", "u64", "usize", "isize", "integer"), "int"),
    **dict.fromkeys(("f32", "f64", "double"), "float"),
    **dict.fromkeys(("str", "String", "char"), "string"),
    **dict.fromkeys(("void", "None"), "null"),
    "boolean": "bool",
}
_LATER = {"Option": later.OPTION, "Result": later.RESULT, "resource": later.RESOURCE}
_INSTEAD = {
    **dict.fromkeys(("Vec", "list", "List"), "write `[T]`, or `array` if the elements differ"),
    **dict.fromkeys(("HashMap", "dict", "Dict", "object"), "write `map<T>`, or `map` if the values differ"),
    "Optional": "write `T?`",
    **dict.fromkeys(("unknown", "any", "Any"), "no type holds every value; test a member with `type(...)` where it is"),
}


class Annotations:
    """A struct is one Struct in the whole program, which each file that names it must declare alike."""

    def __init__(self, program: Program, reporter: Reporter) -> None:
        self.program = program
        self.reporter = reporter
        self.structs: dict[str, tuple[Struct, tree.Struct]] = {}

    def read(self, outline: Outline) -> None:
        self.damaged = outline.module.file.damaged
        self.own = outline.module.structs
        for node in outline.structs:
            name = node.name.text
            if self.own.setdefault(name, node) is not node:
                message = f"the struct `{name}` is already declared on line {self.own[name].span.line}"
                self.reporter.error("duplicate-name", message, node.name.span)
            self.structs.setdefault(name, (Struct(name, _parameters(node)), node))
        for written, parameters in outline.types:
            # Most are one word, such as `int`.
            plain = type(written) is tree.NamedType and not written.arguments and PLAIN.get(written.name.text)
            self.program.shapes[written] = plain or self.shape(written, parameters)
        for name, node in self.own.items():
            struct, first = self.structs[name]
            fields = {field.name.text: self.program.shapes[field.type] for field in node.fields if field.type}
            if first is node:
                struct.fields = fields
            elif (struct.fields, struct.parameters) != (fields, _parameters(node)):
                message = f"the struct `{name}` is declared differently at {first.span}"
                self.reporter.error("struct-clash", message, node.name.span, "make the two alike, or rename one")

    @deep
    def shape(self, written: tree.Type, parameters: TypeParameters) -> Shape:
        if isinstance(written, tree.NamedType) and self.is_later(name := written.name.text, parameters):
            self.reporter.error("later-rustscript", later.message(name), written.name.span, _later_help(written))
            return FAULTY
        parts = [self.shape(part, parameters) for part in tree.children(written) if isinstance(part, tree.Type)]
        match written:
            case tree.NamedType():
                return self.named(written, parts, parameters)
            case tree.BracketType() if len(parts) > 1 and not written.repeats:
                return shapes.make("tuple", "array", parts)
            case tree.BracketType() | tree.ArrayType() if parts:
                return shapes.make("list", "array", parts)
            case tree.OptionalType():
                return shapes.optional(parts[0])
            case tree.FunctionType():
                return shapes.function(parts[:-1], parts[-1])
        return FAULTY

    def is_later(self, name: str, parameters: TypeParameters) -> bool:
        return name in _LATER and name not in self.structs and name not in parameters

    def named(self, written: tree.NamedType, parts: list[Shape], parameters: TypeParameters) -> Shape:
        name, wanted = written.name.text, 0
        if name in ("array", "map") and parts:
            wanted, shape = 1, (shapes.array_of if name == "array" else shapes.map_of)(parts[-1])
        elif name in PLAIN:
            shape = PLAIN[name]
        elif name in parameters:
            shape = shapes.make("parameter", "unknown", names=(name,))
        elif name in self.own and name != "unknown":
            struct = self.structs[name][0]
            wanted = len(self.own[name].type_parameters)
            shape = shapes.make("struct", "map", parts, struct=struct) if wanted == len(struct.parameters) else FAULTY
        else:
            help: Help = "a struct is not imported: declare it again in this file, alike"
            if name in _SPELLINGS:
                help = write(written.name.span, _SPELLINGS[name])
            elif name == "Vec" and len(parts) == 1:
                help = _respelled(written, "[", "]")
            elif name not in self.structs:
                names = [*PLAIN, *self.own, *parameters]
                help = _INSTEAD.get(name) or self.reporter.suggest(name, names, written.name.span)
            if not self.damaged:
                self.reporter.error("unknown-type", f"there is no type `{name}` here", written.name.span, help)
            return FAULTY
        if len(parts) == wanted:
            return shape
        help = "`map<T>` gives the type of the values; keys have none" if name == "map" else None
        message = f"`{name}` takes {count(wanted, 'type argument')}, not {len(parts)}"
        self.reporter.error("type-arguments", message, written.span, help)
        return FAULTY


def _later_help(written: tree.NamedType) -> Help:
    name, arguments = written.name.text, written.arguments
    is_plain = len(arguments) == 1 and not isinstance(arguments[0], tree.FunctionType | tree.OptionalType)
    return _respelled(written, "", "?") if name == "Option" and is_plain else _LATER[name]


def _respelled(written: tree.NamedType, opening: str, closing: str) -> Fix:
    """Puts other marks around the one type argument."""
    whole, inner = written.span, written.arguments[0].span
    edits = [Edit(whole.start, inner.start, opening), Edit(inner.end, whole.end, closing)]
    return Fix(f"write `{opening}{quote(inner, 'T')}{closing}`", edits)


def _parameters(node: tree.Struct) -> tuple[str, ...]:
    return tuple(word.text for word in node.type_parameters)
