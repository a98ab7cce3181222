"""Each trap beside its nearest harmless form."""

import pytest

import rsshost
from tests.checker.support import analysed, codes
from tests.syntax.support import ROOT, conformance_cases

TAKE = "let a: int = m.a;"
ABOVE = """use std::read;
struct Call { path: string?, name: string, inner: Call, cost: float }
fn other(m: map) -> int { 1 }
fn b_of(m: map) -> int { read::int(m, "b") }
fn again(m: map, key: string) -> int { if m.has(key) => { again(m, "a") } else => { 0 } }
"""


def inside(body):
    return f"{ABOVE}pub fn run(m: map, xs: [int], c: bool, x: float, s: string, call: Call) -> int {{ {body} 0 }}"


@pytest.mark.parametrize(
    ("code", "trap", "harmless"),
    [
        ("taken-member", f"{TAKE} other(m);", f"other(m); {TAKE}"),
        ("taken-member", f"{TAKE} m.a == 1;", f"{TAKE} m.b == 1;"),
        ("taken-member", f'{TAKE} m.has("a");', f'{TAKE} m.has("b");'),
        ("taken-member", f"{TAKE} m?.a;", f"{TAKE} m?.b; (&m).b; m.copy().b;"),
        ("taken-member", f"{TAKE} m.length;", "let a = xs[0]; xs.length;"),
        ("taken-member", f"{TAKE} m.b = 1; other(m);", f"{TAKE} m.a = 1; other(m);"),
        ("taken-member", f"{TAKE} let f = || m.length;", f"{TAKE} m = {{}}; other(m);"),
        ("taken-member", f"if c {{ {TAKE} }} other(m);", f"if c {{ {TAKE} }} else {{ other(m); }}"),
        ("taken-member", f"while c {{ {TAKE} }}", f"while c {{ {TAKE} break; }}"),
        ("taken-member", "m.a; other(m);", f"let n = if c => {{ {TAKE} a }} else => {{ 0 }}; other(m);"),
        (
            "taken-member",
            f'{TAKE} read::int(m, "a");',
            f'{TAKE} read::int(m, "b"); read::string_list(&m, "c"); b_of(m);',
        ),
        ("taken-member", "let b: int = m.b; b_of(m);", f"{TAKE} type(m); let f = || m.b; f();"),
        ("taken-member", f"{TAKE} read::int(m, s);", f'{TAKE} read::int(m.copy(), "b");'),
        ("taken-member", f'{TAKE} again(m, "b");', f'{TAKE} m["b"] == 1;'),
        ("certain-failure", "s + xs.length;", '"n" + xs.length; s + m.a; s + s; x + 1; xs + xs;'),
        ("certain-failure", '"a" + x + "b" + x;', '"a" + x + ("b" + x); "a" + "b" + x;'),
        ("certain-failure", '"is " + c;', "m.a + 1;"),
        ("certain-failure", 'call.name < "m";', "m.a < m.b; call.name.length < x;"),
        ("certain-failure", "m.a - s;", 'let mut t = {a: 1}; t[s] = "x"; t.a - 1;'),
        ("certain-failure", "if s { }", "if m.a { } if !c && m.b { }"),
        ("certain-failure", "c || xs;", "let o: bool? = m?.a; if o { }"),
        ("certain-failure", "xs.length / 0;", "x / 0; xs.length / 1;"),
        ("never-equal", "s == 1;", "m.a == 1; s == null; read::number(m, s) == 1;"),
        ("never-equal", "x != 0;", 'x != 0.0; if type(s) == "int" { s == 1; }'),
        ("never-equal", "match s { 1 => 1, _ => 0 };", 'match m.a { 1 => 1, "a" => 2, _ => 0 };'),
        ("never-equal", 'type(m.a) == "number";', 'type(m.a) == "callable";'),
        ("never-equal", 'match type(m.a) { "list" => 1, _ => 0 };', 'match type(m.a) { "array" => 1, _ => 0 };'),
        ("absent-field", "call.path != null;", "call?.path != null; call.name != null; m.path != null;"),
        ("absent-field", "null == call.inner.path.copy();", 'call.has("path") && call.path != null;'),
        ("absent-field", "match call.path { null => 0, _ => 1 };", 'match call.path { "a" => 0, _ => 1 };'),
        ("repeated-key", '{a: 1, b: 2, "a": 3};', '{1: 1, "1": 2, true: 3, 1.0: 4, [s]: 5, [s]: 6};'),
        ("repeated-arm", 'match s { "a" => 1, "a" => 2, _ => 0 };', 'match s { "a" => 1, "A" => 2, _ => 0 };'),
        (
            "repeated-arm",
            "match m.a { Some(number) => 1, 2 => 2, _ => 0 };",
            "match m.a { 2 => 2, Some(int) => 1, _ => 0 };",
        ),
        (
            "repeated-arm",
            "match m?.a { None => 1, null => 2, _ => 0 };",
            "match m?.a { Some(v) => 1, null => 2, _ => 0 };",
        ),
        ("overwritten-variable", "let n = 1; if c { let n = 2; } n;", "let n = 1; n; if c { let n = 2; n; }"),
        ("overwritten-variable", "let n = 1; while c { n; let n = 2; }", "let n = 1; let n = 2; n;"),
        ("overwritten-variable", "let i = 9; for i in 0..2 { } i;", "for i in 0..2 { } for i in 0..2 { i; } i;"),
        ("overwritten-variable", "for i in 0..2 { for i in 0..2 { } }", "for i in 0..2 { for j in 0..2 { } }"),
        ("overwritten-variable", "for i in 0..2 { let i = 5;}", "if c { let n = 1; } else { let n = 2; } n;"),
        ("overwritten-variable", "if c { let x = 0.5; } x;", "if c { let x = 0.5; } x = 1.5; x;"),
        (
            "bare-entry",
            "let why = 1; let d = {kind: 1, why}; d;",
            "let why = 1; let d = {kind: 1, why: why}; d; {1, 2};",
        ),
        ("null-in-map", "{a: null};", "struct S { a: int? } let t: S = {a: null}; m.a = null; [null];"),
        ("int-division", "call.cost / 3;", "call.cost / 3.0; x / 3; call.cost / x; call.cost / call.cost;"),
        ("int-division", "let y: float = m.a; xs.length / y;", "let y = read::float(m, s); xs.length / y;"),
        ("int-division", "(call.cost + 1) / 3;", "(call.cost + 1.0) / 3; call.cost * 1.0 / 3; xs[0] / 3;"),
        ("hidden-field", 'if m.has("keys") { m.keys; }', 'if m.has("a") { m.keys; }'),
        ("hidden-field", "let t: map = {length: 5}; t.length;", 'let t: map = {length: 5}; t["length"];'),
        ("hidden-field", "type(m.length);", "type(xs.length);"),
        ("vm-difference", "x * 4;", "x * 3; x * 4.0; xs.length * 4;"),
        ("vm-difference", "x >= 1;", "x > 1; x >= 1.0; xs.length <= 1.5;"),
        ("vm-difference", "type(xs[0]);", "type(m.a); type(xs); type(other(m));"),
        ("vm-difference", "[1, if c => { 1; 2 } else => { 3 }];", "let n = if c => { 1; 2 } else => { 3 };"),
    ],
)
def test_trap(code, trap, harmless):
    assert codes(inside(trap)) == [code]
    assert codes(inside(trap), lints=False) == []
    assert codes(inside(harmless)) == []


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ('match("(a", s)', 'match("(a)", s)'),
        ('split("a", s, "q")', 'split("a", s, s)'),
        ('replace("(?=a)", s, s)', "find(s, s)"),
    ],
)
def test_a_literal_pattern_is_tried(wrong, right):
    pytest.importorskip("rurex")
    assert codes("use re;" + inside(f"re::{wrong};")) == ["invalid-regex"]
    assert codes("use re;" + inside(f"re::{right};")) == []


LIBRARY = "\n--- lib.rss\npub fn f() -> int { 1 }\npub fn g() -> int { 2 }\n--- loud.rss\nprint(1);"


@pytest.mark.parametrize(
    ("source", "unused"),
    [
        ("let a = 1; let _b = 2; let mut c = 3; c = 4; let d = 5; let e = || d; e();", ["a", "c"]),
        ("pub fn run(m: map) -> int { for i in 0..2 { } for (k, v) in &m { } 1 }", []),
        ("let mut a = [1]; a[0] = 2; let mut b = [1]; b[b.length] = 2;", ["a"]),
        (
            "fn a() -> int { b() } fn b() -> int { a() } fn c() -> int { 1 } fn _d() -> int { 1 } let e = c; e();",
            ["a", "b"],
        ),
        ("pub fn a() -> int { fn b() -> int { 1 } fn c() -> int { 1 } c() }", ["b"]),
        ("use json; use math as m; use lib; use loud; use clock;  m::pi();", ["use json;", "use lib;", "use clock;"]),
        ("use lib; use std::read; f();", ["use std::read;"]),
        ("use lib::{f, g as h}; let f = 1; f + h();", ["f"]),
        ("use lib::{f}; use lib::*; lib::g();", ["use lib::{f};"]),
        ("use clock::*; use runtime::{sleep}; use storage; now(); sleep(0); storage::execute({});", []),
        ("use json; let a = 1; nope;", []),
    ],
)
def test_what_is_unused(source, unused):
    diagnostics = analysed(source + LIBRARY, functions=["clock::now"]).diagnostics
    assert [found.span.text for found in diagnostics if found.code.startswith("unused-")] == unused


def test_what_a_function_does_to_a_top_level_variable():
    top = 'fn make() -> map { {a: "x"} } let mut m = make();'
    assert codes(top + "fn f() -> string { let a: string = m.a; a }") == ["taken-member"]
    assert codes(top + "pub fn run() -> int { m.b = 1; 1 }") == ["vm-difference"]
    assert codes(top + "pub fn run() -> string { let a: string = m.a.copy(); a }") == []


def test_each_listed_difference_is_warned_of():
    cases = [case for case in conformance_cases() if case.get("note", "").startswith("worked out; the reference")]
    assert len(cases) >= 10
    assert [case["name"] for case in cases if "vm-difference" not in codes(case["source"])] == []


@pytest.mark.parametrize("path", sorted((ROOT / "rss/agent").glob("*.rss")), ids=lambda path: path.name)
def test_the_shipped_policies_are_clean(path):
    assert rsshost.check(path) == []
