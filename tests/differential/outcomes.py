"""Runs a case, and says all that can be seen of each call."""

import copy
from functools import cache
from pathlib import Path

import rsshost
from rsshost.compile.compiler import compile_program
from rsshost.embed.host import Host
from rsshost.embed.loading import checked
from tests.values import exact, tagged

# Far above what a generated program needs, unless its data doubles in a loop.
LIMITS = rsshost.Limits(steps=2_000_000, depth=60)


def save(case, folder):
    for name, text in case.files.items():
        Path(folder, name).write_text(text, "utf-8")
    return str(Path(folder, "main.rss"))


def with_and_without_passes(path, contexts):
    """The outcomes of each. To save time, the source is checked only once and nothing is cached."""
    program = cache(checked)

    def load(path, limits, on_print, passes):
        return rsshost.Policy(compile_program(program(path), limits, passes), limits, Host(None, None, on_print))

    optimised, plain = (outcomes(path, contexts, load, passes=passes) for passes in (None, ()))
    for at, (one, other) in enumerate(zip(optimised, plain, strict=False)):
        if other.get("code") == "step_limit":  # Optimised code may take fewer steps, and so get further.
            shorter = min(len(one["stdout"]), len(other["stdout"]))
            optimised[at], plain[at] = (other | {"stdout": each["stdout"][:shorter]} for each in (one, other))
    return optimised, plain


def outcomes(path, contexts, load=rsshost.load, **options):
    """One for the top level and, if that runs, one for each context. Also checks what no call may do."""
    printed, found = [], []

    def attempt(action):
        printed.clear()
        try:
            result = action()
        except rsshost.CompileError as error:
            found.append({"status": "compile_error", "code": error.diagnostics[0].code, "message": str(error)})
        except rsshost.ScriptError as error:
            stack = [f"{frame.function} {frame.span}" for frame in error.stack]
            status = "limit" if isinstance(error, rsshost.LimitError) else "runtime_error"
            found.append({"status": status, "code": error.code, "message": error.message, "stack": stack})
        else:
            found.append({"status": "ok", "value": exact(tagged(getattr(result, "value", result)))})
        found[-1]["stdout"] = "".join(printed)
        return result if found[-1]["status"] == "ok" else None

    policy = attempt(lambda: load(path, limits=LIMITS, on_print=printed.append, **options))
    for context in contexts if policy else ():
        given = copy.deepcopy(context)
        result = attempt(lambda given=given: policy.run(given))
        assert exact(given) == exact(context), "the context was changed"
        assert not _collections(result) & _collections(given), "the result shares a collection with the context"
    return found


def _collections(value):
    if not isinstance(value, list | dict):
        return set()
    return {id(value)}.union(*map(_collections, value.values() if isinstance(value, dict) else value))
