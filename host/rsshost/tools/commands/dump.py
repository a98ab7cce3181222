"""Show what the compiler makes of a policy: its Python, or its statements after any stage.

It runs nothing. The output is for people who work on the compiler or tune a policy, and may change in any release.

examples:
  rss dump policy.rss                            the Python
  rss dump policy.rss --after lower              the statements before any pass
  rss dump policy.rss --after all -k run         each change to the functions with "run" in their name
  rss dump policy.rss --after prove --passes prove
"""

import argparse

from rsshost.compile.compiler import STAGES
from rsshost.compile.dump import Listing, listings
from rsshost.compile.optimise import PASSES
from rsshost.embed.loading import checked
from rsshost.tools import grants
from rsshost.tools.inputs import UsageError, policy_path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", type=policy_path, help="the .rss file")
    parser.add_argument(
        "--after",
        metavar="STAGE",
        choices=[*STAGES, "python", "all"],
        default="python",
        help="one of %(choices)s (default: python); of a pass that runs several times, its last run",
    )
    parser.add_argument("-k", metavar="TEXT", default="", help="only the functions with this in their name")
    parser.add_argument(
        "--passes", metavar="A,B", type=_passes, help=f'apply only these passes, or "" for none: {", ".join(PASSES)}'
    )
    grants.add_checking_options(parser)


def main(args: argparse.Namespace) -> int:
    functions = grants.declared(args)
    found = listings(checked(args.policy, functions), args.passes, STAGES if args.after == "all" else [args.after])
    named = [each for each in found if args.k in each.function.name]
    if args.after == "all":
        texts = _changes(named)
    else:
        texts = list({each.function: each.text for each in named if each.stage == args.after}.values())
    if not texts:
        which = f"no function with {args.k!r} in its name" if args.k else "no function"
        raise UsageError(f"{which} reaches this stage; `--after all` shows the stages that each one goes through")
    print(*texts, sep="\n\n")
    return 0


def _changes(found: list[Listing]) -> list[str]:
    latest: dict[object, str] = {}
    texts = []
    for stage, function, text in found:
        if latest.get(function) != text:
            texts.append(f"== after {stage}\n{text}")
        latest[function] = text
    return texts


def _passes(text: str) -> list[str]:
    names = text.replace(",", " ").split()
    if unknown := [name for name in names if name not in PASSES]:
        raise argparse.ArgumentTypeError(f"there is no pass named {unknown[0]!r}; the passes are {', '.join(PASSES)}")
    return names
