import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import rsshost
from tests import careless


@pytest.mark.parametrize("name", careless.CARELESS)
def test_a_careless_script_is_stopped_and_the_policy_works_afterwards(name):
    """tests/benchmarks/limits.py runs these with the default limits, and measures their time and memory."""
    policy = careless.load(careless.CARELESS[name], limits=rsshost.Limits(steps=2_000_000))
    with ThreadPoolExecutor() as pool:
        error = pool.submit(policy.run, careless.context(10)).exception()
    assert isinstance(error, rsshost.LimitError)
    assert error.stack[-1].function == "run"
    assert policy.run({"idle": True}) == [0, [], {}, "0"]


@pytest.mark.parametrize("name", careless.REAL_WORK)
def test_the_defaults_pass_real_work(name):
    count, rows, _, _ = careless.load(careless.REAL_WORK[name]).run(
        careless.context(100_000 if "linear" in name else 2_000)
    )
    assert count + len(rows) >= 100_000


def test_the_limits_are_on_by_default(load_source):
    with pytest.raises(rsshost.LimitError, match="200,000,000 steps"):
        load_source("let mut n = 0; for i in 0..1000000000 { n += 1; } n;")


def test_the_count_of_steps_is_the_same_on_every_run(load_source):
    printed = []
    source = "pub fn run(c: map) -> int { let mut n = 0; while n >= 0 { n += 1; print(n); } n }"
    policy = load_source(source, limits=rsshost.Limits(steps=50_000), on_print=printed.append)
    reached = set()
    for _ in range(3):
        with pytest.raises(rsshost.LimitError):
            policy.run({})
        reached.add(printed[-1])
    assert len(reached) == 1


def test_a_call_with_no_loop_is_charged_too(load_source):
    policy = load_source("pub fn run(c: map) -> array { [c.a, c.b, c.c] }", limits=rsshost.Limits(steps=5))
    with pytest.raises(rsshost.LimitError, match="5 steps"):
        policy.run({})


def test_a_tree_of_calls_is_charged_as_it_runs(load_source):
    layers = "".join(f"fn f{n}(x: int) -> int {{ f{n + 1}(x) + f{n + 1}(x) }}" for n in range(60))
    source = layers + "fn f60(x: int) -> int { x } pub fn run(x: int) -> int { if x > 0 => { f0(x) } else => { 0 } }"
    policy = load_source(source, limits=rsshost.Limits(steps=1_000_000))
    assert policy.run(0) == 0
    with pytest.raises(rsshost.LimitError):
        policy.run(1)


def test_inlined_calls_count_toward_the_depth(load_source):
    source = "fn c() -> int { 1 } fn b() -> int { c() } fn a() -> int { b() } a();"
    assert load_source(source, limits=rsshost.Limits(depth=3)).value == 1
    with pytest.raises(rsshost.LimitError) as caught:
        load_source(source, limits=rsshost.Limits(depth=2))
    assert [frame.function for frame in caught.value.stack] == ["b", "a", "<top level>"]


@pytest.mark.parametrize(
    "step", ['s = s + "x";', 's = "x" + s;', "a[a.length] = i;", "a = a + [i];", "m[i] = i;", 'm["" + i] = i;']
)
@pytest.mark.parametrize("size", [10, 100])
def test_values_grow_up_to_the_size_limit(load_source, step, size):
    source = f"""pub fn run(n: int) -> int {{
        let mut s = ""; let mut a: array = []; let mut m: map = {{}};
        for i in 0..n {{ {step} }}
        s.length + a.length + m.length
    }}"""
    policy = load_source(source, limits=rsshost.Limits(size=size))
    assert policy.run(size) == size
    with pytest.raises(rsshost.LimitError) as caught:
        policy.run(size + 1)
    assert caught.value.code == "size_limit"


@pytest.mark.parametrize("wrong", [0, -1, 1.5, None, True])
def test_a_limit_is_a_positive_int(wrong):
    with pytest.raises(ValueError, match="steps"):
        rsshost.Limits(steps=wrong)


def steps_are_too_few(load_source, body, context, steps, **options):
    policy = load_source(body, limits=rsshost.Limits(steps=steps), **options)
    try:
        policy.run(context)
    except rsshost.LimitError:
        return True
    return False


@pytest.mark.parametrize(
    "use", ["m.has(k)", "m[k].copy() == 1", "m?.[k] != null", "typed.has(k)", "with(m, k).length > 0", "m == typed"]
)
@pytest.mark.parametrize("passes", [None, ()], ids=["optimised", "plain"])
def test_a_key_is_charged_by_its_length(use, passes, load_source):
    source = f"""fn with(m: map, k: string) -> map {{ m[k] = 2; m }}
        fn look(m: map, typed: map, k: string) -> bool {{ {use} }}
        pub fn run(c: map) -> bool {{ look(c.m.copy(), c.m.copy(), c.k.copy()) }}"""
    for length, is_refused in [(10, False), (1_000_000, True)]:
        context = {"m": {"k" * length: 1}, "k": "k" * length}
        assert steps_are_too_few(load_source, source, context, 10_000, passes=passes) is is_refused


@pytest.mark.parametrize("make", [str, str.encode, lambda text: {text: 1}, lambda text: [(text,)]])
def test_a_result_from_the_host_is_charged_by_its_size(make, load_source):
    source = "use host; pub fn run(n: int) -> int { host::make(n); 0 }"
    functions = {"host::make": lambda length: make("x" * length)}
    for length, is_refused in [(10, False), (100_000, True)]:
        assert steps_are_too_few(load_source, source, length, 10_000, functions=functions) is is_refused


def test_an_emptied_map_gives_its_room_back(load_source):
    source = """pub fn run(n: int) -> map { let mut m: map = {};
        for i in 0..n { m["k" + i] = i; } for i in 2..n { m["k" + i] = null; } m }"""
    emptied = load_source(source).run(10_000)
    assert list(emptied) == ["k0", "k1"] and sys.getsizeof(emptied) < 3000
