"""Leaving nothing held when an interrupt, such as Ctrl-C or a signal's timeout, comes between any two lines.

A `with` that is interrupted on its way in or out never ends, and later commands would become parts of its transaction.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class _Thread(threading.local):
    begun: list[Any] | None = None  # The transactions of the guarded action under way, as generators.


_thread = _Thread()


def watched(transaction: T) -> T:
    """Takes a `contextmanager` that has not been entered yet."""
    if _thread.begun is not None:
        _thread.begun.append(transaction.gen)  # type: ignore[attr-defined]
    return transaction


def guarded(action: Callable[[], T], tidy_up: Callable[[], object]) -> T:
    """`tidy_up` must put right a clean-up that was itself interrupted."""
    begun: list[Any] = []
    outer = _thread.begun
    try:
        _thread.begun = begun
        return action()
    except BaseException:
        for transaction in reversed(begun):
            transaction.close()
        tidy_up()
        raise
    finally:
        _thread.begun = outer
