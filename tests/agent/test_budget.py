"""Properties of budget.rss that no list of cases can show."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.agent.support import LABEL, policy, tokens

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
pieces = st.sampled_from(["word ", '"\\', "\n\x01", "é", "語", "🙂", LABEL, "Files read/modified:"])
text = st.builds(lambda piece, times, end: piece * times + end, pieces, st.integers(0, 40), st.text(max_size=5))
ids = st.sampled_from(["a", "b", ""])
calls = st.lists(st.fixed_dictionaries({"toolName": st.just("read"), "toolCallId": ids, "args": text}), max_size=3)
user = st.fixed_dictionaries({"role": st.just("user"), "content": text})
assistant = st.builds(
    lambda said, asked: {"role": "assistant", "delta": {"text": said, "toolCalls": asked}}, text, calls
)
tool = st.fixed_dictionaries({"role": st.just("tool"), "toolCallId": ids, "result": text})
turn = st.builds(lambda first, rest: [first, *rest], user, st.lists(assistant | tool, max_size=4))
spare = st.sampled_from([0, 1, 3, 50, 100_000])
checkpoints = st.fixed_dictionaries(
    {
        "summary": st.builds(lambda part, times: f"s{part * times}", text, st.sampled_from([1, 20, 400])),
        "files_touched": st.lists(text, max_size=20),
        "omitted_files": st.sampled_from([0, 3, 2**63 - 1]),
    }
)


def decide(command, **context):
    return policy("budget").run({"command": command, **context})


def byte_size(rows):
    return len(json.dumps(rows, ensure_ascii=False, separators=(",", ":")).encode())


@quick
@given(turn, turn, text, checkpoints, st.tuples(spare, spare, spare))
def test_after_a_cut_the_summary_fits_and_no_second_compaction_is_due(span, tail, ask, checkpoint, spares):
    # The tightest limits that allow a cut, and some looser ones.
    budget = tokens(tail) + tokens(ask) + 256 + spares[0]
    max_rows, max_bytes = len(tail) + 1 + spares[1], byte_size(tail) + 1024 + spares[2]
    cut = decide("cut", rows=span + tail, ask=ask, budget_tokens=budget, max_rows=max_rows, max_bytes=max_bytes)
    row = decide("summary_row", budget_tokens=cut["summary_budget_tokens"], **checkpoint)["row"]
    rows = [row, *cut["tail"]]
    assert len(rows) <= max_rows
    assert byte_size(rows) <= max_bytes
    assert not decide("should_compact", rows=rows, ask=ask, budget_tokens=budget)["compact"]
    assert row["content"].rfind(LABEL) == 0
    assert row["content"].count("Files read/modified:") <= 1


def test_a_hundred_thousand_paths_are_within_the_default_limits():
    paths = [f"src/module/dir/file_{number}.py" for number in range(100_000)]
    checkpoint = decide("checkpoint", summary="s", files_touched=[*paths[:-1], "two\nlines", paths[-1]])
    assert (checkpoint["files_touched"], checkpoint["omitted_files"]) == (paths[-256:], 100_000 - 256)


@quick
@given(checkpoints, turn)
def test_a_checkpoint_handed_back_comes_out_unchanged(checkpoint, tail):
    first = decide("checkpoint", retained_tail=tail, **checkpoint)
    assert first["kind"] == "checkpoint"
    assert decide("checkpoint", **first) == first
