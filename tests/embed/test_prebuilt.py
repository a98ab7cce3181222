"""The compiled forms that a wheel carries. They are made in one copy of the package, and used in another."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rsshost
from rsshost import grammar, rss

ROOT = Path(__file__).parents[2]
BUILD = """
import rsshost
from rsshost.embed import prebuilding, prebuilt
for name in "agent/main.rss", "agent/compact.rss", "hooks/permissions.rss":
    prebuilding.write(rsshost.bundled(name), rsshost.Limits())
"""
# Prints what tells two loads apart, and whether the compiler was needed.
LOAD = """
import json, pickle, sys, rsshost
name, contexts, options = json.load(sys.stdin)
policy = rsshost.load(eval(name), **eval(options))
def outcome(context):
    try:
        return policy.run(context)
    except rsshost.ScriptError as error:
        return str(error)
seen = [policy.path, policy.digest, pickle.loads(pickle.dumps(policy)).digest, *map(outcome, contexts)]
print(json.dumps([seen, sorted(policy._compiled.real_paths.items()), "lark" in sys.modules]))
"""
MAIN = 'rsshost.bundled("agent/main.rss")'


def run(site, code, given=None):
    settings = os.environ | {"RSSHOST_CACHE": os.devnull, "PYTHONPATH": str(site)}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, input=json.dumps(given), cwd=site, env=settings, encoding="utf-8")


def load(site, name=MAIN, contexts=(), options="{}"):
    return json.loads(run(site, LOAD, [name, contexts, options]))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    site = tmp_path_factory.mktemp("built")
    for package in rsshost, grammar, rss:
        shutil.copytree(package.__path__[0], site.joinpath(*package.__name__.split(".")))
    run(site, BUILD)
    return site


@pytest.fixture
def site(built, tmp_path):
    return shutil.copytree(built, tmp_path / "another place")


@pytest.mark.parametrize(("name", "golden"), [(MAIN.replace("main", "compact"), "compact"), (MAIN, "loop")])
def test_a_bundled_policy_needs_no_compiler_and_is_the_same_as_if_compiled(site, name, golden):
    _, *cases = map(json.loads, (ROOT / f"fixtures/golden/{golden}.jsonl").read_bytes().splitlines())
    contexts = [case["context"] for case in cases]
    contexts += [7, *(contexts[0] | {key: 2**70} for key in contexts[0])]
    *prebuilt, needed_compiler = load(site, name, contexts)
    shutil.rmtree(site / "rsshost/embed/prebuilt-policies")
    assert not needed_compiler
    assert load(site, name, contexts) == [*prebuilt, True]
    assert any("rss:" in str(outcome) for outcome in prebuilt[0][3:]), "no error has a place"


def test_so_does_a_hook_by_any_path_until_an_import_leads_to_a_new_file(site):
    (path, *_), _, needed_compiler = load(site, repr(hook := "./rsshost/rss/hooks/permissions.rss"))
    assert (path, needed_compiler) == (hook, False)
    shutil.copytree(site / "rsshost/rss/std", site / "rsshost/rss/hooks/std")
    assert load(site, repr(hook))[-1]


@pytest.mark.parametrize("changed", ["rss/agent/main.rss", "rss/std/read.rss", "compile/ops.py"])
def test_it_is_not_used_once_a_source_or_the_compiler_has_changed(site, changed):
    with (site / "rsshost" / changed).open("a") as file:
        file.write("\n")
    assert load(site)[-1]


def test_nor_with_other_limits(site):
    assert load(site, options='{"limits": rsshost.Limits(steps=10**6)}')[-1]
