"""What host functions return during one call of a policy, in the shape of a case's `functions`."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar

from rsshost.runtime.values import Value

# The one key of an object that stands for an exception, in place of a result.
RAISES = "$raises"

Results = dict[str, list[Value]]

_current: ContextVar[Results | None] = ContextVar("results", default=None)


class Recording:
    """Gives the results of the calls that this thread makes inside a `with`, after the `earlier` ones."""

    def __init__(self, earlier: Mapping[str, list[Value]]) -> None:
        self._results = {name: list(results) for name, results in earlier.items()}

    def __enter__(self) -> Results:
        self._outer = _current.set(self._results)
        return self._results

    def __exit__(self, *_: object) -> None:
        _current.reset(self._outer)


def recorded(name: str, function: Callable[..., object]) -> Callable[..., object]:
    def call(*arguments: object) -> object:
        results = _current.get()
        if results is None:
            return function(*arguments)
        outer = _current.set(None)  # The function may run a policy of its own.
        try:
            result = function(*arguments)
        except Exception as error:
            results.setdefault(name, []).append({RAISES: f"{type(error).__name__}: {error}"})
            raise
        finally:
            _current.reset(outer)
        results.setdefault(name, []).append(snapshot(result))
        return result

    return call


def snapshot(result: object) -> object:
    """The host may change later what it returned."""
    from copy import deepcopy

    try:
        return deepcopy(result)
    except Exception:  # It holds some object of the host's, which does no harm unless the script looks at it.
        return result
