"""Writes random programs that the checker should accept."""

from attrs import frozen

from tests.differential.contexts import FIELDS, context
from tests.differential.expressions import Expressions
from tests.differential.scopes import COLLECTIONS, SCALARS, UNARY, Function, Scope, Variable

HEADER = "use math; use json; use bytes;\nstruct Point { x: int, y: int, tag: string }\n"
VALUES = ["int"] * 6 + ["string", "bool", "[int]", "map"] * 2 + [*SCALARS, *COLLECTIONS]


@frozen
class Case:
    """`main.rss` has `pub fn run(ctx: map)`, and a top level that may have a value."""

    files: dict[str, str]
    contexts: list[dict]


def generate(random, portable=False):
    contexts = [context(random, faults) for faults in (0, 0.04, 0.2)]
    return Case(Programs(random, portable).files(), contexts)


class Programs(Expressions):
    def files(self):
        self.kinds = self.pick(VALUES, VALUES, ["int"], ["int", "[int]"], ["int", "map"], ["map", "array", "string"])
        modular = self.chance(0.3)
        top, main, shared = Scope(), [], []
        for _ in range(self.pick(0, 1, 2) if modular else 0):
            shared.append("pub " + self.function(top, Scope(can_print=False, functions=top.functions)))
        self.prefix = "lib::" if modular else ""
        for _ in range(self.pick(0, 1, 1, 2, 3)):
            main.append(self.function(top, Scope(functions=top.functions)))
        pure = [*top.functions]
        if self.chance(0.35):
            main.append(self.block(top, self.pick(2, 4, 6), 2))
            main.append(self.everything(top) + ";")
        # Under a call from the host, the Rust VM cannot call a function that captures.
        scope = self.enclosed(top, [Variable("ctx", "map", mutable=True, free=True)])
        if self.portable:
            scope.functions, scope.captured = pure, [one for one in scope.captured if one.type != UNARY]
            for variable in scope.captured:
                variable.mutable = False
        body = self.block(scope, self.pick(2, 4, 6, 9), self.pick(2, 2, 3))
        main.append(f"pub fn run(ctx: map) -> array {{\n{body}{self.everything(scope)}\n}}")
        helpers = [f"{'pub ' * modular}fn {name}{text}" for name, text in self.library.items()]
        if not modular:
            return {"main.rss": HEADER + "\n".join([*helpers, *main])}
        return {
            "main.rss": "use self::lib;\n" + HEADER + "\n".join(main),
            "lib.rss": HEADER + "\n".join([*helpers, *shared]),
        }

    def everything(self, scope):
        """An array of most variables. The rest are dead, which the optimiser should also meet."""
        names = [one.name for one in scope.variables if one.type != UNARY and self.chance(0.8)]
        return f"[{', '.join(names)}]"

    def function(self, scope, around):
        parameters = [
            Variable(self.name("p"), self.pick(*self.kinds, "map"), mutable=True, free=True)
            for _ in range(self.pick(0, 1, 2, 2, 3))
        ]
        name, result, inner = self.name("f"), self.pick(*self.kinds), self.enclosed(around, [*parameters])
        body = self.block(inner, self.pick(0, 0, 1, 2, 4), 2)
        value = self.choice(result, inner, 1) if self.chance(0.3) else f"({self.expression(result, inner, 2)})"
        if parameters and parameters[0].type == result == "int" and self.chance(0.5):
            first = parameters[0].name
            rest = "".join(f", {one.name}" for one in parameters[1:])
            body, again = f"let left: int = {first};\n{body}", f"{name}(left - 1{rest})"
            value = f"if left > 0 && left < 4 => {{ {again} + 1 }} else => {{ ({value}) }}"
        scope.functions.append(Function(name, [one.type for one in parameters], result))
        signature = ", ".join(f"{one.name}: {one.type}" for one in parameters)
        return f"fn {name}({signature}) -> {result} {{\n{body}{value}\n}}"

    def block(self, scope, size, depth):
        return "".join(self.statement(scope, depth) + "\n" for _ in range(size))

    def statement(self, scope, depth):
        nests = depth > 0 and self.room > 0
        loops = nests and scope.loops < 3
        return self.weighted(
            (7, lambda: self.let(scope, depth)),
            (2, lambda: self.take(scope)),
            (5, lambda: self.assign(scope, depth)),
            (5, lambda: self.put(scope, depth)),
            (3 * nests, lambda: self.branches(scope, depth)),
            (1 * nests, lambda: self.guard(scope, depth)),
            (2.5 * loops, lambda: self.range_loop(scope, depth)),
            (1 * loops, lambda: self.while_loop(scope, depth)),
            (0.7 * loops, lambda: self.counted_loop(scope, depth)),
            (1, lambda: self.nested_write(scope)),
            (0.3 * (not scope.in_expression), lambda: self.builtin_value(scope)),
            (1 * loops, lambda: self.map_loop(scope, depth)),
            (2 * scope.can_jump, lambda: f"if {self.condition(scope, 1)} {{ {self.pick('break', 'continue')}; }}"),
            (0.8 * scope.can_print, lambda: self.printing(scope)),
            (0.4 * (nests and not scope.in_expression), lambda: self.function(scope, scope)),
        )

    def value(self, kind, scope, depth, anonymous):
        may_choose = not anonymous or kind in ("int", "float", "bool")
        if kind in (*SCALARS, *COLLECTIONS) and depth > 0 and self.room > 0 and self.chance(0.2) and may_choose:
            return self.choice(kind, scope, depth - 1)
        if (alias := self.some([one for one in scope.all(kind) if one.anonymous])) and self.chance(0.2):
            return alias.name
        text = self.expression(kind, scope, min(depth + 1, 2))
        return self.anonymous(kind, text) if anonymous else text

    def declare(self, scope, variable, value, annotate=True):
        scope.variables.append(variable)
        return f"let {'mut ' * variable.mutable}{variable.name}{f': {variable.type}' * annotate} = {value};"

    def let(self, scope, depth):
        kind = self.pick(UNARY, UNARY, "int?", "bytes") if self.chance(0.12) else self.pick(*self.kinds)
        earlier = self.some([one for one in scope.variables if one.type == kind and one.mutable])
        if earlier and earlier.name[0] == "v" and earlier not in scope.frozen and self.chance(0.05):
            return f"let {earlier.name}: {kind} = {self.value(kind, scope, depth, earlier.anonymous)};"
        anonymous = kind not in ("string", *COLLECTIONS) or self.chance(0.5)
        variable = Variable(self.name("v"), kind, kind not in ("int?", UNARY) and self.chance(0.7), anonymous=anonymous)
        value = self.value(kind, scope, depth, anonymous)
        return self.declare(scope, variable, value, kind not in SCALARS or self.chance(0.8))

    def take(self, scope):
        """A `let` that trusts the context, and may take the member out."""
        if not (source := self.some(scope.all("map"))):
            return None
        kind = self.pick("int", "int", *FIELDS)
        key = self.key(kind)
        read = self.field(source, key)
        if kind == "int" and self.chance(0.15):
            return self.declare(scope, Variable(self.name("v"), "int?"), f"{source.name}?.{key}")
        if kind == "int" and self.chance(0.2):
            read = self.pick(f"{read} - 1", f"{read} * 3", f"-{read}")
        target = self.some(scope.writable(kind))
        if target and self.chance(0.75):
            return f'if {source.name}.has("{key}") {{ {target.name} = {read}; }}'
        if source.name == "ctx" and not scope.loops and self.chance(0.6):
            return self.declare(scope, Variable(self.name("v"), kind, self.chance(0.6)), read)
        return None

    def assign(self, scope, depth):
        if not (target := self.some(scope.writable(*VALUES))):
            return None
        if target.type in ("string", "[int]") and self.chance(0.4):
            more = self.make_string(scope, -1) if target.type == "string" else self.items("int", scope, 0)
            return f"{target.name} = {target.name} + {more};"
        if target.type in ("int", "float") and self.chance(0.4):
            return f"{target.name} += {self.expression(target.type, scope.inner(awaited=True), min(depth + 1, 2))};"
        return f"{target.name} = {self.value(target.type, scope, depth, target.anonymous)};"

    def put(self, scope, depth):
        if not (target := self.some(scope.writable(*COLLECTIONS))):
            return None
        name, scope, depth = target.name, scope.inner(awaited=True), min(depth, 1)
        if target.type in ("[int]", "array"):
            value = self.expression("int" if target.type == "[int]" else "map", scope, depth)
            index = self.index(scope, target) or self.pick(
                "0", f"{name}.length", f"{name}.length", f"{name}.length / 2"
            )
            return f"{name}[{index}] = {value};"
        if target.type == "Point":
            key, kind = self.pick(("x", "int"), ("y", "int"), ("tag", "string"))
            return f"{name}.{key} = {self.expression(kind, scope, depth)};"
        if target.type == "map<int>":
            return f"{name}[{self.expression('string', scope, depth)}] = {self.expression('int', scope, depth)};"
        kind = self.pick("int", "int", "string", *FIELDS)
        value = self.expression(kind, scope, depth) if self.chance(0.9) else self.pick("null", '"7"', "true")
        return f"{name}.{self.key(kind)} = {value};"

    def nested_write(self, scope):
        """Reads a collection out of a map, writes to it, and may put it back."""
        if not (outer := self.some(scope.writable("map"))):
            return None
        kind = self.pick("[int]", "map", "map<int>")
        key, inner = self.key(kind), Variable(self.name("v"), kind, mutable=True)
        within = scope.inner(frozen=(*scope.frozen, *scope.variables, *scope.captured))
        steps = [self.declare(within, inner, self.field(outer, key)), self.put(within, 0)]
        steps += [f"{outer.name}.{self.pick(key, key, 'other')} = {inner.name};", self.put(within, 0)][
            : self.pick(0, 1, 2)
        ]
        return f'if {outer.name}.has("{key}") {{ {" ".join(steps)} }}'

    def builtin_value(self, scope):
        if not (array := self.some(scope.all("[int]"))):
            return None
        name, item = self.name("b"), self.expression("int", scope.inner(awaited=True), 0)
        builtin, kind, rest = self.pick(
            ("len", "int", ""), ("array_push", "[int]", f", {item}"), ("set", "[int]", f", 0, {item}")
        )
        result = self.declare(scope, Variable(self.name("v"), kind, self.chance(0.5)), f"{name}({array.name}{rest})")
        return f"let {name} = {builtin}; {result}"

    def body(self, scope, depth, **changes):
        return f"{{\n{self.block(scope.inner(**changes), self.pick(1, 1, 2, 3), depth - 1)}}}"

    def branches(self, scope, depth):
        parts = [f"if {self.condition(scope, 1)} {self.body(scope, depth)}" for _ in range(self.pick(1, 1, 1, 2, 3))]
        return " else ".join(parts + [self.body(scope, depth)] * self.chance(0.4))

    def guard(self, scope, depth):
        """The statement forms of a defensive read."""
        inner = scope.inner()
        if (optional := self.some([one for one in scope.variables if one.type == "int?"])) and self.chance(0.7):
            inner.variables.remove(optional)
            first = self.declare(inner, Variable(self.name("v"), "int"), optional.name)
            return f"if {optional.name} != null {{\n{first}\n{self.block(inner, 2, depth - 1)}}}"
        if not (source := self.some(scope.all("map"))):
            return None
        kind = self.pick("int", "string", "bool", "map", "array")
        key = self.key(kind)
        test = f'if {source.name}.has("{key}") {{ if type({self.field(source, key)}) == "{kind}" {{'
        first = self.declare(inner, Variable(self.name("v"), kind, self.chance(0.5)), self.field(source, key))
        return f"{test}\n{first}\n{self.block(inner, self.pick(1, 2), depth - 1)}}} }}"

    def loop(self, scope, depth, variables, **changes):
        variables = [*scope.variables, *variables]
        return self.body(scope, depth, variables=variables, loops=scope.loops + 1, can_jump=True, **changes)

    def range_loop(self, scope, depth):
        counter, frozen = Variable(self.name("i"), "int"), scope.frozen
        if (array := self.some(scope.all("[int]", "array"))) and self.chance(0.6):
            # A write to the array is allowed only where the end is bounded as well.
            counter.indexes, end = array, f"math::min({array.name}.length, 5)"
            if (array in scope.variables and not array.anonymous) or not array.mutable:
                end, frozen = f"{array.name}.length", (*frozen, array)
            header = f"{self.pick(0, 0, 0, 1)}..{end}"
        elif self.chance(0.1):
            start = self.pick(2**63 - 4, -(2**63), 2**62 - 1)
            header = f"({start})..({start + 3})"
        elif self.chance(0.4):
            header = f"{self.pick(0, -1)}..({self.expression('int', scope.inner(can_jump=False), 0)} % 4)"
        else:
            header = f"{self.pick(0, 0, 1, -2)}{self.pick('..', '..=')}{self.pick(0, 1, 2, 3)}"
        body = self.loop(scope, depth, [counter], frozen=frozen)
        if not counter.indexes and "(" not in header and self.chance(0.15):
            return f"for mut {counter.name} in {header} {{\n{counter.name} += 1;{body[1:]}"
        if self.chance(0.3):
            scope.variables.append(Variable(counter.name, "int"))
        return f"for {counter.name} in {header} {body}"

    def while_loop(self, scope, depth):
        counter = Variable(self.name("w"), "int")
        start, test, step = self.pick((0, "< 3", "+ 1"), (4, "> 0", "- 2"), (1, "<= 8", "* 3"), (-1, "!= 2", "+ 1"))
        extra = f" && {self.condition(scope, 1)}" if self.chance(0.3) else ""
        name, body = counter.name, self.loop(scope, depth, [counter])
        scope.variables.append(counter)
        return f"let mut {name}: int = {start};\nwhile {name} {test}{extra} {{\n{name} = {name} {step};{body[1:]}"

    def counted_loop(self, scope, depth):
        """A `while` that steps at its end, so a `continue` in it would never stop."""
        counter = Variable(self.name("w"), "int", indexes=self.some(scope.all("[int]", "array")))
        name, end = counter.name, f"{counter.indexes.name}.length && {counter.name} < 6" if counter.indexes else "3"
        body = self.body(scope, depth, variables=[*scope.variables, counter], loops=scope.loops + 1, can_jump=False)
        scope.variables.append(Variable(name, "int"))
        return f"let mut {name}: int = 0;\nwhile {name} < {end} {body[:-1]}{name} += 1;\n}}"

    def map_loop(self, scope, depth):
        if not (source := self.some([one for one in scope.variables if one.type == "map<int>"])):
            return None
        key, value = Variable(self.name("k"), "string"), Variable(self.name("e"), "int")
        header = f"for ({key.name}: string, {value.name}: int) in &{source.name}"
        if not self.portable:
            return f"{header} {self.loop(scope, depth, [key, value], frozen=(*scope.frozen, source))}"
        # The order of the passes must not matter.
        target = self.some([one for one in scope.writable("int", "map<int>") if one is not source])
        if not target:
            return None
        write = f"{target.name} +=" if target.type == "int" else f"{target.name}[{key.name}] ="
        skip = f"if {value.name} < 2 {{ continue; }}\n" * self.chance(0.4)
        return f"{header} {{\n{skip}{write} {value.name} + {key.name}.length;\n}}"

    def printing(self, scope):
        scope = scope.inner(awaited=True)
        kinds = [*SCALARS, "[int]"] if self.portable else VALUES
        one, other = (self.expression(self.pick(*kinds), scope, 1) for _ in range(2))
        call = self.pick(f"print({one})", f"println({one})", f'println("{{}}:{{:>4}}", {one}, {other})')
        if scope.in_expression and self.portable:
            return f'let {self.name("unused")}: string = println("{{}}", {one});'
        return call + ";"
