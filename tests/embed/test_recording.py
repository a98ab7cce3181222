from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

SOURCE = "use host; pub fn run(context: map) -> int { host::get(context); host::get(context); 1 }"


def test_each_thread_records_only_its_own_call(load_source):
    together = Barrier(2)
    policy = load_source(SOURCE, functions={"host::get": lambda context: (together.wait(30), context["n"])[1]})

    def record(n):
        with policy.recording() as functions:
            policy.run({"n": n})
        return functions

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(record, [1, 2])) == [{"host::get": [1, 1]}, {"host::get": [2, 2]}]


def test_results_are_kept_as_they_were_and_without_those_of_an_inner_policy(load_source):
    inner, state = load_source(SOURCE, functions={"host::get": len}), {"calls": 0}

    def get(context):
        state["calls"] += inner.run(context)
        return state

    policy = load_source(SOURCE, functions={"host::get": get, "host::unused": len})
    with policy.recording() as functions:
        policy.run({})
    policy.run({})
    assert functions == {"host::get": [{"calls": 1}, {"calls": 2}], "host::unused": []}
