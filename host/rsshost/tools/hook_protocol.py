"""Claude Code's hook protocol, by the types of `claude-agent-sdk`: its messages as our events, and the answers."""

import json
from contextlib import suppress

from rsshost.tools.inputs import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from rsshost.embed.hooks import Json

# Each of its events, with ours and with the decisions that its answer can carry.
EVENTS = {
    "UserPromptSubmit": ("user_message", {"deny"}),
    "PreToolUse": ("before_tool", {"deny", "ask"}),
    "PostToolUse": ("after_tool", {"text"}),
    "PostToolUseFailure": ("after_tool", set()),
    "Stop": ("after_model", {"deny"}),
}
# Exit code 2 undoes nothing at these. At Stop it sends the model back to work, and would do so for ever.
PAST_EVENTS = "PostToolUse", "PostToolUseFailure", "Stop"
WITHHELD = "The tool ran, but its result cannot be shown."


def field(message: "Json", name: str, kind: type = str, default: object = None) -> "Any":
    value = default if message.get(name) is None else message[name]
    if type(value) is not kind:
        expected = "an object" if kind is dict else "a bool" if kind is bool else "a string"
        raise UsageError(f"the agent's input must have `{name}`, as {expected}")
    return value


def fields(message: "Json") -> "Json":
    """Those of the hook's context."""
    event = message["hook_event_name"]
    if event == "UserPromptSubmit":
        return {"text": field(message, "prompt")}
    if event == "Stop":
        return {"purpose": "reply", "finish_reason": "stop", "text": field(message, "last_assistant_message", str, "")}
    call = {"tool": field(message, "tool_name"), "arguments": field(message, "tool_input", dict)}
    if event == "PreToolUse":
        return call
    if event == "PostToolUseFailure":
        return call | {"text": field(message, "error"), "is_error": True}
    if "tool_response" not in message:
        raise UsageError("the agent's input must have `tool_response`")
    response = message["tool_response"]
    is_error = type(response) is dict and True in (response.get("isError"), response.get("interrupted"))
    return call | {"text": _text_of(call["tool"], response), "is_error": is_error}


def answer(message: "Json", decision: "Json", approve: bool) -> "Json":
    """Nothing, where the agent is to go by its own rules."""
    kind, reason = decision["kind"], decision.get("reason", "Its hooks allow it.")
    if message["hook_event_name"] == "PreToolUse":
        is_said = approve or kind != "allow"
        return _specific(message, permissionDecision=kind, permissionDecisionReason=reason) if is_said else {}
    if kind == "deny" and message["hook_event_name"] == "Stop" and field(message, "stop_hook_active", bool, False):
        # The agent counts no turns for us, so the model is sent back only once.
        return halt(message, f"The reply was denied again, and the turn ends with it: {reason}")
    if kind == "deny":
        return {"decision": "block", "reason": reason}
    if "text" in decision:
        unfit = (
            f"A hook replaced the result of {message['tool_name']} by a text that does not have that result's shape."
        )
        return _replacing(message, decision["text"]) or halt(message, unfit)
    return {}


def halt(message: "Json", reason: str) -> "Json":
    """Stops the agent, and lets through as little as the event allows."""
    more: Json = {}
    match message["hook_event_name"]:
        case "PreToolUse":
            more = _specific(message, permissionDecision="deny", permissionDecisionReason=reason)
        case "UserPromptSubmit":
            more = {"decision": "block", "reason": reason}
        case "PostToolUse" | "PostToolUseFailure":
            more = _replacing(message, WITHHELD)
            reason += "" if more else "\nThe tool's own result stays in the conversation."
    return {"continue": False, "stopReason": reason, "systemMessage": reason, **more}


def _specific(message: "Json", **output: object) -> "Json":
    return {"hookSpecificOutput": {"hookEventName": message["hook_event_name"], **output}}


def _text_of(tool: str, response: object) -> str:
    match tool, response:
        case (_, str(text)) | ("Read", {"type": "text", "file": {"content": str(text)}}):
            return text
        case "Bash", {"stdout": str(stdout), "stderr": str(stderr)}:
            return "\n".join(filter(None, [stdout, stderr]))
        case _, list(parts) | {"content": list(parts)} if tool.startswith("mcp__") and all(map(_is_part, parts)):
            return "\n".join(part["text"] for part in parts if part["type"] == "text")
    return json.dumps(response, ensure_ascii=False)


def _is_part(part: "Any") -> bool:
    return type(part) is dict and (type(part.get("text")) is str if part.get("type") == "text" else "data" in part)


def _replacing(message: "Json", text: str) -> "Json":
    """Nothing, if the text cannot take the shape of the tool's result: the agent would quietly keep the old one."""
    if message["hook_event_name"] != "PostToolUse":
        return {}
    new: object = None
    match message.get("tool_name"), (old := message.get("tool_response")):
        case _, str():
            new = text
        case "Read", {"type": "text", "file": {"content": str()} as file}:
            new = {"type": "text", "file": file | {"content": text, "numLines": text.count("\n") + 1}}
        case "Bash", {"stdout": str(), "stderr": str(), **rest}:
            new = {"stdout": text, "stderr": "", "interrupted": rest.get("interrupted", False)}
        case str(tool), _ if tool.startswith("mcp__"):
            parts = [{"type": "text", "text": text}]
            new = {"content": parts} if type(old) is dict and "content" in old else parts
        case _:
            with suppress(ValueError):
                new = value if _has_shape(value := json.loads(text), old) else None
    return {} if new is None else _specific(message, updatedToolOutput=new)


def _has_shape(new: "Any", old: "Any") -> bool:
    if type(new) is not type(old):
        return False
    if type(new) is dict:
        return bool(new.keys() == old.keys()) and all(_has_shape(new[key], old[key]) for key in new)
    return type(new) is not list or all(any(_has_shape(item, known) for known in old) for item in new)
