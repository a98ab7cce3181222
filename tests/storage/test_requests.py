"""Whatever a request holds, the answer is a typed envelope."""

import enum
import json
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsshost.storage import Envelope, Storage, records
from rsshost.storage.request import COMMANDS
from rsshost.storage.sizes import MAX_JSON_FIELD, MAX_PAYLOAD
from tests.storage.support import message, one, payload

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.binary() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3) | st.integers(), inner, max_size=3),
    max_leaves=4,
)


def append(store, **given):
    return store.execute("message.append", message("new", **given))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(sorted(COMMANDS)), st.sampled_from(["self", "request_id", "max_rows", "now_ms"]), values, st.data()
)
def test_any_request_gets_an_envelope(op, setting, value, data):
    whole = payload(op)
    spoiled = whole | {data.draw(st.sampled_from([*whole, "extra"])): value}
    with Storage() as store:
        for result in [
            store.execute(value, whole),
            store.execute(op, value),
            store.execute(op, spoiled),
            store.execute(op, whole, **{setting: value}),
        ]:
            assert list(json.loads(json.dumps(result))) == list(Envelope.__annotations__)
            assert result["code"] != "storage_unavailable"


@pytest.mark.parametrize("setting", ["db_path", "db_mode", "busy_timeout_ms", "path", "mode", "self", "guard"])
def test_a_request_cannot_choose_a_file_or_mode(store, tmp_path, setting):
    result = store.execute("message.append", message("new"), **{setting: str(tmp_path / "other.db")})
    assert result["code"] == "invalid_payload" and setting in result["message"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("now_ms", 2**63, "64 bits"),
        ("now_ms", -(2**63) - 1, "64 bits"),
        ("now_ms", None, "is missing"),
        ("name", b"x", "must be a string, not bytes"),
        ("name", "\ud800", "lone surrogate"),
        ("content_json", "NaN", "NaN is not a JSON value"),
        ("content_json", "", "must be JSON text"),
        ("content_json", "{}\0", "must be JSON text"),
        pytest.param("content_json", "[" * 201 + "]" * 201, "nested more than 200", id="deep"),
        pytest.param("content_json", "[" * 500_000, "nested more than 200", id="very deep"),
    ],
)
def test_a_bad_field_is_named(store, field, value, cause):
    result = append(store, **{field: value})
    assert result["code"] == "invalid_payload"
    assert f"`{field}`" in result["message"] and cause in result["message"]


def test_values_come_back_exactly(store):
    odd = {"name": "a\0b'; DROP TABLE messages; --\U0001f600", "token_estimate": -(2**63), "tool_call_id": "007"}
    odd["content_json"] = "[" * 200 + " 1.0e0 " + "]" * 200
    assert append(store, **odd)["ok"]
    assert one(store, "message.list", session_id="s", after_ordinal=5).items() >= odd.items()


def test_subclasses_are_read_as_plain_values(store):
    role, size = enum.StrEnum("Role", "tool").tool, enum.IntEnum("Size", "small").small
    (row,) = records(store.execute("message.append", defaultdict(str, message("new", role=role, token_estimate=size))))
    assert repr((row["role"], row["token_estimate"])) == "('tool', 1)"
    assert store.execute("session.get", defaultdict(str))["code"] == "invalid_payload"


def test_the_limit_on_a_json_field_counts_bytes(store):
    at_limit = '"' + "é" * (MAX_JSON_FIELD // 2 - 1) + '"'
    assert append(store, content_json=at_limit + " ", role="unknown")["code"] == "payload_too_large"
    assert records(append(store, content_json=at_limit))[0]["content_json"] == at_limit


def test_the_limit_on_a_payload_is_its_size_as_json(store):
    fields = message("new", extra=[{"a": None}, [], 1.5, True, "é\n"])
    room = MAX_PAYLOAD - len(json.dumps(fields, separators=(",", ":"), ensure_ascii=False).encode())
    assert store.execute("no.such", fields | {"name": "x" * (room + 1)})["code"] == "payload_too_large"
    assert store.execute("message.append", fields | {"name": "x" * room})["ok"]


def test_a_payload_that_never_ends_is_too_large(store):
    cycle = ["x" * 1000]
    cycle.insert(0, cycle)
    assert append(store, extra=cycle)["code"] == "payload_too_large"


def test_a_misspelt_command_gets_a_hint(store):
    assert store.execute("message.apend", {})["message"].endswith("did you mean message.append?")
