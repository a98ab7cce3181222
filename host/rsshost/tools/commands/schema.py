"""Print a JSON Schema of a policy's context, from the type that it declares and from what it reads.

rss schema agent/main.rss > context.schema.json
"""

import argparse
import json

from rsshost.solve.schema import schema
from rsshost.tools import solving
from rsshost.tools.changes import title_of
from rsshost.tools.inputs import policy_path
from rsshost.tools.style import say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", type=policy_path)
    parser.add_argument("cases", metavar="CASES", nargs="*", help="cases to start from, which the schema then takes")
    solving.add_options(parser)


def main(args: argparse.Namespace) -> int:
    with solving.working(args) as budget:
        cases = [*map(solving.input_of, solving.cases_for(args.policy, args.cases))]
        found = schema(solving.subject_of(args.policy, args), cases, lambda old, new: not title_of(old, new), budget)
    say(json.dumps(found, indent=2, ensure_ascii=False))
    return 0
