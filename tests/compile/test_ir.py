import re
from pathlib import Path

import pytest

from rsshost.compile import ir

FOLDER = Path(ir.__file__).parent
TABLE = re.sub(r",\n +", ", ", ir.__doc__)
HEADINGS, *ROWS = (re.split(" {2,}", line.strip()) for line in TABLE.splitlines() if line.startswith(" "))
# These pass a field on from one statement to the next, without acting on it.
COPYING = {
    "guess": {"inline", "windows"},
    "proved": {"inline", "prune"},
    "domain": {"inline", "prune", "fuse", "tails", "windows"},
    "live_in": {"windows"},
    "live_out": {"hoist"},
}


def part(path):
    return "lower" if path.parent.name == "lower" else "prove" if path.stem.startswith("prove") else path.stem


@pytest.mark.parametrize(("field", "writers", "readers"), ROWS, ids=[row[0] for row in ROWS])
def test_the_table_of_fields_names_all_who_use_each(field, writers, readers):
    use = re.compile(rf'(?<!compile)[."]{field}\b' + r"|\.operand\(" * (field == "proved"))
    users = {part(path) for path in FOLDER.rglob("*.py") if use.search(path.read_text("utf-8"))}
    users -= {"ir", "printer", *COPYING.get(field, ())}
    assert users | set(writers.split(", ")) == set(f"{writers}, {readers}".split(", "))
