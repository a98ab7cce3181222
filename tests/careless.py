"""Scripts that the limits must stop, and real work that the defaults must let through."""

import os
from pathlib import Path

import rsshost
from rsshost.runtime.terminal import printable

PRELUDE = """
use bytes;
use json;
use storage;
use runtime;
use self::fields;
struct Row { role: string, ordinal: int }
fn spin(n: int) -> int { spin(n + 1) }
fn fork(n: int) -> int { if n == 0 => { 1 } else => { fork(n - 1) + fork(n - 1) } }
fn dive(n: int) -> int { if n == 0 => { 1 } else => { dive(n - 1) } }
fn count(items: array) -> int { if items.length < 0 => { count(items) } else => { items.length } }
fn wrapped(inner: fn() -> int) -> fn() -> int { || inner() }
fn bomb() -> array { let mut a: array = [1]; for i in 0..60 { a = [a, a]; } a }
fn long() -> string { let mut s = "x"; for i in 0..20 { s = s + s; } s }
fn fetch() -> map;
fn wide(count: int) -> string { let mut s = "🙂"; for i in 0..count { s = s + s; } s }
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

SAVE = """n += 1; assert(storage::execute({ op: "session.create", payload: {
    id: "s" + n, profile: "", platform: "", account_id: "", chat_id: "" + n, thread_id: "", user_id: "", generation: 0,
    system_prompt: s.copy(), model: "", provider: "", toolset_hash: "", metadata_json: "{}", title: "", end_reason: "",
    now_ms: 0 } }).ok == true);"""
PAGE = 'storage::execute({ op: "session.list", payload: {} })'
EMPTIED = 'for i in 0..5000 { m["k" + i] = 1; } for i in 1..5000 { m["k" + i] = null; }'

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
    "endless short slices": "s = wide(9); while going { n += 1; a[a.length] = (&s)[n % 7:250]; }",
    "endless short joins": 's = wide(6); while going { n += 1; a[a.length] = s.copy() + ("" + n) + s; }',
    "endless widening": 's = long(); while going { let mut t = s + "x"; t = t + "🙂"; a[a.length] = t; }',
    "endless short splits": """s = "ab,ab"; for i in 0..5 { s = s + s; }
        while going { a[a.length] = string_split_literal(s, ","); }""",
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
    "large results from the host": "while going { a[a.length] = fetch(); }",
    "pages from storage": f"s = wide(12); {SAVE} while going {{ a[a.length] = {PAGE}; }}",
    "large writes to storage": f"s = long()[:60000]; while going {{ {SAVE} }}",
    "strings that widen": 's = long(); while going { let mut t = s + "a"; t = t + "🙂"; a[a.length] = t; }',
    "plain text appended to wide strings": f"""while going {{
        let mut t = wide(0); for i in 0..100000 {{ t = t + "{"x" * 32}"; }} a[a.length] = t; }}""",
    "short wide strings": "s = wide(4); let mut b: [string] = []; while going { b[b.length] = s + s; } a = b;",
    "short wide slices": "s = wide(6); let mut b: [string] = []; while going { b[b.length] = (&s)[1:33]; } a = b;",
    "short arrays appended": f"""let more: array = {[0] * 32};
        while going {{ let mut b: array = []; for i in 0..100000 {{ b = b + more; }} a[a.length] = b; }}""",
    "short arrays joined": f"let half: array = {[0] * 16}; while going {{ a[a.length] = half + half; }}",
    "snapshots as keys": 's = wide(10); while going { s = s + "x"; m[s] = 1; }',
    "snapshots through a builtin": """s = wide(10);
        while going { s = s + "x"; a[a.length] = string_replace_literal(s, "", "y"); }""",
    "snapshots of a field": 'm.t = s; while going { m.t = text(m, "t", "") + "x"; a[a.length] = m; }',
    "a loop over an emptied map": f"{EMPTIED} while going {{ for (k, v) in &m {{ n += 1; }} }}",
    "keys of an emptied map": f"{EMPTIED} while going {{ a = m.keys; }}",
    "an emptied map compared": f"{EMPTIED} while m == m {{ }}",
    "an emptied map copied": f"{EMPTIED} while going {{ let mut other = m.copy(); other.a = 1; a = [other]; }}",
    "a long key sought": "m[long()] = 1; s = long(); while m.has(s) { }",
    "a long key read": "m[long()] = 1; s = long(); while going { n += whole(m, s, 0); }",
    "a long key written": "m[long()] = 1; s = long(); while going { m[s] = n; }",
    "a long key of bytes": "m[bytes::from_utf8(long())] = 1; let b = bytes::from_utf8(long()); while m.has(b) { }",
    "long keys compared": "m[long()] = 1; let mut other: map = {}; other[long()] = 1; while m == other { }",
    "a growing key sought": 's = wide(16); while !m.has(s) { s = s + "x"; }',
    "wide text compared": "s = wide(20); let t = wide(20); while s == t { }",
    "wide text printed": "s = wide(16); while going { println(s); }",
    "endless append of bytes": 'let mut b = b""; while going { b = b + b"x"; } n = b.length;',
    "endless prepending": "while going { a = [n] + a; }",
    "endless prepending to a string": 's = wide(0); while going { s = "x" + s; }',
    "a long string shortened": 's = long(); s = s + s; while going { s = (&s)[:s.length - 1]; s = s + "x"; }',
    "an endless queue": "a = [1, 2, 3]; while going { a = (&a)[1:] + [n]; }",
    "a queue that is always looked at whole": """a = [1]; for i in 0..16 { a = a + a; }
        while going { a = (&a)[1:]; a[a.length] = n; m.a = fork(1) + count(a); }""",
    "endless rebuilding": 'm.a = a; while going { m = { a: list(m, "a") + [n] }; }',
    "endless deep calls": "while going { n += dive(1000); }",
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
    granted = {"on_print": printable, "functions": {"fetch": _fetch}, "storage": rsshost.Storage()}
    return rsshost.load("main.rss", read=lambda path: _file(files, path), **granted, **options)


def _fetch():
    return {"body": os.urandom(50_000).hex()}


def _file(files, path):
    if path not in files:
        raise FileNotFoundError(path)
    return files[path]


def context(count):
    roles = ["user", "assistant", "tool"]
    content = [{"type": "text", "text": "hello"}]
    return {"messages": [{"ordinal": n, "role": roles[n % 3], "content": content} for n in range(count)]}
