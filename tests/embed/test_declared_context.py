"""A context is held to the type that `run` declares."""

import re
from collections import OrderedDict

import pytest

import rsshost

HEAD = """use std::read; use json;
struct Charge { amount: float, note: string? }
struct Context { ledger: [Charge], pair: [int, int], caps: map<int>, name: string, next: Context? }
"""


@pytest.fixture
def run(load_source):
    return lambda body, context: load_source(f"{HEAD}pub fn run(c: Context) -> array {{ [{body}] }}").run(context)


@pytest.mark.parametrize(
    ("body", "context", "path"),
    [
        ("c.ledger.length", {"ledger": ""}, "context.ledger"),
        ('c.name == "guest"', {"name": None}, "context.name"),
        ('read::string(c, "name")', {"name": 1}, "context.name"),
        ("c.ledger[1].amount", {"ledger": ({}, OrderedDict(amount=True))}, "context.ledger[1].amount"),
        ("c.pair[0]", {"pair": [1, 2, 3]}, "context.pair"),
        ("json::encode(c.caps)", {"caps": {"a b": 1.5}}, "context.caps['a b']"),
        ("c.caps == { a: 1 }", {"caps": {"a": "1"}}, "context.caps.a"),
        ("c", {"next": {"name": []}}, "context.next.name"),
    ],
)
def test_a_wrong_value_fails_where_it_is_read_and_nowhere_else(run, body, context, path):
    before = repr(context)
    with pytest.raises(rsshost.ScriptError, match=re.escape(f"[type_mismatch]: `{path}` is declared")):
        run(body, context)
    assert (run("c.length", context), repr(context)) == ([1], before)


def test_what_the_type_allows(run):
    context = {"ledger": [{"amount": 2, "note": None}], "name": None, "extra": 1}
    assert run('c.ledger[0].amount, c?.name.unwrap_or("none")', context) == [2, "none"]


def test_a_context_that_contains_itself_is_refused(run):
    context = {}
    context["next"] = context
    with pytest.raises(rsshost.LimitError):
        run("1", context)
