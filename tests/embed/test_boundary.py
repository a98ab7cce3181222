import copy
import enum
from collections import OrderedDict, defaultdict, namedtuple
from decimal import Decimal

import pytest

import rsshost
from tests.values import exact, tagged

READERS = """
use json;
pub fn text(source: map) -> string {
    if source.has("x") && type(source["x"]) == "string" => { let found: string = source["x"]; found } else => { "no" }
}
pub fn whole(source: map) -> int {
    if source.has("x") && type(source["x"]) == "int" => { let found: int = source["x"]; found } else => { -1 }
}
pub fn kind(source: map) -> string { type(source.x) }
pub fn maybe(source: map) -> bool { source?.x == null }
pub fn same(source: map) -> bool { source == source }
pub fn echo(source: map) -> map { source }
pub fn encode(source: map) -> string { json::encode(source) }
pub fn show(source: map) -> string { println(source) }
pub fn visit(source: map) -> array { let mut all: array = []; for (k, v) in &source { all[all.length] = v; } all }
"""
ENTRIES = ["text", "whole", "kind", "maybe", "same", "echo", "encode", "show", "visit"]


class Role(enum.StrEnum):
    USER = "user"


class Level(enum.IntEnum):
    HIGH = 3


class Ratio(float):
    pass


@pytest.fixture(params=[None, ()], ids=["optimised", "plain"])
def load(request, load_source):
    return lambda source, **options: load_source(source, passes=request.param, on_print=len, **options)


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        (Role.USER, "user"),
        (Level.HIGH, 3),
        (Ratio(0.5), 0.5),
        ((1, (2,)), [1, [2]]),
        (namedtuple("Pair", "a b")(1, 2), [1, 2]),
        (OrderedDict(a=Level.HIGH), {"a": 3}),
        ({Role.USER: 1}, {"user": 1}),
        (-(2**63), -(2**63)),
    ],
    ids=repr,
)
def test_subclasses_and_tuples_read_as_the_plain_value(load, given, plain):
    policy = load(READERS)
    for entry in ENTRIES:
        assert repr(policy.call(entry, OrderedDict(x=given))) == repr(policy.call(entry, {"x": plain}))


@pytest.mark.parametrize("foreign", [object(), 2**63, -(2**63) - 1, 10**5000, {1}, Decimal(1), len], ids=type)
def test_any_other_object_fails_when_it_is_met(load, foreign):
    policy = load(READERS)
    for entry in ENTRIES:
        with pytest.raises(rsshost.ScriptError) as caught:
            policy.call(entry, {"x": foreign})
        assert caught.value.code == "invalid_value"
    assert policy.call("text", {"x": "read", "unread": foreign}) == "read"


@pytest.mark.parametrize("entry", ["same", "echo", "encode", "show"])
def test_a_cycle_fails(load, entry):
    cycle = {}
    cycle["x"] = [cycle]
    with pytest.raises(rsshost.ScriptError, match="contains itself"):
        load(READERS).call(entry, cycle)


def test_a_defaultdict_gains_no_key(load):
    context = defaultdict(list)
    with pytest.raises(rsshost.ScriptError, match="no key"):
        load(READERS).call("kind", context)
    assert not context


def test_the_hosts_numeric_keys_keep_their_kinds(load):
    policy = load("pub fn run(m: map) -> array { [m.has(1), m.has(1.0), m.has(true), m.keys] }")
    assert repr([policy.run({key: 0}) for key in (1, 1.0, True)]) == repr(
        [[True, False, False, [1]], [False, True, False, [1.0]], [False, False, True, [True]]]
    )


def test_keys_that_python_would_merge_cannot_be_returned(load):
    with pytest.raises(rsshost.ScriptError, match="takes for one"):
        load('pub fn run(m: map) -> map { { 1: "int", true: "bool" } }').run({})


def collections_in(value):
    if isinstance(value, dict | list):
        yield id(value)
        for member in value.values() if isinstance(value, dict) else value:
            yield from collections_in(member)


@pytest.mark.parametrize(
    "body",
    [
        "[context]",
        "[context.rows, context.rows]",
        "[table.copy()]",
        "let row = [1]; [row, row]",
        "let row = [1]; let mut all: array = []; for i in 0..3 { all[all.length] = row; } all",
        "let mut all: array = []; for i in 0..3 { all[all.length] = { at: [i] }; } all",
        "let rows: array = context.rows; rows + [[2]]",
        "let rows: array = context.rows; rows[0:1]",
        "let rows = [[1]]; rows + rows",
        'let mut copy = context; copy.rows = null; copy["more"] = [1]; [copy, context]',
        "let mut rows: array = context.rows; rows[0] = 5; [rows, context]",
        'if context.has("rows") => { [{ inner: context.other }] } else => { [] }',
    ],
)
def test_a_result_shares_nothing(load, body):
    policy = load(f"let table = [[0]]; pub fn run(context: map) -> array {{ {body} }} table.copy();")
    context = {"rows": [{"a": [1]}], "other": {"b": []}}
    before = copy.deepcopy(context)
    everything = [context, policy.value, policy.run(context), policy.run(context)]
    identities = list(collections_in(everything))
    assert len(identities) == len(set(identities))
    assert context == before


def test_changing_the_top_levels_value_changes_no_call(load):
    policy = load("let table = [1]; pub fn run() -> array { table.copy() } table;")
    policy.value.append(2)
    assert policy.call("run") == [1]


def test_one_call_never_sees_the_writes_of_another(load):
    policy = load("""
        fn counter() -> fn() -> int { let mut last = 0; fn next() -> int { last += 1; last } next }
        let draw = counter();
        let mut log: [int] = [];
        fn note(n: int) -> int { log[log.length] = n; log.length }
        note(draw());
        pub fn run(context: map) -> array { [draw(), note(5), note(6)] }
    """)
    assert [policy.run({}), policy.run({})] == [[2, 2, 3]] * 2


def test_a_returned_function_is_inert(load):
    function = load("fn one() -> int { 1 } one;").value
    assert exact(tagged(function)) == '{"$callable": true}'
    with pytest.raises(TypeError, match="cannot be called from Python"):
        function()


@pytest.mark.parametrize("calls", [0, 200])
def test_a_missing_field_is_an_error_of_the_scripts_at_any_depth(load, calls):
    policy = load("""fn dive(m: map, n: int) -> int {
            if n > 0 => { dive(m, n - 1) } else => { let found: int = m.colour; found } }
        pub fn run(m: map) -> int { dive(m.inner.copy(), m.calls.copy()) }""")
    with pytest.raises(rsshost.ScriptError, match='no key "colour"; did you mean "color"') as caught:
        policy.run({"inner": {"color": 1}, "calls": calls})
    assert [frame.function for frame in caught.value.stack] == ["dive"] * (calls + 1) + ["run"]


@pytest.mark.parametrize("usual", [1, "a"])
@pytest.mark.parametrize("wrap", [list, lambda members: {f"k{at}": each for at, each in enumerate(members)}])
def test_the_last_member_of_a_long_result_is_checked_too(load, wrap, usual):
    policy = load(READERS)
    assert repr(policy.call("echo", {"x": wrap([usual] * 99 + [Level.HIGH])})) == repr({"x": wrap([usual] * 99 + [3])})
    with pytest.raises(rsshost.ScriptError, match="64"):
        policy.call("echo", {"x": wrap([usual] * 99 + [2**63])})


def test_a_key_error_of_the_hosts_own_stays_one(load_source):
    policy = load_source("pub fn run(m: map) -> int { print(m.a) }", on_print={}.__getitem__)
    with pytest.raises(KeyError, match="1"):
        policy.run({"a": 1})


@pytest.mark.parametrize("surprise", [[1], {"a": [2]}, (3,)], ids=repr)
def test_a_collection_in_a_field_declared_a_string_is_still_copied(load, surprise):
    policy = load("""struct Row { id: string }
        pub fn ids(rows: [Row]) -> array {
            let mut out: array = []; for i in 0..rows.length { out[i] = { id: rows[i].copy().id }; } out }""")
    context = [{"id": "a"}, {"id": surprise}]
    result = policy.call("ids", context)
    assert result == [{"id": "a"}, {"id": list(surprise) if type(surprise) is tuple else surprise}]
    assert set(collections_in(result)).isdisjoint(collections_in(context))
