import json
import re
from pathlib import Path

from rsshost.runtime.builtins.registry import NAMESPACES, members
from rsshost.runtime.builtins.template import fill_template
from rsshost.runtime.limits import Limits, meter_class
from rsshost.runtime.values import ANY, KIND_NAMES, NUMBER

MANUAL = Path(__file__).parents[2] / "docs" / "builtins.md"


def written(kinds):
    if kinds in (ANY, NUMBER):
        return "any" if kinds == ANY else "number"
    names = [name for kind, name in KIND_NAMES.items() if kind in kinds]
    return names[1] + "?" if names[0] == "null" and names[1:] else " or ".join(names)


def row(builtin):
    parameters = [f"{name}: {written(kinds)}" for name, kinds in builtin.parameters.items()]
    parameters[builtin.required :] = [f"[{parameter}]" for parameter in parameters[builtin.required :]]
    if "rest" in builtin.code.__annotations__:
        parameters.append("...")
    manual = " ".join(builtin.code.__doc__.split())
    return f"| `{builtin.name}({', '.join(parameters)}) -> {written(builtin.result)}` | {manual} |"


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
