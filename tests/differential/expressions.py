"""Writes random expressions of a given type."""

import json
from itertools import count

from tests.differential import library
from tests.differential.contexts import EDGES, FIELDS, WORDS
from tests.differential.scopes import COLLECTIONS, SCALARS, UNARY, Scope, Variable

METHODS = {"[int]": "ints", "map<int>": "counts", "Point": "point", "int?": "optional", UNARY: "unary"}


class Expressions:
    """With `portable`, it avoids all that the Rust VM is known to do in another way."""

    def __init__(self, random, portable):
        self.random = random
        self.portable = portable
        self.numbers = count()
        self.library = {}
        self.prefix = ""
        # Each program favours some constructs and nearly drops others, so that the favoured ones meet more often.
        self.palate = self.pick([1], [0.05, 1, 1, 3], [0.05, 0.05, 1, 5])
        self.tastes = {}
        # After this many expressions, nothing nests any more.
        self.room = self.pick(100, 300, 600)

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def weighted(self, *options):
        """Calls one of `(weight, make)`, or another for as long as it gives nothing."""
        for _, make in options:
            self.tastes.setdefault(make.__code__, self.pick(*self.palate))
        weights = [weight * self.tastes[make.__code__] for weight, make in options]
        while True:
            if made := self.random.choices(options, weights)[0][1]():
                return made

    def name(self, stem):
        return f"{stem}{next(self.numbers)}"

    def helper(self, name, kind=None):
        if name not in self.library:
            self.library[name] = library.declaration(self.random, name, kind)
            if name == "row_at":
                self.helper("same")
        return self.pick(self.prefix, "") + name

    def some(self, variables):
        """Recent ones are likelier, so that a value is used soon after it is made."""
        return self.random.choices(variables, range(1, len(variables) + 1))[0] if variables else None

    def key(self, kind):
        return self.pick(*FIELDS[kind])

    def member(self, variable, access):
        """A read that moves nothing out."""
        if variable.free and self.chance(0.85):
            return variable.name + access
        return self.pick(f"{variable.name}{access}.copy()", f"(&{variable.name}){access}")

    def field(self, variable, key):
        return self.member(variable, self.pick(f".{key}", f'["{key}"]'))

    def anonymous(self, kind, text):
        """The same value, in a form that is no literal."""
        helpers = {"map": "same", "map<int>": "same_counts", "Point": "same_point"}
        if kind in helpers:
            return f"{self.helper(helpers[kind])}({text})"
        return {"string": f'({text} + "")', "[int]": f"({text} + [])", "array": f"({text} + [])"}.get(kind, text)

    def expression(self, kind, scope, depth):
        def variable():
            if found := self.some(scope.all(kind)):
                return found.name + (".copy()" if not found.anonymous or self.chance(0.05) else "")

        def call():
            if function := self.some([one for one in scope.functions if one.result == kind]):
                return f"{function.name}({', '.join(self.argument(one, inner, depth) for one in function.parameters)})"

        def reader():
            if (source := self.some(scope.all("map"))) and kind in FIELDS:
                name = self.helper("read_" + METHODS.get(kind, kind), kind)
                return f'{name}({source.name}, "{self.key(kind)}", {self.expression(kind, inner, 0)})'

        def generic():
            arguments = ", ".join(self.expression(one, inner, depth - 1) for one in ("bool", kind, kind))
            return f"{self.helper('either')}::<{kind}>({arguments})"

        self.room -= 1
        depth = depth if self.room > 0 else min(depth, 0)
        inner, deep = scope.inner(awaited=True) if depth > 0 else scope, depth > 0
        return self.weighted(
            (5, variable),
            (6 if deep else 2, lambda: getattr(self, "make_" + METHODS.get(kind, kind))(inner, depth - 1)),
            (2 * deep, call),
            (2.5 * deep, reader),
            (deep and kind in SCALARS, lambda: f"({self.choice(kind, inner, depth - 1)})"),
            (0.2 * (deep and kind in FIELDS), generic),
        )

    def argument(self, kind, scope, depth):
        source = self.some(scope.all("map"))
        if source and kind in FIELDS and self.chance(0.04):
            return self.field(source, self.key(kind))
        return self.expression(kind, scope, depth - 1)

    def choice(self, kind, scope, depth):
        """An `if` or a `match`."""
        if self.chance(0.7):
            conditions = [self.condition(scope, depth) for _ in range(self.pick(1, 1, 1, 2, 3))]
            branches = [f"if {condition} => {self.branch(kind, scope, depth)}" for condition in conditions]
            return " else ".join([*branches, f"=> {self.branch(kind, scope, depth)}"])
        subject, patterns = self.pick(("int", ["0", "1", "2", "5"]), ("string", ['"a"', '""', '"user"']))
        subject = self.expression(subject, scope, depth)
        if (source := self.some(scope.all("map"))) and self.chance(0.4):
            subject = f"{source.name}?.{self.key(self.pick(*FIELDS))}"
            patterns = ["Some(int)", "Some(string)", "Some(number)", "Some(map)", "Some(bool)", "None", "1", '"a"']
        patterns = [*self.random.sample(patterns, self.pick(1, 2, 3)), "_"]
        arms = ", ".join(f"{pattern} => ({self.expression(kind, scope, depth)})" for pattern in patterns)
        return f"match ({subject}) {{ {arms} }}"

    def branch(self, kind, scope, depth):
        scope = scope.inner(in_expression=True, can_jump=scope.can_jump and not (self.portable and scope.awaited))
        statements = self.block(scope, self.pick(0, 0, 1, 2), depth) if depth > 0 else ""
        return f"{{ {statements}({self.expression(kind, scope, depth)}) }}"

    def block(self, scope, size, depth):
        raise NotImplementedError

    def condition(self, scope, depth):
        scope = scope.inner(can_jump=scope.can_jump and not self.portable, conditions=scope.conditions + 1)
        return f"({self.expression('bool', scope, max(depth, 1 if scope.conditions < 3 else 0))})"

    def index(self, scope, array):
        counters = [one.name for one in scope.all("int") if one.indexes is array]
        return counters[-1] if counters and self.chance(0.8) else None

    def make_int(self, scope, depth):
        def operand():
            return self.expression("int", scope, depth)

        def element():
            if not (array := self.some(scope.all("[int]"))):
                return None
            if index := self.index(scope, array):
                return self.member(array, f"[{index}]")
            index = self.pick("0", "1", f"{array.name}.length - 1", self.expression("int", scope, 0))
            read = self.member(array, f"[{index}]")
            return read if self.chance(0.08) else f"(if {array.name}.has({index}) => {{ {read} }} else => {{ -1 }})"

        def entry():
            if counts := self.some(scope.all("map<int>")):
                return f"{counts.name}?.[{self.expression('string', scope, 0)}].unwrap_or({operand()})"

        def field():
            if point := self.some(scope.all("Point")):
                return self.field(point, self.pick("x", "y"))

        def length():
            if sized := self.some(scope.all("string", "bytes", *COLLECTIONS)):
                return f"{sized.name}.length"

        def unwrapped():
            optional = self.expression("int?", scope, depth)
            if self.chance(0.6):
                return f"({optional}).unwrap_or({operand()})"
            return f"(match ({optional}) {{ Some(it) => it * 3, None => {operand()}, _ => 0 }})"

        def applied():
            if self.chance(0.25):
                return f"{self.helper('apply')}({self.expression(UNARY, scope, depth)}, {operand()})"
            if function := self.some(scope.all(UNARY)):
                return f"{function.name}({operand()})"

        def divided():
            divisor = operand() if self.chance(0.1) else self.pick("2", "3", "7", "-2", "-3", "10", "-1")
            return f"({operand()} {self.pick('/', '%')} {divisor})"

        def literal():
            return f"({self.pick(*EDGES)})" if self.chance(0.1) else str(self.random.randint(0, 5))

        if depth < 0:
            return literal()
        return self.weighted(
            (2, literal),
            (7, lambda: f"({operand()} {self.pick('+', '+', '-', '*')} {operand()})"),
            (1.5, divided),
            (0.6, lambda: f"(-{operand()})"),
            (3, element),
            (1, entry),
            (2, field),
            (2, length),
            (0.8, unwrapped),
            (2, applied),
            (0.5, lambda: f"math::{self.pick('min', 'max')}({operand()}, {operand()})"),
            (0.2, lambda: f"math::abs({operand()})"),
            (0.4, lambda: f"{self.helper('clamp')}({operand()}, {self.pick(-1, 0, 1)}, {operand()})"),
            (0.3 * scope.can_print, lambda: f"print({operand()})"),
        )

    def make_float(self, scope, depth):
        if depth < 0 or self.chance(0.2):
            return self.pick("0.5", "1.25", "2.0", "0.0", "(-3.5)", "1000000.125")
        left, right = self.expression("float", scope, depth), self.expression(self.pick("float", "int"), scope, depth)
        if self.chance(0.15):
            return f"math::{self.pick('floor', 'abs', 'round', 'sqrt')}({left})"
        operator = self.pick("+", "-", "*", "/", "%")
        return f"({left} {operator} {f'({right} + 0)' if operator == '*' and self.portable else right})"

    def make_bool(self, scope, depth):
        def operands(kind, *operators):
            return (
                f"({self.expression(kind, scope, depth)} {self.pick(*operators)} {self.expression(kind, scope, depth)})"
            )

        def probe():
            if not (source := self.some(scope.all("map"))):
                return None
            kind = self.pick(*FIELDS)
            key, name = self.key(kind), library.KINDS.get(kind, kind)
            has, read = f'{source.name}.has("{key}")', self.field(source, key)
            typed = f'type({read}) {self.pick("==", "==", "!=")} "{name}"'
            equal = f"{read} == {self.expression(self.pick('int', 'string', 'bool'), scope, 0)}"
            return self.pick(has, f"({has} && {typed})", f"({has} && {equal})", f"({source.name}?.{key} == null)")

        if depth < 0:
            return self.pick("true", "false", "!false")
        return self.weighted(
            (6, lambda: operands("int", "<", "<=", ">", ">=", "==", "!=")),
            (2, lambda: operands(self.pick("string", "string", "bool", "[int]", "map"), "==", "!=")),
            (0.5, lambda: operands("float", "<", "<=", ">", "==")),
            (0.5 * (not self.portable), lambda: f"({self.make_float(scope, depth)} <= {self.make_int(scope, depth)})"),
            (0.5 * (not self.portable), lambda: f'(type({self.expression("int", scope, depth)}) == "int")'),
            (3, lambda: operands("bool", "&&", "||")),
            (1, lambda: f"(!{self.expression('bool', scope, depth)})"),
            (4, probe),
            (0.4, lambda: f"string_contains({self.expression('string', scope, depth)}, {self.make_string(scope, -1)})"),
        )

    def sliced(self, kind, scope, depth):
        bounds = [self.expression("int", scope, 0) if self.chance(0.7) else "" for _ in range(2)]
        return f"({self.expression(kind, scope, depth)}).copy()[{bounds[0]}:{bounds[1]}]"

    def make_string(self, scope, depth):
        def text():
            return self.expression("string", scope, depth)

        def tag():
            if point := self.some(scope.all("Point")):
                return self.field(point, "tag")

        literal = json.dumps(self.pick(*WORDS), ensure_ascii=False)
        if depth < 0:
            return literal
        return self.weighted(
            (2, lambda: literal),
            (3, lambda: self.pick(f"({text()} + {literal})", f"({literal} + {text()})")),
            (2, lambda: f"({literal} + {self.expression(self.pick('int', 'int', 'float'), scope, depth)})"),
            (1, lambda: f"({text()} + {text()})[:9]"),
            (1, lambda: self.sliced("string", scope, depth)),
            (1, tag),
            (0.3, lambda: f"string_lower_ascii({text()})"),
            (0.3, lambda: f'string_replace_literal({text()}, "a", "A")'),
            (0.3, lambda: f"bytes::to_hex({self.expression('bytes', scope, depth)})[:8]"),
            (0.3, lambda: (source := self.some(scope.all("map", "[int]"))) and f"json::encode({source.name})[:30]"),
        )

    def make_bytes(self, scope, depth):
        if depth < 0:
            return '(b"a\\xff")[0:]'
        return self.pick(
            f"bytes::from_utf8({self.expression('string', scope, depth)})", self.sliced("bytes", scope, depth)
        )

    def items(self, kind, scope, depth):
        return f"[{', '.join(self.expression(kind, scope, depth) for _ in range(self.pick(0, 1, 2, 3)))}]"

    def make_ints(self, scope, depth):
        if depth < 0 or self.chance(0.4):
            return self.items("int", scope, depth)
        whole = self.expression("[int]", scope, depth)
        return self.weighted(
            (2, lambda: f"({whole} + {self.items('int', scope, depth)})"),
            (2, lambda: self.sliced("[int]", scope, depth)),
            (1, lambda: f"{self.helper('appended')}::<int>({whole}, {self.expression('int', scope, depth)})"),
        )

    def make_array(self, scope, depth):
        if depth < 0:
            return "[]"
        return self.items("map", scope, depth) if self.chance(0.6) else self.sliced("array", scope, depth)

    def make_map(self, scope, depth):
        if (rows := self.some(scope.all("array"))) and self.chance(0.6):
            return (
                f"{self.helper('row_at')}({rows.name}, {self.index(scope, rows) or self.expression('int', scope, 0)})"
            )
        kinds = self.random.sample([*FIELDS] if depth >= 0 else SCALARS, self.pick(0, 2, 3, 4))
        entries = [f"{self.key(kind)}: {self.expression(kind, scope, depth)}" for kind in kinds]
        if self.chance(0.1):
            entries.append(f"j: {self.expression('int?', scope, depth)}")
        return f"({{{', '.join(entries)}}})"

    def make_counts(self, scope, depth):
        keys = self.random.sample(WORDS[:5], self.pick(0, 1, 2, 3))
        return "({" + ", ".join(f'"{key}": {self.expression("int", scope, depth)}' for key in keys) + "})"

    def make_point(self, scope, depth):
        x, y, tag = (self.expression(kind, scope, depth) for kind in ("int", "int", "string"))
        return f"({{x: {x}, y: {y}, tag: {tag}}})"

    def make_optional(self, scope, depth):
        if (counts := self.some(scope.all("map<int>"))) and self.chance(0.4):
            return f"{counts.name}?.a"
        if (array := self.some(scope.all("[int]"))) and self.chance(0.5):
            return f"{array.name}?.[{self.expression('int', scope, 0)}]"
        return f"{self.helper('positive')}({self.expression('int', scope, depth)})"

    def enclosed(self, scope, parameters):
        """The scope of a body that stands in another."""
        reach = scope.variables if self.portable else scope.variables + scope.captured
        captured = [
            Variable(one.name, one.type, one.mutable and one not in scope.frozen, free=True)
            for one in reach
            if one.anonymous and self.chance(0.6)
        ]
        return Scope(parameters, captured, [*scope.functions], can_print=scope.can_print)

    def make_unary(self, scope, depth):
        if depth < 0 or self.chance(0.1):
            return self.helper("negate").removeprefix(self.prefix)
        if self.chance(0.05):
            return f"{self.helper('same_as')}::<int>".removeprefix(self.prefix)
        if self.chance(0.15):
            return f"{self.helper('counter')}({self.expression('int', scope, 0)})"
        parameter = Variable(self.name("k"), "int", mutable=True)
        inner = self.enclosed(scope, [parameter])
        # The parameter has a type only where the closure is checked, so no `let` may depend on it.
        first = self.choice("int", self.enclosed(scope, []), depth + 1) if self.chance(0.4) else None
        inner.in_expression = True
        rest = f"{parameter.name} + {self.expression('int', inner, 0)}"
        return f"(|{parameter.name}| {f'({first}) - ' if first else ''}{rest})"
