from pathlib import Path

import rsshost
from rsshost.checker.analyse import analyse
from rsshost.runtime import library
from tests.tools.authoring import write


def write_two_folders():
    write("lib/place.rss", 'use std::paths;\nuse std::read;\npub fn of(c: map) -> string { normalize(string(c, "p")) }')
    return write(
        "agent/main.rss",
        'use std::read;\nuse super::lib::place;\npub fn run(c: map) -> string { place::of(read::map(c, "args")) }',
    )


def test_each_folder_gets_what_it_needs_and_no_more(rss):
    policy = write_two_folders()
    status, output = rss("vendor", policy)
    copies = ["agent/std/read.rss", *(f"lib/std/{name}.rss" for name in ("arrays", "paths", "read", "strings"))]
    assert (status, output.splitlines()) == (0, [*(f"created {copy}" for copy in copies), "5 files copied"])
    assert not any(map(library.is_bundled, analyse(policy).files))
    assert rsshost.load(policy).run({"args": {"p": "a/../b"}}) == "b"
    assert rss("vendor", ".") == (0, "0 files copied\n")
    assert rss("check", "--strict", ".")[0] == 0


def test_a_module_of_ones_own_is_kept(rss):
    write("std/read.rss", "// mine")
    assert rss("vendor", write("main.rss", "use std::read;\nuse std::arrays;"))[0] == 0
    assert Path("std/read.rss").read_text() == "// mine"


def test_nothing_is_copied_if_it_would_bind_to_another_module(rss):
    policy = write_two_folders()
    write("lib/std/strings.rss", "// mine")
    status, output = rss("vendor", policy)
    assert (status, "lib/std/strings.rss is not the bundled module" in output) == (2, True)
    assert list(Path().glob("*/std/*")) == [Path("lib/std/strings.rss")]


def test_a_copy_that_git_gave_other_line_ends_is_the_same_module(rss):
    write("std/arrays.rss", Path(library.modules()["arrays"]).read_text().replace("\n", "\r\n"))
    assert rss("vendor", write("main.rss", "use std::strings;")) == (0, "created std/strings.rss\n1 file copied\n")


def test_a_policy_of_init_still_passes_once_copied(rss):
    rss("init", "mine")
    assert rss("vendor", "mine/agent/main.rss")[0] == 0
    assert not any(map(library.is_bundled, analyse("mine/agent/main.rss", lints=False).files))
    assert rss("test", "mine/cases/loop.json")[0] == 0
