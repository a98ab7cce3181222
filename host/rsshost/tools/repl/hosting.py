"""The host of one step. The steps that are replayed before it print nothing, and call no function a second time."""

from collections.abc import Callable, Mapping
from functools import partial, update_wrapper

from rsshost.embed.host import Host
from rsshost.embed.recording import Results, snapshot


class ReplayingHost:
    def __init__(self, real: Host, earlier: Results) -> None:
        self.answers = {name: results.copy() for name, results in earlier.items()}  # The step's own are added.
        self._earlier = {name: results[::-1] for name, results in earlier.items()}
        self._real, self._is_live = real, False

    def go_live(self) -> None:
        self._is_live = True

    def host(self, more: Mapping[str, Callable[..., object]]) -> Host:
        functions = {name: partial(self._call, name, code) for name, (code, *_) in self._real.functions().items()}
        for name, supplied in self._real.supplied.items():
            update_wrapper(functions[name], supplied)
        return Host({**functions, **more}, self._real.storage, self._write)

    def _write(self, text: str) -> None:
        if self._is_live:
            self._real.write(text)

    def _call(self, name: str, function: Callable[..., object], *arguments: object) -> object:
        if not self._is_live and self._earlier.get(name):
            return self._earlier[name].pop()
        result = function(*arguments)
        if self._is_live:
            self.answers.setdefault(name, []).append(snapshot(result))
        return result
