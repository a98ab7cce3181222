import json
from random import Random

import pytest

from tests.std.models import MODELS, OneOf, call

# The functions that guard tools get more tries.
GUARDS = ("paths", "urls", "shell", "safe_json", "numbers", "time")


@pytest.mark.parametrize("name", MODELS)
def test_a_function_agrees_with_python(name):
    make, model = MODELS[name]
    random, answers = Random(name), set()
    for _ in range(400 if name.startswith(GUARDS) else 60):
        arguments = make(random)
        expected, answer = model(*arguments), json.dumps(call(name, *arguments), sort_keys=True)
        allowed = expected if type(expected) is OneOf else [expected]
        assert answer in [json.dumps(one, sort_keys=True) for one in allowed], arguments
        answers.add(answer)
    assert len(answers) > 1
