"""Try RSS a line at a time, with a policy's functions and a context at hand.

An expression prints its value, unless it ends in `;`. An entry goes on while a bracket is open or a line ends in an
operator. Ctrl-C drops the entry, and Ctrl-D leaves.

examples:
  rss repl
  rss repl rss/agent/main.rss --context fixtures/agent/loop_context.json
  > run(context)
"""

import argparse
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rsshost.embed.host import Host
from rsshost.runtime.errors import ScriptError
from rsshost.runtime.terminal import printable
from rsshost.syntax.errors import CompileError
from rsshost.tools import grants
from rsshost.tools.inputs import policy_path, read_object
from rsshost.tools.repl.entries import is_unfinished
from rsshost.tools.repl.session import Session

HISTORY_LENGTH = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "policy", metavar="POLICY", type=policy_path, nargs="?", help="a .rss file, whose private functions work too"
    )
    parser.add_argument("--context", metavar="FILE", help="a JSON object, for the variable `context`")
    grants.add_options(parser)


def main(args: argparse.Namespace) -> int:
    screen, context = Screen(), read_object(args.context, "--context") if args.context else None
    with grants.granted(args) as options:
        host = Host(options["functions"], options.get("storage"), screen.write)
        return _run(Session(args.policy, context, host), screen)


def _run(session: Session, screen: "Screen") -> int:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
    if sys.stdin and sys.stdin.isatty():
        screen.line("RSS. Ctrl-D leaves.")
        with _history():
            _read_eval_print(session, screen, prompts=("> ", ". "))
        return 0
    return 0 if not sys.stdin or _read_eval_print(session, screen, prompts=("", "")) else 1


class Screen:
    """Keeps a value or a prompt from landing on a line that the script left unfinished."""

    def __init__(self) -> None:
        self._is_mid_line = False

    def write(self, text: str) -> None:
        if text:
            print(printable(text), end="", flush=True)
            self._is_mid_line = not text.endswith("\n")

    def end_line(self) -> None:
        self.write("\n" * self._is_mid_line)

    def line(self, text: str) -> None:
        self.end_line()
        self.write(text + "\n")


def _read_eval_print(session: Session, screen: Screen, prompts: tuple[str, str]) -> bool:
    """Whether every entry worked."""
    worked = True
    while True:
        try:
            screen.end_line()
            for value in session.enter(_read_entry(prompts)):
                screen.line(value)
        except (CompileError, ScriptError) as error:
            screen.end_line()
            print(error, file=sys.stderr)
            worked = False
        except KeyboardInterrupt:
            if not prompts[0]:
                raise
            print()
        except EOFError:
            screen.write("\n" * bool(prompts[0]))
            return worked


def _read_entry(prompts: tuple[str, str]) -> str:
    text = input(prompts[0])
    with suppress(EOFError):
        while is_unfinished(text):
            text += "\n" + input(prompts[1])
    return text


@contextmanager
def _history() -> Iterator[None]:
    try:
        import readline
    except ImportError:  # On Windows the console edits lines itself.
        yield
        return
    folder = os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "rsshost")
    path = os.path.join(folder, "history")
    readline.parse_and_bind("tab: tab-insert")
    readline.set_history_length(HISTORY_LENGTH)
    with suppress(OSError):
        readline.read_history_file(path)
    try:
        yield
    finally:
        with suppress(OSError):
            os.makedirs(folder, 0o700, exist_ok=True)
            readline.write_history_file(path)
