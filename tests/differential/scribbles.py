"""Short programs written with no regard for types or ownership. Only the last statement may be invalid."""

from rsshost.checker.analyse import analyse
from tests.differential.programs import Case

PRELUDE = """use json; use math;
struct P { a: int, b: string? }
fn dynamic() -> map { {a: 1, b: "s", c: [1]} }
fn make() -> P { {a: 1, b: "s"} }
fn maybe(n: int) -> int? { if n > 0 => { n } else => { null } }
fn keep(s: string) -> string { let r = s; r }
fn first<T>(items: [T]) -> T { items[0] }
let d: map = dynamic();
"""
TYPES = ["int", "int", "string", "float", "number", "bool", "map", "array", "[int]", "map<int>", "P", "int?"]
TYPES += ["fn(int) -> int", "[string]"]
LITERALS = ["1", "2", "0", "3", '"s"', '"a"', "1.5", "true", "null", "[]", "[1]", "[1, 2]", '[1, "s"]', "({})"]
LITERALS += ["({a: 1})", '({a: 1, b: "s"})', "make()", "dynamic()", "maybe(1)", "(&d).a", "(&d)?.a"]
# E is an expression, V a variable, T a type, B some statements, N a new name and F a function.
EXPRESSIONS = [
    *["(E + E)", "(E - E)", "(E == E)", "(E < E)", "(E && E)", "(-E)", "[E, E]", "({a: E})", "({a: E, b: E})"],
    *["V.a", "V.b", "V[0]", "V[E]", "V.a.copy()", "(&V)[0]", "V.copy()", "(&V)", "V?.a", "V[0:1]", "(E).a", "(E)[0]"],
    *["V.length", "V.keys[:0]", "V.has(E)", "V.unwrap_or(E)", "(E).unwrap_or(E)", "(V != null)"],
    *["(if C => { E } else => { E })", "(if C => { B E } else => { E })", "(match (E) { 1 => E, _ => E })"],
    *["(match (V) { Some(z) => z, _ => E })", "(if C => { E } else if C => { E } else => { E })"],
    *["keep(E)", "maybe(E)", "first::<T>(E)", "json::encode(E)", "math::abs(E)", "V(E)", "F(E)", "F(E)"],
    *["(|x| x + E)", "(|x| x)", "(|| E)", "F", "len", "(|x| if C => { B E } else => { x })", "F(E, E)"],
    *["(if false => { B E } else => { E })", "first(E)", "println(E, 1)"],
]
CONDITIONS = ["(d.length > 0)", "(d.length > 5)", "(V != null)", '(type(V) == "int")', '(type(V) == "string")', "(E)"]
STATEMENTS = [
    *["let mut N = E;", "let mut N = E;", "let N = E;", "let mut N: T = E;", "let N = V;", "let V = E;"],
    *["V = E;", "V = E;", "V += E;", "V.a = E;", "V[0] = E;", "V[E] = E;", "(E);"],
    *["if C { B }", "if C { B } else { B }", "for N in 0..2 { B }", "for N in 0..2 { B if C { J; } B }"],
    *["for (k, e) in &V { B }", "fn G(x: T) -> T { B (E) }", "fn G(x: T) { B (E) }", "fn G(x) { (E) }"],
]


def scribble(random):
    variables, functions = ["d"], ["maybe"]

    def fill(template, depth):
        text, new, outer, known = "", [], None, len(variables)
        for letter in template:
            match letter:
                case "E" if depth <= 0 or random.random() < 0.5:
                    letter = random.choice(variables[-3:] if random.random() < 0.5 else LITERALS)
                case "E":
                    letter = fill(random.choice(EXPRESSIONS), depth - 1)
                case "B":
                    letter = " ".join(fill(random.choice(STATEMENTS), depth - 1) for _ in range(depth > 0))
                    del variables[known + bool(outer) + (random.random() < 0.1) :]
                case "C":
                    letter = fill(random.choice(CONDITIONS), 0)
                case "V" | "F" | "T" | "J":
                    options = {"V": variables[-3:], "F": functions[-2:], "T": TYPES, "J": ["break", "continue"]}
                    letter = random.choice(options[letter])
                case "N":
                    new.append(letter := f"v{random.randrange(10**6)}")
                case "G":
                    outer, letter = len(variables), f"f{random.randrange(10**6)}"
                    new.append(letter)
                    variables.append("x")
            text += letter
        if outer:
            del variables[outer:]
        (functions if outer else variables).extend(new)
        return text

    source = PRELUDE
    for templates in [STATEMENTS[:4], *[STATEMENTS] * random.choice([0, 1, 2, 4])]:
        known = len(variables), len(functions)
        while not _valid(longer := f"{source}{fill(random.choice(templates), random.choice([1, 1, 2]))}\n"):
            del variables[known[0] :], functions[known[1] :]
        source = longer
    return Case(
        {
            "main.rss": source
            + fill(random.choice(STATEMENTS) + random.choice(["", " [V, V];"]), random.choice([1, 1, 2]))
        },
        [],
    )


def _valid(source):
    return not analyse("main.rss", read=lambda _: source.encode(), lints=False).diagnostics
