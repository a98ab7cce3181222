"""Runs the programs in examples/, as they are."""

import json
import os
import runpy
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest

import rsshost
from tests.formats.server import Reply
from tests.test_docs import blocks

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_an_agent_waits_uses_its_tool_and_survives_an_overflow(serve, tmp_path, monkeypatch, capsys, sdk):
    requests = serve(
        (429, {"Retry-After": "7"}, {"error": {"type": "rate_limit_error"}}),
        Reply(calls=[("call_0", "clock", {})]),
        Reply("Monday."),
        (400, {}, {"error": {"message": "prompt is too long"}}),
        Reply("The user asked for the day."),
        Reply("Tuesday."),
    )
    monkeypatch.setattr(time, "sleep", (waits := []).append)
    for question in "What day is it?", "And tomorrow?":
        monkeypatch.setattr(sys, "argv", ["agent", str(tmp_path / "agent.db"), "m", question])
        runpy.run_path(str(example := ROOT / f"examples/{sdk}_agent.py"))
    assert (capsys.readouterr().out, waits) == ("Monday.\nTuesday.\n", [7])
    assert time.ctime()[-4:] in json.dumps(requests[2]) and "asked for the day" in json.dumps(requests[5])
    assert len(example.read_text().splitlines()) <= 25


@contextmanager
def service(database):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "--app-dir", ROOT / "examples", "--fd", str(listener.fileno())]
        environment = os.environ | {"AGENT_DB": str(database), "AGENT_MODEL": "m"}
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/sessions/s1"
        process = subprocess.Popen([*command, "service:app"], env=environment, pass_fds=[listener.fileno()])

    def ask(method, body=None, accept="*/*"):
        request = Request(url, json.dumps(body).encode(), {"Accept": accept}, method=method)
        try:
            response = build_opener(ProxyHandler({})).open(request, timeout=60)
        except HTTPError as error:
            response = error
        with response:
            return (
                json.load(response) if accept == "*/*" else [json.loads(line[5:]) for line in response if line.strip()]
            )

    with process:
        try:
            yield ask
        finally:
            process.kill()


@pytest.mark.skipif(os.name != "posix", reason="hands a socket to the server")
def test_the_services_tool_is_answered_after_a_restart(serve, tmp_path):
    asks = Reply(calls=[("call_0", "ask_manager", {"question": "Refund?"})])
    requests, approval = (
        serve(asks, Reply("It is refunded."), asks),
        [{"tool_call_id": "call_0", "content": "Approved."}],
    )
    with service(tmp_path / "agent.db") as ask:
        assert ask("GET") == ask("POST", {"results": approval}) == {"code": "session_not_found"}
        blocked = ask("POST", {"message": "Refund order 7.", "id": "m1"})
        assert blocked["request"]["calls"][0]["name"] == "ask_manager"
    with service(tmp_path / "agent.db") as ask:
        assert ask("POST", {"message": "Refund order 7.", "id": "m1"}) == blocked
        with rsshost.Runner(tmp_path / "agent.db", "s1"):
            assert (len(ask("GET")["messages"]), ask("GET")["open_calls"]) == (2, blocked["request"]["calls"])
        ended = ask("POST", {"results": approval})
        assert (ended["run_id"], ended["text"], len(requests)) == (blocked["run_id"], "It is refunded.", 2)
        assert ask("POST", {"message": "And order 8."})["kind"] == "blocked"
        assert ask("POST", {"results": approval}) == ended
        assert ask("POST", {"cancel": True})["kind"] == "cancelled"
        assert ask("DELETE") == {"code": "ok"} and ask("GET") == {"code": "session_not_found"}


@pytest.mark.skipif(os.name != "posix", reason="hands a socket to the server")
def test_the_service_streams_text_and_tool_events(serve, tmp_path):
    serve(Reply(calls=[("call_0", "order_status", {"order": 7})]), Reply("It came."))
    with service(tmp_path / "agent.db") as ask:
        call, result, *pieces, outcome = ask("POST", {"message": "Where is it?"}, accept="text/event-stream")
    assert (call["name"], result["content"]) == ("order_status", '{"order": 7, "status": "delivered"}')
    assert ([each["text"] for each in pieces], outcome["kind"]) == (["It c", "ame."], "turn.ended")


MCP_SERVER = """from mcp.server import MCPServer
server = MCPServer("sums")
@server.tool()
def add(a: int, b: int) -> int:
    return a + b
@server.tool()
def fail() -> str:
    raise ValueError
server.run()"""


def test_an_agent_uses_the_tools_of_an_mcp_server(serve, tmp_path):
    requests = serve(
        Reply(calls=[("a", "add", {"a": 2, "b": 40}), ("b", "add", {"a": "2"}), ("c", "fail", {})]), Reply("42.")
    )
    example = ROOT / "examples/mcp_agent.py"
    command = [sys.executable, example, tmp_path / "agent.db", "m", "Add.", sys.executable, "-c", MCP_SERVER]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "42.\n"
    added, misfit, failed = (message["content"] for message in requests[1]["messages"][-3:])
    assert added == "42" and "not run" in misfit and "rror" in failed and len(example.read_text().splitlines()) <= 25


@pytest.mark.parametrize("page", ["README.md", "docs/runner.md"])
def test_the_agent_that_the_manual_starts_with_works(serve, tmp_path, monkeypatch, capsys, page):
    requests = serve(Reply(calls=[("call_0", "refund", {"order": "A7", "amount": 20})]), Reply("Done."))
    monkeypatch.chdir(tmp_path)
    Path("refunds.rss").write_text(blocks("README.md", "rust")[0])
    exec(next(block for block in blocks(page, "python") if "openai" in block), {})
    assert capsys.readouterr().out == "Done.\n" and "Refunded 20 for A7." in json.dumps(requests[1])
