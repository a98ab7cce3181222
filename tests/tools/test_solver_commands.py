import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from rsshost.solve.budget import Budget
from tests.tools.authoring import write

QUOTA = """
struct Call { tool: string, cost: float }
struct Context { calls: [Call], quota: int, note: string? }
fn now_ms() -> int;
pub fn run(context: Context) -> map {
    let calls: [Call] = context.calls.copy();
    let mut shells = 0;
    for at in 0..calls.length {
        if (&calls)[at].tool == "shell" { shells += 1; }
    }
    if shells < 0 => { { kind: "never" } }
    else if now_ms() * 7 + 3 == 8641979 => { { kind: "odd" } }
    else if shells > 1 => { { kind: "deny", share: 100 / context.quota } }
    else => { { kind: "allow" } }
}
"""
INTEGER = {"type": "integer", "minimum": -(2**63), "maximum": 2**63 - 1}
LIMIT = 'use std::read;\npub fn run(context: map) -> map { { allowed: read::int_or(context, "n", 3) >= 10 } }'
SUM = """use std::read;
pub fn run(context: map) -> map {
    let rows = read::array(context, "rows");
    let mut count = 0;
    for at in 0..rows.length { if type((&rows)[at]) == "int" { count += 1; } }
    { count: count, path: read::string(context, "path"), price: read::float(context, "price") }
}
"""


def cases_of(path):
    return json.loads(Path(path).read_text("utf-8"))["cases"]


def test_explore_writes_typed_cases_that_cover_all_it_can(rss):
    status, output = rss("explore", write("p.rss", QUOTA), "--write", "out/cases.json", "--seconds", 30)
    assert status == 1
    assert "p.rss:11: unreachable: never true: shells < 0" in output
    assert "7 of 8 branches reached" in output and "the policy can fail in 1 way" in output
    cases = cases_of("out/cases.json")
    assert [case["error"] for case in cases if "error" in case] == ["division_by_zero"]
    assert {"now_ms": [1234568]} in [case["functions"] for case in cases]
    assert all(type(call["cost"]) is float for case in cases for call in case["context"]["calls"])
    assert max(len(case["context"]["calls"]) for case in cases) == 2
    status, output = rss("test", "out/cases.json", "--coverage")
    assert status == 0 and "7/8" in output


def test_explore_proves_what_an_invariant_rules_out(rss):
    source = SUM.replace("{ count: count,", "if count < 0 { count = 0; }\n { count: count,")
    status, output = rss("explore", write("p.rss", source))
    assert status == 0 and "unreachable: never true: count < 0" in output and "cannot fail" in output


def test_explore_finds_text_for_a_pattern_and_inside_json(rss):
    source = """use re; use std::read; use std::safe_json;
    pub fn run(context: map) -> bool {
        let line = read::string(safe_json::parse_map(read::string(context, "json")).unwrap_or({}), "line");
        if re::match("^rm +-r[^/]{2}/$", line) => { true } else => { false }
    }"""
    assert "2 of 2 branches reached" in rss("explore", write("p.rss", source), "--seconds", 30)[1]


def test_an_endless_loop_is_a_failure(rss):
    source = 'pub fn run(context: map) -> int { let mut n = 0; while context.has("go") { n += [n].length; } n }'
    status, output = rss("explore", write("p.rss", source), "--seconds", 3)
    assert status == 1 and "step_limit" in output


CASE = '{"name": "mine", "context": {"n": 50}, "decision": {"allowed": true}}'
FILES = {
    "lines.jsonl": f'{{"policy": "p.rss"}}\r\n{CASE}',
    "bare.jsonl": f"{CASE}\n",
    "one.json": f"\ufeff{CASE}\n",
    "array.json": f"[{CASE}]",
    "table.json": f'{{\n\t"cases": [\n\t\t{CASE}\n\t],\n\t"policy": "p.rss", "base": {{"n": 11}}\n}}\n',
    "other.json": f'{{"policy": "copy.rss", "cases": [{CASE}]}}',
}


@pytest.mark.parametrize("name", FILES)
def test_writing_keeps_what_a_file_holds_and_repeats_nothing(name, rss):
    write("p.rss", LIMIT)
    write("copy.rss", LIMIT)
    Path(name).write_bytes(FILES[name].encode("utf-16" if name == "array.json" else "utf-8"))
    status, output = rss("mutate", "p.rss", name, "--write", name, "--fail-under", 100)
    assert status == 1 and "`10` to `9`" in output
    data = Path(name).read_bytes()
    text = data.decode(json.detect_encoding(data))
    assert CASE in text and text.count("\r\n") == text.count("\n") * (name == "lines.jsonl")
    assert rss("test", "p.rss", name)[0] == 0
    status, output = rss("mutate", "p.rss", name, "--write", name, "--fail-under", 100)
    assert (status, Path(name).read_bytes()) == (0, data), output


def test_mutants_of_the_top_level_and_endless_ones_are_noticed(rss):
    source = "let step = 1;\npub fn run(n: int) -> int { let mut i = 0; while i < n { i = i + step; } i }"
    write("c.json", {"cases": [{"context": n, "decision": max(n, 0)} for n in (-1, 3)]})
    assert rss("mutate", write("p.rss", source), "c.json", "--seconds", 0)[1].endswith(
        " 0 survived, 0 proved equivalent\n"
    )


def test_a_failing_case_is_not_scored(rss):
    write("c.json", {"context": {}, "decision": {"allowed": True}})
    status, output = rss("mutate", write("p.rss", LIMIT), "c.json")
    assert status == 1 and "must pass" in output


RULES = """use std::read;
pub fn not_negative(_context: map, decision: map) -> bool { read::int(decision, "count") >= 0 }
pub fn counts_ints(context: map, decision: map) -> bool {
    let rows = read::array(context, "rows");
    let mut others = 0;
    for at in 0..rows.length { if type((&rows)[at]) != "int" { others += 1; } }
    read::int(decision, "count") + others == rows.length
}
pub fn few(_context: map, decision: map) -> bool { read::int(decision, "count") < 12 }
pub fn wraps(context: map, _decision: map) -> bool { read::int(context, "n") + 1 > read::int(context, "n") }
pub fn rounds(_context: map, decision: map) -> bool {
    read::float(decision, "price") + 1.0 > read::float(decision, "price")
}
pub fn halves(_context: map, decision: map) -> bool {
    read::float(decision, "price") < 0.0 || read::float(decision, "price") * 0.5 <= read::float(decision, "price")
}
pub fn prefix(_context: map, decision: map) -> bool { read::string(decision, "path")[3:12] != "/srv/app2" }
pub fn fails(_context: map, decision: map) -> bool { decision.kind == "x" }
"""


def test_each_rule_gets_no_more_than_it_deserves(rss):
    status, output = rss("prove", write("p.rss", SUM), write("rules.rss", RULES), "--json", "--seconds", 12)
    verdicts = {each["rule"]: each for each in json.JSONDecoder().raw_decode(output)[0]}
    assert status == 1
    assert [(name, each["verdict"]) for name, each in verdicts.items() if each["verdict"] != "refuted"] == [
        ("not_negative", "proved"),
        ("counts_ints", "bounded"),
        ("halves", "proved"),
    ]
    assert "arrays of up to" in verdicts["counts_ints"]["bounds"]
    assert verdicts["few"]["context"] == {"rows": [0] * 12}
    assert verdicts["wraps"]["context"] == {"n": 2**63 - 1}
    assert verdicts["prefix"]["context"]["path"][3:] == "/srv/app2"
    assert verdicts["fails"]["context"] == {}


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("fn helper() -> int { 1 }", "has no rule"),
        ("pub fn helper(n: int) -> int { n }", "a helper needs no `pub`"),
        (LIMIT, "give the policy first"),
        ("fn now() -> int; pub fn r(a: map, b: map) -> bool { now() > 0 }", "calls `now`"),
    ],
)
def test_a_file_without_proper_rules_is_refused(rules, message, rss):
    status, output = rss("prove", write("p.rss", LIMIT), write("rules.rss", rules))
    assert status == 2 and message in output


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ('read::string(context, "path")', 'read::string_or(context, "path", "")', 0, "equal for every context"),
        ("count += 1", "count = 1 + count", 0, "they are equal for "),
        ("count += 1", "count += if at == 11 => { 2 } else => { 1 }", 1, "changed in count"),
        ("count: count", 'count: if read::int(context, "n") * 3 == 3000003 => { 1 } else => { count }', 1, "1000001"),
    ],
)
def test_diff_without_cases(old, new, status, said, rss):
    found, output = rss("diff", write("old.rss", SUM), write("new.rss", SUM.replace(old, new)), "--seconds", 6)
    assert found == status and said in output


@pytest.mark.parametrize(
    ("body", "said"),
    [("if n >= 0 => { {a: n, b: 1} } else => { {a: 0, b: 1} }", "for every context"), ("{b: 1, a: n}", "changed in")],
)
def test_a_changed_helper_is_compared_alone_and_down_to_the_order_of_keys(body, said, rss):
    source = """use std::read; use std::numbers;
    fn pair(n: int) -> map { BODY }
    pub fn run(context: map) -> array { pair(numbers::hash(read::string(context, "user"))).keys }"""
    old = source.replace("BODY", "if n > 0 => { {a: n, b: 1} } else => { {a: 0, b: 1} }")
    assert said in rss("diff", write("old.rss", old), write("new.rss", source.replace("BODY", body)))[1]


def test_a_schema_from_reads(rss):
    source = """use std::read;
    pub fn run(context: map) -> bool {
        let mut most = 25;
        if context.has("most") { most = read::int(context, "most"); }
        let size: int = context.size;
        let tags = read::string_list(read::map(context, "user"), "tags");
        size > most || (tags.length > 0 && tags[0] == "admin") || read::bool_or(context, "open", true)
    }"""
    schema = json.loads(rss("schema", write("p.rss", source))[1])
    jsonschema.Draft202012Validator.check_schema(schema)
    tags = {"type": "array", "items": {"type": "string", "examples": ["admin"]}, "default": []}
    assert schema["required"] == ["size"]
    assert schema["properties"] == {
        "most": INTEGER | {"default": 25},
        "size": INTEGER,
        "user": {"type": "object", "properties": {"tags": tags}, "default": {}},
        "open": {"type": "boolean", "default": True},
    }


def test_a_schema_from_a_struct(rss):
    schema = json.loads(rss("schema", write("p.rss", QUOTA))[1])
    assert schema["required"] == ["calls", "quota"]
    assert schema["properties"]["note"]["type"] == ["string", "null"]
    jsonschema.validate({"calls": [{"tool": "ls", "cost": 1}], "quota": 1}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"calls": [{"tool": "ls"}], "quota": 1}, schema)


def run_apart(*arguments, before="", **environment):
    code = f"import sys; {before}from rsshost.tools.cli import main; sys.exit(main())"
    return subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, env=os.environ | environment
    )


def test_the_same_inputs_give_the_same_output(rss):
    write("p.rss", QUOTA.replace("shells < 0", "false"))
    first, second = (run_apart("explore", "p.rss", PYTHONHASHSEED=seed) for seed in "12")
    assert first.stdout == second.stdout != ""


def test_without_the_extra_mutants_are_scored_and_the_rest_says_what_to_install(rss):
    write("p.rss", LIMIT)
    write("c.json", CASE)
    explored, mutated = (
        run_apart(name, "p.rss", "c.json", before="sys.modules['z3'] = None; ") for name in ("explore", "mutate")
    )
    assert explored.returncode == 2 and "rsshost[solver]" in explored.stderr
    assert mutated.returncode == 0 and "score " in mutated.stdout and "rsshost[solver]" in mutated.stderr


@pytest.mark.posix
def test_ctrl_c_keeps_what_was_found(rss, monkeypatch):
    spend, calls = Budget.spend, iter(range(10**9))

    def interrupting(budget, seconds):
        spend(budget, seconds)
        if next(calls) == 300:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Budget, "spend", interrupting)
    _, output = rss("explore", write("p.rss", QUOTA), "--write", "c.json")
    assert "it was interrupted" in output and "not reached" in output
    assert cases_of("c.json") and rss("test", "c.json")[0] == 0
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


ROLE = """use acl;
pub fn run(context: map) -> bool { let role = "admin"; let has: bool = acl::has_role(role, 1); has }"""


def test_other_arguments_to_a_host_function_are_a_difference(rss):
    status, output = rss("diff", write("old.rss", ROLE), write("new.rss", ROLE.replace("admin", "guest")))
    assert status == 1 and 'was "admin", now "guest"' in output
    assert rss("explore", "old.rss", "--write", "c.json")[1].endswith("added 1 case to c.json\n")
    assert "0 noticed, 1 survived, 0 proved equivalent" in rss("mutate", "old.rss", "c.json", "--seconds", 1)[1]


@pytest.mark.parametrize(
    ("read", "cases"), [('c?.role.unwrap_or("admin") == "admin"', []), ('!c.has("role")', ["c.json"])]
)
def test_a_declared_field_is_absent_if_the_policy_or_a_case_says_so(read, cases, rss):
    write("c.json", {"context": {}})
    write("p.rss", f"struct Context {{ role: string }} pub fn run(c: Context) -> bool {{ {read} }}")
    write("r.rss", 'pub fn named(context: map, allowed: bool) -> bool { !allowed || context.has("role") }')
    assert rss("prove", "p.rss", "r.rss", *cases) == (1, "refuted  named\n  context: {}\n  decision: true\n")


def test_a_schema_takes_the_cases_and_follows_a_recursive_struct(rss):
    source = """use std::read; struct Node { size: int, next: Node?, kids: [Node] }
        struct Context { root: Node, extra: map }
        pub fn run(c: Context) -> int { c.root.size + read::int(c.extra, "n") }"""
    root = {"size": 1, "kids": [{"size": 2, "kids": [], "next": None}]}
    write("c.json", {"context": (context := {"root": root, "extra": {"n": "none"}})})
    validator = jsonschema.Draft202012Validator(json.loads(rss("schema", write("p.rss", source), "c.json")[1]))
    assert validator.is_valid(context)
    for wrong in {"kids": [{"size": "2", "kids": []}]}, {"next": {"size": 2**63, "kids": []}}:
        assert not validator.is_valid(context | {"root": root | wrong})


def test_a_schema_takes_types_from_lets_and_values_from_tables_but_no_default_from_another_field(rss):
    source = """pub fn run(c: map) -> array {
        let prices: map<int> = {small: 1, large: 2};
        let tags: [string] = c.tags;
        let model: string = c.model;
        let now: int = c.now;
        let last: int? = c?.last;
        [tags, prices.has(model), now - last.unwrap_or(now) - 0]
    }"""
    schema = json.loads(rss("schema", write("p.rss", source))[1])
    assert schema["required"] == ["tags", "model", "now"]
    assert schema["properties"] == {
        "tags": {"type": "array", "items": {"type": "string"}},
        "model": {"type": "string", "examples": ["small", "large"]},
        "now": INTEGER,
        "last": INTEGER | {"type": ["integer", "null"]},
    }


def test_a_case_of_another_policy_does_not_stand_for_one_of_this(rss):
    write("c.json", {"policy": "q.rss", "cases": [{"context": {}, "decision": {"allowed": False}}]})
    assert rss("explore", write("p.rss", LIMIT), "--write", "c.json")[1].endswith("added 1 case to c.json\n")


def test_a_condition_may_take_the_field_that_it_reads(rss):
    source = "pub fn run(c: map) -> int { if c.flag => { 1 } else if c.other && 1 > 2 => { 2 } else => { 3 } }"
    output = rss("explore", write("p.rss", source))[1]
    assert "5 of 6 branches reached: 5 found, 1 unreachable" in output


def test_a_change_that_only_another_entry_point_shows_is_not_equivalent(rss):
    write("p.rss", "pub fn limit() -> int { 5 }\npub fn run(c: map) -> bool { limit() > 0 }")
    write("c.json", {"context": {}, "decision": True})
    assert "`5` to `6`" in rss("mutate", "p.rss", "c.json", "--seconds", 1)[1]


def test_a_walk_over_values_of_any_shape_does_not_use_up_the_search(rss):
    write(
        "p.rss",
        """fn size(rows: array) -> int {
            let mut total = 1;
            for i in 0..rows.length {
                if type(rows[i]) == "array" { let inner: array = rows[i].copy(); total += size(inner); }
                if type(rows[i]) == "map" {
                    let entries: map = rows[i].copy();
                    for (key, value) in &entries { total += size([value]); }
                }
            }
            total
        }
        pub fn run(context: map) -> bool { size([context["data"]]) > 0 && context["mode"] == "on" }""",
    )
    status, output = rss("schema", "p.rss", "--seconds", 2)
    assert (status, json.loads(output)["properties"]["mode"]["examples"]) == (0, ["on"])
    assert len(output) < 20_000
