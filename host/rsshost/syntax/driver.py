"""Runs Lark's tables over tokens that have no mistake, faster than Lark's own loop. `recovery` takes the rest."""

from functools import cache
from typing import Any

from lark.parsers.lalr_analysis import Shift

from rsshost.syntax import tables, tree
from rsshost.syntax.limits import MAX_STACK
from rsshost.syntax.tokens import Token

# For each symbol, the next state, or a reduction: the rule's name, its length, and what builds its value.
State = dict[str, Any]


@cache
def _states() -> tuple[State, State]:
    """The first and the last."""
    parser = tables.start().parse_conf
    reductions = {}
    for rule, build in parser.callbacks.items():
        is_alias = rule.options.expand1 and not rule.alias and len(rule.expansion) == 1
        reductions[id(rule)] = str(rule.origin.name), len(rule.expansion), None if is_alias else build
    states: dict[int, State] = {number: {} for number in parser.states}
    for number, actions in parser.states.items():
        for symbol, (action, target) in actions.items():
            states[number][str(symbol)] = states[target] if action is Shift else reductions[id(target)]
    return states[parser.start_state], states[parser.end_state]


def statements_in(tokens: list[Token]) -> list[tree.Statement] | None:
    """None if the grammar refuses a token, or they nest too deeply."""
    state, last = _states()
    stack = [state]
    values: list[Any] = []
    for token in tokens:
        terminal = token.type
        while type(action := state.get(terminal)) is tuple:
            name, length, build = action
            if length == 1:  # Most are, and need less work.
                state = stack[-1] = stack[-2][name]
                if build:
                    values[-1] = build([values[-1]])
            else:
                start = len(values) - length
                values[start:] = [build(values[start:])]
                state = stack[start][name]
                stack[start + 1 :] = [state]
        if action is None or len(stack) > MAX_STACK:
            break
        stack.append(state := action)
        values.append(token)
    return values[0] if state is last else None
