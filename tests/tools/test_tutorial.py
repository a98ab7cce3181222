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
            assert output == expected, command
            commands += 1
    assert commands == 8


def test_the_reference_s_case_files_pass(rss):
    examples = re.findall(r"(?ms)^```json\n(.*?)^```", (ROOT / "docs/testing.md").read_text("utf-8"))
    rss("init", ".")
    files = [write(f"cases/example{index}.json", text) for index, text in enumerate(examples)]
    assert rss("test", *files) == (0, "4 passed\n")
