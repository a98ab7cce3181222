"""What the solver can prove and that it refutes the same rules of a broken policy."""

from pathlib import Path

import pytest

from rsshost.solve.budget import Budget, Clock
from rsshost.solve.diff import diff
from rsshost.solve.prove import prove
from rsshost.solve.sessions import prove_sessions
from rsshost.solve.subject import Subject
from rsshost.solve.symbolic.scene import always_ends
from rsshost.solve.symbolic.solver import Solver
from tests.solve.support import ends_as, given, is_possible

FIXTURES = Path(__file__).parents[2] / "fixtures"
BUGS = {
    "admission": ("0..pod", "1..pod"),
    "approvals": ("count += 1", "count += 2"),
    "arns": ("parts[2].copy() == ", "parts[3].copy() == "),
    "documents": ("is_owner || contains", "is_owner || !contains"),
    "firewall": ("            break;\n", ""),
    "roles": ("granted = true;", "granted = index < 3;"),
    "scopes": ("missing.length == 0", "missing.length <= 1"),
    "tags": ("allow = false;", "allow = !allow;"),
}
LEDGER = """use std::hook; use std::read;
pub fn run(context: map) -> map {
    let state = read::map(context, "state");
    let left = read::int_or(state, "left", 500);
    let amount = read::int(read::map(context, "arguments"), "amount");
    if hook::is_call(context, "refund") && amount > 0 && amount <= left => {
        { kind: "allow", state: { left: left - amount, spent: read::int(state, "spent") + amount } }
    } else => { hook::stop("No.") }
}"""
LEDGER_RULES = """use std::read;
pub fn the_books_balance(context: map, _decision: map) -> bool {
    let left = read::int_or(read::map(context, "state"), "left", 500);
    left >= 0 && left <= 500 && read::int(read::map(context, "state"), "spent") == 500 - left
}
pub fn at_most_500(seen: map, _context: map, decision: map) -> map {
    let spent = read::int(read::map(decision, "state"), "spent");
    { holds: spent <= 500 }
}"""


def unhurried(seconds):
    """The work is counted, so a busy machine changes no verdict."""
    return Budget(Budget.of(seconds).left, Clock(float("inf")))


def verdicts(found):
    return [each.answer.verdict for each in found]


@pytest.mark.parametrize("name", [path.stem for path in sorted(FIXTURES.glob("proofs/*.rss"))])
def test_a_small_policy_is_proved(name):
    policy, rules = (Subject(str(FIXTURES / folder / f"{name}.rss"), {}) for folder in ("proofs", "proofs/rules"))
    assert {*verdicts(prove(policy, rules, [], unhurried(10)))} == {"proved"}


@pytest.mark.parametrize("name", BUGS)
def test_with_a_bug_it_is_refuted(name, tmp_path):
    (path := tmp_path / "main.rss").write_text((FIXTURES / f"proofs/{name}.rss").read_text().replace(*BUGS[name]))
    rules = Subject(str(FIXTURES / f"proofs/rules/{name}.rss"), {})
    assert "refuted" in verdicts(prove(Subject(str(path), {}), rules, [], unhurried(10)))


def test_an_invariant_holds_of_each_key():
    hook, rules = (Subject(str(FIXTURES / folder / "01-looked-up.rss"), {}) for folder in ("hooks", "hooks/rules"))
    assert verdicts(prove_sessions(hook, rules, {}, unhurried(10))) == ["proved"]


def test_a_proved_rule_is_assumed(tmp_path):
    (tmp_path / "hook.rss").write_text(LEDGER), (tmp_path / "rules.rss").write_text(LEDGER_RULES)
    hook, rules = (Subject(str(tmp_path / name), {}) for name in ("hook.rss", "rules.rss"))
    assert verdicts(prove_sessions(hook, rules, {}, unhurried(30))) == ["proved", "proved"]


@pytest.mark.parametrize(
    ("body", "ends"),
    [("for _ in 0..3 { n += 1; }", True), ("while n == 7 {}", False), ("if n == 7 { rule(context, 7); }", False)],
)
def test_only_a_rule_that_always_ends_may_be(body, ends, tmp_path):
    (path := tmp_path / "r.rss").write_text(f"pub fn rule(context: map, n: int) -> bool {{ {body} true }}")
    assert always_ends(Subject(str(path), {}).lowered(), "rule", unhurried(5)) == ends


def test_a_call_is_run_on_a_text_that_the_rule_names(tmp_path):
    inside = 'paths::is_inside("/srv", paths::resolve("/srv", read::string(context, "path")))'
    rule = 'pub fn rule(context: map, allowed: bool) -> bool { read::string(context, "path") != "a/../.." || !allowed }'
    (tmp_path / "p.rss").write_text(f"use std::paths; use std::read; pub fn run(context: map) -> bool {{ {inside} }}")
    (tmp_path / "r.rss").write_text(f"use std::read; {rule}")
    policy, rules = (Subject(str(tmp_path / name), {}) for name in ("p.rss", "r.rss"))
    assert verdicts(prove(policy, rules, [], unhurried(10))) == ["proved"]


def test_two_versions_that_share_a_loop_are_proved_equal(tmp_path):
    source = """fn doubled(n: int) -> int { let mut all = 1; for _ in 0..n { all = all * 2; } all }
    fn delay(n: int, seed: int) -> int { doubled(n) + if seed %s 0 => { seed } else => { 0 } }
    struct Retry { n: int, seed: int }
    pub fn run(retry: Retry) -> int { delay(retry.n, retry.seed) }"""
    for name, test in ("old", ">"), ("new", ">="):
        (tmp_path / f"{name}.rss").write_text(source % test)
    old, new = (Subject(str(tmp_path / f"{name}.rss"), {}) for name in ("old", "new"))
    assert diff(old, new, lambda a, b: "differs" * (a != b), [], unhurried(10))[1].verdict == "proved"


RECURSIVE = """fn built(n: int) -> array {
    if n <= 0 => { [] } else => { let mut all = built(n - 1); all[all.length] = 100 / (n - %d); all }
}
struct Request { n: int }
pub fn run(request: Request) -> map { { items: built(request.n), n: request.n } }"""


@pytest.mark.parametrize(("zero_at", "n"), [(-1, 0), (-1, 1), (-1, 12), (5, 4), (5, 5), (5, 12)])
def test_a_recursion_that_is_not_followed_may_do_all_that_it_really_does(zero_at, n, tmp_path):
    (path := tmp_path / "p.rss").write_text(RECURSIVE % zero_at)
    subject = Subject(str(path), {})
    lowered, outcome = subject.lowered(), subject.real.outcome(given({"n": n}))
    solver = Solver(subject.context_shape, subject.hosts)
    assert is_possible(solver, {"n": n}, lambda scene: ends_as(scene.run(lowered), outcome))


def test_only_what_holds_at_every_depth_is_proved_of_a_recursion(tmp_path):
    (tmp_path / "p.rss").write_text(RECURSIVE % -1)
    (tmp_path / "r.rss").write_text("""use std::read;
    pub fn echoes(context: map, decision: map) -> bool { read::int(decision, "n") == read::int(context, "n") }
    pub fn is_short(_context: map, decision: map) -> bool { read::array(decision, "items").length != 37 }""")
    policy, rules = (Subject(str(tmp_path / name), {}) for name in ("p.rss", "r.rss"))
    assert verdicts(prove(policy, rules, [], unhurried(5))) == ["proved", "refuted"]
