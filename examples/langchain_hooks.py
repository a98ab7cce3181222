"""Hooks in LangChain, as create_agent(model, middleware=[HookMiddleware(hooks)]). docs/hooks.md has the limits."""

from langchain.agents.middleware import AgentMiddleware, AgentState, hook_config
from langchain.messages import ToolMessage
from langgraph.types import Command, interrupt


class HookMiddleware(AgentMiddleware):
    class state_schema(AgentState):
        hooks: dict

    def __init__(self, hooks):
        self.step = hooks.step

    @hook_config(can_jump_to=["tools"])
    def before_model(self, state, runtime):
        saved, last = dict(state.get("hooks", {})), state["messages"][-1]
        if last.type == "tool" and saved.get("waiting"):
            return {"jump_to": "tools"}
        decision = self.step(saved, "user_message", ["deny", "text"], text=last.text) if last.type == "human" else {}
        last.content = decision.get("reason", decision.get("text", last.content))
        self.step(saved, "before_model", purpose="reply")
        return {"hooks": saved, "messages": [last]}

    def after_model(self, state, runtime):
        start = max(at for at, each in enumerate(state["messages"]) if each.type == "ai")
        (reply, *answers), saved = state["messages"][start:], dict(state["hooks"])
        facts = {"text": reply.text, "tool_calls": len(reply.tool_calls), "usage": reply.usage_metadata or {}}
        self.step(saved, "after_model", purpose="reply", **facts)
        waiting = [call["id"] for call in reply.tool_calls if all(call["id"] != to.tool_call_id for to in answers)]
        return {"hooks": saved | {"waiting": waiting}}

    def wrap_tool_call(self, request, handler):
        return next(run := self.judge(request.tool_call, **request.state["hooks"])) or run.send(handler(request))

    async def awrap_tool_call(self, request, handler):
        return next(run := self.judge(request.tool_call, **request.state["hooks"])) or run.send(await handler(request))

    def judge(self, call, waiting, **saved):  # Yields what stands in for the call, or None to be sent its result.
        if waiting[:1] != [call["id"]]:
            yield Command()  # Calls go one at a time: before_model comes back for this one.
        saved["waiting"], facts = waiting[1:], {"tool": call["name"], "arguments": call["args"]}
        decision = self.step(saved, "before_tool", ["deny", "ask"], **facts)
        if (why := decision.get("reason")) and (decision["kind"] == "deny" or interrupt(facts | decision) is not True):
            yield [ToolMessage(why, tool_call_id=call["id"], status="error"), Command(update={"hooks": saved})]
        result = yield
        message = result.update["messages"][-1] if isinstance(result, Command) else result
        facts |= {"text": message.text, "is_error": message.status == "error"}
        message.content = self.step(saved, "after_tool", ["text"], **facts).get("text", message.content)
        yield [result, Command(update={"hooks": saved})]
