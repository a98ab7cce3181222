"""A builtin's inline form must agree with a call."""

from itertools import product

import pytest

from rsshost.runtime.builtins.registry import NAMESPACES, members
from rsshost.runtime.limits import SHORT, Limits, meter_class
from rsshost.runtime.namespace import NAMESPACE
from rsshost.runtime.values import MIN_INT

BUILTINS = [each for namespace in NAMESPACES if namespace != "re" for each in members(namespace).values()]
VALUES = [True, False, 0, -3, MIN_INT, 0.0, -0.0, 2.5, float("nan"), "", "a", "A", "aAa", "É", "a" * 300]


@pytest.mark.parametrize("builtin", [each for each in BUILTINS if each.inline], ids=lambda builtin: builtin.name)
def test_an_inline_form_gives_what_a_call_does(builtin):
    meter, tried = meter_class(Limits(), print)(), 0
    meter.steps = meter.limits.steps
    choices = [[value for value in VALUES if type(value) in kinds] for kinds in builtin.parameters.values()]
    for arguments in product(*choices):
        names = NAMESPACE | {"short": SHORT} | dict(zip(builtin.parameters, arguments, strict=True))
        if all(eval(test, names) for test in builtin.when):
            assert repr(eval(builtin.inline, names)) == repr(builtin.code(*[meter] * builtin.metered, *arguments))
            tried += 1
    assert tried


def test_a_pure_builtin_gives_a_scalar():
    assert [each.name for each in BUILTINS if each.pure and not each.result.isdisjoint({list, dict})] == []
