"""The `runtime` namespace."""

import time

from rsshost.runtime.builtins.registry import builtin
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Meter

STEPS_PER_MILLISECOND = 100_000
DAY = 86_400_000


@builtin("runtime::sleep", 30)
def sleep(meter: Meter, milliseconds: int) -> bool:
    """Waits, then returns true. Each millisecond costs 100,000 steps, paid first. Fails if the time is negative."""
    if milliseconds < 0:
        raise ScriptError("invalid_argument", f"cannot sleep for {milliseconds} milliseconds")
    meter.charge(milliseconds * STEPS_PER_MILLISECOND)
    for remaining in range(milliseconds, 0, -DAY):  # The system's timer overflows long before an int does.
        time.sleep(min(remaining, DAY) / 1000)
    return True
