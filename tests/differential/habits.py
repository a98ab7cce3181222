"""Programs with a newcomer's habits, on contexts that often betray their declared types.

They aim at what the passes do for direct reads, `?.`, untyped arithmetic, prefixes, known closures and results.
"""

import re

from tests.differential.contexts import EDGES, JUNK
from tests.differential.programs import Case

HELPERS = """
use bytes;
use math;
struct Part { n: int, x: float, v: number, s: string, ok: bool }
struct Row { n: int, x: float, v: number, s: string, ok: bool, part: Part }
struct Context { rows: [Row], one: Row, words: [string], xs: [int], counts: map<int>, long: string }
let table: map<string> = { 1: "one", 2: "two" };
let triple: fn(int) -> int = |n| n * 3;
fn unchecked(context: map) -> Context { let boxed: array = [context]; boxed[0] }
fn starts(text: string, prefix: string) -> bool { text[0:prefix.length] == prefix }
fn scaled(k: int) -> fn(int) -> int { |n| n * k - 1 }
fn again(f: fn(int) -> int, n: int, times: int) -> int { if times > 0 => { again(f, f(n), times - 1) } else => { n } }
fn turns(f: fn(int) -> int, g: fn(int) -> int, n: int, times: int) -> int {
    if times > 0 => { turns(g, f, f(n), times - 1) } else => { n }
}
fn nested(f: fn(int) -> int, times: int) -> int { if times > 0 => { nested(|n| f(n) + 1, times - 1) } else => { f(0) } }
fn total<T>(items: [T], of: fn(T) -> number) -> number {
    let mut sum: number = 0; for k in 0..items.length { sum = sum + of(items[k]); } sum
}
fn picked<T>(items: [T], test: fn(T) -> bool) -> [T] {
    let mut kept: [T] = []; for k in 0..items.length { if test(items[k]) { kept[kept.length] = items[k]; } } kept
}
"""
# A capital letter on its own stands for one of its choices.
CHOICES = {
    "R": ["row", "row", "one"],
    "D": ["(&R)", "(&R)", "(&R).part"],
    "O": ["+", "-", "*", "+", "*", "/", "%"],
    "C": ["<", "<=", ">", ">=", "==", "!="],
    "F": ["triple", "scaled(i)", "|k| k O 3", "|k| k - i", "|k| k + (&one).n"],
    "I": [
        *("i", "n", "2", "D.n", "D.n", "(I O I)", "(I * I + I)", "S.length", "R?.part?.n.unwrap_or(7)", "math::abs(I)"),
        *("math::min(I, I)", "again(F, I, 2)", "turns(F, F, I, 3)", "nested(F, 2)", "counts?.[S].unwrap_or(0)"),
        *("picked::<Row>(rows, |r| r.v C N).length", "picked::<string>(words, |w| w == S).length", "3037000500"),
    ],
    "N": [
        *("I", "x", "0.5", "D.x", "D.v", "D.v", "(N O N)", "math::max(N, N)", "math::floor(N)", "math::sqrt(N)"),
        *("total::<Row>(rows, |r| r.v O r.n)", "total::<int>(xs, |k| k O N)", "9007199254740992.0"),
    ],
    "S": [
        *("s.copy()", '"a"', '"ab"', '""', "D.s", "D.s", "long.copy()", "(S + S)", '("" + N)', '("é" + D.s)'),
        *('R?.part?.s.unwrap_or("-")', 'table?.[I].unwrap_or("?")', "string_lower_ascii(S)", "((S)[0:2])", "((S)[i:])"),
        *("string_replace_literal(S, S, S)", 'bytes::to_utf8(b"a" + b"\\xc3\\xa9")'),
    ],
    "B": [
        *("D.ok", "!D.ok", "N C N", "I C I", "S == S", "(B && B)", "(B || B)", "starts(S, S)", '(S)[0:2] == "ab"'),
        *("string_contains(S, S)", "R?.part?.ok.unwrap_or(false)", "R?.part == null", "(&R).has(S)", "words == A"),
    ],
    "A": ["words.copy()", "string_split_literal(S, S)", "[S, S]"],
    "V": ["I", "N", "S", "B", "D.s", "D.n", "R?.s", "{ a: D.s, b: N }", "[S]"],
    "T": [
        *("n = I;", "n += I;", "x = x + N;", "s = s + S;", "s = S + s;", "print(V);", "out[out.length] = V;"),
        *("seen[S] = V;", "seen[D.s] = D.x;", "if B { T }", "if B { T } else { T T }", "if B { break; }"),
        *("if B { continue; }", "words[i] = S;", "one.n = I;", "row.s = S;", "one = row.copy();", "counts[S] = I;"),
        *("for j in 0..xs.length { let k: int = xs[j].copy(); n += k O j; T }", "for j in i..xs.length { T }"),
        *("for j in 0..words.length { if B { words[j] = words[j].copy() + S; } T }", "for j in 0..2 { T T }"),
        *("for j in 0..rows.length { row = rows[j].copy(); T }", "for (key: string, count: int) in &sums { T }"),
    ],
}


def _spelled(random, text, depth):
    def choose(letter):
        options = CHOICES[letter[0]]
        if depth <= 0:
            options = sorted(options, key=lambda option: len(re.findall(r"\b[INSBAVTF]\b", option)))[:3]
        return _spelled(random, re.sub(r"\bj\b", f"j{9 + depth}", random.choice(options)), depth - 1)

    return re.sub(r"\b[A-Z]\b", choose, text)


def _context(random, faults):
    def field(*usual):
        return random.choice([*JUNK, {0: 1, 1: 2}, {0: {"n": 1}, 2: 1}] if random.random() < faults else usual)

    def record(**fields):
        return field({name: value for name, value in fields.items() if random.random() >= faults})

    def row(**more):
        n, x, v = field(1, 2, 3, -5, 2**30, random.choice(EDGES)), field(0.25, -1.5, 2), field(1, 2.5, 2**53 + 1, -0.0)
        return record(n=n, x=x, v=v, s=field("", "a", "ab", "abc", "ac", "Aé"), ok=field(True, False), **more)

    return {
        "rows": field([row(part=row()) for _ in range(random.randint(1, 3))]),
        "one": row(part=row()),
        "words": field([field("a", "ab", "b") for _ in range(3)]),
        "xs": field([field(1, 2, 2**62) for _ in range(random.randint(0, 3))]),
        "counts": record(a=field(1), ab=field(2)),
        "long": random.choice(["ab", "Aé"]) * random.choice([16, 64, 127, 128, 129]),
    }


def habits(random):
    steps = _spelled(random, " ".join("T" * random.randint(1, 4)), 4)
    returned = random.choice(["[n, x, s]", "[out, seen]", "[out, words, one, counts]", "[{ s: s, seen: seen }, n]"])
    source = f"""{HELPERS}
        // The host checks only the type of `run`, and the optimiser must also meet values that contradict theirs.
        pub fn run(context: map) -> array {{ let c: Context = unchecked(context); work(c) }}
        fn work(c: Context) -> array {{
            let rows: [Row] = c.rows; let xs: [int] = c.xs; let long: string = c.long;
            let mut one: Row = c.one; let mut words: [string] = c.words; let mut counts: map<int> = c.counts;
            let sums: map<int> = counts.copy();
            let mut n = 1; let mut x = 0.5; let mut s = "a"; let mut out: array = []; let mut seen: map = {{}};
            for i in 0..rows.length {{ let mut row: Row = rows[i].copy(); {steps} }}
            {returned}
        }}"""
    return Case({"main.rss": source}, [_context(random, faults) for faults in (0, 0, 0.03, 0.1, 0.1, 0.3)])
