"""What each stage of the compiler does, on one small function. Read the files in `__snapshots__/test_stages/`."""

from textwrap import dedent

import pytest
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from rsshost import Limits
from rsshost.compile.compiler import STAGES, translate
from rsshost.compile.dump import listings
from rsshost.compile.optimise import PASSES
from rsshost.embed.loading import checked
from tests.compile.verifier import verify

READER = """
pub fn run(c: map) -> string {
    let mut role = "none";
    if c.has("role") { if type(c["role"]) == "string" { let text: string = c["role"].copy(); role = text; } }
    role
}"""
SCAN = """
pub fn run(items: array) -> bool {
    let mut found = false;
    for i in 0..items.length { found = items[i] == 7; }
    found
}"""
COUNTDOWN = "fn down(n: int) -> int { if n < 1 => { 0 } else => { down(n - 1) } }\n"

# For each stage: the other passes that it needs for this example, the function to show, and the source.
EXAMPLES = {
    "lower": ("", "run", "pub fn run(c: map) -> bool { c.used > 10 && !c.exempt }"),
    "meter": ("", "run", "pub fn run(n: int) -> int {\n    while n > 9 { break; }\n    n\n}"),
    "inline": ("", "run", "fn twice(n: int) -> int { n * 2 }\npub fn run(n: int) -> int { twice(n) }"),
    "prove": ("", "run", "pub fn run(text: string) -> bool { text.length + 2 * 3 < text.length * 2 }"),
    "prune": ("prove", "run", "pub fn run(c: map) -> int {\n    let unused = [1, 2];\n    let a: int = c.a;\n    a\n}"),
    "fuse": ("prove prune", "run", READER),
    "fuse:defaults": ("prove prune", "run", READER),
    "fuse:checks": ("prove prune", "run", "pub fn run(c: map) -> int { c.used }"),
    "hoist": (
        "prove prune",
        "run",
        """
        pub fn run(text: string) -> int {
            let mut at = 1;
            while at < text.length { at = at * 2; }
            at
        }""",
    ),
    "count": ("prove prune hoist", "run", SCAN),
    "sink": (
        "prove prune",
        "run",
        """
        pub fn run(urgent: bool) -> map {
            let mut decision: map = { kind: "wait" };
            if urgent { decision = { kind: "go" }; }
            decision
        }""",
    ),
    "tails": (
        "prove prune",
        "run",
        """
        pub fn run(word: string) -> string {
            let mut text = word + word;
            while true {
                let next = text + word;
                if next.length > 80 { break; }
                text = next;
            }
            text
        }""",
    ),
    "windows": (
        "prove prune",
        "run",
        """
        pub fn run(queue: array) -> array {
            while queue.length > 3 { queue = queue[1:]; }
            queue
        }""",
    ),
    "exports": ("inline prove prune", "run (entry)", 'pub fn run(rows: array) -> map { { kind: "keep", rows: rows } }'),
    "copy_on_write": (
        "prove prune",
        "run",
        """
        pub fn run(rows: array) -> array {
            rows[rows.length] = 1;
            rows[rows.length] = 2;
            rows
        }""",
    ),
    "trampoline": ("prove prune", "down", COUNTDOWN + "down(3);"),
}


class TextFile(SingleFileSnapshotExtension):
    file_extension = "txt"
    _write_mode = WriteMode.TEXT


@pytest.mark.parametrize(
    "stage", [stage for stage in STAGES if stage != "optimise"], ids=lambda id: id.replace(":", "-")
)
def test_stage(stage, tmp_path, snapshot):
    """Shows the first run of the stage that changes the function."""
    assert stage in EXAMPLES, "each stage needs an example"
    others, name, source = EXAMPLES[stage]
    (path := tmp_path / "main.rss").write_text(source := dedent(source).strip())
    passes = [*others.split(), *{stage.partition(":")[0]}.intersection(PASSES)]
    translate(checked(str(path)), Limits(), passes, observe=verify)
    seen = [each for each in listings(checked(str(path)), passes) if each.function.name == name]
    steps = zip(["", *(each.text for each in seen)], seen, strict=False)
    before, after = next(((old, new.text) for old, new in steps if new.stage == stage and new.text != old), ("", ""))
    assert after, "the stage does nothing to its example"
    parts = {"source": source, "before": before, f"after {stage}": after}
    text = "\n".join(f"== {title}\n{part}\n" for title, part in parts.items() if part)
    assert text == snapshot(extension_class=TextFile)
