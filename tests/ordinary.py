"""Loops as a newcomer would write them. Each handles every item once, and gives the count of items."""

import rsshost

PRELUDE = """
use bytes;
struct State { count: int, items: [string], log: string }
struct Outer { inner: State, turns: int }
fn start() -> State { { count: 0, items: [], log: "" } }
fn rebuilt(s: State, x: string) -> State { { count: s.count + 1, items: s.items + [x], log: s.log } }
fn backwards(s: State, x: string) -> State {
    { log: s.log.copy() + x, items: s.items.copy() + [x], count: s.count + 1 }
}
fn either(s: State, x: string) -> State {
    if s.count % 2 == 0 => { { count: s.count + 1, items: s.items.copy() + [x], log: s.log.copy() } }
    else => { { count: s.count + 1, items: s.items.copy(), log: s.log.copy() + "." } }
}
fn wrapped(o: Outer, x: string) -> Outer { { inner: rebuilt(o.inner, x), turns: o.turns + 1 } }
fn pushed(items: [string], x: string) -> [string] { items + [x] }
fn popped(items: [string]) -> [string] { items.copy()[0:items.length - 1] }
fn fits(text: string) -> bool { text.length / 4 < 5000000 }
fn with(m: map, key: string, rows: array) -> map { m[key] = rows; m }
fn rows_of(m: map, key: string) -> array { let mut rows: array = []; if m.has(key) { rows = m[key].copy(); } rows }
fn size(m: map, n: int) -> int { if n > 0 => { size(m, n - 1) } else => { m.length } }
let mut journal: map = { rows: [] };
fn note(x: string) -> int {
    let mut rows: array = journal.rows; rows[rows.length] = x; journal.rows = rows; rows.length
}
"""


def each(before, step, after):
    return f"{before} for i in 0..xs.length {{ let x: string = xs[i].copy(); {step} }} {after}"


STATE, ARRAY, TEXT = "let mut s: State = start();", "let mut a: [string] = [];", 'let mut s = ""; let mut n = 0;'
ALL = "let mut a: [string] = xs.copy(); let mut n = 0;"
BYTES = 'let mut b = bytes::from_utf8("");'
GROUPS = 'let mut m: map = {}; let key = "k" + xs.length;'
GROUPED = "rows_of(m, key).length"
ORDINARY = {
    "a struct rebuilt by a helper": each(STATE, "s = rebuilt(s, x);", "s.items.length"),
    "a struct rebuilt from its last field": each(STATE, "s = backwards(s, x);", "s.items.length"),
    "a struct rebuilt in two ways": each(STATE, "s = either(s, x);", "s.items.length + s.log.length"),
    "a struct rebuilt by way of a variable": each(STATE, "let next = rebuilt(s, x); s = next;", "s.items.length"),
    "a struct in a struct": each(
        "let mut o: Outer = { inner: start(), turns: 0 };", "o = wrapped(o, x);", "o.inner.items.length"
    ),
    "a field joined": each(STATE, "s.items = s.items.copy() + [x]; s.log = s.log.copy() + x;", "s.items.length"),
    "a field measured, then joined": each(
        STATE, "if (&s).items.length >= 0 { s.items = pushed(s.items.copy(), x); }", "s.items.length"
    ),
    "a map two levels down": each(
        "let mut m: map = { inner: { seen: {} } };",
        """let mut inner: map = m.inner.copy(); let mut seen: map = inner.seen.copy();
        seen[x] = i; inner.last = i; inner.seen = seen; m.inner = inner;""",
        "let last: map = m.inner; let all: map = last.seen; all.length",
    ),
    "groups": each(GROUPS, "m[key] = rows_of(m, key) + [x];", GROUPED),
    "groups through helpers": each(
        GROUPS, "let mut rows = rows_of(m, key); rows[rows.length] = x; m = with(m, key, rows);", GROUPED
    ),
    "groups that another function looks at": each(
        GROUPS, "if size(m, 1) < 5 { m[key] = rows_of(m, key) + [x]; }", GROUPED
    ),
    "a field of a shared variable": each("let mut n = 0;", "n = note(x);", "n"),
    "bytes appended": each(BYTES, "b = b + bytes::from_utf8(x);", "if b.length > 0 => { xs.length } else => { 0 }"),
    "bytes appended and read": each(
        f"{BYTES} let mut n = 0;", 'b = b + bytes::from_utf8(x) + b"!"; if (&b)[b.length - 1] == 33 { n += 1; }', "n"
    ),
    "text appended if it fits": each(TEXT, "let next = s + x; if next.length < 9000000 { s = next; n += 1; }", "n"),
    "lines appended while they fit": each(
        TEXT,
        'let next = s + "\\n" + x; if !fits(next.copy()) { break; } s = next; n += 1;',
        'if s == "" => {0} else => {n}',
    ),
    "words appended if they fit": each(
        TEXT,
        'let next = if s == "" => { x } else => { s + " " + x }; if next.length < 9000000 { s = next; n += 1; }',
        "n",
    ),
    "a field appended if it fits": each(
        STATE, 'let next = s.log.copy() + "."; if next.length < 9000000 { s.log = next; }', "s.log.length"
    ),
    "text that starts in the context": each(
        "let mut s: string = xs[0].copy();", 's = s + "."; ', "s.length - xs[0].copy().length"
    ),
    "groups under a key that is spelled twice": each(
        "let mut m: map<[string]> = { k0: [], k1: [] };",
        'm["k" + i % 2] = m["k" + i % 2].copy() + [x];',
        "m.k0.length + m.k1.length",
    ),
    "text that soon stops fitting": each(
        TEXT, "let next = s + x; if next.length < 300000 { s = next; } n += 1;", 'if s == "" => {0} else => {n}'
    ),
    "text cut into chunks": each(
        f"{TEXT} {ARRAY}",
        "let next = s + x; if next.length > 400000 { a[a.length] = s; s = x; } else { s = next; } n += 1;",
        "n + a.length - a.copy().length",
    ),
    "wide text appended": each(TEXT, 's = s + "é🙂"; n = s.length / 2;', 'if s == "" => {0} else => {n}'),
    "an array appended if it fits": each(
        ARRAY, "let next = a + [x]; a = if next.length < 900000 => { next } else => { a };", "a.length"
    ),
    "an array prepended": each(ARRAY, "a = [x] + a;", "a.length"),
    "a stack popped": f"{ALL} while a.length > 0 {{ n += 1; a = a.copy()[0:a.length - 1]; }} n",
    "a stack popped by a helper": f"""{ALL} while a.length > 0 {{
        let top: string = a[a.length - 1].copy(); a = popped(a); if top != "" {{ n += 1; }} }} n""",
    "a stack pushed and popped": each(ARRAY, "a[a.length] = x; a = a + [x]; a = (&a)[:a.length - 1];", "a.length"),
    "a stack in a struct": """let mut s: State = { count: 0, items: xs, log: "" };
        while (&s).items.length > 0 { s = { count: s.count + 1, items: popped(s.items.copy()), log: "" }; } s.count""",
    "a queue": f"""{ALL} while a.length > 0 {{
        let first: string = a[0].copy(); a = a.copy()[1:]; if first != "" {{ n += 1; }} }} n""",
    "a queue that is fed": each(
        ALL, "let first: string = a[0].copy(); a = a.copy()[1:a.length] + [first];", "a.length"
    ),
    "a window of the latest": each(
        ARRAY, "a[a.length] = x; if a.length > 50000 { a = a.copy()[1:]; }", "xs.length + a.length - a.copy().length"
    ),
    "text eaten from the front": each(TEXT, 's = s + "x";', "")
    + 'while s.length > 0 { if s[0].copy() == "x" { n += 1; } s = s.copy()[1:]; } n',
    "words eaten from the front": each(TEXT, 's = s + x + ";";', "")
    + """while s != "" {
        let mut at = 0; while (&s)[at] != ";" { at += 1; }
        if (&s)[:7] == "message" { n += 1; } s = (&s)[at + 1:]; } n""",
    "a search by breadth": """let mut queue: [int] = [0]; let mut n = 0;
        while queue.length > 0 {
            let node: int = queue[0].copy(); queue = queue.copy()[1:]; n += 1;
            for child in 2 * node + 1..2 * node + 3 { if child < xs.length { queue[queue.length] = child; } } } n""",
    "a map emptied": each("let mut m: map = {}; let mut n = 0;", "m[x] = i;", "")
    + each("", "if m.has(x) { m[x] = null; n += 1; }", "n + m.length"),
}


def source(name):
    return f"{PRELUDE} pub fn run(xs: [string]) -> int {{ {ORDINARY[name]} }}"


def load(name, **options):
    return rsshost.load("main.rss", read={"main.rss": source(name).encode()}.__getitem__, **options)


def items(count):
    return [f"message {n}" for n in range(count)]
