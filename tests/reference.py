"""A client for the Rust VM's driver, which `$RSS_REFERENCE` names. Only runs by hand use it."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path


class Reference:
    def __init__(self):
        if not os.environ.get("RSS_REFERENCE"):
            sys.exit("set RSS_REFERENCE to the Rust VM's driver; docs/performance.md says what it must answer")
        self.start()
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.rss")
            probe.write_text("let table: map = {};")
            if self.ask(probe)["status"] != "ok":
                sys.exit("the VM behind RSS_REFERENCE is too old: it refuses a plain `map` annotation")

    def start(self):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([os.environ["RSS_REFERENCE"]], stdin=pipe, stdout=pipe, encoding="utf-8")

    def ask(self, path, **request):
        """The driver's reply, or the status `crashed`."""
        print(json.dumps({"path": str(path), **request}), file=self.process.stdin, flush=True)
        if reply := self.process.stdout.readline():
            return json.loads(reply)
        self.start()
        return {"status": "crashed", "stdout": ""}
