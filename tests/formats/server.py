"""A server on the loopback address that speaks all three APIs, and refuses requests as the real ones do.

A planned answer is a `Reply`, a `(status, headers, body)`, or None to drop the connection.
"""

import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.formats.events import as_stream


@dataclass
class Reply:
    """It always reasons first, and its prompt is always 100 tokens, 60 of them cached."""

    text: str = ""
    calls: tuple = ()  # Each is an id, a name and a dict of arguments.
    ending: str = "stop"
    events: int | None = None  # Where its stream breaks off.


THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}
SIGNATURE = {"google": {"thought_signature": "c2ln"}}


def only(fields, *known):
    assert fields.keys() <= set(known), f"unknown keys in {fields}"


def messages_api(request, reply, made):
    only(request, "model", "max_tokens", "system", "messages", "tools", "cache_control", "stream")
    assert request["max_tokens"] and all(tool["input_schema"]["type"] == "object" for tool in request.get("tools", []))
    awaited, used = [], set()
    for index, message in enumerate(request["messages"]):
        blocks = message["content"]
        assert blocks and message["role"] == ("user", "assistant")[index % 2]
        assert [block.get("tool_use_id") for block in blocks[: len(awaited)]] == awaited
        assert not any(block["type"] == "tool_result" for block in blocks[len(awaited) :])
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        assert all(re.fullmatch(r"[a-zA-Z0-9_-]+", id) and id not in used for id in awaited)
        used.update(awaited)
        assert made.isdisjoint(awaited) or blocks[0] == THINKING
        for block in blocks:
            keys = {"text": ["text"], "image": ["source"], "thinking": THINKING, "tool_use": ["id", "name", "input"]}
            only(block, "type", *(keys | {"tool_result": ["tool_use_id", "content", "is_error"]})[block["type"]])
            assert block.get("text", "x").strip() and isinstance(block.get("input", {}), dict)
    assert not awaited
    content = [THINKING, *[{"type": "text", "text": reply.text, "citations": None}] * bool(reply.text)]
    content += [{"type": "tool_use", "id": id, "name": name, "input": input} for id, name, input in reply.calls]
    ending = {"length": "max_tokens", "stop": "tool_use" if reply.calls else "end_turn"}.get(reply.ending, "refusal")
    usage = {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 5}
    fields = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
    return fields | {"content": content, "stop_reason": ending, "usage": usage}


def chat_api(request, reply, made):
    only(request, "model", "messages", "tools", "stream", "stream_options")
    assert request.get("tools") != [] and all(tool["function"]["name"] for tool in request.get("tools", []))
    awaited, last_role = [], None
    for message in request["messages"]:
        only(message, "role", "content", "tool_calls", "tool_call_id", "reasoning_content")
        assert message.get("tool_call_id") == (awaited.pop(0) if awaited else None)
        assert message["role"] != last_role or last_role == "tool"
        last_role = message["role"]
        if isinstance(message["content"], list):
            assert last_role == "user" and {part["type"] for part in message["content"]} <= {"text", "image_url"}
        for call in message.get("tool_calls", []):
            only(call, "id", "type", "function", "extra_content")
            assert len(call["id"]) <= 40 and isinstance(json.loads(call["function"]["arguments"]), dict)
            assert call["id"] not in made or (call["extra_content"], message["reasoning_content"]) == (SIGNATURE, "Hm.")
            awaited.append(call["id"])
    assert not awaited
    message = {"role": "assistant", "content": None, "reasoning_content": "Hm.", "annotations": []}
    message["refusal" if reply.ending == "refusal" else "content"] = reply.text or None
    for id, name, arguments in reply.calls:
        call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        message.setdefault("tool_calls", []).append(call | {"extra_content": SIGNATURE})
    ending = "length" if reply.ending == "length" else "tool_calls" if reply.calls else "stop"
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 105}
    fields = {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "usage": usage}
    return fields | {"choices": [{"index": 0, "message": message, "finish_reason": ending}]}


def responses_api(request, reply, made):
    only(request, "model", "instructions", "input", "tools", "stream")
    assert all(tool["type"] == "function" and tool["name"] and "strict" in tool for tool in request.get("tools", []))
    awaited, reasoned = set(), False
    for item, following in zip(request["input"], [*request["input"][1:], {}], strict=True):
        match item["type"]:
            case "reasoning":
                assert item == REASONING and "id" in following
                reasoned = True
            case "function_call":
                only(item, "type", "id", "call_id", "name", "arguments")
                assert isinstance(json.loads(item["arguments"]), dict) and (item["call_id"] not in made or reasoned)
                awaited.add(item["call_id"])
            case "function_call_output":
                awaited.remove(item["call_id"])
                reasoned = False
            case kind:
                assert kind == "message" and not awaited
                allowed = {"output_text"} if item["role"] == "assistant" else {"input_text", "input_image"}
                assert isinstance(item["content"], str) or {part["type"] for part in item["content"]} <= allowed
    assert not awaited
    said = {"type": "output_text", "text": reply.text, "annotations": []}
    content = [{"type": "refusal", "refusal": reply.text} if reply.ending == "refusal" else said]
    message = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
    output = [REASONING, *[message] * bool(reply.text)]
    for id, name, arguments in reply.calls:
        call = {"call_id": id, "name": name, "arguments": json.dumps(arguments)}
        output.append({"type": "function_call", "id": f"fc_{id}", **call})
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    fields = {"id": "r1", "object": "response", "status": "completed", "error": None, "output": output}
    return fields | {"usage": {"input_tokens": 100, "output_tokens": 5}} | (cut if reply.ending == "length" else {})


APIS = {"/v1/messages": messages_api, "/v1/chat/completions": chat_api, "/v1/responses": responses_api}


@contextmanager
def serving(*answers):
    """Gives the server's address, and the list that its requests are added to."""
    requests, made = [], {path: set() for path in APIS}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(request := json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            answer = answers[len(requests) - 1]
            if isinstance(reply := answer, Reply):
                try:
                    answer = 200, {}, APIS[self.path](request, reply, made[self.path])
                    if request.get("stream"):
                        answer = (
                            200,
                            {"Content-Type": "text/event-stream"},
                            as_stream(self.path, answer[2], reply.events),
                        )
                    made[self.path].update(id for id, *_ in reply.calls)
                except (AssertionError, LookupError, ValueError) as error:
                    answer = (
                        400,
                        {},
                        {"error": {"message": f"{error!r} on line {error.__traceback__.tb_next.tb_lineno}"}},
                    )
            if answer:
                self.answer(*answer)

        def answer(self, status, headers, body):
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode() if isinstance(body, str) else json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
