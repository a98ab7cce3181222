"""What one probe counts."""

from attrs import Factory, define

from rsshost.runtime.source import Span


@define
class Tally:
    line: Span
    # Each has its place, the offset that it shares with the other branches of its choice, and its key in `counts`.
    branches: list[tuple[Span, int, bool | None]] = Factory(list)
    # How often the node was true or false, and under None, how often it ran.
    counts: dict[bool | None, int] = Factory(lambda: {None: 0, True: 0, False: 0})

    def count(self, value: object) -> None:
        self.counts[None] += 1
        if type(value) is bool:
            self.counts[value] += 1


# Those of one file, by the type of the node and its place in the text.
Tallies = dict[tuple[str, int, int], Tally]
