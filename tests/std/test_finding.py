"""How `use std::NAME;` finds its module, and what the cache and pickles make of that."""

import pickle
import shutil
from pathlib import Path

import pytest

import rsshost
from rsshost.compile import compiler
from rsshost.runtime import library

POLICY = 'use std::read;\npub fn run(context: map) -> int { read::int_or(context, "n", 7) }'
OTHER_READ = "pub fn int_or(source: map, name: string, default: int) -> int { -1 }"


@pytest.fixture
def move_library(tmp_path, monkeypatch):
    """Stands for another installation."""

    def move():
        folder = shutil.copytree(library.folder(), tmp_path / "installed/std")
        monkeypatch.setattr(library, "folder", lambda: str(folder))
        return folder

    return move


def test_a_file_beside_the_importer_wins_as_soon_as_it_is_there(load_source):
    bundled = load_source(POLICY)
    own = load_source(POLICY, {"std/read.rss": OTHER_READ})
    assert (bundled.run({}), own.run({})) == (7, -1)
    assert bundled.digest != own.digest


def test_an_exact_copy_keeps_the_digest(load_source):
    bundled = load_source(POLICY)
    shutil.copytree(library.folder(), "std")
    assert load_source(POLICY).digest == bundled.digest


def test_a_new_library_is_not_served_from_the_cache(load_source, move_library):
    folder = move_library()
    before = load_source(POLICY)
    (folder / "read.rss").write_text(OTHER_READ)
    after = load_source(POLICY)
    assert (before.run({}), after.run({})) == (7, -1)
    assert before.digest != after.digest


def test_a_pickle_carries_its_own_library(load_source, move_library):
    policy = load_source(POLICY)
    data = pickle.dumps(policy)
    (move_library() / "read.rss").write_text(OTHER_READ)
    Path("main.rss").unlink()
    restored = pickle.loads(pickle.dumps(pickle.loads(data)))
    assert (restored.run({}), restored.digest) == (7, policy.digest)


def test_sources_in_memory_get_the_library_and_the_cache(monkeypatch):
    def read(path):
        if path != "memory.rss":
            raise FileNotFoundError(path)
        return POLICY.encode()

    assert rsshost.load("memory.rss", read=read).run({"n": 1}) == 1
    monkeypatch.delattr(compiler, "compile_program")
    assert rsshost.load("memory.rss", read=read).run({}) == 7


@pytest.mark.parametrize(
    ("line", "help"),
    [
        ("use std::string;", "did you mean `strings`?"),
        ("use std::Read;", "did you mean `read`?"),
        ("use std::strings::join;", "`use std::strings::{join};`"),
        ("use std::fs;", "its modules are "),
        ("use self::std::read;", "a path starts at the importing file"),
    ],
)
def test_a_wrong_path_is_explained(load_source, line, help):
    with pytest.raises(rsshost.CompileError) as caught:
        load_source(line)
    assert help in caught.value.diagnostics[0].help
