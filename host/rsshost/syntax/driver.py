"""Runs the grammar's tables over tokens, and builds the tree as it goes."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

from rsshost.syntax import rules, tables
from rsshost.syntax.limits import MAX_STACK, give_up_as_too_deep
from rsshost.syntax.tables import State
from rsshost.syntax.tokens import Token


class Driver:
    def __init__(self) -> None:
        self.stack = [tables.load().first]
        # After the END of a whole file, the only value is the list of its statements.
        self.values: list[Any] = []

    def feed(self, tokens: Iterable[Token]) -> bool:
        """Stops at a token that the grammar refuses, and then gives False."""
        stack, values, builders = self.stack, self.values, _builders()
        state = stack[-1]
        for token in tokens:
            if len(stack) > MAX_STACK:
                give_up_as_too_deep(token.span)
            terminal = token.type
            while type(action := state.get(terminal)) is tuple:
                symbol, length, rule = action
                build = builders[rule]
                if length == 1:  # Most are, and need less work.
                    state = stack[-1] = stack[-2][symbol]
                    if build:
                        values[-1] = build(values[-1])
                else:
                    start = len(values) - length
                    values[start:] = [build(*values[start:])]
                    state = stack[start][symbol]
                    stack[start + 1 :] = [state]
            if action is None:
                return state is tables.load().last
            stack.append(state := action)
            values.append(token)
        return True


def allows(stack: list[State], text: str) -> bool:
    """Whether a driver with this stack could take this keyword, mark or terminal next."""
    stack, terminal = stack.copy(), tables.load().fixed_types.get(text, text)
    while type(action := stack[-1].get(terminal)) is tuple:
        symbol, length, _ = action
        stack[len(stack) - length :] = [stack[-length - 1][symbol]]
    return action is not None or stack[-1] is tables.load().last


@cache
def _builders() -> list[Any]:
    found = [(name and rules.builder(name), lacking) for name, lacking in tables.load().rules]
    return [partial(_with_gaps, build, lacking) if build and lacking else build for build, lacking in found]


def _with_gaps(build: Callable[..., Any], lacking: list[int], *given: Any) -> Any:
    parts = list(given)
    for at in lacking:
        parts.insert(at, None)
    return build(*parts)
