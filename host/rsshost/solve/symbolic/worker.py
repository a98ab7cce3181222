"""The program that answers `remote`. It imports nothing of rsshost, and so starts quickly."""

import ctypes
import faulthandler
import pickle
import signal
import sys
from functools import cache
from typing import Any

import z3  # type: ignore[import-untyped]

MAX_MEGABYTES = 2048


class Problem:
    """Each has a Z3 context of its own, so that its answers do not depend on what was asked or freed before."""

    def __init__(self, script: str) -> None:
        self._context = z3.Context()
        self._parsed = parsed = z3.parse_smt2_string(script, ctx=self._context)
        self._model: Any = None
        self._expression = cache(lambda place: parsed[place].arg(0))

    def check(self, seconds: float, units: int, wanted: list[int], unwanted: list[int]) -> tuple[bool | None, int]:
        solver = z3.SimpleSolver(ctx=self._context)
        solver.set(rlimit=units, timeout=max(1, int(seconds * 1000)), ctrl_c=False)
        solver.add(self._parsed[len(self._parsed) - 1], self._all(wanted))
        if unwanted:
            solver.add(z3.Not(self._all(unwanted)))
        before, result = _work(solver), solver.check()
        self._model = solver.model() if result == z3.sat else self._model
        return None if result == z3.unknown else bool(result == z3.sat), (_work(solver) - before) % 2**32

    def value(self, place: int) -> Any:
        """None where Z3 has left an operation unfinished."""
        found = self._model.eval(self._expression(place), model_completion=True)
        if z3.is_bool(found):
            return z3.is_true(found)
        if z3.is_int_value(found):
            return found.as_long()
        if z3.is_algebraic_value(found) or z3.is_rational_value(found):
            return (found if z3.is_rational_value(found) else found.approx(30)).as_fraction()
        return _text(found) if z3.is_string_value(found) else None

    def holding(self, places: list[int]) -> list[bool]:
        """Of many Bools at once."""
        true = z3.BoolVal(True, self._context)
        return [self._model.eval(self._expression(place), model_completion=True).eq(true) for place in places]

    def _all(self, places: list[int]) -> Any:
        """`z3.And` spends longer on checking its arguments than Z3 does on most questions."""
        parts = (z3.Ast * len(places))(*(self._expression(place).as_ast() for place in places))
        return z3.BoolRef(z3.Z3_mk_and(self._context.ref(), len(places), parts), self._context)


def _work(solver: Any) -> int:
    return int(dict(iter(solver.statistics())).get("rlimit count", 0))


def _text(string: Any) -> str:
    """`as_string` would give escapes that cannot be told from backslashes."""
    count = z3.Z3_get_string_length(string.ctx_ref(), string.as_ast())
    z3.Z3_get_string_contents(string.ctx_ref(), string.as_ast(), count, characters := (ctypes.c_uint * count)())
    return "".join(map(chr, characters))


def serve() -> None:
    """Any failure ends the process, which counts as giving up. So does running late, even if the parent is gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    z3.set_param("memory_max_size", MAX_MEGABYTES)
    problems: dict[int, Problem] = {}
    reply: object = True
    while True:
        sys.stdout.buffer.write(pickle.dumps(reply))
        sys.stdout.buffer.flush()
        seconds, unneeded, number, script, method, *arguments = pickle.load(sys.stdin.buffer)
        faulthandler.dump_traceback_later(seconds, exit=True)
        for each in unneeded:
            del problems[each]
        if script:
            problems[number] = Problem(script)
        reply = getattr(problems[number], method)(*arguments)
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    serve()
