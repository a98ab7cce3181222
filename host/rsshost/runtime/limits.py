"""What one call may use, and the meter that counts it."""

from collections import namedtuple
from collections.abc import Callable

from rsshost.runtime.errors import LimitError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# A step stands for about 10 ns of work, or for this many bytes of new memory. So one budget bounds both.
BYTES_PER_STEP = 2
# Text that is only searched or compared passes much faster than that.
SCANNED_PER_STEP = 16
# ASCII text up to this long, or an array a quarter as long, is paid for by the fixed cost of making or storing it.
SMALL = 32
# Text up to this long takes no time to speak of. So compiled code pays for it only when it is kept, for its memory.
SHORT = 256
# Far above real data, and low enough for Python's own `==`, `json` and `pickle` to handle a result.
MAX_VALUE_NESTING = 200


class Limits(namedtuple("Limits", ["steps", "depth", "size"])):
    """What one call may use.

    `steps` bounds its time and memory together, `depth` the RSS calls active at once, and `size` the length of a
    string, bytes or array that it makes.
    """

    __slots__ = ()

    def __new__(cls, steps: int = 200_000_000, depth: int = 1024, size: int = 32_000_000) -> "Limits":
        for name, limit in zip(cls._fields, (steps, depth, size), strict=True):
            if type(limit) is not int or limit < 1:
                raise ValueError(f"the {name} limit must be a positive int, not {limit!r}")
        return super().__new__(cls, steps, depth, size)


class Meter:
    """The state of one call from the host. Compiled code makes it and sets its fields, which spares a Python call."""

    __slots__ = ("admitted", "aliases", "cells", "in_trampoline", "limits", "owned", "patterns", "shallow", "steps")

    limits: Limits
    write: Callable[[str], object] = len  # takes what the script prints
    steps: int  # those that are left
    admitted: "dict[int, tuple[object, Any]]"  # plain copies of the host's tuples and subclasses, by their ids
    cells: "list[Any]"  # the values of variables that closures share; a cell is an index here
    owned: set[int]  # the cells whose collection nothing else holds
    aliases: "dict[int, Any]"  # what `runtime.alias_table` knows of the values in cells
    patterns: "dict[tuple[str, str], Any]"  # the regular expressions that this call has paid to compile
    shallow: int  # the depth beyond which calls are generators
    in_trampoline: bool  # whether such a call is running

    def charge(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            self.exhausted()

    def allocate(self, length: int, bytes_each: int = 1) -> None:
        """Pay for a new value of this length. Call it before making a value that could be far larger than its parts."""
        if length > self.limits.size:
            raise LimitError("size_limit", f"a value of length {length:,} is over the limit of {self.limits.size:,}")
        self.steps -= length * bytes_each // BYTES_PER_STEP
        if self.steps < 0:
            self.exhausted()

    def exhausted(self) -> "NoReturn":
        raise LimitError("step_limit", f"the call needs more than its limit of {self.limits.steps:,} steps")


def too_nested() -> LimitError:
    return LimitError(
        "nesting_limit", f"a value is nested more than {MAX_VALUE_NESTING} levels deep, or contains itself"
    )


def meter_class(limits: Limits, write: Callable[[str], object]) -> type[Meter]:
    """What all calls of one policy have in common is kept in their class."""
    return type("Meter", (Meter,), {"__slots__": (), "limits": limits, "write": staticmethod(write)})


def new_meter(limits: Limits | None = None) -> Meter:
    """For calling a builtin from outside a script."""
    meter = Meter()
    meter.limits = limits or Limits()
    meter.steps = meter.limits.steps
    return meter
