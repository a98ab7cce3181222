"""What the embedder grants a policy. A script reaches nothing else."""

import sys
from collections.abc import Callable, Mapping
from functools import partial

from rsshost.embed.recording import recorded
from rsshost.runtime.values import Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Protocol

    class Store(Protocol):
        def execute(self, op: Value, payload: Value, **settings: Value) -> Value: ...


# Steps for one call. A storage command waits for the disk, so an endless loop of them must end much sooner.
FUNCTION_COST = 500
STORAGE_COST = 50_000


class Host:
    def __init__(
        self,
        supplied: Mapping[str, Callable[..., object]] | None = None,
        storage: "Store | None" = None,
        on_print: Callable[[str], object] | None = None,
    ) -> None:
        self.supplied = dict(supplied or {})
        self.storage = storage
        self.write = on_print or _write_to_stderr
        for name, function in self.supplied.items():
            if not isinstance(name, str) or not callable(function):
                raise TypeError(f"`functions` must map names to callables, but has {name!r}: {function!r}")

    def functions(self) -> dict[str, tuple[Callable[..., object], int, bool]]:
        """Each host function by its name in RSS, with its cost and whether the size of its arguments adds to that."""
        granted: dict[str, Callable[..., object]] = {
            "provider::call": partial(_blocked, "provider.call"),
            "tool::dispatch": partial(_blocked, "tool.dispatch"),
            "storage::execute": self._execute,
            **self.supplied,
        }
        costs = {} if self.storage is None else {"storage::execute": STORAGE_COST}
        return {
            name: (recorded(name, function), costs.get(name, FUNCTION_COST), name in costs)
            for name, function in granted.items()
        }

    def _execute(self, command: dict[Value, Value]) -> Value:
        if self.storage is None:
            return {"ok": False, "code": "capability_blocked"}
        settings = {str(name): value for name, value in command.items()}
        return self.storage.execute(settings.pop("op", None), settings.pop("payload", None), **settings)


def _blocked(capability: str, request: object) -> dict[str, object]:
    return {"ok": False, "blocked": True, "capability": capability, "reason": "capability_not_granted"}


def _write_to_stderr(text: str) -> None:
    from rsshost.runtime.terminal import printable

    sys.stderr.write(printable(text))
