"""A token of source text."""

from rsshost.runtime.source import Span


class Token:
    """What Lark's parser is fed. `type` is a terminal of the grammar; `text` is empty in one that recovery made up."""

    __slots__ = ("span", "text", "type")

    def __init__(self, type: str, text: str, span: Span) -> None:
        self.type = type
        self.text = text
        self.span = span
