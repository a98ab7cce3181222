"""Hooks in Pydantic AI, as Agent(model, capabilities=[HookCapability(hooks)]). docs/hooks.md has the limits."""

from pydantic_ai import ToolReturnPart, capabilities, exceptions
from pydantic_core import to_jsonable_python


class HookCapability(capabilities.AbstractCapability):
    saved = capabilities.CapabilityState(dict)

    def __init__(self, hooks):
        self.hooks = hooks

    def ask(self, ctx, event, *can, text="", **fields):
        ctx.messages[-1].metadata = (ctx.messages[-1].metadata or {}) | {"hooks": self.saved(ctx)}
        fields |= {"session_id": ctx.conversation_id, "text": ToolReturnPart("", text).model_response_str()}
        return self.hooks.step(self.saved(ctx), event, can, **fields)

    async def wrap_run(self, ctx, *, handler):
        for message in ctx.messages:  # The latest state wins.
            self.saved(ctx).update((message.metadata or {}).get("hooks", {}))
        with ctx.agent.parallel_tool_call_execution_mode("sequential"):
            return await handler()

    async def wrap_model_request(self, ctx, *, request_context, handler):
        has_results = any(part.part_kind == "tool-return" for part in ctx.messages[-1].parts)
        for part in ctx.messages[-1].parts:  # A tool's extra content has the form of a prompt too.
            if part.part_kind == "user-prompt" and (part.content == ctx.prompt or not has_results):
                part.content = self.ask(ctx, "user_message", "text", text=part.content).get("text", part.content)
        self.ask(ctx, "before_model", **(facts := {"purpose": "reply", "model": request_context.model.model_name}))
        reply = await handler(request_context)
        usage = {"input_tokens": reply.usage.input_tokens, "output_tokens": reply.usage.output_tokens}
        facts |= {"text": reply.text, "tool_calls": len(reply.tool_calls), "usage": usage}
        if (decision := self.ask(ctx, "after_model", "deny", **facts))["kind"] == "deny":
            raise exceptions.ModelRetry(decision["reason"])
        return reply

    async def wrap_tool_execute(self, ctx, *, call, tool_def, args, handler):
        facts = {"tool": call.tool_name, "arguments": to_jsonable_python(args)}
        decision = self.ask(ctx, "before_tool", "deny", *(["ask"] if ctx.tool_call_approved else []), **facts)
        if decision.get("code") == "not_asked":
            raise exceptions.ApprovalRequired({"hook": decision["hook"], "reason": decision["reason"]})
        if decision["kind"] == "deny":
            raise exceptions.ToolFailed(decision["reason"])
        try:
            result = await handler(args)
        except (exceptions.ToolFailedError, exceptions.ToolRetryError) as error:
            if "text" in (decision := self.ask(ctx, "after_tool", "text", text=str(error), is_error=True, **facts)):
                raise exceptions.ToolFailed(decision["text"]) from None
            raise
        return self.ask(ctx, "after_tool", "text", text=result, **facts).get("text", result)
