"""The host's process is left as it was found, and the limits hold however little stack the host leaves."""

import _thread
import gc
import inspect
import os
import subprocess
import sys
import threading
from contextvars import ContextVar
from functools import reduce

import pytest

import rsshost
from rsshost.runtime.source import Source
from rsshost.syntax.formatter import format_source
from rsshost.syntax.limits import MAX_CHAIN, MAX_TREE_DEPTH
from rsshost.tools.cli import main
from tests.syntax.test_source_limits import NESTED

DEEP_SOURCES = {
    **{name: nested(MAX_TREE_DEPTH) for name, nested in NESTED.items()},
    "sum": f"let n = 1; n{' + n' * MAX_CHAIN};",
    "text": f'"a"{" + 1" * MAX_CHAIN};',
    "chains": "pub fn f(x: int) -> int { " + "if x == 0 { x = 1; } else if x > 2 { " * 145 + "}" * 145 + " x }",
    "calls": "".join(f"fn f{n}(x: int) {{ {'(' * 20}f{n + 1}(x){')' * 20} }}" for n in range(90))
    + "fn f90(x: int) { x } f0(1);",
}
DIVES = {
    "by name": "fn dive(n: int) -> int { if n == 1 => { bottom() } else => { dive(n - 1) + 1 } }",
    "by turns": """fn dive(n: int) -> int { if n == 1 => { bottom() } else => { other(n - 1) + 1 } }
        fn other(n: int) -> int { if n == 1 => { bottom() } else => { dive(n - 1) + 1 } }""",
    "through a variable": """fn dive(n: int) -> int {
        let again: fn(int) -> int = if n > 0 => { dive } else => { |x| x };
        if n == 1 => { bottom() } else => { again(n - 1) + 1 } }""",
}


def with_frames_left(count, action):
    def sink(frames):
        return sink(frames - 1) if frames else action()

    return sink(sys.getrecursionlimit() - len(inspect.stack(0)) - count)


@pytest.fixture(autouse=True)
def hands_off(monkeypatch):
    for module, name in [(sys, "setrecursionlimit"), (gc, "disable"), (gc, "enable"), (threading, "stack_size")]:
        monkeypatch.setattr(module, name, lambda *_, name=name: pytest.fail(f"{name} was called"))


@pytest.fixture
def load_dive(load_source):
    def load(bottom, style="by name", **options):
        source = f"fn bottom() -> int; {DIVES[style]} pub fn run(n: int) -> int {{ dive(n) }}"
        return load_source(source, functions={"bottom": bottom}, **options)

    return load


@pytest.mark.parametrize("name", DEEP_SOURCES)
def test_a_deep_source_under_a_deep_host(name, load_source):
    def use():
        load_source(format_source(Source("main.rss", DEEP_SOURCES[name])))
        return rsshost.check("main.rss")

    assert rsshost.check and not [found for found in with_frames_left(60, use) if found.severity == "error"]


def test_sources_are_read_on_the_callers_thread():
    readers = set()

    def read(path):
        readers.add(threading.current_thread())
        return {"main.rss": b"use self::other; one();", "other.rss": b"pub fn one() -> int { 1 }"}[path]

    assert with_frames_left(60, lambda: rsshost.load("main.rss", read=read)).value == 1
    assert readers == {threading.current_thread()}


@pytest.mark.parametrize("style", DIVES)
@pytest.mark.parametrize("frames", [30, 800])
def test_1024_calls_fit_and_an_error_keeps_them_all(style, frames, load_dive):
    policy = load_dive(lambda: 1, style)
    assert with_frames_left(frames, lambda: policy.run(1023)) == 1023
    with pytest.raises(rsshost.LimitError, match="1,024 calls") as caught:
        with_frames_left(frames, lambda: policy.run(1024))
    assert len(caught.value.stack) == 1024 and caught.value.stack[-1].function == "run"


def test_a_higher_depth_limit_needs_no_stack(load_dive):
    assert load_dive(lambda: 1, limits=rsshost.Limits(depth=50_000)).run(49_999) == 49_999


def test_a_host_function_at_any_depth_is_on_the_callers_thread_and_in_its_context(load_dive):
    thread = ContextVar("thread")
    load_dive(lambda: thread.set(threading.current_thread()) and 1).run(1000)
    assert thread.get() is threading.current_thread()


def test_ctrl_c_ends_a_deep_call(load_dive):
    policy = load_dive(lambda: _thread.interrupt_main() or 1)
    with pytest.raises(KeyboardInterrupt):
        policy.run(1000)


def test_a_deep_value_under_a_deep_host(load_source):
    source = """use json; fn echo(a: array) -> array;
        pub fn run(c: map) -> array { print(c); print("{:?}", c); [c == c, json::encode(c).length, echo([c])] }"""
    context = {"a": reduce(lambda inner, _: [inner], range(190), 1)}
    policy = load_source(source, functions={"echo": list}, on_print=len)
    assert with_frames_left(40, lambda: policy.run(context)) == [True, 387, [context]]


def test_a_small_thread_stack_and_a_cold_start(tmp_path):
    for name, source in {**DEEP_SOURCES, "dive": f"fn bottom() -> int {{ 1 }} {DIVES['by name']} dive(1023);"}.items():
        (tmp_path / f"{name}.rss").write_text(source)
    host = """import sys, threading, rsshost
from concurrent.futures import ThreadPoolExecutor
threading.stack_size(256 * 1024)
def load(path, frames=950): return load(path, frames - 1) if frames else rsshost.load(path).value
print(list(ThreadPoolExecutor(1).map(load, sys.argv[1:]))[-1], sys.getrecursionlimit())"""
    command = [sys.executable, "-c", host, "matches.rss", "chains.rss", "dive.rss"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"RSSHOST_CACHE": str(tmp_path / "c")})
    assert printed.split() == [b"1023", b"1000"]


def test_explain_follows_a_long_chain_of_calls(tmp_path):
    calls = "".join(f"fn f{n}(x: int) -> int {{ f{n + 1}(x) }}" for n in range(260))
    last = "fn f260(x: int) -> int { if x > 0 => { 1 } else => { 2 } } pub fn run(c: map) -> int { f0(c.length) }"
    (tmp_path / "p.rss").write_text(calls + last)
    (tmp_path / "c.json").write_text("{}")
    assert main(["explain", str(tmp_path / "p.rss"), str(tmp_path / "c.json")]) == 0
