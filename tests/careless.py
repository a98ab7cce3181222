"""Scripts that the limits must stop, and real work that the defaults must let through."""

from pathlib import Path

import rsshost

PRELUDE = """
use json;
use runtime;
use self::fields;
struct Row { role: string, ordinal: int }
fn spin(n: int) -> int { spin(n + 1) }
fn fork(n: int) -> int { if n == 0 => { 1 } else => { fork(n - 1) + fork(n - 1) } }
fn wrapped(inner: fn() -> int) -> fn() -> int { || inner() }
fn bomb() -> array { let mut a: array = [1]; for i in 0..60 { a = [a, a]; } a }
fn long() -> string { let mut s = "x"; for i in 0..20 { s = s + s; } s }
fn row(message: map) -> Row { { role: text(message, "role", ""), ordinal: whole(message, "ordinal", 0) } }
pub fn run(context: map) -> array {
    let messages = list(context, "messages");
    // With `true`, the compiler would see that nothing is ever returned, and drop the work.
    let going = context.has("messages");
    let mut n: int = 0;
    let mut a: array = [];
    let mut m: map = {};
    let mut s: string = "" + n;
"""

CARELESS = {
    "endless loop": "while true { }",
    "endless count": "while going { n += 1; }",
    "huge range": "for i in 0..9223372036854775807 { n += i; }",
    "huge range with a break": "for i in 0..9223372036854775807 { if i < 0 || n == -1 { break; } n += i; }",
    "endless recursion": "spin(0);",
    "exponential recursion": "n = fork(100);",
    "endless closure calls": "let mut f: fn(int) -> int = |x| x; while going { n = f(n); f = |x| x + 1; }",
    "string doubled": "while going { s = s + s; }",
    "wide string doubled": 's = s + "🙂"; while going { s = s + s; }',
    "array doubled": "a = [1]; while going { a = a + a; }",
    "bomb compared": "if bomb() == bomb() { n = 1; }",
    "bomb printed": "print(bomb());",
    "bomb encoded": "m.bomb = bomb(); s = json::encode(m);",
    "bomb returned": "a = bomb();",
    "bomb sent to the host": "m = provider::call({ bomb: bomb() });",
    "format width": 'println("{:1000000000}", 1);',
    "long sleep": "runtime::sleep(9000000000000);",
    "many sleeps": "while going { runtime::sleep(100); }",
    "endless append of ints": "while going { n += 1; a[a.length] = n; }",
    "endless append of maps": "while going { n += 1; a[a.length] = { a: n, b: n + 1, c: n + 2, d: n + 3, e: n + 4 }; }",
    "endless append of strings": 'while going { n += 1; a[a.length] = "a line of some length, no. " + n; }',
    "endless append to a string": 'while going { s = s + "twenty-odd characters more"; }',
    "endless string snapshots": 'while going { s = s + "x"; a[a.length] = s; }',
    "endless array snapshots": "let mut b: array = []; while going { b[b.length] = 1; a[a.length] = b; }",
    "endless string keys": 'while going { n += 1; m["k" + n] = n; }',
    "endless int keys": "while going { n += 1; m[n] = n; }",
    "endless nesting": "while going { n += 1; a = [a, n]; }",
    "endless closure chain": "let mut f: fn() -> int = || 0; while going { f = wrapped(f); } n = f();",
    "endless reads": 'while going { n += whole(item(messages, n % 7), "ordinal", 0); }',
    "endless mistyped reads": 'while going { n += whole(item(messages, n % 7), "role", 1); }',
    "endless untyped arithmetic": "while going { m = item(messages, n % 7); n = m.ordinal + m.ordinal.copy() * n; }",
    "endless floats": "let mut x = 1.5; while x > 0.0 { x = x * 1.0001 / 1.0001 + 0.5 - 0.5; }",
    "endless long comparisons": "s = long(); let t = long(); while s == t { }",
    "endless comparisons of contexts": "while context == context { }",
    "counted long comparisons": "a = [long(), long()]; for i in 0..9999 { if &a[i % 2] == &a[1] { n += 1; } }",
    "counted lookups of float keys": "m[0.5] = 1; for i in 0..9000000 { if m.has(0.5 * (i % 2)) { n += 1; } }",
    "endless keys": "while going { a = context.keys; }",
    "endless slices": "s = long(); while going { let t = (&s)[n:]; n = t.length % 2; }",
    "endless printing": 'while going { println("a line"); }',
    "endless host calls": "while going { m = provider::call({}); }",
}

REAL_WORK = {
    "quadratic scan": """
        for i in 0..messages.length {
            for j in 0..messages.length {
                let first = item(messages, i);
                let second = item(messages, j);
                if text(first, "role", "") == text(second, "role", "") && whole(second, "ordinal", 0) > i { n += 1; }
            }
        }""",
    "quadratic scan with structs": """
        for i in 0..messages.length {
            for j in i..messages.length { if row(item(messages, j)).role == "tool" { n += 1; } }
        }""",
    "linear scan": """
        for i in 0..messages.length {
            let message = item(messages, i);
            let role = text(message, "role", "");
            a[a.length] = { row: row(message), content: list(message, "content"), label: "message " + i };
            m[role] = whole(m, role, 0) + 1;
            s = s + role;
        }""",
}

FIELDS = Path(__file__).parents[1] / "fixtures/bench/fields.rss"


def load(statements, **options):
    ending = "[n, a, m, s]"
    source = f'{PRELUDE} if !context.has("idle") {{ {statements} }} {ending} }}'
    files = {"main.rss": source.encode(), "fields.rss": FIELDS.read_bytes()}
    return rsshost.load("main.rss", read=lambda path: _file(files, path), on_print=len, **options)


def _file(files, path):
    if path not in files:
        raise FileNotFoundError(path)
    return files[path]


def context(count):
    roles = ["user", "assistant", "tool"]
    content = [{"type": "text", "text": "hello"}]
    return {"messages": [{"ordinal": n, "role": roles[n % 3], "content": content} for n in range(count)]}
