"""Building a value takes steps in proportion to its size. A copy on every pass would soon pass the limit."""

import pytest

import rsshost
from tests import ordinary

HELPERS = """
fn push(items: array, item: int) -> array { items[items.length] = item; items }
fn insert(table: map, key: string) -> map { table[key] = 1; table }
fn extend(text: string, more: string) -> string { text + more }
fn size(items: array) -> int { if items.length < 0 => { size(items) } else => { items.length } }
let mut shared: [int] = [];
fn note(item: int) -> int { shared[shared.length] = item; shared.length }
let mut log = "";
fn jot(more: string) -> int { log = log + more; log.length }
fn advance(state: map) -> map { let mut rows: array = state.rows; rows[rows.length] = 1; { rows: rows } }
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
    'noted = jot("x");',
    "let mut rows: array = state.rows; rows[rows.length] = i; noted = rows.length; state.rows = rows;",
    'let mut text: string = state.text; text = text + "x"; noted = text.length; state.text = text;',
    'let key = "rows"; let mut rows: array = state[key].copy(); rows[i] = i; state[key] = rows; noted += 1;',
    "let mut row: array = grid[0].copy(); if i >= 0 { row[i] = i; } grid[0] = row; noted += 1;",
    "state = advance(state); noted += 1;",
]


@pytest.mark.parametrize("step", STEPS)
def test_building_is_linear(step, load_source):
    source = f"""{HELPERS} pub fn run(n: int) -> int {{
        let mut s = ""; let mut a: array = []; let mut m: map = {{}}; let mut noted = 0;
        let mut state: map = {{ rows: [], text: "" }}; let mut grid: array = [[]];
        for i in 0..n {{ {step} }}
        if (state == {{}} || grid == []) => {{ 0 }} else => {{ s.length + a.length + m.length + noted }}
    }}"""
    assert load_source(source, limits=rsshost.Limits(steps=1000 * 20_000, size=10**9)).run(20_000) == 20_000


OBSERVERS = [
    "seen[i] = state;",
    "seen[i] = state.rows.copy();",
    "seen[i] = { inner: [state.copy()] };",
    "let before = state.copy(); seen[i] = before.rows;",
    "let before: array = state.rows.copy(); seen[i] = || before.copy();",
    "if i == 1 { seen[0] = state; }",
    "",
]


@pytest.mark.parametrize("read", ["state.rows", "state.rows.copy()"])
@pytest.mark.parametrize("between", ["", "if i == 2 { continue; }", "if state.has(key) { print(state[key]); }"])
@pytest.mark.parametrize("observer", OBSERVERS)
def test_a_nested_update_in_place_shows_to_no_other_holder(observer, between, read, load_source):
    source = f"""fn update(state: map, n: int) -> array {{
        let mut seen: array = []; let key = "rows";
        for i in 0..n {{
            if state.has(key) {{
                {observer}
                let mut rows: array = {read};
                rows[rows.length] = i;
                {between}
                state.rows = rows;
            }}
        }}
        let mut shown: array = [];
        for j in 0..seen.length {{
            let call: fn() -> array = seen[j].copy();
            if type(call) == "callable" {{ shown[j] = call(); }} else {{ shown[j] = call; }}
        }}
        [shown, state]
    }}
    pub fn run(context: map) -> array {{ update(context, 5) }}"""
    outcomes = []
    for passes in (None, ()):
        context, printed = {"rows": [9] * 20}, []
        outcomes.append((load_source(source, passes=passes, on_print=printed.append).run(context), printed))
        assert context == {"rows": [9] * 20}
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("name", ordinary.ORDINARY)
def test_an_ordinary_loop_is_linear(name):
    """With this many steps for each item, 100,000 items pass the default limit."""
    limits = rsshost.Limits(steps=2000 * 4000, size=10**9)
    assert ordinary.load(name, limits=limits).run(ordinary.items(4000)) == 4000
