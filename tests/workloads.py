"""The benchmarks' workloads. `python -m tests.workloads` records the Rust VM's answers to them."""

import shutil
import sys
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import rsshost
from fixtures.bench import shipped, styled, workloads
from rsshost.runtime import library
from tests.reference import Reference
from tests.values import exact

FOLDER = Path(__file__).parents[1] / "fixtures/bench"
ANSWERS = FOLDER / "answers.json"
LONGEST_KEPT = 1500  # Characters of an answer. A longer one is recorded as its digest.


class Workload(NamedTuple):
    name: str
    script: str
    entry: str
    arguments: list

    @property
    def path(self):
        return (FOLDER / self.script).resolve()

    def bound(self, **options):
        """The call that an embedder would make, ready to repeat."""
        policy = rsshost.load(self.path, **options)
        if self.entry == "run":
            return partial(policy.run, *self.arguments)
        return partial(policy.call, self.entry, *self.arguments)

    def ask(self, reference, **request):
        return answered(reference.ask(for_vm(self.path), entry=self.entry, args=self.arguments, reuse=True, **request))


POLICIES = [Workload(*each) for each in workloads.POLICIES]
KERNELS = [Workload(*each) for each in workloads.KERNELS]
SHIPPED = [Workload(*each) for each in shipped.SHIPPED]
STYLES = [Workload(*each) for each in styled.STYLES]
NEWCOMERS = [Workload(*each) for each in styled.NEWCOMERS]
ALL = POLICIES + KERNELS + SHIPPED + STYLES + NEWCOMERS

_scratch = cache(TemporaryDirectory)


@cache
def for_vm(path):
    """A copy of the policy's folder with the standard library beside each file, since the Rust VM has none."""
    copy = Path(_scratch().name, sha256(bytes(path)).hexdigest())
    shutil.copytree(path.parents[1], copy, ignore=shutil.ignore_patterns("*.json*", "__pycache__"))
    for folder in {each.parent for each in copy.rglob("*.rss")}:
        shutil.copytree(library.folder(), folder / library.NAME, dirs_exist_ok=True)
    return copy / path.parent.name / path.name


def answered(reply):
    if reply["status"] != "ok":
        sys.exit(f"the Rust VM gave no answer: {reply}")
    return reply


def recorded(answer):
    text = exact(answer)
    return answer if len(text) <= LONGEST_KEPT else {"$sha256": sha256(text.encode()).hexdigest()}


if __name__ == "__main__":
    vm = Reference()
    lines = (f'  "{each.name}": {exact(recorded(each.ask(vm)["value"]))}' for each in ALL)
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
