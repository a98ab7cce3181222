"""Keeps docs/storage.md true to the declarations. Run as a module, it rewrites the page's generated tables."""

import re
from pathlib import Path

import attrs

from rsshost.storage import tables
from rsshost.storage.commands.runs import MOVES
from rsshost.storage.request import COMMANDS, Settings

PAGE = Path(__file__).parents[2] / "docs/storage.md"


def command_table():
    yield "| command | payload | writes | what it does |\n|---|---|---|---|"
    for op, command in sorted(COMMANDS.items()):
        payload = ", ".join(map(field_name, attrs.fields(command)))
        yield f"| `{op}` | {payload} | {'yes' if command.writes else ''} | {' '.join(command.__doc__.split())} |"


def field_name(field):
    name = field.name + "#" * (field.type is int)
    return name if field.default is attrs.NOTHING else f"[{name}]"


def row_table():
    yield "| row | columns, in order |\n|---|---|"
    for table in vars(tables).values():
        if isinstance(table, tables.Table):
            yield f"| {table.noun} | {', '.join(table.columns)} |"


def regenerated(page):
    generated = iter([command_table(), row_table()])
    page, found = re.subn(
        r"(?s)(<!-- Made .*?\n).*?(<!-- End)", lambda m: "\n".join([m[1], *next(generated), "", m[2]]), page
    )
    assert found == 2
    return page


def test_the_generated_tables_are_current():
    page = PAGE.read_text("utf-8")
    assert page == regenerated(page), "run `python -m tests.storage.test_docs`"


def test_the_settings_and_moves_are_listed():
    page = PAGE.read_text("utf-8")
    for field in attrs.fields(Settings):
        assert f"\n| `{field.name}` |" in page
    for status, moves in MOVES.items():
        assert f"| `{status}` | `{'`, `'.join(moves)}` |" in page


def test_the_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"(?s)```python\n(.*?)```", PAGE.read_text("utf-8"))[1], {})
    assert (tmp_path / "agent.db").exists()


if __name__ == "__main__":
    PAGE.write_text(regenerated(PAGE.read_text("utf-8")), "utf-8")
