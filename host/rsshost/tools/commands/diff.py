"""Compare two versions of a policy, and group the decisions that changed.

CASES are case files, folders of them, a runner's decision log, or JSON Lines of bare contexts; "-" is stdin.
Recorded decisions are ignored. With no cases, or with --search, it looks for contexts on which the two differ,
or proves that there are none. Given a database, it puts each stored session to the two as hooks,
or to NEW alone, and shows what would have been judged otherwise. It only reads the database.
The exit status is 1 if any decision changed.

  rss diff old/agent/main.rss agent/main.rss
  rss diff old/agent/main.rss agent/main.rss cases
  zcat decisions.jsonl.gz | rss diff old.rss new.rss - --for main.rss
  rss diff refunds.rss agent.db --config refunds.json
"""

import argparse
import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor

from rsshost.embed.loading import load
from rsshost.tools import grants, solving
from rsshost.tools.cases import selection
from rsshost.tools.cases.reading import find_case_files, read_case_documents
from rsshost.tools.cases.running import Policies
from rsshost.tools.changes import detail_of, title_of
from rsshost.tools.inputs import UsageError, policy_path, read_object
from rsshost.tools.replay import Changes, Replay, usable_cores
from rsshost.tools.style import counted, paint, say, say_block


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", type=policy_path, help="the policy as it was")
    parser.add_argument("new", metavar="NEW", type=policy_path, help="the policy as it is")
    parser.add_argument("cases", metavar="CASES", nargs="*", help="files or folders")
    parser.add_argument(
        "--config", metavar="FILE", help="for a database, the hook's own config (default: as its runs had it)"
    )
    parser.add_argument("--search", action="store_true", help="look at every context, starting from the cases")
    solving.add_seconds(parser)
    selection.add_options(parser)
    parser.add_argument("-j", "--jobs", type=int, metavar="N", help="the number of processes (default: one a core)")
    grants.add_options(parser)


def main(args: argparse.Namespace) -> int:
    paths: list[str] = [args.old, args.new, *args.cases]
    if len(paths) <= 3 and _is_database(paths[-1]):
        return _on_a_database(paths[:-1], paths[-1], args)
    if args.config:
        raise UsageError("--config applies to a database, and none was given")
    if args.search or not args.cases:
        return _on_every_context(args)
    jobs = usable_cores() if args.jobs is None else args.jobs
    if not 1 <= jobs <= 1024:
        raise UsageError("--jobs must be from 1 to 1024")
    chosen = selection.Selection.of(args.k, [args.old, args.new], args.named)
    if args.functions or args.storage:
        jobs = 1  # They may have state, which each case must find as the one before left it.
    changes = Changes()
    try:
        with grants.granted(args) as options:
            replay = Replay(Policies(on_print=len, **options), args.old, args.new, chosen)
            batches = replay.run(read_case_documents(args.cases), jobs)
            for batch in _with_progress(batches, args.cases) if sys.stderr.isatty() else batches:
                changes.add(batch)
    except BrokenExecutor:
        raise UsageError("a worker process was killed, perhaps for lack of memory; try fewer --jobs") from None
    chosen.others = changes.left_out
    if not changes.cases:
        say(chosen.none_found())
        return 1
    return _report(changes, "case", note=f" ({chosen.left_out()})" * bool(chosen.others))


def _report(changes: Changes, noun: str, *, scope: str = "", note: str = "") -> int:
    """Gives the exit status."""
    for title, group in sorted(changes.groups.items(), key=lambda item: (-item[1].count, item[0])):
        say_block(f"{paint(title, 'yellow')}: {counted(group.count, noun)}", group.example)
    changed = sum(group.count for group in changes.groups.values())
    say(paint(f"{changed:,} of {counted(changes.cases, 'decision')} changed{scope}", "bold") + note)
    return 1 if changed else 0


def _is_database(location: str) -> bool:
    if not os.path.isfile(location):
        return "://" in location
    with open(location, "rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def _on_a_database(hooks: list[str], database: str, args: argparse.Namespace) -> int:
    from rsshost.tools import hindsight

    config = read_object(args.config, "--config") if args.config else None
    with grants.granted(args) as options:
        changes, sessions = hindsight.compare([load(path, on_print=len, **options) for path in hooks], config, database)
    return _report(changes, "time", scope=f", in {counted(sessions, 'session')}")


def _on_every_context(args: argparse.Namespace) -> int:
    if args.k or args.named or args.jobs or args.storage:
        raise UsageError("-k, --for, --jobs and --storage apply to comparing cases, and not to a search")
    with solving.working(args) as budget:
        from rsshost.solve.diff import diff

        old, new = (solving.subject_of(path, args) for path in (args.old, args.new))
        cases = [*map(solving.input_of, solving.cases_for(args.new, args.cases, args.old))]
        changes, answer = diff(old, new, title_of, cases, budget)
    for change in changes:
        say_block(paint(change.title, "yellow"), solving.input_lines(change.input) + detail_of(change.old, change.new))
    if changes:
        say(paint(f"they differ in {counted(len(changes), 'way')} or more", "bold"))
    elif answer.verdict == "unknown":
        say(paint("no difference was found", "bold") + f", but there may be one: {answer.detail}")
    else:
        say(paint("they are equal", "green") + " " + solving.scope(answer))
    return 1 if changes else 0


def _with_progress(batches: Iterator[Changes], paths: list[str]) -> Iterator[Changes]:
    from tqdm import tqdm  # type: ignore[import-untyped]

    tqdm.monitor_interval = 0  # Its thread would be running when the workers fork.
    size = sum(os.path.getsize(file) for file, _ in find_case_files(paths) if os.path.isfile(file))
    with tqdm(total=size or None, unit="B", unit_scale=True, delay=0.5, leave=False) as bar:
        for batch in batches:
            bar.update(batch.characters)
            yield batch
