"""Compares a copy of the standard library on the Rust VM with the bundled one here.

python -m tests.differential.standard_library [TRIES]
"""

import json
import re
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from random import Random

import rsshost
from rsshost.runtime import library
from rsshost.tools.cases.reading import read_cases
from rsshost.tools.cli import main as rss
from tests.reference import Reference
from tests.std import manual
from tests.std.models import MODELS, ODD_LINE, call, path_of
from tests.values import exact

MAKERS = {name: make for name, (make, _) in MODELS.items()}
MAKERS["shell::commands"] = MAKERS["shell::doubt"] = lambda random: [ODD_LINE(random)]
MIXED = [
    "numbers::to_int(2) == numbers::to_int(2.5) && numbers::to_float(2) == numbers::to_float(2.0)",
    "arrays::sum_floats([1, 2]) == arrays::sum_floats([1.5, 1.5]) && arrays::sum_floats([1, 0.5]) == 1.5",
    'read::number_or({}, "a", 1) == 1 && read::number_or({}, "a", 1.5) == 1.5',
    'arrays::contains::<string>(["a"], "a") && arrays::contains::<float>([0.5], 0.5)',
    'arrays::contains::<map>([{ a: 1 }], { a: 1 }) && strings::is_one_of("a", ["a"])',
    'arrays::last::<int>([1, 2], 1) == [2] && arrays::last::<string>(["a"], 2) == ["a"]',
    'arrays::reverse::<int>([1, 2]) == [2, 1] && arrays::reverse::<string>(["a", "b"]) == ["b", "a"]',
    'arrays::unique::<int>([1, 1]) == [1] && arrays::unique::<string>(["a", "a"]) == ["a"]',
    "arrays::sort_by::<float>([1.5, 0.5], |x| x) == [0.5, 1.5] && arrays::sort_by::<int>([2, 1], |x| x) == [1, 2]",
    'arrays::sort_with::<string>(["b", "a"], |a, b| strings::compare(a, b) < 0) == strings::sort(["b", "a"])',
    'arrays::any::<int>([1], |x| x > 0) && arrays::any::<string>(["a"], |x| x == "a")',
    'arrays::all::<int>([1], |x| x > 0) && urls::host("http://192.0.2.1") == "192.0.2.1"',
    'maps::get_or::<string>({ a: "b" }, "a", "") == "b" && maps::get_or::<float>({ a: 0.5 }, "b", 1.5) == 1.5',
    'maps::values::<int>({ b: 1, a: 2 }) == [2, 1] && maps::values::<string>({ a: "b" }) == ["b"]',
]


def caller_of(name, folder):
    """A policy whose `run` calls the function, beside a copy of the library."""
    module, function = name.split("::")
    shutil.copytree(library.folder(), Path(folder, "std"), dirs_exist_ok=True)
    shutil.copy(path_of(module), Path(folder, "std"))
    shutil.copytree(library.folder(), Path(folder, "std/std"), dirs_exist_ok=True)
    signature = re.search(rf"pub fn {function}(\(.*) {{", path_of(module).read_text())[1]
    arguments = ", ".join(re.findall(r"(\w+):", signature))
    path = Path(folder, f"{module}_{function}.rss")
    path.write_text(f"use std::{module};\npub fn run{signature} {{ {name}({arguments}) }}")
    return path


def compare_examples(vm, folder):
    """Those in the comments, and more, in one program: the VM infers a function's types from all calls that it sees."""
    for template in "[{}];", "pub fn run() -> array {{ [{}] }} run();":
        (path := Path(folder, "examples.rss")).write_text(manual.examples_program(template, MIXED))
        if (there := vm.ask(path)).get("value") != [True] * len(manual.EXAMPLES + MIXED):
            print(f"the examples in comments: {there}")
            yield path.name


def compare_policies(vm, folder):
    """The shipped and the example policies, on their cases, after `rss vendor`."""
    with redirect_stdout(StringIO()):
        rss(["init", str(folder)])
        shutil.copytree(manual.PAGE.parents[1] / "examples/policies", folder / "cases", dirs_exist_ok=True)
        rss(["vendor", str(folder)])
    for table in folder.glob("cases/*.json"):
        for case in read_cases([str(table)]):
            there = vm.ask(case.policy, entry="run", args=[case.context], reuse=True)
            if exact(there.get("value")) != exact(rsshost.load(case.policy).run(case.context)):
                print(f"{table.name}, {case.name}: {there}")
                yield case.name


def main(tries=300):
    vm, failed = Reference(), []
    with tempfile.TemporaryDirectory() as folder:
        for name, make in MAKERS.items():
            policy, random = caller_of(name, folder), Random(name)
            for _ in range(tries):
                arguments = make(random)
                there = vm.ask(policy, entry="run", args=arguments, reuse=True)
                here = call(name, *arguments)
                if json.dumps(there.get("value", there), sort_keys=True) != json.dumps(here, sort_keys=True):
                    print(f"{name}{arguments!r:.300}: {here!r:.200} here, {there!r:.400} there")
                    failed.append(name)
                    break
        failed += [*compare_examples(vm, folder), *compare_policies(vm, Path(folder, "policies"))]
    print(f"{len(MAKERS)} functions, {tries} tries each, and the examples: {len(failed)} differ")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
