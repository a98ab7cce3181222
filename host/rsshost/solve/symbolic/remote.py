"""Z3 runs in a process of its own, since on some formulas it heeds neither its limits nor Ctrl-C."""

import atexit
import pickle
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from rsshost.solve import INSTALL_SOLVER
from rsshost.solve.budget import Clock

if not find_spec("z3"):
    raise ImportError(INSTALL_SOLVER)

# Seconds that a request may take beyond its own.
GRACE = 1.0


class _Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        # The problems that it has, and those that it may forget.
        self.known: set[int] = set()
        self.unneeded: list[int] = []
        atexit.register(self.close)
        if not self._reply():
            raise ImportError("Z3 is installed, but cannot be imported")

    def ask(self, seconds: float, *request: object) -> Any:
        """None if the process has ended."""
        assert self.process.stdin
        unneeded, self.unneeded = self.unneeded, []
        with suppress(OSError):
            self.process.stdin.write(pickle.dumps((seconds + GRACE, unneeded, *request)))
            self.process.stdin.flush()
        return self._reply()

    def _reply(self) -> Any:
        assert self.process.stdout
        try:
            return pickle.load(self.process.stdout)
        except BaseException as error:  # After an interrupt, too, a reply would be out of step.
            self.close()
            if not isinstance(error, EOFError | ValueError | pickle.UnpicklingError):
                raise

    def close(self) -> None:
        with suppress(OSError), self.process:
            self.process.kill()


class Remote:
    """A script of SMT-LIB that asserts a formula about each term, and then the facts."""

    _worker: _Worker | None = None
    _numbers = count()

    def __init__(self, script: str) -> None:
        self._script, self._number = script, next(self._numbers)

    def check(self, clock: Clock, seconds: float, *question: object) -> tuple[bool | None, int]:
        """The answer, which is None if Z3 gave up or was killed, and the units of work."""
        if not Remote._worker or Remote._worker.process.poll() is not None:
            Remote._worker = _Worker()
        worker = Remote._worker
        script = None if self._number in worker.known else self._script
        worker.known.add(self._number)
        clock.on_stop = worker.process.kill
        try:
            return worker.ask(seconds, self._number, script, "check", seconds, *question) or (None, 0)
        finally:
            clock.on_stop = bool

    def read(self, method: str, places: object) -> Any:
        """From the last example found. None if it has none."""
        if (worker := Remote._worker) and self._number in worker.known and worker.process.poll() is None:
            return worker.ask(GRACE, self._number, None, method, places)
        return None

    def __del__(self) -> None:
        if (worker := Remote._worker) and self._number in worker.known:
            worker.known.remove(self._number)
            worker.unneeded.append(self._number)
