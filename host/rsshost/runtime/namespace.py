"""All that generated code can name. It has no Python builtins beyond these."""

from io import BytesIO
from operator import length_hint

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


_NAMED = [
    *(type, len, abs, range, set, bool, int, float, str, bytes, list, dict, Callable, BytesIO, length_hint),
    *(
        narrow,
        pay_to_compare,
        mismatch,
        miscalled,
        undefined,
        too_deep,
        stack.plan_calls,
        stack.trampoline,
        admit,
        values.wrap,
    ),
    *(boundary.export, boundary.call_host),
    *(collections.has, collections.index, collections.peek, collections.keys, collections.loop_keys, collections.cut),
    *(collections.pay_for, collections.pay_to_keep, collections.pay_for_appended, collections.members),
    *(collections.unshare, collections.put, collections.take),
    *(collections.pay_to_append, collections.append_bytes, collections.prepend, collections.trim),
    *(alias_table.track, alias_table.claim_unique, alias_table.escape),
    *(collections.build_map, collections.without_nulls, collections.paid_key),
    *(operators.add, operators.negate, operators.equal, operators.number_text),
]
_NUMERIC = ("subtract", "multiply", "divide", "remainder", "less", "at_most", "greater", "at_least")

NAMESPACE: dict[str, Value] = {
    "__builtins__": {},
    "KIND_NAMES": values.KIND_NAMES,
    "SCALAR": values.ANY - {list, dict, Callable},
    "PLAIN": values.ANY - {int},
    **{each.__name__: each for each in _NAMED},  # type: ignore[attr-defined]
    **{name: getattr(operators, name) for name in _NUMERIC},
}
