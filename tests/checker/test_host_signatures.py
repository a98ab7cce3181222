"""What a host function's Python annotations let a script do, and forbid it."""

import enum
import functools
import json
import pickle
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path

import pytest

import rsshost
from rsshost.tools.cli import main
from tests.checker.support import analysed, codes


class Row(typing.TypedDict):
    id: int


class Colour(enum.StrEnum):
    RED = "red"


def size(text: str, scale: float = 1.0, limit: int = None) -> int:  # noqa: RUF013
    return len(text)


def returning(annotation):
    def function(): ...

    function.__annotations__["return"] = annotation
    return function


def script(body):
    return f"use agent; struct Row {{ id: int }} pub fn run(ctx: map, s: string, n: int) -> int {{ {body} n }}"


@pytest.mark.parametrize(
    ("annotation", "written"),
    [
        *{int: "int", float: "float", bool: "bool", str: "string", bytes: "bytes", None: "null"}.items(),
        *{list: "array", list[str]: "[string]", Sequence[dict]: "[map]", tuple[int, ...]: "[int]"}.items(),
        *{dict: "map", dict[str, typing.Any]: "map", Mapping[str, list[int]]: "map<[int]>", Row: "map"}.items(),
        *{str | None: "string?", int | float: "number", tuple[int, str]: "array", Colour: "string"}.items(),
        *{
            typing.Literal["a", "b"]: "string",
            typing.Annotated[int, 1]: "int",
            typing.NewType("Id", int): "int",
        }.items(),
        *{"list[Row] | None": "[map]?", "Missing": "unknown", int | str: "unknown", object: "unknown"}.items(),
    ],
)
def test_the_type_of_a_result(annotation, written):
    program = analysed("use agent; agent::f();", functions={"agent::f": returning(annotation)})
    assert (program.diagnostics, str(program.facts[program.modules[0].file.statements[1].value])) == ([], written)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("n += agent::size(s); let r = agent::size(s); n = r;", []),
        ("agent::size(ctx.a, 2, null); agent::size(ctx.a + ctx.b, ctx?.c, n);", []),
        ("agent::size(n);", ["type-mismatch"]),
        ("agent::size();", ["argument-count"]),
        ("let t: string = agent::size(s);", ["type-mismatch"]),
        ("let t: int = if n > 0 => { agent::size(s) } else => { ctx.a };", []),
        ("let rows: [Row] = agent::rows(); let first: Row = agent::row(); n = agent::row().length;", []),
        ('let a: string = agent::find(); let b = agent::find().unwrap_or(""); n = b.length;', []),
        ("n += agent::bare();", ["dynamic-value"]),
        ("n += agent::free().a.b;", []),
    ],
)
def test_a_call(body, expected):
    results = {"rows": list[dict], "row": Row, "find": str | None, "free": typing.Any}
    functions = {f"agent::{name}": returning(result) for name, result in results.items()}
    assert codes(script(body), functions=functions | {"agent::size": size, "agent::bare": lambda: 1}) == expected


class Service:
    def __init__(self, text: str) -> None: ...

    def method(self, text: "str") -> "int": ...

    def __call__(self, text: str) -> int: ...


def with_database(function):
    return functools.wraps(function)(lambda text: function("database", text))


def lookup(database: str, text: str) -> int: ...


@pytest.mark.parametrize(
    "function",
    [Service("").method, Service(""), functools.partial(lookup, ""), with_database(lookup), functools.cache(size)],
)
def test_every_kind_of_callable(function):
    assert codes(script("n += agent::f(s);"), functions={"agent::f": function}) == []


def test_a_class_does_not_return_what_its_init_does():
    assert codes(script("let t: map = agent::f(s);"), functions={"agent::f": Service}) == []


def test_the_cache_and_pickles_know_the_signature(load_source):
    source = script("n += agent::size(s);")
    policy = pickle.loads(pickle.dumps(load_source(source, functions={"agent::size": size})))
    assert policy.call("run", {}, "abc", 1) == 4
    with pytest.raises(rsshost.CompileError):
        load_source(source, functions={"agent::size": lambda text: 1})


def test_the_commands_take_such_a_policy(tmp_path, monkeypatch):
    """A case's stand-in has no annotations to go by, so it must pass every check."""
    monkeypatch.chdir(tmp_path)
    Path("main.rss").write_text("use agent; pub fn run(s: string) -> int { let n = agent::size(s); n + 1 }")
    case = {"policy": "main.rss", "context": "abc", "functions": {"agent::size": [3]}, "decision": 4}
    Path("cases.json").write_text(json.dumps(case))
    Path("typed_host.py").write_text("def size(text: str) -> int: return 3\nFUNCTIONS = {'agent::size': size}")
    option = ["--functions", "typed_host.py:FUNCTIONS"]
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["check", "main.rss", "--function", "agent::size"]) == 1
    assert main(["check", "main.rss", "--strict", *option]) == 0
    assert main(["test", "cases.json"]) == main(["test", "cases.json", "--coverage", *option]) == 0
