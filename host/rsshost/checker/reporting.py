"""Collects diagnostics, and words what they have in common."""

from collections.abc import Iterable

from rsshost.runtime.source import Source, Span
from rsshost.syntax.diagnostics import Diagnostic
from rsshost.syntax.fixes import Fix, Help, replace

# Each search looks at every name in scope, so a file of nothing but mistakes would take quadratic time.
MAX_SEARCHES = 100


class Reporter:
    """Keeps one diagnostic for each code and place, as loops and closures are looked at more than once."""

    def __init__(self) -> None:
        self.diagnostics: dict[object, Diagnostic] = {}
        self.searches = 0
        self.misparsed_lines: set[tuple[Source, int]] = set()
        # Where something was reported, or where the answer depended on more of the file than declarations.
        self.places: list[Span] = []

    def looked_elsewhere(self, span: Span) -> None:
        self.places.append(span)

    def add(self, diagnostic: Diagnostic) -> None:
        self.places.append(span := diagnostic.span)
        if not self.misparsed_lines or (span.source, span.line) not in self.misparsed_lines:
            self.diagnostics.setdefault((diagnostic.code, span.source, span.start, span.end), diagnostic)

    def error(self, code: str, message: str, span: Span, help: Help = None) -> None:
        self.add(Diagnostic(code, message, span, help))

    def warn(self, code: str, message: str, span: Span, help: Help = None) -> None:
        self.add(Diagnostic(code, message, span, help, "warning"))

    def add_syntax_error(self, diagnostic: Diagnostic) -> None:
        self.diagnostics[diagnostic] = diagnostic
        if diagnostic.is_guesswork:
            self.misparsed_lines.add((diagnostic.span.source, diagnostic.span.line))

    def may_search(self) -> bool:
        """Whether to look through all names for one more help text."""
        self.searches += 1
        return self.searches <= MAX_SEARCHES

    def suggest(self, word: str, names: Iterable[str], span: Span | None = None) -> Help:
        """The help for a misspelt word, which an editor can carry out if it is told where the word stands."""
        from difflib import get_close_matches

        if not self.may_search() or len(word) > 100:
            return None
        spellings = {name.lower(): name for name in sorted(names) if name != word}
        if not (close := get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)):
            return None
        help = f"did you mean `{spellings[close[0]]}`?"
        return Fix(help, [replace(span, spellings[close[0]])], is_certain=False) if span and span.text == word else help


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
