"""Host functions that give the results which a case lists for them. The last one repeats."""

from typing import Any

from rsshost.embed.recording import RAISES, Results


class StandInError(Exception):
    """What a stand-in raises, and so the script's `host_error`."""


class StandIns:
    def __init__(self) -> None:
        self.start({})

    def start(self, results: Results) -> None:
        self.results = results
        self.calls: dict[str, int] = {}

    def call(self, name: str, *_: object) -> Any:
        """The checker reads this signature, and `Any` lets the result pass for whatever the script needs."""
        if not (results := self.results.get(name)):
            raise StandInError('the case gives it no result under "functions"')
        self.calls[name] = self.calls.get(name, 0) + 1
        result = results[min(self.calls[name], len(results)) - 1]
        if type(result) is dict and result.keys() == {RAISES}:
            raise StandInError(result[RAISES])
        return result
