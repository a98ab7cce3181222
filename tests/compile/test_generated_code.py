import ast
import re
from random import Random

import pytest

import rsshost
from rsshost.compile.compiler import translate
from rsshost.embed.loading import checked
from rsshost.runtime.namespace import NAMESPACE
from tests.compile.verifier import verify
from tests.differential.aliases import aliasing
from tests.differential.outcomes import save
from tests.test_conformance import CASES

NODES = {
    *("Module", "FunctionDef", "arguments", "arg", "Return", "Assign", "AugAssign", "Expr", "Pass"),
    *("If", "While", "For", "Break", "Continue"),
    *("Name", "Constant", "Attribute", "Subscript", "Slice", "Call", "Starred", "List", "Dict"),
    *("BinOp", "BoolOp", "UnaryOp", "Compare", "IfExp", "NamedExpr", "Yield", "Tuple"),
}
MARKERS = (ast.expr_context, ast.operator, ast.boolop, ast.unaryop, ast.cmpop)
NAMES = {*NAMESPACE, "Meter", "meter", "host", "statics", "small", "short", "size", "_"} - {"__builtins__"}
ATTRIBUTES = {
    *("steps", "exhausted", "cells", "owned", "arity", "code", "captures", "shallow", "aliases"),
    *("get", "pop", "append", "values", "add", "discard", "bit_length", "isascii"),
    *("copy", "lower", "replace", "encode"),
}


def python_of(path):
    return translate(checked(str(path)), rsshost.Limits())[0]


def assert_confined(module):
    for node in ast.walk(module):
        assert isinstance(node, MARKERS) or type(node).__name__ in NODES
        if isinstance(node, ast.Attribute):
            assert node.attr in ATTRIBUTES
        name = getattr(node, "id", None) or getattr(node, "arg", None) or getattr(node, "name", None)
        assert name is None or name in NAMES or re.fullmatch(r"(v|function_|value_|builtin_)\d+", name)


def assert_valid(path, **options):
    program = checked(str(path))
    for passes in None, ():
        assert_confined(translate(program, rsshost.Limits(), passes, **options)[0])


def test_every_stage_is_valid_and_code_holds_only_allowed_nodes_and_names(tmp_path):
    for (case,), *_ in CASES:
        if case["status"] != "compile_error" and "files" not in case:
            (tmp_path / "main.rss").write_bytes(case["source"].encode())
            assert_valid(tmp_path / "main.rss", observe=verify)
    for policy in rsshost.bundled("agent").glob("*.rss"):
        # session.rss imports the others, and verifying it all again would take seconds.
        assert_valid(policy, **({} if policy.stem == "session" else {"observe": verify}))


def test_code_has_no_builtins_of_pythons():
    assert NAMESPACE["__builtins__"] == {}
    assert not {"eval", "exec", "open", "getattr", "__import__"} & set(NAMESPACE)


def test_code_is_the_same_each_time(tmp_path):
    for seed in (None, 33, 44, 48):
        path = save(aliasing(Random(seed)), tmp_path) if seed else rsshost.bundled("agent/compact.rss")
        assert ast.dump(python_of(path)) == ast.dump(python_of(path))


READER = """
fn field(source: map, name: string) -> string {
    let mut found = "none";
    if source.has(name) { if type(source[name]) == "string" { let text: string = source[name]; found = text; } }
    found
}
"""
OPTIMISED = {
    "a reader is one lookup, in the branch that needs it": """pub fn run(c: map) -> map {
        let mut decision: map = { kind: field(c, "kind") };
        if c.length > 3 { decision = { kind: "large", rest: c.rest }; }
        decision
    }""",
    "a scan is a for loop, with its invariant read before it": """pub fn run(rows: array, c: map) -> array {
        let mut found: array = [];
        let mut at = 0;
        while at < rows.length {
            if field(c, "role") == field(rows[at], "role") { found[found.length] = { hit: true }; }
            at += 1;
        }
        found
    }""",
    "a take that nothing can see is dropped": "pub fn run(c: map) -> int { let a: int = c.a; let b: int = c.b; a }",
}


@pytest.mark.parametrize("name", OPTIMISED)
def test_optimisations(name, tmp_path, snapshot):
    (tmp_path / "main.rss").write_text(READER + OPTIMISED[name])
    assert ast.unparse(python_of(tmp_path / "main.rss").body[-1]) == snapshot
