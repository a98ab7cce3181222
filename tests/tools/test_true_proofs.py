"""`proved` is true, and means something."""

import json
import threading

import pytest

from rsshost.solve.budget import Budget
from rsshost.solve.subject import Subject
from rsshost.solve.symbolic import remote, terms
from rsshost.solve.symbolic.solver import Solver
from tests.tools.authoring import write

ADMINS = """struct C { role: string, items: [int] }
pub fn run(c: C) -> map { { kind: if c.role == "admin" => { "allow" } else => { "deny" } } }"""


@pytest.fixture
def verdict(rss):
    def verdict(policy, body, *options):
        write("r.rss", f"use std::read; pub fn rule(c: map, d: map) -> bool {{ {body} }}")
        status, output = rss("prove", write("p.rss", policy), "r.rss", "--json", "--seconds", 4, *options)
        return status, json.JSONDecoder().raw_decode(output[output.index("[") :])[0][0]["verdict"]

    return verdict


def always(source, question):
    subject = Subject(write("p.rss", source), {})
    lowered, solver = subject.lowered(), Solver(subject.context_shape, subject.hosts)
    return solver.always(lambda scene: question(scene.run(lowered)), lambda _: False, Budget.of(2)).verdict


@pytest.mark.parametrize(
    "source",
    [
        """struct C { xs: [int], at: int } pub fn run(c: C) -> bool { let mut xs = c.xs.copy();
            if c.at >= 0 && c.at < xs.length { xs[c.at] = 1; while xs.length < 100 { xs[xs.length] = 0; } }
            xs.length > 0 || c.at < 1000000000000000000 }""",
        'fn file() -> bytes; pub fn run(c: map) -> bool { if c.has("a") => { file().length < 3 } else => { true } }',
        "struct C { data: bytes? } pub fn run(c: C) -> bool { c?.data == null }",
        "fn score() -> float; pub fn run(c: map) -> bool { let x = score(); x == x }",
        "fn table() -> map; pub fn run(c: map) -> bool { !table().has(1) }",
        'use kv; pub fn run(c: map) -> bool { let n: int = kv::get("n"); kv::get("role") != "admin" }',
        """struct C { n: int } fn peek(m: map<int>) -> int? { m?.n }
            pub fn run(c: C) -> bool { peek(c) != null }""",
    ],
)
def test_what_can_give_false_is_not_proved_to_give_true(rss, source):
    assert always(source, lambda run: run.gives_other_than_true()) == "unknown"


def test_a_builtin_fails_as_it_declares(rss):
    source = "use math; struct C { n: int } pub fn run(c: C) -> float { math::%s(2.0, c.n) }"
    assert [always(source % name, lambda run: run.fails()) for name in ("powi", "powf")] == ["unknown", "proved"]


@pytest.mark.parametrize("shown", ["x == y", "println(y)"])
def test_two_functions_with_the_same_code_are_two(rss, shown):
    source = "fn f() -> int { 1 } fn g() -> int { 1 } pub fn run(c: map) -> array { let x = f; let y = NAME; "
    source += f"[{shown}] }}"
    assert rss("diff", *(write(f"{name}.rss", source.replace("NAME", name)) for name in "fg"), "--seconds", 2)[0] == 1


@pytest.mark.parametrize(("old", "new"), [("int", "string"), ("int?", "int")])
def test_a_change_of_the_declared_type_is_a_difference(rss, old, new):
    source = "struct C { a: %s } pub fn run(c: C) -> array { [c.a] }"
    assert rss("diff", write("old.rss", source % old), write("new.rss", source % new), "--seconds", 2)[0] == 1


def test_facts_that_rule_out_a_real_context_prove_nothing(rss):
    def question(scene):
        number = scene.context[0].payload
        return terms.apply("wrong", "Bool", number, facts=lambda it: [terms.not_(it), terms.less(number, terms.ONE)])

    shape = Subject(write("p.rss", "pub fn run(n: int) -> int { n }"), {}).context_shape
    solvers = [Solver(shape, {}, lambda tried=tried: tried) for tried in ([0], [0, 5])]
    assert [each.always(question, bool, Budget.of(2)).verdict for each in solvers] == ["proved", "unknown"]


@pytest.mark.parametrize(
    ("policy", "body"),
    [
        (ADMINS, 'c.role == "admin" || read::string(d, "knd") != "allow"'),
        (ADMINS, 'let kind = read::string(d, "kind"); kind != "alow"'),
        (ADMINS, 'd.kind != "yes" || c.role == "admin"'),
        (ADMINS, '!(read::array(c, "items").length < 0 && d.kind == "allow")'),
        (ADMINS, 'let ok = if d.has("cost") => { c.role == "admin" } else => { true }; ok'),
        (ADMINS, 'match read::string(d, "kind") { "permit" => c.role == "admin", _ => true }'),
        (ADMINS, 'read::int(c, "n") <= 5 || read::int(c, "n") >= 3 || d.kind == "allow"'),
        (ADMINS, "let mut n = 1; while n > 0 { n = 1; } false"),
        ("pub fn run(c: map) -> map { assert(false); {} }", "false"),
    ],
)
def test_a_rule_that_says_nothing_is_vacuous(verdict, policy, body):
    assert verdict(policy, body) == (1, "vacuous")


@pytest.mark.parametrize(
    "body",
    [
        'd.kind != "allow" || (c.role == "admin" || c.role == "root")',
        'd.kind != "crash"',
        '!(d.kind == "deny" && c.role == "admin" && c.has("n"))',
        'c.role == "admin" || d.kind == "deny"',
    ],
)
def test_a_rule_that_says_something_is_proved(verdict, body):
    assert verdict(ADMINS, body, "--require", "proved") == (0, "proved")


SUM = """struct C { items: [int] } pub fn run(c: C) -> map {
    let mut odd = 0; for i in 0..c.items.length { odd += if c.items[i] == 7 => { 2 } else => { 0 }; }
    { ok: odd % 2 == 0 && odd <= 2 * MOST } }"""


def test_a_bound_does_not_hide_a_limit_or_a_premise_beyond_it(verdict):
    assert verdict(SUM.replace("MOST", "600"), "d.ok") == (1, "refuted")
    endless = SUM.replace("MOST", "c.items.length")
    assert verdict(endless, 'read::array(c, "items").length < 20 || d.ok') == (1, "vacuous")
    assert [verdict(endless, "d.ok", "--require", each) for each in ("bounded", "proved")] == [
        (0, "bounded"),
        (1, "bounded"),
    ]


@pytest.mark.parametrize(("kind", "expected"), [("deny", "proved"), ("ask", "refuted")])
def test_two_searches_of_one_array_agree(rss, kind, expected):
    head = "use std::arrays; struct Row { kind: string } struct C { rows: [Row] }"
    scan = 'let mut ok = true; for i in 0..c.rows.length { if c.rows[i].kind == "deny" { ok = false; } } ok'
    write("p.rss", f"{head} pub fn run(c: C) -> bool {{ {scan} }}")
    search = f'arrays::any::<Row>(c.rows, |row| row.kind == "{kind}")'
    write("r.rss", f"{head} pub fn a_denial_wins(c: C, ok: bool) -> bool {{ !ok || !{search} }}")
    assert rss("prove", "p.rss", "r.rss", "--seconds", 5)[1].startswith(expected)


def test_diff_can_start_from_cases(rss):
    source = (
        'use json; pub fn run(c: map) -> bool { string_lower_ascii(json::encode(c)).length == 777 && c.has("NAME") }'
    )
    write("c.json", {"context": {"a": "x" * 769}})
    for name in "ab":
        write(f"{name}.rss", source.replace("NAME", name))
    assert "they differ" in rss("diff", "a.rss", "b.rss", "c.json", "--search", "--seconds", 2)[1]


def test_a_stop_kills_z3_and_the_next_question_gets_another():
    cubes = "".join(f"(declare-const {name} Int)" for name in "xyz")
    hard, budget = (
        remote.Remote(cubes + "(assert (and (> x 0) (> y 0) (= (+ (* x x x) (* y y y)) (* z z z))))"),
        Budget.of(600),
    )
    assert remote.Remote("(assert true)").check(budget.clock, 5, 0, [], [])[0] is True
    process = remote.Remote._worker.process
    threading.Timer(0.3, budget.stop, ["it was interrupted"]).start()
    assert hard.check(budget.clock, 600, 0, [], []) == (None, 0) and process.poll() is not None
    assert remote.Remote("(assert false)").check(budget.clock, 5, 0, [], [])[0] is False
