"""Follows docs/tutorial.md: writes its files, applies its edits, runs its commands and compares their output."""

import json
import re
import shlex
import shutil
from pathlib import Path

from tests.tools.authoring import ROOT, write

BLOCK = r"(?ms)^(?:`([\w.]+)`\n)?```(\w+)\n(.*?)^```"


def side(diff, marks):
    return "".join(line[1:] for line in diff.splitlines(keepends=True) if line[0] in marks)


def headings(output, shown):
    """Which example a search ends at may change with any edit to the compiler. The page may leave some out as `...`."""
    lines = [line for line in output.splitlines() if not line.startswith("  ") and line not in ("", "...")]
    return [line for line in lines if line in shown or "..." not in shown]


def test_the_tutorial_is_true(rss):
    commands = 0
    for name, language, body in re.findall(BLOCK, (ROOT / "docs/tutorial.md").read_text("utf-8")):
        if language == "diff":
            text = Path(name).read_text("utf-8")
            assert text.count(side(body, " -")) == 1
            write(name, text.replace(side(body, " -"), side(body, " +")))
        elif name:
            write(name, body)
        for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", body):
            program, *arguments = shlex.split(command)
            if program == "cp":
                shutil.copy(*arguments)
                continue
            _, output = rss(*arguments)
            if arguments[0] == "run":  # A terminal gets its JSON indented.
                output, expected = json.loads(output), json.loads(expected)
            elif arguments[0] in ("explore", "mutate", "prove") or (arguments[0] == "diff" and not arguments[3:]):
                output, expected = headings(output, expected), headings(expected, expected)
            assert output == expected, command
            commands += 1
    assert commands == 16


def test_the_reference_s_case_files_pass(rss):
    examples = re.findall(r"(?ms)^```json\n(.*?)^```", (ROOT / "docs/testing.md").read_text("utf-8"))
    rss("init", ".")
    files = [write(f"cases/example{index}.json", text) for index, text in enumerate(examples)]
    assert rss("test", *files) == (0, "4 passed\n")
