"""Collects case files that name their policy as pytest tests, and offers the `load_policy` fixture.

pytest imports this in every project that has rsshost installed. So it works on old versions of pytest, looks at no more
than the ends of a file that is not its own, and imports the rest of the package only on use.
"""

import json
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import rsshost

if TYPE_CHECKING:
    from rsshost.tools.cases.case import Case

END_BYTES = 64 * 1024

# `policy` with any path, or a .rss path under any key: either half may hold a typo.
_NAMING = re.compile(r'"policy"\s*:\s*"([^"\n]{1,1000})"|:\s*"([^"\n]{1,1000}\.rss)"', re.IGNORECASE)
_CASE_KEY = re.compile(r'"(?:decision|includes|policy_hash)"\s*:|"(?:context|base)"\s*:\s*\{')


def _shared(config: "pytest.Config", key: object, make: Callable[[], Any]) -> Any:
    shared = vars(config).setdefault("_rsshost", {})  # pytest 6 has no stash.
    if key not in shared:
        shared[key] = make()
    return shared[key]


@pytest.fixture
def load_policy(request: "pytest.FixtureRequest") -> "Callable[..., rsshost.Policy]":
    """Loads a policy by its path from the test's folder. Takes the options of `rsshost.load`."""

    def load(path: str | Path, **options: Any) -> "rsshost.Policy":
        path = _path_of(request.node).parent / path
        make = partial(rsshost.load, path, **options)
        policy: rsshost.Policy = make() if options else _shared(request.config, path.resolve(), make)
        return policy

    return load


def _path_of(node: Any) -> Path:
    return Path(getattr(node, "path", None) or node.fspath)


if TYPE_CHECKING or hasattr(pytest, "version_tuple"):

    def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "CaseFile | None":
        return CaseFile.from_parent(parent, path=file_path) if _is_case_file(file_path) else None

else:  # Before pytest 7.

    def pytest_collect_file(path, parent):
        return CaseFile.from_parent(parent, fspath=path) if _is_case_file(Path(path)) else None


def _is_case_file(path: Path) -> bool:
    """A search comes before any parse: a broken case file must be reported, and other people's broken JSON must not."""
    if path.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        return False
    try:
        with path.open("rb") as file:
            data, size = file.read(END_BYTES), os.fstat(file.fileno()).st_size
            file.seek(max(len(data), size - END_BYTES))
            data += file.read(END_BYTES)
    except OSError:
        return False
    text = data.decode(json.detect_encoding(data), "replace")
    has_case_keys = bool(_CASE_KEY.search(text))
    if not has_case_keys and size > len(data):
        return False
    names = {(_unescaped(named or other), has_case_keys and bool(named)) for named, other in _NAMING.findall(text)}
    if not any(_means_a_policy(path.parent, *name) for name in names):
        return False

    from rsshost.tools.cases.case import Header
    from rsshost.tools.cases.reading import open_case_file
    from rsshost.tools.inputs import UsageError

    try:
        return open_case_file(str(path), Header(str(path), in_folder=True)) is not None
    except UsageError:
        return has_case_keys


def _unescaped(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"'))
    except ValueError:
        return text


def _means_a_policy(folder: Path, name: str, may_be_missing: bool) -> bool:
    """News feeds end in .rss too, and other tools have a `policy`."""
    path, is_rss = folder / name.replace("\\", "/"), name.lower().endswith(".rss")
    try:
        with (path if is_rss else path.with_suffix(".rss")).open("rb") as file:
            return not file.read(100).lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n").startswith(b"<")
    except (OSError, ValueError):
        return may_be_missing and is_rss and "://" not in name


class CaseFile(pytest.File):
    def collect(self) -> "Iterator[CaseItem]":
        from rsshost.tools.cases.reading import read_cases
        from rsshost.tools.cases.recognising import mentioned_policies
        from rsshost.tools.inputs import UsageError

        try:
            cases = list(read_cases([str(_path_of(self))]))
        except UsageError as error:
            raise self.CollectError(str(error)) from None
        mentioned = {name for case in cases for name in (case.header.policy, *mentioned_policies(case.written)) if name}
        if not any(_means_a_policy(_path_of(self).parent, name, True) for name in mentioned):
            return  # What the search found was in a context.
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
        from rsshost.tools.cases.judging import faults
        from rsshost.tools.cases.running import Policies

        if self.case.policy is None:
            lines = ['the case names no "policy"']
        elif not Path(self.case.policy).is_file():
            lines = [f"its policy is not a file: {self.case.policy!r}"]
        else:
            try:
                policies = _shared(self.config, None, Policies)
                outcome = policies.decide(os.path.realpath(self.case.policy), self.case)
            except (rsshost.CompileError, rsshost.ScriptError) as error:
                lines = [str(error)]
            else:
                lines = faults(self.case, outcome)
        if lines:
            pytest.fail("\n".join([*lines, self.case.where]), pytrace=False)

    def reportinfo(self) -> tuple[str, int, str]:
        return self.case.header.file, self.case.line - 1, self.name
