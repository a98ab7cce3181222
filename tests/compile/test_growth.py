"""Building a value takes steps in proportion to its size. A copy on every pass would soon pass the limit."""

import pytest

import rsshost

HELPERS = """
fn push(items: array, item: int) -> array { items[items.length] = item; items }
fn insert(table: map, key: string) -> map { table[key] = 1; table }
fn extend(text: string, more: string) -> string { text + more }
fn size(items: array) -> int { if items.length < 0 => { size(items) } else => { items.length } }
let mut shared: [int] = [];
fn note(item: int) -> int { shared[shared.length] = item; shared.length }
"""
STEPS = [
    "a[a.length] = i;",
    "a[i] = i;",
    "a = a + [i];",
    "a = push(a, i);",
    "a = push(a.copy(), size(a));",
    "a[size(a)] = i;",
    'm["k" + i] = i;',
    'm = insert(m, "k" + i);',
    's = s + "x";',
    's = s + "" + ("" + i % 10);',
    's = extend(s, "x");',
    's = if s.length > 5 => { s + "x" } else => { s + "y" };',
    "noted = note(i);",
]


@pytest.mark.parametrize("step", STEPS)
def test_building_is_linear(step, load_source):
    source = f"""{HELPERS} pub fn run(n: int) -> int {{
        let mut s = ""; let mut a: array = []; let mut m: map = {{}}; let mut noted = 0;
        for i in 0..n {{ {step} }}
        s.length + a.length + m.length + noted
    }}"""
    assert load_source(source, limits=rsshost.Limits(steps=400 * 20_000, size=10**9)).run(20_000) == 20_000
