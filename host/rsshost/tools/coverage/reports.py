"""Coverage as a table and as LCOV, and the threshold."""

from collections.abc import Iterator
from itertools import groupby

from attrs import asdict

from rsshost.tools import github
from rsshost.tools.coverage.measure import File, Share, shares
from rsshost.tools.coverage.page import page
from rsshost.tools.files import write_report
from rsshost.tools.style import paint, say


def publish(files: list[File], html: str | None, tracefile: str | None, threshold: float) -> str:
    """Prints and writes the reports. Says what is under the threshold, if anything is."""
    for path, render in (html, page), (tracefile, lcov):
        if path:
            write_report(path, render(files))
    notes = [(file.path, line, note) for file in files for line, note in missed(file)]
    if files:
        listed = [f"{paint(f'{path}:{line}', 'cyan')}: {paint(note)}" for path, line, note in notes]
        say("", *listed, *[""] * bool(notes), *table(files))
    shortfalls = [
        f"{name} coverage of {share.percent} is under {threshold:g}%"
        for name, share in zip(("line", "branch"), shares(files), strict=True)
        if 100 * share.reached < threshold * share.total
    ]
    if shortfalls:
        say(*(paint(shortfall, "red") for shortfall in shortfalls))
        for path, line, note in notes:
            github.annotate("warning", "coverage", note, path, line)
    return "\n".join(shortfalls)


def missed(file: File) -> list[tuple[int, str]]:
    # The branches on a line that never ran are left to the note on that line.
    branches = [branch for branch in file.branches if not branch.count and file.lines[branch.span.line]]
    notes = [(branch.span.line, str(branch)) for branch in branches]
    for ran, run in groupby(file.lines.items(), lambda counted: counted[1] > 0):
        first, *rest = (line for line, _ in run)
        if not ran:
            notes.append((first, f"never ran, up to line {rest[-1]}" if rest else "never ran"))
    return sorted(notes)


def as_data(files: list[File]) -> dict[str, object]:
    def totals(some: list[File]) -> dict[str, object]:
        lines, branches = shares(some)
        return {"lines": asdict(lines), "branches": asdict(branches)}

    def of_file(file: File) -> dict[str, object]:
        notes = [{"line": line, "message": note} for line, note in missed(file)]
        return {"path": file.path, **totals([file]), "missed": notes}

    return totals(files) | {"files": [of_file(file) for file in files]}


def table(files: list[File]) -> Iterator[str]:
    def cell(share: Share) -> str:
        text = f"{share.reached}/{share.total}"
        return f"{text:>11} " + paint(f"{share.percent:>6}", "green" if share.reached == share.total else "yellow")

    rows = [(paint(file.path), [file]) for file in files] + [("total", files)] * (len(files) > 1)
    width = max(len(name) for name, _ in rows)
    yield paint(f"{'':{width}} {'lines':>18} {'branches':>18}", "bold")
    for name, some in rows:
        yield f"{name:{width}} " + " ".join(map(cell, shares(some)))


def lcov(files: list[File]) -> str:
    records = []
    for file in files:
        records.append("SF:" + file.path.replace("\n", "\\n"))
        points: dict[int, list[int]] = {}
        for branch in file.branches:
            points.setdefault(branch.point, []).append(branch.count)
        for block, (point, counts) in enumerate(points.items()):
            line, _ = file.source.position(point)
            shown = counts if any(counts) else ["-"] * len(counts)  # A dash says that the choice never came up.
            records += [f"BRDA:{line},{block},{index},{count}" for index, count in enumerate(shown)]
        lines, branches = shares([file])
        records += f"BRF:{branches.total}", f"BRH:{branches.reached}"
        records += [f"DA:{line},{count}" for line, count in file.lines.items()]
        records += f"LF:{lines.total}", f"LH:{lines.reached}", "end_of_record"
    return "".join(record + "\n" for record in records)
