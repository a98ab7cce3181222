"""Compares a copy of the standard library on the Rust VM with the bundled one here.

python -m tests.differential.standard_library [TRIES]
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from random import Random

from rsshost.runtime import library
from tests.reference import Reference
from tests.std.models import MODELS, ODD_LINE, call, path_of

MAKERS = {name: make for name, (make, _) in MODELS.items()}
MAKERS["shell::commands"] = MAKERS["shell::doubt"] = lambda random: [ODD_LINE(random)]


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
    print(f"{len(MAKERS)} functions, {tries} tries each: {len(failed)} differ")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
