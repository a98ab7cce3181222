"""Plants a witness in random programs, and asks the solver, with no search, whether what it does can happen.

python -m tests.solve.planted [COUNT [FIRST_SEED]]
"""

import re
import sys
import tempfile
from collections import Counter
from math import inf, nan
from pathlib import Path
from random import Random

from rsshost import CompileError
from rsshost.runtime.builtins.registry import NAMESPACES, members
from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.solve.budget import Budget
from rsshost.solve.subject import Subject
from rsshost.solve.symbolic import equality
from rsshost.solve.symbolic.concrete import lift
from rsshost.solve.symbolic.solver import LEVELS, Solver
from rsshost.solve.symbolic.terms import and_
from tests.solve.support import ends_as

BUILTINS = [each for namespace in NAMESPACES for each in members(namespace).values() if each.name != "runtime::sleep"]
TYPES = {int: "int", float: "float", str: "string", bool: "bool", bytes: "bytes", list: "array", dict: "map"}
HEADER = """use bytes; use json; use math; use re; use kv; use std::read; use std::arrays; use std::strings;
struct Item { n: int, tag: string }
struct Request { n: int, id: int, x: float, s: string, on: bool, ns: [int], items: [Item],
    seen: map<int>, maybe: int%s }
"""
HEADER += """fn tally(ns: [int], least: int) -> int {
    let mut count = 0;
    for at in 0..ns.length { if ns[at] >= least { count += 100 / (ns[at] - 7); } }
    count
}
fn halvings(n: int) -> int { if n < 2 => { 10 / n } else => { halvings(n / 2) + 1 } }
fn part(text: string, delimiter: string, at: int) -> string {
    let parts: [string] = string_split_literal(text, delimiter);
    parts[at]
}
"""
HEADER += "".join(f"fn host_{name}(key: int) -> {name};\n" for name in TYPES.values())
VALUES = {
    int: [0, 1, 2, 3, -1, 7, 100, 2**31, 2**53 + 1, 1700000032900798825, 2**63 - 1, -(2**63)],
    float: [0.0, -0.0, 0.5, -2.5, 3.0, 1e308, 5e-324],
    str: ["", "a", "a,b", "a,,b,a", "aaa", "Añ€", "61", "[1]", "(", "YQ=="],
    bool: [True, False],
    bytes: [b"", b"abcd", b"\xff"],
    list: [[], [1], [1, "a", None]],
    dict: [{}, {"a": 1}, {"b": 2, "a": 0, "": 5}],
}
ODD = {float: [nan, inf, -inf], list: [[b"a", nan]], dict: [{1: "one"}, {"a": inf}]}
READS = {
    int: [
        "c.n.copy()",
        "c.id.copy()",
        "c.ns.length",
        "c.items.length",
        'read::int_or(c, "maybe", -5)',
        "c.seen.length",
    ],
    float: ["c.x * 1.0"],
    str: ["c.s.copy()"],
    bool: ["c.on.copy()", 'read::given(c, "maybe")'],
    bytes: ['b"ab"'],
    list: ["c.ns.copy()"],
    dict: ["c.seen.copy()"],
}
# A word in braces is an expression of that type.
FORMS = {
    int: [
        *(f"({{int}} {symbol} {{int}})" for symbol in "+-*/%"),
        "({array}).length",
        "({string}).length",
        "({bytes}).length",
        "({map}).length",
        "c.ns[{int}].copy()",
        "tally(c.ns, {int})",
        "halvings({int})",
        "arrays::index_of::<int>(c.ns, {int})",
        "arrays::filter::<int>(c.ns, |n| n > 1).length",
        "read::int(v_map, {string})",
    ],
    float: [f"({{float}} {symbol} {{float}})" for symbol in "+-*/"],
    str: [
        "({string} + {string})",
        '("" + {int})',
        "c.items[{int}].tag.copy()",
        "part({string}, {string}, {int})",
        'part({string}, "aa", 1)',
        'part({string}, ",", 2)',
        "strings::trim({string})",
    ],
    bool: [
        "({int} < {int})",
        "({float} <= {float})",
        "({bool} && {bool})",
        "!{bool}",
        "({map}).has({int})",
        "({map}).has({string})",
        *(f"({{{name}}} == {{{name}}})" for name in TYPES.values()),
        '(kv::get("b") == "a")',
        're::match("^a(,b)?$|[0-9]{{2}}|^[^a-z]+.$", {string})',
        "arrays::contains::<int>(c.ns, {int})",
        '(string_lower_ascii({string}) == "yq==")',
        "arrays::any::<int>(c.ns, |n| n > 1)",
        "arrays::all::<int>(c.ns, |n| n != 7)",
    ],
    bytes: ["({bytes} + {bytes})"],
    list: ["[{int}, {string}]", "({map}).keys", "({array} + {array})"],
    dict: ["{{ a: {int} }}"],
}
STATEMENTS = [
    "v_array[{int}] = {int};",
    "v_array[v_array.length] = {int};",
    "v_map[{string}] = {int};",
    'let counted: int = kv::get("a"); v_int = counted;',
    "if {bool} {{ {block} }} else {{ {block} }}",
    "if c.id >= 0 && c.id < v_array.length {{ v_array[c.id] = 1; {block} }}",
    "for i in 0..c.ns.length {{ v_int += c.ns[i]; {block} }}",
    "for j in 0..c.items.length {{ if c.items[j].n > {int} {{ break; }} {block} }}",
    "for k in 0..c.ns.length {{ if c.ns[k].copy() > 1 {{ v_bool = true; }} }}",
    'for k in 0..c.ns.length {{ v_map.sum = read::int(v_map, "sum") + c.ns[k]; v_map.on = {bool}; }}',
    "for k in 0..c.ns.length {{ if c.ns[k].copy() > v_int {{ v_int = c.ns[k].copy(); }} }}",
    "for k in 0..c.ns.length {{ v_bool = c.ns[k].copy() == {int}; }}",
    "for j in 0..c.items.length {{ v_map[c.items[j].tag.copy()] = read::int(v_map, c.items[j].tag.copy()) + 1; }}",
    'for (key: string, _) in &seen {{ v_string = key; v_map.last = "x"; }}',
    "while v_array.length < 5 {{ v_array[v_array.length] = {int}; }}",
    "while v_int > 0 && v_int < 9 {{ v_int = v_int - 1; v_string = v_string + {string}; }}",
    *(f"v_{name} = {{{name}}};" for name in TYPES.values()),
]


class Writer:
    def __init__(self, random):
        self.random, self.depth = random, 0

    def __getitem__(self, name):
        """What `format_map` puts in braces."""
        self.depth += 1
        text = self.block() if name == "block" else self.expression(next(kind for kind in TYPES if TYPES[kind] == name))
        self.depth -= 1
        return text

    def block(self):
        forms = [each for each in STATEMENTS if self.depth < 2 or "block" not in each]
        return " ".join(each.format_map(self) for each in self.random.choices(forms, k=self.random.randint(1, 2)))

    def expression(self, kind):
        luck, choice = self.random.random(), self.random.choice
        if luck < 0.45 and self.depth < 3:
            calls = [each for each in BUILTINS if each.result == {kind} and each.by_name and each.pure]
            return self.call(choice(calls)) if calls and luck < 0.15 else choice(FORMS[kind]).format_map(self)
        literals = ["0", "1", "2"] * (kind is int) + ['"a"', '","'] * (kind is str)
        return choice([*READS[kind], *literals, f"v_{TYPES[kind]}.copy()", f"host_{TYPES[kind]}(0)"])

    def call(self, builtin):
        wanted = [*builtin.parameters.values()] or [{int}] * builtin.name.startswith("print")
        kinds = [
            self.random.choice([kind for kind in TYPES if kind in each]) for each in wanted[: builtin.required or 1]
        ]
        return f"{builtin.name if builtin.by_name else 'indirect'}({', '.join(self[TYPES[kind]] for kind in kinds)})"


def planted(seed):
    """A program, and an input for it. The seeds go through the builtins in turn."""
    writer, builtin = Writer(random := Random(seed)), BUILTINS[seed % len(BUILTINS)]
    has_bytes = random.random() < 0.15
    variables = "".join(f"let mut v_{name}: {name} = {READS[kind][0]};\n" for kind, name in TYPES.items())
    variables += "let seen = c.seen.copy();\n"
    variables += "v_bytes = c.data.copy();\n" * has_bytes + f"let indirect = {builtin.name};\n" * (not builtin.by_name)
    shown = ", ".join(
        [
            writer.call(builtin),
            *random.sample(
                ["v_int", "v_string", "v_bool", "v_array.length", 'read::int(v_map, "sum")', writer["bool"]], 3
            ),
        ]
    )
    body = f"{variables}{writer['block']}\n{writer['block']}\n[{shown}]"
    source = HEADER % (", data: bytes" * has_bytes) + f"pub fn run(c: Request) -> array {{\n{body}\n}}"

    def value(kind):
        return random.choice(VALUES[kind])

    def result(kind):
        return random.choice(VALUES[kind] + ODD.get(kind, []))

    context = {"n": value(int), "id": value(int), "x": value(float), "s": value(str), "on": value(bool)}
    context["ns"] = [value(int) for _ in range(random.randrange(5))]
    context["items"] = [{"n": value(int), "tag": value(str)} for _ in range(random.randrange(5))]
    context |= {"seen": value(dict)} | random.choice([{}, {"maybe": 4}]) | ({"data": value(bytes)} if has_bytes else {})
    functions = {f"host_{name}": [result(kind), result(kind)] for kind, name in TYPES.items()}
    # One call alone is held to the type of its `let`.
    functions["kv::get"] = [value(int)] if '"b"' not in body else [value(int), "a", value(int)]
    return source, {"context": context, "functions": functions}


def verdict(seed, folder):
    """`false` if the solver says that it cannot happen, and `refuted` if it finds how it does."""
    source, witness = planted(seed)
    (path := Path(folder, "main.rss")).write_text(source, "utf-8")
    try:
        subject = Subject(str(path), {})
    except CompileError:
        return "is refused by the checker"
    if isinstance(outcome := subject.real.outcome(witness), LimitError):
        return "passes a limit"
    lowered, solver = subject.lowered(), Solver(subject.context_shape, subject.hosts)

    def happens(scene):
        is_witness = equality.equal(scene.context, lift(witness["context"]), nan=True)
        return and_(is_witness, ends_as(scene.run(lowered), outcome))

    def confirm(given):
        """It is never content, so that the solver brings in every fact that it has."""
        other = subject.real.outcome(given)
        wanted = outcome.code if isinstance(outcome, ScriptError) else repr(outcome)
        found.append(getattr(other, "code", repr(other)) == wanted)
        return False

    found = []
    answer = solver.always(happens, confirm, Budget.of(0.6))
    if (
        answer.verdict == "unknown" and not any(found) and not re.search("while|halv|trim", source.split("pub fn")[1])
    ):  # Other loops are within the bounds.
        answer = solver.ask(LEVELS[1], happens, confirm, Budget.of(0.5))
    return "false" if answer.verdict == "proved" else "refuted" if any(found) else "unknown"


def main(verdict, count):
    count, first = map(int, [*sys.argv[1:], *(count, 0)[len(sys.argv) - 1 :]])
    verdicts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            verdicts[found := verdict(seed, folder)] += 1
            if found == "false":
                print(f"seed {seed}: a false claim", flush=True)
    print(dict(verdicts))
    sys.exit(verdicts["false"] > 0)


if __name__ == "__main__":
    main(verdict, 5000)
