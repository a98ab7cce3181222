"""A whole reply of each API, as the events of a stream."""

import json


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def messages_api(reply):
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        key, kind, whole = {
            "text": ("text", "text_delta", block.get("text")),
            "thinking": ("thinking", "thinking_delta", block.get("thinking")),
            "tool_use": ("partial_json", "input_json_delta", json.dumps(block.get("input"))),
        }[block["type"]]
        start = block | ({"input": {}} if "input" in block else {key: ""})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for piece in halves(whole):
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": {"output_tokens": 5}}
    yield {"type": "message_stop"}


def chat_api(reply):
    (choice,) = reply["choices"]
    message, frame = choice["message"], reply | {"object": "chat.completion.chunk", "usage": None}
    deltas = [{"role": "assistant", "reasoning_content": message["reasoning_content"]}]
    deltas += [{key: piece} for key in ("content", "refusal") if message.get(key) for piece in halves(message[key])]
    for index, call in enumerate(message.get("tool_calls", [])):
        first, rest = halves(call["function"]["arguments"])
        deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": first}}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
    for delta in deltas:
        yield frame | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    ending = {"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}
    yield frame | {"choices": [ending], "usage": reply["usage"]}


def responses_api(reply):
    yield {"type": "response.created", "response": reply | {"status": "in_progress", "output": []}}
    for index, item in enumerate(reply["output"]):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        for block in item.get("content", []):
            place = {
                "output_index": index,
                "content_index": 0,
                "item_id": item["id"],
                "logprobs": [],
                "sequence_number": 0,
            }
            for piece in halves(block.get("text") or block["refusal"]):
                yield {"type": f"response.{block['type']}.delta", "delta": piece, **place}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{reply['status']}", "response": reply}


def as_stream(path, reply, end=None):
    events = {"/v1/messages": messages_api, "/v1/chat/completions": chat_api, "/v1/responses": responses_api}[path](
        reply
    )
    return "".join(f"event: {each.get('type', '')}\ndata: {json.dumps(each)}\n\n" for each in list(events)[:end])
