from tests.tools.authoring import ROOT

FOLDER = ROOT / "examples/policies"


def test_they_are_short_clean_and_fully_covered(rss):
    assert max(len(path.read_text().splitlines()) for path in FOLDER.glob("*.rss")) < 70
    for command in ["check", "--strict"], ["fmt", "--check"], ["test", "--fail-under", "100"]:
        status, output = rss(*command, FOLDER)
        assert status == 0, output
