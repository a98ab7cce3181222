"""A run's results for other programs: JSON, and JUnit XML."""

import json
import re
from itertools import groupby
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from attrs import asdict

from rsshost.runtime.terminal import printable
from rsshost.tools.cases.suite import VERDICTS, Result, Suite


def as_json(suite: Suite, error: str | None, coverage: object) -> str:
    counts = {verdict: suite.counts[verdict] for verdict in VERDICTS} | {"left_out": suite.selection.others.total()}
    cases = [asdict(result) for result in suite.results or ()]
    return json.dumps({**counts, "error": error, "cases": cases, "coverage": coverage}, indent=2)


def as_junit(suite: Suite, error: str | None) -> str:
    """A suite for each case file. What failed the run apart from its cases is an error in a suite of its own."""
    results = suite.results or []
    root = Element("testsuites", _totals("rss test", results, errors=int(bool(error))))
    for file, group in groupby(results, lambda result: result.file):
        in_file = list(group)
        parent = SubElement(root, "testsuite", _totals(file, in_file))
        for result in in_file:
            place = {"classname": _text(file), "file": _text(file), "line": str(result.line)}
            case = SubElement(parent, "testcase", place, name=_text(result.name), time=f"{result.seconds:.6f}")
            if result.verdict == "failed":
                _add_fault(case, "failure", "\n".join(result.messages))
            if result.printed:
                SubElement(case, "system-out").text = _text("\n".join(result.printed))
    if error:
        parent = SubElement(root, "testsuite", _totals("rss test", [], errors=1))
        _add_fault(SubElement(parent, "testcase", classname="rss test", name="the run"), "error", error)
    indent(root)
    return tostring(root, "unicode", xml_declaration=False) + "\n"


def _totals(name: str, results: list[Result], errors: int = 0) -> dict[str, str]:
    failures = sum(result.verdict == "failed" for result in results)
    counts = {"tests": len(results) + errors, "failures": failures, "errors": errors, "skipped": 0}
    seconds = f"{sum(result.seconds for result in results):.6f}"
    return {"name": _text(name), **{key: str(count) for key, count in counts.items()}, "time": seconds}


def _add_fault(case: Element, tag: str, text: str) -> None:
    SubElement(case, tag, message=_text(text.partition("\n")[0])).text = _text(text)


def _text(text: str) -> str:
    """XML has no way to write control characters, or these two."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
