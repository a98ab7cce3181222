"""All that generated code can name. It has no Python builtins beyond these."""

import sys
from io import BytesIO
from operator import length_hint
from types import FunctionType

from rsshost.runtime import alias_table, boundary, collections, operators, stack, values
from rsshost.runtime.errors import LimitError, ScriptError
from rsshost.runtime.limits import SCANNED_PER_STEP, Meter
from rsshost.runtime.values import Callable, Value, admit, describe


def narrow(meter: Meter, raw: object, kind: type) -> Value:
    meter.charge(collections.SLOW_PATH_STEPS)
    value = admit(meter, raw)
    return value if type(value) is kind else None


def pay_to_compare(meter: Meter, text: str, other: Value) -> bool:
    """Pay for comparing a long string, unless the other's kind or length already tells them apart."""
    is_alike = type(other) is str and len(text) == len(other)
    meter.charge(collections.SLOW_PATH_STEPS + is_alike * len(text) // SCANNED_PER_STEP)
    return True


def mismatch(value: Value, expected: str) -> None:
    raise ScriptError("type_mismatch", f"{expected}, but it is {describe(value)}")


def miscalled(callee: Value, name: str, count: int) -> None:
    if type(callee) is not Callable:
        raise ScriptError("not_callable", f"`{name}` is {describe(callee)}, which cannot be called")
    raise wrong_count(name, callee.arity, count)


def wrong_count(name: str, arity: int, count: int) -> ScriptError:
    return ScriptError("argument_count", f"`{name}` takes {arity} argument{'s' * (arity != 1)}, but got {count}")


def undefined(name: str) -> None:
    raise ScriptError(
        "undefined_function", f"`{name}` captures variables, so it works only after its definition has run"
    )


def too_deep(limit: int) -> None:
    raise LimitError("depth_limit", f"more than {limit:,} calls would be active at once")


_TYPES = bool, int, float, str, bytes, list, dict, set, range, type, Callable, BytesIO
_MODULES = alias_table, boundary, collections, operators, stack, values, sys.modules[__name__]

NAMESPACE: dict[str, Value] = {
    "__builtins__": {},
    "KIND_NAMES": values.KIND_NAMES,
    "PLAIN": values.ANY - {int},
    **{each.__name__: each for each in (*_TYPES, len, abs, length_hint)},
    **{
        name: helper
        for module in _MODULES
        for name, helper in vars(module).items()
        if type(helper) is FunctionType and helper.__module__ == module.__name__ and not name.startswith("_")
    },
}
