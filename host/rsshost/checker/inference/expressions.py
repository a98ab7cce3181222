"""The types of expressions, calls and closures aside."""

from rsshost.checker import shapes
from rsshost.checker.facts import (
    ANYTHING,
    BOOL,
    NUMERIC,
    PYTHON_TYPES,
    Fact,
    addition,
    arithmetic,
    as_member,
    common_member,
    may_be_unwrapped,
)
from rsshost.checker.forms import literal_key, null_test
from rsshost.checker.inference import members
from rsshost.checker.inference.fitting import common_part
from rsshost.checker.inference.walker import Walker, annotate_help, combine, unwrap_help
from rsshost.checker.reporting import quote
from rsshost.checker.shapes import PLAIN, Kind, Shape
from rsshost.checker.visitor import chain
from rsshost.syntax import tree
from rsshost.syntax.fixes import Help

LITERALS = {PYTHON_TYPES[name]: Fact(shape.kind, shape) for name, shape in shapes.SCALARS.items() if name != "number"}
SEQUENCES = ("string", "bytes", "array")
COLLECTIONS = (*SEQUENCES, "map")

# The operators that fail on values of another kind when both operands have this static kind.
_EQUALITY = ("==", "!=")
_ON_NUMBERS = ("+", "-", "*", "/", "%", "<", "<=", ">", ">=", *_EQUALITY)
_DEMANDING = {"int": _ON_NUMBERS, "float": _ON_NUMBERS, "string": ("+", *_EQUALITY), "bool": _EQUALITY, "bytes": ("+",)}


class Expressions(Walker):
    def on_literal(self, node: tree.Literal) -> Fact:
        return LITERALS[type(node.value)]

    def on_invalid(self, node: tree.Invalid) -> Fact:
        return ANYTHING

    def on_misuse(self, node: tree.Misuse) -> Fact:
        self.visit(node.subject)
        return ANYTHING

    def on_group(self, node: tree.Group) -> Fact:
        return self.visit(node.inner)

    def on_array(self, node: tree.Array) -> Fact:
        items = [self.visit(item) for item in node.items]
        member: str | None = "empty"
        for item in items:
            member = common_member(member, as_member(item))
        shape = shapes.make("tuple", "array", [item.as_part() for item in items]) if items else PLAIN["array"]
        return Fact("array", shape, member=member)

    def on_map(self, node: tree.Map) -> Fact:
        fields: dict[str, Shape] = {}
        shape: Shape | None = None  # Set once a key is no string, which ends the record.
        member: str | None = "empty"
        for entry in node.entries:
            if entry.key:
                self.visit(entry.key)
            key, value = literal_key(entry.key), self.visit(entry.value)
            member = common_member(member, as_member(value))
            if shape or not isinstance(key, str):
                shape = members.written(Fact("map", shape or PLAIN["map"]), None, value.as_part())
            else:
                fields[key] = value.as_part()
        return Fact("map", shape or shapes.record(fields), member=member)

    # Operators

    def operand(self, fact: Fact, node: tree.Expr, operator: str) -> Fact:
        if not fact.optional:
            return fact
        use = "can only be compared with `null`" if operator in _EQUALITY else f"cannot be used with `{operator}`"
        return self.error("optional-use", f"this may be null, so it {use}", node, unwrap_help(node))

    def on_unary(self, node: tree.Unary) -> Fact:
        fact = self.visit(node.operand)
        if node.operator[0] == "&":
            return fact._replace(callee=None) if fact.callee else fact
        fact = self.operand(fact, node.operand, node.operator)
        return BOOL if node.operator == "!" else self.operate(node, "-", fact, fact)

    def on_binary(self, node: tree.Binary) -> Fact:
        links = chain(node)
        fact = self.visit(links[0].left)
        for link in links:
            left, right = fact, self.visit(link.right)
            if (left.optional or right.optional) and not (link.operator in _EQUALITY and null_test(link)):
                left = self.operand(left, link.left, link.operator)
                right = self.operand(right, link.right, link.operator)
            fact = self.facts[link] = self.operate(link, link.operator, left, right)
        return fact

    def operate(self, node: tree.Node, operator: str, left: Fact, right: Fact) -> Fact:
        imprecise = left.imprecise or right.imprecise
        if self.mode.demands:
            demanded = left.kind == right.kind and not imprecise and operator in _DEMANDING.get(left.kind, ())
            demand = PYTHON_TYPES[left.kind] if demanded else None
            if self.world.demands.setdefault(node, demand) is not demand:
                self.world.demands[node] = None
        if operator not in "+-*/%":
            return BOOL
        kind = (addition if operator == "+" else arithmetic)(left.kind, right.kind)
        if kind == "unknown" and operator == "+" and self.mode.typed_sums and isinstance(node, tree.Binary):
            message = f"cannot tell what adding {left.described()} and {right.described()} gives"
            culprit, known = (node.left, right) if left.kind == "unknown" else (node.right, left)
            help = annotate_help(culprit, known.kind if known.kind != "unknown" else "int")
            return self.error("dynamic-value", message, node, help if "unknown" in (left.kind, right.kind) else None)
        member = common_member(left.member, right.member) if kind == "array" else None
        return ANYTHING if kind == "faulty" else Fact(kind, None, False, False, member, None, imprecise)

    # Members

    def accepts(self, fact: Fact, node: tree.Expr, kinds: tuple[str, ...], what: str) -> bool:
        """Checks the kind of a value that is given to a builtin, or to syntax that stands for one."""
        if fact.optional and not isinstance(tree.bare(node), tree.Call):
            if not self.mode.lenient:
                self.error("optional-use", f"this may be null, but {what} {_either(kinds)}", node, unwrap_help(node))
            return self.mode.lenient
        if fact.kind in kinds or (self.mode.lenient and (fact.kind == "unknown" or fact.imprecise)):
            return True
        if fact.kind == "unknown":
            message = f"`{quote(node.span)}` has no known type, but {what} {_either(kinds)}"
            self.error("dynamic-value", message, node, annotate_help(node, kinds[-1]))
        elif fact.kind != "faulty":
            self.error("type-mismatch", f"this is {fact.described()}, but {what} {_either(kinds)}", node)
        return False

    def accepts_key(self, subject: Fact, key: Fact, node: tree.Expr) -> bool:
        if subject.kind not in SEQUENCES:
            return True
        if isinstance(node, tree.Literal) and isinstance(node.value, str) and node.span.text == node.value:
            help: Help = "write `.length`" if node.value in ("len", "size", "count") else None
            help = help or self.suggest(node.value, ["length", "keys"], node)
            self.error("unknown-field", f"{Fact(subject.kind).described()} has no field `{node.value}`", node, help)
            return False
        return self.accepts(key, node, ("int",), f"an index into {Fact(subject.kind).described()} must be")

    def on_index(self, node: tree.Index) -> Fact:
        subject, key = self.visit(node.subject), self.visit(node.key)
        if subject.kind == "faulty":
            return ANYTHING
        shape = subject.shape
        if node.optional:
            if not subject.declared:
                message = "`?.` needs a value whose type is written down"
                return self.error("undeclared-optional", message, node.subject, annotate_help(node.subject, "map"))
            self.operand(key, node.key, "?.[]")
            shape = shape and shapes.required(shape)
        elif subject.optional:
            return self.error("optional-use", "this may be null", node.subject, "read its members with `?.`")
        else:
            kinds = SEQUENCES if key.kind == "int" else ()
            what = "to read a member it must be"
            if subject.kind not in COLLECTIONS and not self.accepts(subject, node.subject, ("map", *kinds), what):
                return ANYTHING
            if not self.accepts_key(subject, key, node.key):
                return ANYTHING
            shape = shape and (shapes.required(shape) if subject.imprecise else shape)

        part = shape and members.read(shape, literal_key(node.key), key)
        if part:
            shape = shapes.required(part) if node.optional else part
            return Fact(part.kind, shape, node.optional, subject.declared, None, None, subject.imprecise)
        checked = shape and (subject.declared or shape.form == "parameter") and not subject.imprecise
        if shape and checked and (shape.kind != "unknown" or subject.kind == "unknown"):
            return self.no_member(node, shape)
        scalar = PLAIN.get({"string": "string", "bytes": "int"}.get(subject.kind) or subject.member or "")
        return Fact(
            scalar.kind if scalar else "unknown", None, node.optional, subject.declared, imprecise=subject.imprecise
        )

    def no_member(self, node: tree.Index, shape: Shape) -> Fact:
        key = literal_key(node.key)
        if shape.form == "optional":
            return self.error("optional-use", "this may be null", node.subject, "read its members with `?.`")
        if shape is shapes.UNKNOWN:
            message = f"`{quote(node.subject.span)}` has no known type, so it has no members to read"
            return self.error("dynamic-value", message, node.subject, annotate_help(node.subject, "map?"))
        if shape.kind == "map" and isinstance(key, str):
            fields = shapes.fields_of(shape)
            help = self.suggest(key, fields, node.key) or f"its fields are {', '.join([*fields][:20]) or 'none'}"
            return self.error("unknown-field", f"`{shape}` has no field `{key}`", node.key, help)
        if shape.form == "parameter":
            message = f"`{shape}` may be any type, so it has no members to read"
            return self.error("type-mismatch", message, node.subject, annotate_help(node.subject, "map"))
        return self.error("type-mismatch", f"a value of type `{shape}` has no member with this key", node.key)

    def on_slice(self, node: tree.Slice) -> Fact:
        subject = self.visit(node.subject)
        declared = subject.declared
        for bound in (node.start, node.end):
            if bound:
                fact = self.visit(bound)
                declared |= fact.declared
                self.accepts(fact, bound, ("int",), "the bound of a slice must be")
        if subject.optional:
            return self.operand(subject, node.subject, "[:]")
        if not self.accepts(subject, node.subject, SEQUENCES, "to be sliced it must be"):
            return ANYTHING
        shape = subject.shape if subject.shape and subject.shape.form != "optional" else None
        if shape and shape.kind == "array":
            shape = shapes.array_of(common_part(shape))
        shape = shape if shape and shape.kind in SEQUENCES else None
        return Fact(subject.kind, shape, False, declared, subject.member, None, subject.imprecise)

    def on_method(self, node: tree.Method) -> Fact:
        subject, name = self.visit(node.subject), node.name.text
        argument = self.visit(node.argument) if node.argument else ANYTHING
        if name == "copy":
            return subject._replace(callee=None) if subject.callee else subject
        if name == "length":
            self.accepts(subject, node.subject, ("string", "bytes", "map", "array"), "`.length` needs")
            return Fact("int", None, False, subject.declared)
        if name == "keys":
            if not self.accepts(subject, node.subject, ("array", "map"), "`.keys` needs"):
                return ANYTHING
            member = "int" if subject.kind == "array" else None
            return Fact("array", None, False, subject.declared, member, None, subject.kind == "unknown")
        if name == "has" and node.argument:
            if self.accepts(subject, node.subject, ("bytes", "array", "map"), "`.has` needs"):
                self.accepts_key(subject, argument, node.argument)
            return BOOL
        return self.unwrap(node, subject, node.argument, argument) if node.argument else ANYTHING

    def unwrap(self, node: tree.Method, subject: Fact, fallback_node: tree.Expr, fallback: Fact) -> Fact:
        if not may_be_unwrapped(subject):
            return self.not_optional(node.subject, "`.unwrap_or`")
        if "faulty" in (subject.kind, self.operand(fallback, fallback_node, ".unwrap_or()").kind):
            return ANYTHING
        if not self.compatible(subject, fallback):
            if subject.kind == "unknown":
                message = f"`{quote(node.subject.span)}` has no known type, so it cannot have a typed default"
                return self.error("dynamic-value", message, node.subject, annotate_help(node.subject, f"{fallback}?"))
            message = f"the default is {fallback.described()}, but the optional holds `{subject.as_part()}`"
            return self.error("type-mismatch", message, fallback_node)
        inner = subject._replace(shape=shapes.required(subject.shape) if subject.shape else None)
        return combine(inner, fallback)._replace(declared=subject.declared, imprecise=subject.imprecise)

    def not_optional(self, node: tree.Expr, what: str) -> Fact:
        inner, help = tree.bare(node), None
        if isinstance(inner, tree.Index):
            help = "a plain read fails where the member is absent; `?.` gives an optional"
        return self.error("not-optional", f"{what} needs an optional, and this is none", node, help)


def _either(kinds: tuple[str, ...]) -> str:
    shown: list[Kind] = ["number"] if kinds == NUMERIC else [PLAIN[kind].kind for kind in kinds]
    *first, last = (Fact(kind).described() for kind in shown)
    return f"{', '.join(first)} or {last}" if first else last
