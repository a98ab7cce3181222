"""Times `rss explore`, `mutate` and `prove` as whole processes, on a fresh `rss init` and the examples.

python -m tests.benchmarks.solver [explore] [mutate] [prove]
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

ROOT = Path(__file__).parents[2]
EXAMPLES, BENCH, GOLDEN = ROOT / "examples/policies", ROOT / "fixtures/bench", ROOT / "fixtures/golden"


def rss(*arguments):
    start = perf_counter()
    done = subprocess.run([sys.executable, "-m", "rsshost", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode < 2, done.stderr
    return done.stdout, f"{perf_counter() - start:.1f} s" + ", stopped by the clock" * ("ran out" in done.stderr)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def explore(project):
    agent = project / "agent"
    runs = [(agent / "main.rss", 5), (agent / "compact.rss", 30)]
    runs += [(BENCH / f"{name}.rss", 30) for name in ("router", "unanswered", "usage")]
    runs += [(agent / "budget.rss", 60), (project / "hooks/permissions.rss", 60), (EXAMPLES / "routing.rss", 60)]
    for policy, seconds, *cases in [*runs, (agent / "session.rss", 120, project / "cases")]:
        found = project / f"explored-{policy.stem}.json"
        output, time = rss("explore", policy, *cases, "--seconds", seconds, "--write", found)
        # The count is taken from `rss test`, and not from the command that is measured.
        covered = json.loads(rss("test", policy, *cases, found, "--coverage", "--json")[0])
        assert not covered["failed"]
        branches = "{reached} of {total}".format(**covered["coverage"]["branches"])
        row(policy.name, seconds, time, branches, output.count(": unreachable: "), output.splitlines()[-2])


def mutate(project):
    for name, golden in ("main", ["loop", "loop-rules"]), ("compact", ["compact", "compact-parts"]):
        policy, cases = project / f"agent/{name}.rss", project / f"{name}.jsonl"
        lines = [line for each in golden for line in (GOLDEN / f"{each}.jsonl").read_text("utf-8").splitlines()[1:]]
        cases.write_text("\n".join((lines * 2)[: max(len(lines), 200)]), "utf-8")
        counted, scoring = rss("mutate", policy, cases, "--seconds", 0)
        before, time = rss("mutate", policy, cases, "--write", cases)
        after, _ = rss("mutate", policy, cases)
        row(policy.name, counted.splitlines()[0], scoring, before.splitlines()[-2], time, after.splitlines()[-1])


def cases_of(policy, project):
    """The search seldom invents a valid config."""
    if policy.stem != "permissions":
        return []
    cases = json.loads((ROOT / "rss/hooks/permissions.json").read_text("utf-8")) | {"policy": str(policy)}
    (path := project / "permissions-cases.json").write_text(json.dumps(cases), "utf-8")
    return [path]


def prove(project):
    edited = project / "permissions.rss"
    source = (project / "hooks" / edited.name).read_text("utf-8")
    edited.write_text(source.replace('starts_with(path + "/", root + "/")', "starts_with(path, root)"))
    assert edited.read_text() != source
    pairs = [(next(project.glob(f"[ah]*/{rules.name}")), rules) for rules in sorted(project.glob("rules/*.rss"))]
    pairs = [
        (policy, rules) for policy, rules in pairs if not rules.with_suffix(".json").exists()
    ]  # Those need --hook.
    for policy, rules in [*pairs, (edited, project / "rules/permissions.rss")]:
        output, time = rss("prove", policy, rules, *cases_of(policy, project))
        row(policy.name + ", edited" * (policy == edited), time, re.sub(r"\s+", " ", output))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rss("init", folder)
        for section in sys.argv[1:] or ["explore", "mutate", "prove"]:
            globals()[section](Path(folder))
