import json

import pytest

from tests.values import exact
from tests.workloads import ALL, ANSWERS, recorded

EXPECTED = json.loads(ANSWERS.read_text("utf-8"))


@pytest.mark.parametrize("passes", [None, ()], ids=["optimised", "plain"])
@pytest.mark.parametrize("workload", ALL, ids=lambda workload: workload.name)
def test_workload_gives_the_rust_vms_answer(workload, passes):
    context = exact(workload.arguments)
    assert exact(recorded(workload.bound(passes=passes)())) == exact(EXPECTED[workload.name])
    assert exact(workload.arguments) == context
