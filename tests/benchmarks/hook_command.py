"""A warm `rss hook` call against starting Python. Run as `python -m tests.benchmarks.hook_command`."""

import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import apsw

import rsshost
from tests.benchmarks.databases import medians, timed
from tests.benchmarks.speed import SCRIPTS, install
from tests.benchmarks.timing import at_most, duration, row, table

RULES = Path(__file__).parents[2] / "fixtures/hooks"
SESSIONS = 50


def main():
    table("`rss hook`, warm, with stored state", "Hooks", "rsshost", "`python -c pass`", "Times as long", "Target", "")
    shipped = json.loads(rsshost.bundled("hooks/config/permissions.json").read_bytes())
    settings = {"permissions": shipped["permissions"] | {"workspace": "/srv/app"}}
    settings["limits"] = {"rules": [{"tool": "Read", "most": 10**6}]}
    with tempfile.TemporaryDirectory() as folder:
        python = [install(Path(folder)), "-I"]  # Isolated, so that no variable keeps Python from caching its bytecode.
        next(Path(folder).rglob("dependencies.pth")).write_text(str(Path(apsw.__file__).parents[1]))
        (config := Path(folder, "config.json")).write_text(json.dumps(settings))
        both = [*(rsshost.bundled(f"hooks/{name}.rss") for name in settings), "--config", config]
        for name, hooks, tool, expected in (
            ("Three transfers in five minutes", [RULES / "04-three-in-five-minutes.rss"], "transfer", "deny"),
            ("`permissions` and `limits`", both, "Read", "allow"),
        ):
            command = [*python, SCRIPTS / "rss", "hook", *hooks, "--approve", "--state", Path(folder, "state.db")]
            call = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": {"file_path": "/srv/app/a.py"}}
            for session in [*range(SESSIONS), 0, 0, 0]:
                given = json.dumps(call | {"session_id": str(session)}).encode()
                said = (hook := partial(subprocess.check_output, command, input=given))()
            assert json.loads(said)["hookSpecificOutput"]["permissionDecision"] == expected
            bare = partial(subprocess.check_output, [*python, "-c", "pass"], input=given)
            ours, theirs = medians(60, *(lambda _, side=side: timed(side) for side in (hook, bare)))
            row(name, duration(ours), duration(theirs), *at_most(ours / theirs, 6))


if __name__ == "__main__":
    main()
