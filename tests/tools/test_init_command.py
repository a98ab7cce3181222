from pathlib import Path

from tests.tools.authoring import ROOT, write


def test_a_new_folder_has_the_policies_and_passing_cases(rss):
    status, output = rss("init", "my policies")
    assert status == 0
    assert "rss test 'my policies/cases'" in output
    assert Path("my policies/std/read.rss").exists()  # So the copies also run on the Rust VM.
    for shipped in {*ROOT.glob("rss/**/*.rss")} - {*ROOT.glob("rss/std/*")}:
        assert Path("my policies", shipped.relative_to(ROOT / "rss")).read_bytes() == shipped.read_bytes()
    assert rss("test", "my policies") == (0, "15 passed\n")
    status, output = rss("explain", "my policies/agent/main.rss", "my policies/contexts/loop.json")
    assert status == 0
    assert "Likely mistakes" not in output


def test_nothing_is_overwritten(rss):
    write("agent/main.rss", "// mine")
    Path("agent/budget.rss").symlink_to("../elsewhere.rss")
    status, output = rss("init", ".")
    assert (status, output.splitlines()[:2]) == (0, ["kept agent/budget.rss", "kept agent/main.rss"])
    assert Path("agent/main.rss").read_text() == "// mine"
    assert not Path("elsewhere.rss").exists()


def test_a_file_in_the_way_is_named(rss):
    status, output = rss("init", write("taken", ""))
    assert status == 2
    assert output.startswith("error: cannot create taken/agent")
