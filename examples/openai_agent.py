"""An agent with one tool, on any OpenAI-compatible server: python openai_agent.py agent.db MODEL "QUESTION" """

import json
import sys
import time
from datetime import date

import openai

import rsshost

DATES = {"type": "object", "properties": {"start": {"type": "string"}, "end": {"type": "string"}}}
TOOL = {"name": "days_between", "description": "Days from one ISO date to another.", "parameters": DATES}
client = openai.OpenAI(max_retries=0)  # Retries are the policy's to decide.


def run_tool(call):
    try:
        dates = json.loads(call["arguments_json"])
        days = (date.fromisoformat(dates["end"]) - date.fromisoformat(dates["start"])).days
        return {"tool_call_id": call["tool_call_id"], "content": str(days)}
    except (ValueError, KeyError, TypeError) as error:
        return {"tool_call_id": call["tool_call_id"], "content": repr(error), "is_error": True}


def to_openai(message):
    sent = {"role": message["role"], "content": "".join(part.get("text", "") for part in message["content"])}
    for part in message["content"]:
        if part["type"] == "tool_result":
            sent |= {"tool_call_id": part["tool_call_id"], "content": part["content"]}
        elif part["type"] == "tool_call":
            call = {"id": part["tool_call_id"], "function": {"name": part["name"], "arguments": part["arguments_json"]}}
            sent.setdefault("tool_calls", []).append(call | {"type": "function"})
    return sent


def call_provider(request):
    messages = [{"role": "system", "content": request["system"]}, *map(to_openai, request["messages"])]
    tools = [{"type": "function", "function": tool} for tool in request["tools"]] or openai.omit
    try:
        reply = (
            client.chat.completions.create(model=request["model"], messages=messages, tools=tools).choices[0].message
        )
    except openai.APIConnectionError as e:
        return {"ok": False, "error": {"message": str(e), "should_retry": True}}
    except openai.APIStatusError as e:
        error = {"status": e.status_code, "type": e.type, "code": e.code, "message": e.message}
        if (seconds := e.response.headers.get("retry-after", "")).isdecimal():
            error["retry_after_ms"] = int(seconds) * 1000
        if e.code == "insufficient_quota":  # A 429 that no wait will cure.
            error["should_retry"] = False
        return {"ok": False, "error": error}
    calls = [
        {"tool_call_id": call.id, "name": call.function.name, "arguments_json": call.function.arguments}
        for call in reply.tool_calls or []
    ]
    return {"ok": True, "response": {"text": reply.content or "", "tool_calls": calls}}


database, model, question = sys.argv[1:]
with rsshost.Runner(database, model=model, system_prompt="Be brief.", tools=[TOOL], context_window=128_000) as runner:
    outcome = runner.send(question)
    while outcome.kind in ("blocked", "wait"):
        if outcome.kind == "wait":
            time.sleep(outcome.delay_ms / 1000)
            outcome = runner.resume()
        elif outcome.capability == "provider.call":
            outcome = runner.resume(call_provider(outcome.request))
        else:
            outcome = runner.resume([run_tool(call) for call in outcome.request["calls"]])
if outcome.code:
    sys.exit(f"{outcome.code}: {outcome.message}")
print("Stopped at the limit of turns." if outcome.max_turns_reached else outcome.text)
