"""Runs examples/openai_agent.py, as it is, against a server on the loopback address."""

import json
import os
import subprocess
import sys
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/openai_agent.py"
CALL = {"id": "call_0", "type": "function", "function": {"name": "clock", "arguments": "{}"}}


def reply(**message):
    return 200, {}, {"choices": [{"index": 0, "message": {"role": "assistant", **message}}]}


def failure(status, code, **headers):
    return status, headers, {"error": {"message": "no", "type": "invalid_request_error", "code": code}}


def run_example(tmp_path, *answers):
    """Gives the finished process, and the body and time of each request."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            planned = answers[len(received)]
            status, headers, answer = planned() if callable(planned) else planned
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))) | {"at": time.time()})
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment |= {"OPENAI_BASE_URL": f"http://127.0.0.1:{server.server_port}/v1", "OPENAI_API_KEY": "unused"}
        command = [sys.executable, EXAMPLE, tmp_path / "agent.db", "test-model", "What day is it?"]
        try:
            return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60), received
        finally:
            server.shutdown()


def test_the_example_waits_uses_its_tool_and_survives_an_overflow(tmp_path):
    process, requests = run_example(
        tmp_path,
        failure(429, "rate_limit_exceeded", **{"Retry-After": "1.4"}),
        reply(content=None, tool_calls=[CALL]),
        failure(400, "context_length_exceeded"),
        reply(content="The user asked for the day."),
        reply(content="Monday."),
    )
    assert (process.returncode, process.stdout) == (0, "Monday.\n"), process.stderr
    assert requests[1]["at"] - requests[0]["at"] >= 1.4
    assert requests[1]["tools"][0]["function"]["name"] == "clock"
    assert "tools" not in requests[3]
    system, summary, call, result = requests[4]["messages"]
    assert system == {"role": "system", "content": "Be brief."}
    assert summary["content"].endswith("The user asked for the day.")
    assert call == {"role": "assistant", "content": "", "tool_calls": [CALL]}
    assert abs(time.mktime(time.strptime(result.pop("content"))) - time.time()) < 86_400
    assert result == {"role": "tool", "tool_call_id": "call_0"}


def test_the_example_waits_until_a_date_and_gives_up_on_a_spent_quota(tmp_path):
    def busy():
        return failure(503, "busy", **{"Retry-After": formatdate(time.time() + 2.5, usegmt=True)})

    process, requests = run_example(tmp_path, busy, failure(429, "insufficient_quota"))
    assert (process.returncode, len(requests)) == (1, 2)
    assert requests[1]["at"] - requests[0]["at"] > 1.4  # A date has whole seconds, and backoff alone is one.
    assert process.stderr.startswith("non_retryable: ")


def test_the_manual_shows_the_example_as_it_is():
    assert EXAMPLE.read_text() in (ROOT / "docs/runner.md").read_text()
