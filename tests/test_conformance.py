import json
import tomllib
from pathlib import Path

import pytest

import rsshost
from tests.values import exact, tagged

CASES = [
    pytest.param(case, id=f"{path.stem}/{case['name']}")
    for path in sorted((Path(__file__).parents[1] / "fixtures/conformance").glob("*.toml"))
    for case in tomllib.loads(path.read_text("utf-8"))["case"]
]


@pytest.mark.parametrize("passes", [None, ()], ids=["optimised", "plain"])
@pytest.mark.parametrize("case", CASES)
def test_case(case, passes, load_source):
    printed = []
    try:
        policy = load_source(case["source"], case.get("files"), on_print=printed.append, passes=passes)
        value = policy.call(case["entry"], *json.loads(case["args"])) if "entry" in case else policy.value
    except rsshost.CompileError as error:
        codes = [found.code for found in error.diagnostics]
        assert ("compile_error", codes) == (case["status"], [case.get("code")]), str(error)
    except rsshost.ScriptError as error:
        assert ("runtime_error", error.code) == (case["status"], case.get("code")), str(error)
    else:
        assert case["status"] == "ok"
        assert exact(tagged(value)) == exact(json.loads(case["value"]))
    assert "".join(printed) == case.get("stdout", "")
