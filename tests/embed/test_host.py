import pytest

import rsshost

CLOCK = "use clock; pub fn run(context: map) -> array { [clock::now(context)] }"


def test_a_host_function_gets_a_copy_and_gives_a_value(load_source):
    def now(request):
        request["rows"].append(2)
        return (len(request["rows"]),)

    context = {"rows": [1]}
    assert load_source(CLOCK, functions={"clock::now": now}).run(context) == [[2]]
    assert context == {"rows": [1]}


def test_a_result_is_not_changed_by_a_later_call(load_source):
    state = {"calls": []}

    def poll():
        state["calls"].append(1)
        return state

    policy = load_source("fn poll() -> map; [poll(), poll()];", functions={"poll": poll})
    assert policy.value == [{"calls": [1]}, {"calls": [1, 1]}]


@pytest.mark.parametrize("result", [object(), 2**64, [object()]], ids=type)
def test_a_result_is_checked_like_a_context(load_source, result):
    with pytest.raises(rsshost.ScriptError) as caught:
        load_source(CLOCK, functions={"clock::now": lambda request: result}).run({})
    assert caught.value.code == "invalid_value"


def test_a_declared_signature_is_checked(load_source):
    with pytest.raises(rsshost.ScriptError, match="the result of `now` must be an int"):
        load_source("fn now() -> int; now();", functions={"now": lambda: "noon"})


def test_an_exception_becomes_a_script_error_with_its_cause(load_source):
    with pytest.raises(rsshost.ScriptError) as caught:
        load_source(CLOCK, functions={"clock::now": lambda request: request["zone"]}).run({})
    assert (caught.value.code, type(caught.value.__cause__)) == ("host_error", KeyError)
    assert caught.value.stack[0].span.text == "clock::now(context)"


def test_a_function_that_is_not_supplied_is_an_error_even_with_cached_code(load_source):
    load_source(CLOCK, functions={"clock::now": len})
    with pytest.raises(rsshost.CompileError, match="clock::now"):
        load_source(CLOCK)


def test_functions_must_be_callable(load_source):
    with pytest.raises(TypeError, match="clock::now"):
        load_source(CLOCK, functions={"clock::now": 5})


def test_capabilities_are_blocked_until_supplied(load_source):
    source = "use provider; use tool; use storage; [provider::call({}), tool::dispatch({}), storage::execute({})];"
    blocked = {"ok": False, "blocked": True, "reason": "capability_not_granted"}
    assert load_source(source).value == [
        {**blocked, "capability": "provider.call"},
        {**blocked, "capability": "tool.dispatch"},
        {"ok": False, "code": "capability_blocked"},
    ]
    assert load_source(source, functions={"provider::call": lambda request: {"ok": True}}).value[0] == {"ok": True}


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ('{ op: "session.list", payload: {}, request_id: "r" }', "ok"),
        ('{ op: "session.list", payload: {}, db_path: "other.db" }', "invalid_payload"),
        ('{ op: "session.list", payload: {}, 1: 2, "self": 3 }', "invalid_payload"),
        ("{}", "unknown_operation"),
    ],
)
def test_scripts_reach_storage(load_source, command, code):
    with rsshost.Storage() as store:
        assert load_source(f"use storage; storage::execute({command});", storage=store).value["code"] == code


def test_output_goes_to_stderr_as_text(load_source, capsys):
    load_source('println("a\\x1b[2Jb");')
    out, err = capsys.readouterr()
    assert out == ""
    assert err.startswith("a") and err.endswith("[2Jb\n") and "\x1b" not in err
