"""Runs examples/openai_agent.py, as it is, against a server on the loopback address."""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/openai_agent.py"
ARGUMENTS = '{"start": "2024-02-01", "end": "2024-03-01"}'
CALL = {"id": "call_0", "type": "function", "function": {"name": "days_between", "arguments": ARGUMENTS}}


def reply(**message):
    return 200, {}, {"choices": [{"index": 0, "message": {"role": "assistant", **message}}]}


def failure(status, code, **headers):
    return status, headers, {"error": {"message": "no", "type": "invalid_request_error", "code": code}}


def run_example(tmp_path, *answers):
    """Gives the finished process, and the body and time of each request."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, headers, answer = answers[len(received)]
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))) | {"at": time.monotonic()})
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "unused"}
        command = [sys.executable, EXAMPLE, tmp_path / "agent.db", "test-model", "How long was February 2024?"]
        try:
            return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60), received
        finally:
            server.shutdown()


def test_the_example_waits_uses_its_tool_and_survives_an_overflow(tmp_path):
    process, requests = run_example(
        tmp_path,
        failure(429, "rate_limit_exceeded", **{"Retry-After": "2"}),
        reply(content=None, tool_calls=[CALL]),
        failure(400, "context_length_exceeded"),
        reply(content="The user asked about February."),
        reply(content="29 days."),
    )
    assert (process.returncode, process.stdout) == (0, "29 days.\n"), process.stderr
    assert requests[1]["at"] - requests[0]["at"] >= 2
    assert requests[1]["tools"][0]["function"]["name"] == "days_between"
    assert "tools" not in requests[3]
    system, summary, *exchange = requests[4]["messages"]
    assert system == {"role": "system", "content": "Be brief."}
    assert summary["content"].endswith("The user asked about February.")
    assert exchange == [
        {"role": "assistant", "content": "", "tool_calls": [CALL]},
        {"role": "tool", "content": "29", "tool_call_id": "call_0"},
    ]


def test_the_example_gives_up_on_a_spent_quota(tmp_path):
    process, requests = run_example(tmp_path, failure(429, "insufficient_quota"))
    assert (process.returncode, len(requests)) == (1, 1)
    assert process.stderr.startswith("non_retryable: ")


def test_the_manual_shows_the_example_as_it_is():
    assert EXAMPLE.read_text() in (ROOT / "docs/runner.md").read_text()
