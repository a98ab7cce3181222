"""The tables that Lark makes of grammar/rss.lark. They are cached as plain data, since even importing Lark is slow."""

import marshal
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rsshost.runtime import cache as user_cache

if TYPE_CHECKING:
    import lark

# For each symbol, the next state, or a reduction: the symbol that it makes, its length, and the index of its rule.
State = dict[str, Any]


class Tables(NamedTuple):
    first: State
    last: State
    # Each rule's name, or "" if it only passes on its one part; and the places of the optional parts that it lacks.
    rules: list[tuple[str, list[int]]]
    # The regular expression of each terminal.
    patterns: dict[str, str]
    # The terminal of each keyword and punctuation mark.
    fixed_types: dict[str, str]


def grammar() -> str:
    # Not by `importlib.resources`, which finds nothing in a package that pytest 6 has imported.
    return Path(*import_module("rsshost.grammar").__path__, "rss.lark").read_text("utf-8")


def build(**options: Any) -> "lark.Lark":
    import lark

    return lark.Lark(grammar(), parser="lalr", lexer="basic", keep_all_tokens=True, maybe_placeholders=True, **options)


@cache
def load() -> Tables:
    key = f"tables {marshal.version} {Path(__file__).stat().st_mtime_ns} {grammar()}"
    if not (saved := user_cache.read(key)):
        user_cache.write(key, saved := marshal.dumps(tuple(_plain(build()))))
    return Tables(*marshal.loads(saved))


def _plain(parser: "lark.Lark") -> Tables:
    rules, reductions = [], {}
    for index, rule in enumerate(parser.rules):
        options, symbol = rule.options, str(rule.origin.name)
        name = rule.alias or ("" if options.expand1 else options.template_source or symbol)
        rules.append((str(name), [at for at, is_lacking in enumerate(options.empty_indices) if is_lacking]))
        reductions[rule] = symbol, len(rule.expansion), index
    table = parser.parse_interactive("").parser_state.parse_conf
    states: dict[int, State] = {number: {} for number in table.states}
    for number, actions in table.states.items():
        for symbol, (_, target) in actions.items():
            states[number][str(symbol)] = states[target] if type(target) is int else reductions[target]
    patterns = {str(each.name): each.pattern.to_regexp() for each in parser.terminals}
    fixed = {each.pattern.value: str(each.name) for each in parser.terminals if each.pattern.type == "str"}
    return Tables(states[table.start_state], states[table.end_state], rules, patterns, fixed)
