"""What the conformance cases cannot show: values from the host, error codes and limits."""

import copy
import enum
import json
import subprocess
import sys
from collections import OrderedDict
from importlib.util import find_spec

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsshost.runtime.builtins.registry import NAMESPACES, find, members
from rsshost.runtime.builtins.template import parse_template
from rsshost.runtime.display import display, float_text
from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.runtime.limits import MAX_VALUE_NESTING, Limits, Meter
from rsshost.runtime.values import MAX_INT, MIN_INT, Callable, Key

Role = enum.StrEnum("Role", ["user"])
Level = enum.IntEnum("Level", ["low"])


class QuietMeter(Meter):
    def __init__(self, **limits):
        self.limits = Limits(**limits)
        self.steps = self.limits.steps

    def write(self, text):
        pass


def call(name, *arguments, meter=None):
    builtin = find(name)
    return builtin.code(*[meter or QuietMeter(steps=20_000_000)] * builtin.metered, *arguments)


def nested(depth, copies=1):
    value = 1
    for _ in range(depth):
        value = [value] * copies
    return value


def cycle():
    value = {}
    value["left"] = value["right"] = value
    return value


TEXTS = st.text(st.sampled_from('ab{}[]()*+?|\\$:,"10 é\ud800'), max_size=6)
SCALARS = {
    type(None): st.none(),
    bool: st.booleans(),
    int: st.integers(-3, 3) | st.sampled_from([MIN_INT, MAX_INT, 2**31]),
    float: st.floats(),
    str: TEXTS,
    bytes: st.binary(max_size=4),
    Callable: st.just(Callable("fn", None, 0)),
}
ODD = st.sampled_from([Role.user, Level.low, (1, 2), 2**64, ..., OrderedDict(a=1)])
MEMBERS = st.one_of(*(SCALARS[kind] for kind in (type(None), bool, int, str, bytes)), st.floats(allow_nan=False), ODD)
KINDS = SCALARS | {
    list: st.lists(MEMBERS, max_size=3),
    dict: st.dictionaries(TEXTS | st.sampled_from([1, None, (1,), Role.user]), MEMBERS, max_size=3),
}
INSTALLED = [namespace for namespace in NAMESPACES if namespace != "re" or find_spec("rurex")]
BUILTINS = [builtin for namespace in INSTALLED for builtin in members(namespace).values()]


@pytest.mark.parametrize("builtin", BUILTINS, ids=lambda builtin: builtin.name)
@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(st.data())
def test_a_builtin_keeps_to_its_declaration(builtin, data):
    declared = builtin.parameters.values() if "rest" not in builtin.code.__annotations__ else [KINDS]
    arguments = [data.draw(st.one_of([KINDS[kind] for kind in KINDS if kind in kinds])) for kinds in declared]
    collections = [argument for argument in arguments if type(argument) in (list, dict)]
    before = copy.deepcopy(collections)
    try:
        result = call(builtin.name, *arguments)
    except ScriptError as error:
        assert error.code.islower()
    else:
        assert type(result) in builtin.result
        assert type(result) is not int or MIN_INT <= result <= MAX_INT
        if builtin.keeps_kind:
            assert (type(result) is int) == all(type(argument) is int for argument in arguments)
    assert collections == before


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    st.recursive(
        st.none() | st.booleans() | SCALARS[int] | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    )
)
def test_json_round_trips(value):
    decoded = call("json::decode", call("json::encode", value))
    assert json.dumps(decoded, sort_keys=True) == json.dumps(value, sort_keys=True)


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_float_is_shown_in_full_and_round_trips(number):
    assert "e" not in float_text(number)
    assert repr(float(float_text(number))) == repr(number)


def test_subclasses_and_tuples_read_as_plain_values():
    value = OrderedDict({"z": (Role.user, Level.low), Role.user: 1e-5})
    assert call("json::encode", value) == '{"user":0.00001,"z":["user",1]}'
    assert display(QuietMeter(), [value, {Key(1): 2}]) == "[{z: [user, 1], user: 0.00001}, {1: 2}]"
    assert call("bytes::from_array_u8", [Level.low]) == b"\x01"


@pytest.mark.parametrize(
    ("name", "arguments", "code", "cause"),
    [
        ("assert", [False], "assertion_failed", "false"),
        ("concat", ["a", [1]], "type_mismatch", 'the string "a" and an array'),
        ("print", [[2**64]], "invalid_value", "65 bits"),
        ("print", ["{:x}", 1.5], "invalid_format", "needs an int, not the float 1.5"),
        ("print", ["{:1$}", 1, -1], "invalid_format", "the int -1"),
        ("json::encode", [{"a": [object()]}], "invalid_value", "a Python object"),
        ("json::encode", [[2**64]], "invalid_value", "65 bits"),
        ("json::encode", [{1: 2}], "invalid_json", "not the int 1"),
        ("json::encode", [[b""]], "invalid_json", "bytes"),
        ("json::encode", [{"\ud800": 1}], "invalid_value", "U+D800"),
        ("json::decode", ['{"a": 1,\n "a": 2}'], "invalid_json", '"a" is a key twice'),
        ("json::decode", ["[1,\n ?]"], "invalid_json", "line 2, column 2"),
        ("json::decode", ["1" * 5000], "invalid_json", "not a finite number"),
        ("json::decode", ["[" * 100_000], "invalid_json", "127 levels"),
        ("bytes::from_utf8", ["a\udfff"], "invalid_value", "U+DFFF"),
        ("bytes::from_array_u8", [[1, 256]], "invalid_argument", "element 1 is the int 256"),
        ("re::match", ["a", "\ud800"], "invalid_value", "U+D800"),
        ("re::match", ["(", "a"], "invalid_regex", "unterminated"),
        ("re::match", ["a", "a", "g"], "invalid_regex", "`g` is not a flag"),
        ("runtime::sleep", [-1], "invalid_argument", "-1"),
    ],
)
def test_a_failure_names_its_cause(name, arguments, code, cause):
    with pytest.raises(ScriptError) as failure:
        call(name, *arguments)
    assert failure.value.code == code
    assert cause in failure.value.message


def test_brackets_in_json_strings_are_not_nesting():
    value = ['\\"[' * 200, "\\", "[" * 200]
    assert call("json::decode", json.dumps(value)) == value


@pytest.mark.parametrize(
    ("template", "advice"),
    [
        ("{} {}", "at least 2 values, but 1 follows"),
        ("{name}", "cannot name a value"),
        ("{:*>5}", "fill character"),
        ("a }", "write `}}`"),
        ("{:z}", "the form is"),
    ],
)
def test_a_bad_template_says_what_to_write(template, advice):
    with pytest.raises(ValueError, match=advice):
        parse_template(template, 1)


@pytest.mark.parametrize("name", ["print", "json::encode"])
def test_nesting_is_limited(name):
    assert call(name, nested(MAX_VALUE_NESTING))
    with pytest.raises(LimitError, match="nested"):
        call(name, nested(MAX_VALUE_NESTING + 1))


TOO_LARGE = [
    ("print", nested(60, copies=2)),
    ("print", cycle()),
    ("print", "{:#?}", nested(60, copies=2)),
    ("print", "{:1000000000}", 1),
    ("print", "{:01000000000}", 1),
    ("print", "{:.1000000000}", 1.5),
    ("print", "{0}" * 10_000, "a" * 1_000_000),
    ("json::encode", nested(60, copies=2)),
    ("json::encode", cycle()),
    ("json::encode", [{"\0" * 1000: 1}] * 10_000),
    ("json::encode", ["a" * 1_000_000] * 100_000),
    ("json::encode", ["\0" * 1000] * 10_000),
    ("string_replace_literal", "a" * 100_000, "a", "b" * 100_000),
    ("string_split_literal", "," * 1_000_000, ","),
    ("re::replace", "a", "a" * 10_000, "b" * 1_000_000),
    ("re::match", r"(\w{100}){100}", "a"),
    ("re::match", "[ab]*a[ab]{200}c", "ab" * 1_000_000),
    ("re::split", ".*[^A-Z]|[A-Z]", "A" * 1_000_000),
    ("runtime::sleep", MAX_INT),
]


@pytest.mark.parametrize("case", TOO_LARGE, ids=[case[0] for case in TOO_LARGE])
def test_too_much_work_is_refused(case):
    with pytest.raises(LimitError):
        call(*case)


def test_a_pattern_costs_the_same_whether_or_not_it_is_cached():
    first, second = QuietMeter(), QuietMeter()
    for meter in first, second:
        call("re::match", r"only here \d+", "text", meter=meter)
    assert first.steps == second.steps
    call("re::match", r"only here \d+", "text", meter=second)
    assert first.steps - second.steps < 100


def test_start_up_is_light_and_a_missing_extra_is_named():
    script = """
import sys
sys.modules["rurex"] = None
before = set(sys.modules)
from rsshost.runtime.builtins.registry import members
for namespace in "", "bytes", "json", "math", "runtime":
    members(namespace)
print(sorted((set(sys.modules) - before) & {"typing", "attrs", "decimal", "fractions"}))
members("re")
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.stdout == "[]\n"
    assert "rsshost[regex]" in finished.stderr


@pytest.mark.parametrize("odd", [{"n": 2**64}, {1: 1}, {"\ud800": 1}, {"n": [b""]}])
def test_one_odd_record_among_many_is_found(odd):
    records = [{"n": n} for n in range(100)]
    assert json.loads(call("json::encode", records)) == records
    with pytest.raises(ScriptError):
        call("json::encode", [*records, odd])
