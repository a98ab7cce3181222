"""Results to hand a runner, ways to read what it stored, and checks that every request must pass."""

import json
from functools import cache

import rsshost
from rsshost.storage import records

LABEL = "Summary of earlier session (compacted, not live assistant prose):"


@cache
def policy(name):
    return rsshost.load(rsshost.bundled(f"agent/{name}.rss"))


def open_runner(database=None, session_id="default", **settings):
    policies = {"loop_policy": policy("main"), "session_policy": policy("session")}
    return rsshost.Runner(database, session_id, **policies | settings)


def kill(runner):
    """Lets go of the files and writes nothing more, as a dying process does."""
    runner._stepper.is_closed = True
    runner._stepper.resources.close()


def says(text, **more):
    return {"ok": True, "response": {"text": text, **more}}


def call(call_id="a", name="read", arguments='{"path": "a.txt"}', **more):
    return {"tool_call_id": call_id, "name": name, "arguments_json": arguments, **more}


def calls(*ids, text="", **more):
    return says(text, tool_calls=[each if isinstance(each, dict) else call(each) for each in ids], **more)


def usage(input_tokens, output_tokens=1):
    return {"input_tokens": input_tokens, "output_tokens": output_tokens}


def error(status=500, **fields):
    return {"ok": False, "error": {"status": status, **fields}}


def overflow():
    return error(400, code="context_length_exceeded", message="too long")


def result(call_id, content="done", **more):
    return {"tool_call_id": call_id, "content": content, **more}


def run_tools(runner, reply, *contents, **more):
    """Gives the reply, and a result for each call under the id that it was given."""
    asked = runner.resume(reply).request["calls"]
    contents = [*contents, *["done"] * len(asked)]
    return runner.resume(
        [result(each["tool_call_id"], content, **more) for each, content in zip(asked, contents, strict=False)]
    )


def chat(runner, turns, size=10):
    for turn in range(turns):
        summarise(runner, runner.send(f"question {turn} ".ljust(size, "q")))
        assert runner.resume(says(f"answer {turn} ".ljust(size, "a"))).kind == "turn.ended"


def summarise(runner, outcome):
    """Answers each request for a summary; gives the outcome after them, and those requests."""
    requests = []
    while outcome.purpose == "summary":
        requests.append(outcome.request)
        assert len(requests) < 500
        outcome = runner.resume(says(f"summary {len(requests)}."))
    return outcome, requests


def texts(request):
    """One string for each message."""
    return ["".join(map(_shown, message["content"])) for message in request["messages"]]


def _shown(part):
    if part["type"] == "tool_call":
        return f"<{part['tool_call_id']}>"
    said = part.get("text", part.get("content", ""))
    return said if isinstance(said, str) else "".join(map(_shown, said))


def rows(runner, op, **payload):
    answer = runner.storage.execute(op, payload, max_rows=10**6, max_messages=10**6, max_bytes=10**10)
    assert answer["ok"] and not answer["truncated"], answer["message"]
    return records(answer)


def stored(runner, session_id="default"):
    found = rows(runner, "message.list", session_id=session_id, after_ordinal=0)
    return [row | {"content": json.loads(row["content_json"])} for row in found]


def compacted(runner):
    return [message["ordinal"] for message in stored(runner) if message["compacted"]]


def compactions(runner, session_id="default"):
    return rows(runner, "compaction.latest", session_id=session_id)


def run_row(runner, run_id):
    return rows(runner, "run.get", run_id=run_id)[0]


def events(runner, run_id):
    found = rows(runner, "event.replay", run_id=run_id, after_seq=0, max_events=10**6, max_bytes=10**9)
    return [row["event_type"] for row in found if row["event_type"] != "run.status_changed"]


def tokens(value):
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return -((len(text) - 3 * len(text.encode())) // 8)


def size_of(request):
    """A rough measure, made apart from the policy's: the texts alone."""
    return tokens(request["system"]) + tokens(request["tools"]) + tokens("".join(texts(request)))


def assert_paired(request):
    """Each call is directly followed by its one result, and the request opens with the user and awaits a reply."""
    awaited = []
    for message in request["messages"]:
        if message["role"] == "tool":
            assert [part["tool_call_id"] for part in message["content"]] == awaited[:1]
            del awaited[0]
        else:
            assert not awaited
            awaited = [part["tool_call_id"] for part in message["content"] if part["type"] == "tool_call"]
    assert not awaited
    assert request["messages"][0]["role"] == "user"
    assert request["messages"][-1]["role"] != "assistant"
