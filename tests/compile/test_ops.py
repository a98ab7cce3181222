"""What an op declares is held to what its Python does."""

import ast
import copy
from itertools import product

import pytest

import rsshost
from rsshost.compile import ops
from rsshost.compile.domain import UNKNOWN
from rsshost.compile.emit import Emitter
from rsshost.compile.ir import IRFunction, Let, Var
from rsshost.compile.op import Op
from rsshost.runtime.limits import meter_class
from rsshost.runtime.namespace import NAMESPACE
from rsshost.runtime.values import MIN_INT
from tests.compile.verifier import operand_names

OPS = {name: op for name, op in vars(ops).items() if isinstance(op, Op)}
# Those that count on no proof, and need no constant.
GENERAL = """move identity same_kind not_null kind_name admit admit_slowly or_else equal add subtract multiply divide
    remainder negate less at_most greater at_least number_text widen joinable has index peek keys slice trim put
    put_within_size unshare build_array build_map"""
VALUES = [None, True, 0, -1, MIN_INT, 0.5, "k", b"b", [[1]], {"k": [2]}]


def test_an_op_is_named_as_its_constant():
    assert OPS and [name for name, op in OPS.items() if op.name != name.lower()] == []


def test_a_pure_op_raises_nothing_and_changes_no_state():
    assert [op for op in OPS.values() if op.pure and (op.raises or op.calls or op.replaces in ("cell", "static"))] == []


def compiled(op, count):
    operands = [Var() for _ in range(count)]
    target = operands[0] if op.in_place else Var()
    body = [Let(target, ops.MOVE, (operands[0],), ()), Let(target, op, tuple(operands), ())]
    module = ast.Module([*Emitter().definitions([IRFunction(dict.fromkeys(operands, UNKNOWN), body, target)])], [])
    exec(compile(module, "<rss>", "exec"), names := dict(NAMESPACE))
    return names["function_0"]


@pytest.mark.parametrize("op", [OPS[name.upper()] for name in GENERAL.split()], ids=lambda op: op.name)
def test_an_op_does_what_it_declares(op):
    count = sum(2 if "*" in name else "?" not in name for name in operand_names(op))
    run, raised = compiled(op, count), set()
    meter = meter_class(rsshost.Limits(), print)()
    meter.steps = meter.limits.steps
    for values in product(VALUES, repeat=count):
        operands = [*map(copy.deepcopy, values)]
        try:
            result = run(meter, *operands)
        except rsshost.ScriptError as error:
            raised.add(error.code)
            continue
        assert type(result) in op.result
        assert operands[op.in_place :] == list(values[op.in_place :])
        if type(result) in (list, dict):
            assert not (op.fresh and any(result is each for each in operands))
            assert op.aliases != "operand" or any(result is each for each in operands)
            assert op.aliases != "member" or result is operands[0][operands[1]]
    assert raised == set(op.raises.split())
