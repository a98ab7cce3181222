"""Leaving nothing held when an interrupt, such as Ctrl-C or a signal's timeout, comes between any two lines."""

import traceback
from collections.abc import Callable
from typing import TypeVar

from rsshost.storage.envelope import Refusal

T = TypeVar("T")


def guarded(action: Callable[[], T], tidy_up: Callable[[], object]) -> T:
    """`tidy_up` must put right a clean-up that was itself interrupted."""
    try:
        return action()
    except Refusal:
        raise
    except BaseException as error:
        # A `with` that was interrupted on its way in or out is finished only when nothing refers to it any more.
        traceback.clear_frames(error.__traceback__)
        tidy_up()
        raise
