"""Runs a case, and says all that can be seen of each call."""

import copy
from pathlib import Path

import rsshost
from tests.values import exact, tagged

# Far above what a generated program needs, unless its data doubles in a loop.
LIMITS = rsshost.Limits(steps=2_000_000, depth=60)


def save(case, folder):
    for name, text in case.files.items():
        Path(folder, name).write_text(text, "utf-8")
    return str(Path(folder, "main.rss"))


def outcomes(path, contexts, **options):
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

    policy = attempt(lambda: rsshost.load(path, limits=LIMITS, on_print=printed.append, **options))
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
