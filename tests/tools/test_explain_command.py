import json
import os
from random import Random

import pytest

import rsshost
from rsshost.embed.probes import load_probed
from rsshost.tools.cases.reading import read_cases
from rsshost.tools.explain.report import report
from rsshost.tools.explain.watching import Watcher
from tests.differential.outcomes import save
from tests.differential.test_generated import WRITERS
from tests.tools.authoring import ROOT, write

LOOP = json.loads((ROOT / "fixtures/agent/loop_context.json").read_text())
READER = """fn number(source: map, name: string) -> int {
    let mut found = 0;
    if source.has(name) { if type(source[name]) == "int" { let typed: int = source[name]; found = typed; } }
    found
}
fn table(source: map, name: string) -> map {
    if source.has(name) && type(source[name]) == "map" => { let typed: map = source[name]; typed } else => { {} }
}
"""
TYPED = """struct Limits { turns: int, ratio: float, spare: int }
struct Context { limits: Limits, tags: [string], spares: int }
pub fn run(context: Context) -> array { [context?.limits?.turns.unwrap_or(1), context?.spares.unwrap_or(0)] }
"""


@pytest.fixture
def explain(rss):
    """The sections of the explanation, by their headings."""

    def explain(body, context, *options, before=READER):
        write("p.rss", f"pub fn run(context: map) -> array {{\n{body}\n}}\n" + before)
        _, output = rss("explain", "p.rss", write("c.json", context), *options)
        assert output.startswith("decision") or "  in run at" in output, output
        first, *sections = (section.splitlines() for section in output.split("\n\n"))
        return {"": first} | {heading: [line.strip() for line in lines] for heading, *lines in sections}

    return explain


def mistakes(sections):
    return [line for line in sections.get("Likely mistakes in the context", []) if not line.startswith("p.rss")]


def test_the_commonest_mistakes_are_on_the_first_screen(rss):
    context = {"phase": "start", "turn": "3", "max_turn": 8}
    status, output = rss("explain", ROOT / "rss/agent/main.rss", write("c.json", context))
    screen = "\n".join(output.splitlines()[:10])
    assert status == 0
    assert 'turn is the string "3", not an int' in screen
    assert 'max_turns is absent, but "max_turn" is there: did you mean "max_turns"?' in screen
    assert "read.rss" not in output


@pytest.mark.parametrize(
    ("body", "context", "expected"),
    [
        ('[number(context, "limit")]', {"limit": 2.0}, "limit is the float 2.0, not an int"),
        ('[context["limit"] == 3]', {"limit": "3"}, 'limit is the string "3", not an int'),
        ("[match context?.on { Some(bool) => 1, _ => 0 }]", {"on": "true"}, 'on is the string "true", not a bool'),
        ('[match type(context["a"]) { "map" => 1, _ => 0 }]', {"a": []}, "a is an array, not a map"),
        ('let n: int = context["n"]; [n + 1]', {"n": "1"}, 'n is the string "1", not an int'),
        ('[context["limit"]]', {"limt": 1}, 'limit is absent, but "limt" is there'),
        ("[context?.max_turns]", {"maxTurns": 1}, 'max_turns is absent, but "maxTurns" is there'),
        ('context.x = 1; [number(context, "limit")]', {"limits": 1}, 'limit is absent, but "limits" is there'),
        ('let c: map = context["c"]; [number(c, "n")]', {"c": {}, "n": 1}, "c.n is absent, but n is there, unread"),
        ('if false { number(context, "retries"); } []', {"retrie": 1}, "retrie is a name that the policy never uses"),
        ('[number(context, "id")]', {"di": 1}, 'id is absent, but "di" is there'),
        ('[number(context, "max_retries")]', {"max_retry": 1}, 'max_retries is absent, but "max_retry" is there'),
        ('[number(context, "max_turns")]', {"turnsMax": 1}, 'max_turns is absent, but "turnsMax" is there'),
        ('[number(table(context, "c"), "n")]', {"n": 1}, 'c is absent, but "n" is there, unread'),
        ('[context["n"] > 2]', {"n": "3"}, 'n is the string "3", not an int or a float'),
        ('if context["on"] { 1; } []', {"on": 1}, "on is the int 1, not a bool"),
        ('let s: string = context["s"]; [string_contains(s, "a")]', {"s": 1}, "s is the int 1, not a string"),
        ('let is_one = |x| x == 1; [is_one(context["on"])]', {"on": True}, "on is the bool"),
        ('[number(context["c"], "n")]', {"c": []}, "c is an array, not a map"),
        ('let all: [string] = context["all"]; [all]', {"all": ["a", 1]}, "all[1] is the int 1, not a string"),
        ('let all: [bytes] = context["all"]; [all]', {"all": ["a"]}, 'all[0] is the string "a", not bytes'),
        ('let by: map<int> = context["by"]; [by]', {"by": {"a": "1"}}, 'by.a is the string "1", not an int'),
    ],
)
def test_a_mistake_is_found_however_the_field_is_read(explain, body, context, expected):
    [mistake] = mistakes(explain(body, context))
    assert mistake.startswith(expected)


@pytest.mark.parametrize(
    ("body", "context"),
    [
        ('[type(context["a"]) == "bool" || type(context["a"]) == "int"]', {"a": 1}),
        ('[if type(context["a"]) == "string" => { "" } else => { println(context["a"]) }]', {"a": 1}),
        ('if false { number(context, "limits"); } [number(context, "limit")]', {"limits": 1}),
        ('[number(context, "limit")]', {"limit": None}),
        ('let mut n = 0; for (k, v) in &context { if type(v) == "string" { n += 1; } } [n]', {"a": 1, "b": "x"}),
        ('let n: int = context["n"]; let text = "n="; [text + "" + n, n + "!"]', {"n": 1}),
        ('[number(context, "max_tokens"), number(context, "input_tokens")]', {"min_tokens": 1, "output_tokens": 1}),
        ('context.a = 1; let a: int = context["a"]; [a + 1, context["a"] == null]', {"a": "replaced"}),
        ('[type(context["a"]) == "int" && context["a"] > 1, type(context["a"]) == "string"]', {"a": "x"}),
    ],
)
def test_what_the_policy_allows_for_is_no_mistake(explain, body, context):
    assert not mistakes(explain(body, context))


@pytest.mark.parametrize(
    ("context", "expected"),
    [
        ({"limits": {"turns": "3"}}, ['limits.turns is the string "3", not an int']),
        ({"limits": "3"}, ['limits is the string "3", not a map']),
        ({"limits": {"ratio": 1}, "tags": [1]}, ["tags[0] is the int 1, not a string"]),
        ({"limits": {"ratio": "1"}}, ['limits.ratio is the string "1", not an int or a float']),
        ({"turns": 3}, ['limits is absent, but "turns" is there, unread: did you mean it to go inside?']),
        ({"spare": 3}, ['spares is absent, but "spare" is there: did you mean "spares"?']),
        ({"tag": []}, ['tag is a name that the policy never uses: did you mean "tags"?']),
        ({"limits": {"turns": None, "spare": 1}, "tags": []}, []),
    ],
)
def test_a_context_is_held_to_its_structs(rss, context, expected):
    _, output = rss("explain", write("p.rss", TYPED), write("c.json", context))
    section = output.partition("Likely mistakes in the context\n")[2].partition("\n\n")[0]
    assert [line.strip() for line in section.splitlines() if "p.rss" not in line] == expected


@pytest.mark.parametrize(
    "merge",
    [
        "for (key, value) in &context { all[key] = value; }",
        "let ks = context.keys; for i in 0..ks.length { let key: string = ks[i].copy(); all[key] = context[key]; }",
    ],
)
def test_a_field_is_followed_through_a_merge_with_defaults(explain, merge):
    body = f'let mut all: map = {{ turns: 1, limit: 1 }}; {merge} [number(all, "turns"), number(all, "limit")]'
    assert not mistakes(explain(body, {"turns": 3, "other": 1}))
    assert mistakes(explain(body, {"turns": "3", "limits": 2})) == [
        'turns is the string "3", not an int',
        'limits is a name that the policy never uses: did you mean "limit"?',
    ]


def test_a_field_that_the_policy_took_or_wrote_is_not_absent(explain):
    body = 'let a: int = context["a"]; context.b = 1; [context.has("a"), context.has("b"), context.has("c")]'
    assert explain(body, {"a": 1})["Looked for, but absent"] == ['c  p.rss:2: context.has("c")']


def test_rows_are_summed_up(explain):
    body = """let rows: array = context["rows"]; let mut total = 0;
    for i in 0..rows.length { let row: map = rows[i].copy(); if number(row, "size") > 2 { total += 1; } }
    [total, context["kept"]]"""
    rows = [{"size": size, "id": 1} for size in (1, "2", 3, "4", 1)]
    sections = explain(body, {"rows": rows, "kept": {"a": 1}, "extra": {"b": 1}})
    assert mistakes(sections) == ['rows[1].size is the string "2", not an int (and 1 more like it)']
    assert sections["Path"] == ['p.rss:3  if number(row, "size") > 2: no x4, yes x1 (first yes: size = 3)']
    assert sections["Never read"] == ["extra, rows[*].id"]


def test_only_the_values_that_decided_are_shown(explain):
    sections = explain("let a = 1; let b = 2;\nif a == 1 && (b > 5 || a + b < 0) && a > 0 { a; }\n[]", {})
    assert sections["Path"][0].endswith(": no (b = 2, a = 1)")
    sections = explain("let a = 1; let b = 2;\nif a > 1 || b == 2 { a; }\n[]", {})
    assert sections["Path"][0].endswith(": yes (b = 2)")


def test_the_decision_is_traced_to_the_line_that_built_it(explain):
    body = "let mut decision = [0];\nif true {\ndecision = [1];\n}\nlet spare = [2];\nsame(decision)"
    assert explain(body, {}, before="fn same(a: array) -> array { a }")[""] == [
        "decision  [1]",
        "made at   p.rss:4, in run",
    ]


def test_calls_are_open_while_the_path_is_short_and_recursion_is_summed_up(explain):
    down = "fn down(n: int) -> int { if n == 0 => { 0 } else => { down(n - 1) } }"
    assert explain("[down(1000)]", {}, before=down)["Path"] == [
        "p.rss:2  down(1000) (1,001 calls)",
        "p.rss:4    if n == 0: no x1,000, yes x1 (first yes: n = 0)",
    ]
    many = "[" + ", ".join(["down(0)"] * 11) + "]"
    folded = ["p.rss:2  down(0) = 0"] * 11 + ["(11 calls folded; --all shows them)"]
    assert explain(many, {}, before=down)["Path"] == folded
    assert len(explain(many, {}, "--all", before=down)["Path"]) == 22


def test_the_choices_of_a_loop_are_in_the_order_of_the_source(explain):
    body = "for i in 0..2 {\nif i > 0 {\nif i > 5 { i; } }\nif i > 9 { i; } }\n[]"
    assert [row.split()[0] for row in explain(body, {})["Path"]] == ["p.rss:3", "p.rss:4", "p.rss:5"]


def test_a_run_that_is_only_long_is_watched_to_its_end(explain, monkeypatch):
    monkeypatch.setattr("rsshost.tools.commands.explain.ENDLESS_STEPS", 100)
    sections = explain("let mut n = 0; while n < 500 { n += 1; } [n]", {})
    assert (sections[""][0], "yes x500, no x1" in sections["Path"][0]) == ("decision  [500]", True)


@pytest.mark.parametrize("rest", [{"name": "a"}, {"error": "key_not_found"}, {"decision": [], "basis": "observed"}])
def test_a_file_of_one_case_needs_no_name(explain, rest):
    assert explain('[number(context, "n")]', {"context": {"n": 7}} | rest)[""][0] == "decision  [7]"


def test_a_failure_is_explained_too(rss):
    write(
        "p.rss", "use runtime; pub fn run(context: map) -> int { let n = 0; while n >= 0 { runtime::sleep(9000); } n }"
    )
    status, output = rss("explain", "p.rss", write("c.json", {}))
    assert status == 1
    assert "error[step_limit]" in output
    assert "while n >= 0: yes (n = 0)" in output


def test_context_text_stays_text(explain):
    sections = explain('[context["a"] == "\\x1b"]', {"a": "\x9b2J", "\x1b[0m\nPath": 1})
    assert sections["Never read"] == [r'["\u001b[0m\nPath"]']


def test_a_case_is_chosen_by_name(rss):
    policy = ROOT / "rss/agent/main.rss"
    write("c.jsonl", {"name": "one more", "context": {}}, {"name": "one", "context": LOOP}, {"context": {}})
    assert '"kind": "retry"' in rss("explain", policy, "c.jsonl", "-k", "one")[1]
    assert '"kind": "rejected"' in rss("explain", policy, "c.jsonl", "-k", "more")[1]
    assert "several cases" in rss("explain", policy, "c.jsonl", "-k", "on")[1]
    assert "choose a case" in rss("explain", policy, "c.jsonl")[1]


@pytest.mark.parametrize("name", ["loop-rules", "compact-parts", "budget-branches"])
def test_watching_changes_no_decision(name):
    cases = list(read_cases([str(ROOT / f"fixtures/golden/{name}.jsonl")]))
    watcher = Watcher("run")
    policy = load_probed(cases[0].policy, watcher)
    for case in cases:
        decision = policy.run(watcher.start({"context": case.context})["context"])
        assert decision == case.written["decision"]
        lines = list(report(decision, watcher, everything=True))
        assert lines[1].startswith("made at")


def test_a_value_that_stands_twice_in_a_context_is_two_fields(rss):
    watcher, shared = Watcher("run"), {"n": "1"}
    source = 'pub fn run(context: map) -> int { number(table(context, "b"), "n") }'
    policy = load_probed(write("p.rss", source, READER), watcher)
    decision = policy.run(watcher.start({"context": {"b": shared, "z": shared}})["context"])
    assert '  b.n is the string "1", not an int' in report(decision, watcher, everything=False)


def test_a_test_of_very_many_operators_is_explained_each_time(explain):
    for _ in range(2):
        assert explain(f"if {' + '.join(['1'] * 500)} > 2 {{ 1; }} []", {})["Path"][0].endswith(": yes")


def test_a_reader_may_turn_an_int_into_a_float(rss):
    write("f.rss", 'use std::read;\npub fn run(context: map) -> float { read::float(context, "a") }')
    write("c.json", {"a": "2"})
    assert 'read::float(context, "a") gave 0.0' in rss("explain", "f.rss", "c.json")[1]


@pytest.mark.parametrize("writer", WRITERS)
def test_generated_programs_are_followed_to_their_decisions(writer, tmp_path):
    for seed in range(int(os.environ.get("RSS_EXPLAINED_PROGRAMS", 4))):
        case, watcher = WRITERS[writer](Random(seed)), Watcher("run")
        try:
            policy = load_probed(save(case, tmp_path), watcher, on_print=len)
        except (rsshost.CompileError, rsshost.ScriptError):
            continue
        for context in case.contexts:
            try:
                outcome = policy.run(watcher.start({"context": context})["context"])
            except rsshost.ScriptError as error:
                outcome = error
            lines = [*report(outcome, watcher, everything=True)]
            assert isinstance(outcome, rsshost.ScriptError) or lines[1].startswith("made at"), case.files
