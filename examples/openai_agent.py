"""An agent with one tool, on any OpenAI-compatible server: python openai_agent.py agent.db MODEL "QUESTION" """

import re
import sys
import time
from email.utils import mktime_tz, parsedate_tz

import openai

import rsshost

TOOL = {"name": "clock", "description": "The local date and time.", "parameters": {"type": "object", "properties": {}}}
client = openai.OpenAI(max_retries=0)  # Retries are the policy's to decide.


def to_openai(message):
    sent = {"role": message["role"], "content": "".join(part.get("text", "") for part in message["content"])}
    for part in message["content"]:
        if part["type"] == "tool_result":
            sent |= {"tool_call_id": part["tool_call_id"], "content": part["content"]}
        elif part["type"] == "tool_call":
            call = {"id": part["tool_call_id"], "function": {"name": part["name"], "arguments": part["arguments_json"]}}
            sent.setdefault("tool_calls", []).append(call | {"type": "function"})
    return sent


def call_provider(model, system, tools, messages):
    messages = [{"role": "system", "content": system}, *map(to_openai, messages)]
    tools = [{"type": "function", "function": tool} for tool in tools] or openai.omit
    try:
        reply = client.chat.completions.create(model=model, messages=messages, tools=tools).choices[0].message
    except openai.APIConnectionError as e:
        return {"ok": False, "error": {"message": str(e), "should_retry": True}}
    except openai.APIStatusError as e:
        error = {"status": e.status_code, "type": e.type, "code": e.code, "message": e.message}
        if re.fullmatch(r"\d{1,9}(\.\d+)?", after := e.response.headers.get("retry-after", "")):
            error["retry_after_ms"] = float(after) * 1000
        elif date := parsedate_tz(after):
            error["retry_after_ms"] = (mktime_tz(date) - time.time()) * 1000
        if e.code == "insufficient_quota":  # A 429 that no wait will cure.
            error["should_retry"] = False
        return {"ok": False, "error": error}
    asked = [(call.id, call.function) for call in reply.tool_calls or []]
    calls = [{"tool_call_id": id, "name": tool.name, "arguments_json": tool.arguments} for id, tool in asked]
    return {"ok": True, "response": {"text": reply.content or "", "tool_calls": calls}}


database, model, question = sys.argv[1:]
with rsshost.Runner(database, model=model, system_prompt="Be brief.", tools=[TOOL], context_window=128_000) as runner:
    outcome = runner.send(question)
    while outcome.kind in ("blocked", "wait"):
        if outcome.kind == "wait":
            time.sleep(outcome.delay_ms / 1000)
            outcome = runner.resume()
        elif outcome.capability == "provider.call":
            outcome = runner.resume(call_provider(**outcome.request))
        else:
            outcome = runner.resume([call | {"content": time.ctime()} for call in outcome.request["calls"]])
if outcome.code:
    sys.exit(f"{outcome.code}: {outcome.message}")
print("Stopped at the limit of turns." if outcome.max_turns_reached else outcome.text)
