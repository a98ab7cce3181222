"""An int in a place declared `float`. Where the Rust VM would not fail, the answer stays the VM's."""

import pytest

import rsshost
from tests.values import exact

HEAD = """use math;
struct Row { price: float, tax: float? }
fn half(x: float) -> float { x / 2.0 }
fn same<T>(value: T) -> T { value }
fn quarter(row: Row) { row.price / 4 }
"""
# The result type, the body, and its value where `price`, `tax` and `m.n` are the int 2.
WOULD_FAIL = [
    ("float", "row.price", 2.0),
    ("float?", "row?.tax", 2.0),
    ("array", "[row.price * 1.5, -row.price, row.price / row.price]", [3.0, -2.0, 1.0]),
    ("array", "[row.price < 2.5, row.price == 2.0, row.price >= 2.0]", [True, True, True]),
    ("array", "[half(row.price), half(m.n), same::<float>(m.n)]", [1.0, 1.0, 2.0]),
    ("array", "let mut total = 0.5; total += row.price; [total]", [2.5]),
    ("array", "let f: fn(float) -> float = |x| x; [f(m.n)]", [2.0]),
    ("array", "let f = half; [f(m.n)]", [1.0]),
    ("array", "half(row.price); [row.price]", [2]),
    ("float", "row.price * 3", 6.0),
    ("float", "(row.price / 4).copy()", 0.5),
    ("array", "let q = row.price / 4; [q + 1.0, half(1 / row.price), quarter(row) + 0.0]", [1.5, 0.25, 0.5]),
    ("float", "if m.n == 2 => { math::abs(row.price / 4 * 3) } else => { 0.0 }", 1.5),
]
WOULD_PASS = [
    ("array", "[row.price, row.price + 1, row.price / 4, row.price == 2, m.n]", [2, 3, 0, True, 2]),
    ("number", "row.price", 2),
]


def policy(result, body):
    return f"{HEAD}pub fn run(row: Row, m: map) -> {result} {{ {body} }}"


@pytest.mark.parametrize("passes", [None, ()], ids=["optimised", "plain"])
@pytest.mark.parametrize(("result", "body", "value"), WOULD_FAIL + WOULD_PASS)
def test_value(load_source, result, body, value, passes):
    loaded = load_source(policy(result, body), passes=passes)
    assert exact(loaded.call("run", {"price": 2, "tax": 2}, {"n": 2})) == exact(value)


def test_the_hosts_arguments_and_results(load_source):
    source = "fn rate(x: float) -> float; pub fn run(x: float) -> array { [x, rate(x)] }"
    assert exact(load_source(source, functions={"rate": lambda x: 3}).run(2)) == exact([2.0, 3.0])


@pytest.mark.parametrize("value", [True, "2", None])
def test_nothing_else_passes_for_a_float(load_source, value):
    with pytest.raises(rsshost.ScriptError, match="must be a float"):
        load_source(policy("array", "[row.price * 1.5]")).call("run", {"price": value}, {})
