"""Which of the cases that were read a command runs."""

import argparse
import os
from collections import Counter

from attrs import Factory, define

from rsshost.tools.cases.case import Case
from rsshost.tools.cases.recognising import closest_key
from rsshost.tools.inputs import UsageError
from rsshost.tools.style import counted, paint


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-k", metavar="TEXT", default="", help="take only the cases whose name contains this")
    parser.add_argument(
        "--for",
        dest="named",
        metavar="NAME.rss",
        help="in a folder or a log, take the cases that name this policy (default: the policy's own file name)",
    )


@define
class Selection:
    """A folder or a decision log holds cases for several policies, and only those for the given one are taken.

    A file that the user names is taken whatever its header says, so that it can be tried on a copy of its policy.
    """

    text: str
    policies: set[str]  # File names; with none, any policy will do.
    others: Counter[str] = Factory(Counter)
    only: str | None = None  # With this path, another file of the same name is another policy.

    @classmethod
    def of(cls, text: str, policies: list[str], named: str | None = None) -> "Selection":
        return cls(text.casefold(), set(map(os.path.basename, [named] if named else policies)))

    def takes(self, case: Case) -> bool:
        if self.text and self.text not in case.name.casefold():
            return False
        if self.policies and (case.header.in_folder or "policy" in case.written):
            name = (case.named_policy or "").replace("\\", "/").rpartition("/")[2]
            if name and name not in self.policies:
                self._refuse_a_typo(case, name)
                self.others[name] += 1
                return False
            if self.only and os.path.isfile(path := case.policy or "") and not os.path.samefile(path, self.only):
                self.others[os.path.normpath(path)] += 1
                return False
        return True

    def _refuse_a_typo(self, case: Case, name: str) -> None:
        """A log may name policies that are not here, but a case that was typed for this one must not be left out."""
        near = "policy_hash" not in case.written and closest_key(name, tuple(self.policies))
        if near and not os.path.exists(path := case.policy or ""):
            raise UsageError(paint(f"{case.where}: the case names {path}, which is not a file; did you mean {near}?"))

    def left_out(self) -> str:
        return paint(f"left out {counted(self.others.total(), 'case')} for {', '.join(sorted(self.others)[:10])}")

    def none_found(self) -> str:
        message = "no cases found" + (paint(f" with {self.text!r} in their name") if self.text else "")
        return f"{message}: {self.left_out()}; choose one of those with --for" if self.others else message
