"""An agent with the tools of an MCP server: python mcp_agent.py agent.db MODEL "QUESTION" COMMAND [ARGUMENT...]"""

import asyncio
import sys

import mcp
import openai

import rsshost
from rsshost.formats import openai_chat


async def main(database, model, question, command, *arguments):
    provider = openai_chat.provider(openai.AsyncOpenAI(max_retries=0).chat.completions.create)
    async with mcp.Client(mcp.StdioServerParameters(command=command, args=list(arguments))) as server:
        listed = (await server.list_tools()).tools
        tools = [{"name": t.name, "description": t.description or "", "parameters": t.input_schema} for t in listed]
        functions = {t.name: lambda _name=t.name, /, **given: server.call_tool(_name, given) for t in listed}
        with rsshost.Runner(database, model=model, tools=tools, tool_timeout_ms=60_000) as runner:
            outcome = await runner.achat(question, provider, functions)
    print(outcome.text or outcome.message)


asyncio.run(main(*sys.argv[1:]))
