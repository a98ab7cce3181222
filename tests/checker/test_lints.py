"""Each trap beside its nearest harmless form."""

import pytest

import rsshost
from tests.checker.support import codes
from tests.syntax.support import ROOT, conformance_cases

TAKE = "let a: int = m.a;"


def inside(body):
    return f"fn other(m: map) -> int {{ 1 }}\npub fn run(m: map, xs: [int], c: bool, x: float) -> int {{ {body} 0 }}"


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
        ("overwritten-variable", "let n = 1; if c { let n = 2; } n;", "let n = 1; n; if c { let n = 2; n; }"),
        ("overwritten-variable", "let n = 1; while c { n; let n = 2; }", "let n = 1; let n = 2; n;"),
        ("overwritten-variable", "let i = 9; for i in 0..2 { } i;", "for i in 0..2 { } for i in 0..2 { i; } i;"),
        ("overwritten-variable", "for i in 0..2 { for i in 0..2 { } }", "for i in 0..2 { for j in 0..2 { } }"),
        ("overwritten-variable", "for i in 0..2 { let i = 5;}", "if c { let n = 1; } else { let n = 2; } n;"),
        ("overwritten-variable", "if c { let x = 0.5; } x;", "if c { let x = 0.5; } x = 1.5; x;"),
        ("null-in-map", "{a: null};", "struct S { a: int? } let s: S = {a: null}; m.a = null; [null];"),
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
