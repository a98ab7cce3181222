"""A pretend provider that holds requests to the rules of real ones. A request that breaks a rule fails the test."""

import json
import re
from hashlib import sha256

from tests.agent.support import assert_paired, error

OVERFLOWS = [
    error(400, code="context_length_exceeded", message="This model's maximum context length is too small."),
    error(400, type="invalid_request_error", message="prompt is too long", should_retry=False),
    error(400, code=400, type="exceed_context_size_error"),
    error(413),
]


def real_tokens(value):
    """Denser than our estimate: a token for each byte of a long unbroken run, and for three bytes of the rest."""
    if isinstance(value, dict):
        return 1500 if value.get("type") == "image" else 1 + real_tokens(list(value.values()))
    if isinstance(value, list):
        return sum(map(real_tokens, value))
    data = str(value).encode()
    dense = sum(map(len, re.findall(rb"\S{60,}", data)))
    return dense + (len(data) - dense) // 3


def thinking(text, call_text):
    return {"type": "thinking", "thinking": text, "signature": sha256((text + call_text).encode()).hexdigest()[:40]}


def check_rules(request):
    assert_paired(request)
    for message in request["messages"]:
        assert message["content"]
        for part in message["content"]:
            assert part["type"] != "text" or part["text"].strip()
            if part["type"] == "tool_call":
                assert part["name"] and isinstance(json.loads(part["arguments_json"]), dict)
        if any(part["type"] == "tool_call" for part in message["content"]):
            first, said = message["content"][:2]
            assert first == thinking(first["thinking"], said["text"]), "a signed block did not come back"
