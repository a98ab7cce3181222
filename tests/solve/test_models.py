"""Each op's model must allow what the runtime does. An exact one must allow nothing else."""

import os
import re
from random import Random

import pytest

from rsshost.compile import ops
from rsshost.compile.ir import lets
from rsshost.compile.metering import callees_first
from rsshost.runtime.errors import ScriptError
from rsshost.solve.subject import Subject
from rsshost.solve.symbolic import builtins, operators
from rsshost.solve.symbolic.solver import Solver
from rsshost.solve.symbolic.terms import not_
from tests.solve.support import ends_as, given, is_possible

ROUNDS = int(os.environ.get("RSS_MODEL_ROUNDS", 3))
INTS = [0, 1, -1, 2, 3, -7, 2**63 - 1, -(2**63), 2**62, 2**53 + 1]
FLOATS = [0.0, -0.0, 0.5, -2.5, 0.1, 3.0, 1e308, -1e308, 5e-324, 2.0**53, 1e19]
TEXTS = ["", "a", "ab", "a,b,", "Añ€", "\\u{41}"]
ARRAYS = [[], [1], [1, "a", None], [[1], 2.5]]
MAPS = [{}, {"a": 1}, {"ab": None, "a": "x"}]
SMALL = [0, 1, 2, -1, 5]
ANY = [None, True, False, *INTS[:3], *FLOATS[2:4], *TEXTS[:2], *ARRAYS[:2], *MAPS[:2]]
WORDS = ["", "a", "ab", "ba", "abab", "a\n", "é", "b-", "a.b"]
PATTERNS = ["^a.*$", "b$|^(?:ab){2,}", "^[^a-b-]+?$", r"a\\.b?"]
NUMBERS, SEQUENCES = INTS + FLOATS, TEXTS + ARRAYS

# A body over `a`, `b` and `c`, with the usual values of each. They are declared by the first of those, which proves
# nothing. In capitals they have no type.
EXACT = {
    **{f"[A {symbol} B]": [INTS, INTS] for symbol in "+-*/%"},
    **{f"[A {symbol} B]": [NUMBERS, NUMBERS] for symbol in ("<", "<=", ">", ">=")},
    "[A + B, 1]": [TEXTS, TEXTS],
    "let both = a + b; [both.length, both[c]]": [[[], [1], [2, 3]], [[], [4]], SMALL],
    "[A == B, A != 1]": [ANY, ANY],
    "[-A]": [NUMBERS],
    "[!A, A && B, A || B]": [[True, False], [True, False]],
    '[type(A), type(A) == "int", match A { Some(number) => 1, null => 2, _ => 3 }]': [ANY],
    "[a.length]": [SEQUENCES + MAPS],
    "[a.has(B)]": [MAPS + ARRAYS, SMALL + TEXTS],
    "[type(a[B])]": [MAPS + SEQUENCES, SMALL + TEXTS],
    "[type(peeked(A, B))]": [MAPS, TEXTS],
    "[(&a)[:c] == b, (&a)[c:] == b]": [TEXTS, [*TEXTS, "b", ","], SMALL],
    "[a[b:c]]": [TEXTS, SMALL, SMALL],
    "let part = a[b:c]; [part.length, part[0]]": [[[1], [2, 3, 4]], SMALL, SMALL],
    "[a.keys.length]": [ARRAYS + MAPS],
    'let mut m: map = {x: 1}; m[A] = B; [m.length, m.has(A), m.has("x")]': [["x", "y", 1, True], [None, 1]],
    "let mut xs = [1, 2]; xs[a] = b; xs": [SMALL, INTS],
    "let mut n = 0; let m: map<int> = {x: a, y: b}; for (k: string, v: int) in &m { n = 3 * n + v; } [n]": [[1], [2]],
    "let xs = [a, b]; let x = xs[0]; [x, xs[1]]": [TEXTS, TEXTS, SMALL],
    "let mut n = 0; let add: fn(int) -> int = |x| if true => { n += x; n } else => { 0 }; add(a); [add(b)]": [
        INTS,
        INTS,
    ],
    "let f = if a => { halved } else => { doubled }; [f(B)]": [[True, False], [0, 4]],
    **{f"[math::{name}(a)]": [FLOATS + INTS] for name in ("abs", "floor", "ceil", "trunc", "round", "is_finite")},
    "[math::is_nan(a), math::is_infinite(a)]": [FLOATS + INTS],
    "[math::min(a, b), math::max(a, b)]": [SMALL + FLOATS, SMALL + FLOATS],
    "[math::clamp(a, b, c)]": [SMALL + FLOATS] * 3,
    "[string_contains(a, b), string_split_literal(a, b)[0]]": [TEXTS, TEXTS],
    **{f'[re::match("{each}", a)]': [WORDS] for each in PATTERNS},
    "assert(a); []": [[True, False]],
    '[json::decode("" + math::trunc(a))]': [[3.5, -2.5, 7]],
}
LOOSE = {
    **{f"[A {symbol} B, 0.5]": [FLOATS, NUMBERS] for symbol in "+-*/%"},
    "[(A * 1.0) + 0.0, (A / B) < C, (A * B - A * B) == 0.0]": [FLOATS, FLOATS, FLOATS],
    '["" + A, json::encode(a)]': [NUMBERS + ANY],
    "[json::decode(a)]": [["1", "{", "[null]"]],
    "[string_lower_ascii(a), string_replace_literal(a, b, c), string_split_literal(a, b)]": [TEXTS] * 3,
    "let data = bytes::from_utf8(a); [data.length, data[0].copy(), data[1:]]": [TEXTS],
    "[math::sqrt(a), math::signum(a), math::powi(a, 2)]": [NUMBERS],
    "let mut m: map = A; m[B] = C; [m.keys, m == A]": [MAPS, TEXTS, [None, 1]],
    'let mut seen = [""]; let m: map<int> = A; for (k, v) in &m { seen[seen.length] = k; } seen': [MAPS],
    "let mut n = 1; for i in 0..(a) { n = n * 2 - i; if n > 9 { break; } } [n]": [SMALL],
    "[depth(a)]": [SMALL],
    "let size = len; let at = get; [size(a), at(a, b), print(b)]": [ARRAYS, SMALL],
}
TYPES = {bool: "bool", int: "int", float: "float", str: "string", list: "array", dict: "map"}
HELPERS = """use math; use re; use json; use bytes;
fn halved(x: float) -> float { if x > 1.0 => { 2.0 } else => { 0.0 } }
fn doubled(x: float) -> float { if x > 1.0 => { 8.0 } else => { 0.0 } }
fn depth(n: int) -> int { if n <= 0 => { 0 } else => { 1 + depth(n - 1) } }
fn peeked(m: map<int>, key: string) -> int? { m?.[key] }
"""


@pytest.fixture
def subject_of(tmp_path):
    def load(body):
        pools = dict(zip("abc", (EXACT | LOOSE)[body], strict=False))
        used = [name for name in pools if re.search(rf"\b{name}\b", body)]
        lets = "".join(f"let {name}: {TYPES[type(pools[name][0])]} = {name.upper()}; " for name in used)
        body = re.sub(r"\b[ABC]\b", lambda name: f"(&context).{name[0].lower()}", lets + body)
        (tmp_path / "main.rss").write_text(f"{HELPERS}pub fn run(context: map) -> array {{ {body} }}", "utf-8")
        return Subject(str(tmp_path / "main.rss"), {})

    return load


@pytest.mark.parametrize("body", [*EXACT, *LOOSE])
def test_a_model_agrees_with_the_runtime(body, subject_of):
    pools = (EXACT | LOOSE)[body]
    subject, random = subject_of(body), Random(body)
    solver, lowered = Solver(subject.context_shape, {}), subject.lowered()
    for round in range(ROUNDS):
        context = {
            name: random.choice(ANY if round % 3 == 2 else pool) for name, pool in zip("abc", pools, strict=False)
        }
        outcome = subject.real.outcome(given(context))

        def ends_so(scene, outcome=outcome):
            return ends_as(scene.run(lowered), outcome)

        assert is_possible(solver, context, ends_so) is not False, (context, outcome)
        if body in EXACT and (round % 3 != 2 or isinstance(outcome, ScriptError)):
            assert is_possible(solver, context, lambda scene: not_(ends_so(scene))) is False, (context, outcome)


def test_every_model_is_tried(subject_of):
    used = set()
    for body in EXACT | LOOSE:
        lowered = subject_of(body).lowered()
        for let in (let for function in callees_first([*lowered.entries.values()]) for let in lets(function.body)):
            used.add(let.args[0].value.name if let.op is ops.CALL_BUILTIN else let.op)
    # These have the very model of another op.
    same_as_others = {ops.PUT_WITHIN_SIZE, ops.END_BORROW, ops.DEFINED, "type", "count", "has", "keys", "set"}
    assert {*operators.MODELS, *builtins.BUILTINS} - used - {ops.CALL_BUILTIN} <= same_as_others
