import json
import re
from pathlib import Path

from rsshost.runtime.builtins.registry import NAMESPACES, members
from rsshost.runtime.builtins.template import fill_template
from rsshost.runtime.limits import Limits, meter_class
from rsshost.tools.lsp.symbols import of_builtin

MANUAL = Path(__file__).parents[2] / "docs" / "builtins.md"


def row(builtin):
    symbol = of_builtin(builtin)
    return f"| `{symbol.code}` | {symbol.manual} |"


def test_the_manual_has_exactly_the_declarations():
    declared = [row(builtin) for namespace in NAMESPACES for builtin in members(namespace).values()]
    assert sorted(re.findall(r"(?m)^\| `[\w:]+\(.*", MANUAL.read_text("utf-8"))) == sorted(declared)


def test_the_template_examples_are_true():
    examples = re.findall(r"(?m)^\| `(\[?\{.*)` \| `(.*)` \| `(.*)` \|$", MANUAL.read_text("utf-8"))
    assert len(examples) == 9
    meter = meter_class(Limits(), print)()
    meter.steps = 1_000_000
    for template, values, text in examples:
        assert "".join(fill_template(meter, template, json.loads(f"[{values}]"))) == text
