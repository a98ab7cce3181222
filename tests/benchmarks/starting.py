"""A first runner and step in a new process, from a wheel, against a warm start and against LangGraph's.

Run as `python -m tests.benchmarks.starting [PYTHON]`. It builds a wheel and installs it with pip, which needs an index.
Another PYTHON runs that wheel, and is timed without LangGraph. Each figure is the best wall time of several.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

from tests.benchmarks.timing import at_least, at_most, duration, race, row, table

ROOT = Path(__file__).parents[2]
RUNNER = """
import rsshost
hooks = {path.stem: rsshost.load(path) for path in rsshost.bundled("hooks").glob("*.rss")} if WITH_HOOKS else {}
config = {"repeats": {"deny_after": 2, "stop_after": 4}}
with rsshost.Runner("agent.db", hooks={name: hooks[name] for name in hooks.keys() & config}, config=config) as runner:
    assert runner.send("Hello").kind == "blocked"
"""
LANGGRAPH = """
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
graph = StateGraph(MessagesState).add_node("model", lambda _: {"messages": [("ai", "Hi.")]}).add_edge(START, "model")
with SqliteSaver.from_conn_string("agent.db") as saver:
    state = graph.compile(checkpointer=saver).invoke({"messages": ["Hello"]}, {"configurable": {"thread_id": "1"}})
    assert state["messages"][-1].content == "Hi."
"""


def install(folder, python):
    run = partial(subprocess.run, check=True, cwd=folder)
    shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "build", "tests", "__pycache__"))
    run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "./source"])
    run([python, "-m", "venv", "installed"])
    run([installed := folder / "installed/bin/python", "-m", "pip", "install", "-q", *folder.glob("*.whl")])
    return installed


def start(python, code, cache=None):
    """In a new folder, which also has a new cache unless one is given."""
    with tempfile.TemporaryDirectory() as folder:
        settings = os.environ | {"RSSHOST_CACHE": str(cache or Path(folder, "cache"))}
        started = perf_counter()
        subprocess.run([python, "-I", "-c", code], cwd=folder, env=settings, check=True)
        return perf_counter() - started


def main(other_python):
    with tempfile.TemporaryDirectory() as folder:
        python = install(Path(folder), other_python or sys.executable)
        columns = "Time", "Warm", "Times as long", "Target", "", "LangGraph", "Times as fast", "Target", ""
        table("A first runner and step", "Work", "Cache", *columns)
        for work, with_hooks in ("A runner", False), ("With every shipped hook loaded", True):
            ours = partial(start, python, f"WITH_HOOKS = {with_hooks}{RUNNER}")
            sides = [ours, partial(ours, os.devnull), partial(ours, Path(folder, "cache"))]
            sides += [] if other_python else [partial(start, sys.executable, LANGGRAPH)]
            empty, unwritable, warm, *rival = race(*sides, fewest_rounds=7)
            for cache, time in ("empty", empty), ("unwritable", unwritable):
                against = [cell for each in rival for cell in (duration(each), *at_least(each / time, 4))]
                row(work, cache, duration(time), duration(warm), *at_most(time / warm, 2), *against)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else None)
