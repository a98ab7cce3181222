"""Collects case files that name their policy as pytest tests, and offers the `load_policy` fixture.

pytest imports this in every project that has rsshost installed, so the rest of the package is imported only on use.
"""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import rsshost

if TYPE_CHECKING:
    from rsshost.tools.cases.reading import Case

SEARCHED_BYTES = 16 * 1024 * 1024
_POLICIES = pytest.StashKey[dict[Path, "rsshost.Policy"]]()


@pytest.fixture
def load_policy(request: pytest.FixtureRequest) -> "Callable[..., rsshost.Policy]":
    """Loads a policy by its path from the test's folder. Takes the options of `rsshost.load`."""

    def load(path: str | Path, **options: Any) -> "rsshost.Policy":
        path = request.path.parent / path
        return rsshost.load(path, **options) if options else _shared_policy(request.config, path)

    return load


def _shared_policy(config: pytest.Config, path: Path) -> "rsshost.Policy":
    policies = config.stash.setdefault(_POLICIES, {})
    path = path.resolve()
    if path not in policies:
        policies[path] = rsshost.load(path)
    return policies[path]


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "CaseFile | None":
    if file_path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return None
    # A search, not a parse: a broken case file must be reported, and other people's broken JSON must not.
    try:
        with file_path.open("rb") as file:
            data = file.read(SEARCHED_BYTES)
    except OSError:
        return None
    named = re.search(r'"policy"\s*:\s*"[^"]*\.rss"', data.decode(json.detect_encoding(data), "replace"))
    return CaseFile.from_parent(parent, path=file_path) if named else None


class CaseFile(pytest.File):
    def collect(self) -> "Iterator[CaseItem]":
        from rsshost.tools.cases.reading import holds_cases, read_cases
        from rsshost.tools.inputs import UsageError, read_documents

        try:
            if not holds_cases(next(read_documents(str(self.path))).value):
                return
            cases = list(read_cases([str(self.path)]))
        except UsageError as error:
            raise self.CollectError(str(error)) from None
        if not cases:
            raise self.CollectError(f"{self.path} names a policy, but has no cases")
        names = set()
        for case in cases:
            name = case.name if case.name.isprintable() else ascii(case.name)[1:-1]
            if name in names:
                name += f"[{case.line}:{case.column + 1}]"
            names.add(name)
            yield CaseItem.from_parent(self, name=name, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, case: "Case", **options: Any) -> None:
        super().__init__(**options)
        self.case = case

    def runtest(self) -> None:
        from rsshost.tools.cases.judging import decide, faults

        if self.case.policy is None or not Path(self.case.policy).is_file():
            lines = [f"its policy is not a file: {self.case.policy!r}"]
        else:
            try:
                policy = _shared_policy(self.config, Path(self.case.policy))
            except (rsshost.CompileError, rsshost.ScriptError) as error:
                lines = [str(error)]
            else:
                lines = faults(self.case, decide(policy, self.case.context))
        if lines:
            pytest.fail("\n".join([*lines, self.case.where]), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.name
