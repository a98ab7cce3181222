"""Deep work within Python's recursion limit, which belongs to the host and is never changed.

Python counts depth for each thread. So work that calls nothing of the host's, such as compiling, goes on in a fresh
thread when its own is crowded. A script's calls can reach the host, so they stay on the caller's thread, and the deep
ones are generators that wait in a list.
"""

import sys
from collections.abc import Callable, Generator
from functools import partial, wraps
from types import GeneratorType

from rsshost.runtime.errors import ScriptError
from rsshost.runtime.limits import Meter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ParamSpec, TypeVar

    Parameters = ParamSpec("Parameters")
    Result = TypeVar("Result")

# This many frames fit a small thread stack, even if each is entered from C.
CROWDED = 240
# Up to this depth, an RSS call is a plain Python call.
SHALLOW = 64
SUSPENDED_CALL_STEPS = 50


def _is_beyond(frames: int) -> bool:
    """Under a limit lower than Python's default, the mark is lower in proportion."""
    try:
        sys._getframe(frames if (limit := sys.getrecursionlimit()) >= 1000 else frames * limit // 1000)
    except ValueError:
        return False
    return True


def afresh(work: "Callable[[], Result]") -> "Result":
    """Does the work in a new thread, and waits for it. Ctrl-C ends the wait at once."""
    from contextvars import copy_context
    from threading import Thread

    results: list[Result] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    thread = Thread(target=copy_context().run, args=[run], name="rsshost", daemon=True)
    thread.start()
    thread.join()
    if errors:
        raise errors.pop()
    return results[0]


def _moving(frames: int) -> "Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]":
    def decorate(function: "Callable[Parameters, Result]") -> "Callable[Parameters, Result]":
        @wraps(function)
        def with_room(*args: "Parameters.args", **options: "Parameters.kwargs") -> "Result":
            return afresh(partial(function, *args, **options)) if _is_beyond(frames) else function(*args, **options)

        return with_room

    return decorate


# Every recursion over a source must pass through a function that has this.
deep = _moving(CROWDED)
# For the start of a long job. Moving it early spares an ordinary source a new thread for each of its leaves.
roomy = _moving(CROWDED // 2)


def retried(meter: Meter, walk: "Callable[..., Result]", *args: object) -> "Result":
    """A walk over a value, which starts again in a new thread if the host has left it too little stack."""
    steps = meter.steps
    try:
        return walk(*args)
    except RecursionError:
        meter.steps = steps
    return afresh(partial(walk, *args))


def plan_calls(meter: Meter) -> None:
    meter.shallow, meter.in_trampoline = 0 if _is_beyond(CROWDED) else SHALLOW, False


def trampoline(meter: Meter, depth: int, call: "Generator[Any, Any, Any]") -> "Any":
    """Runs a call that yields what each of its own calls returns: a value, or another such generator."""
    if depth > SHALLOW:  # The steps do not depend on how deep the host is.
        meter.charge(SUSPENDED_CALL_STEPS)
    if meter.in_trampoline:
        return call
    meter.in_trampoline = True
    calls = [call]
    outcome: Any = None
    errors = ScriptError, KeyError
    while calls:
        try:
            # An error passes through each caller, so that its traceback holds them all.
            outcome = calls[-1].throw(outcome) if isinstance(outcome, errors) else calls[-1].send(outcome)
        except StopIteration as finished:
            outcome = finished.value
            calls.pop()
        except errors as error:
            outcome = error
            calls.pop()
        if type(outcome) is GeneratorType:
            calls.append(outcome)
            outcome = None
    meter.in_trampoline = False
    if isinstance(outcome, errors):
        raise outcome
    return outcome
