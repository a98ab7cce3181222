"""A chat service that keeps nothing between requests. Its tool waits for a person, for as long as that takes.

    pip install openai starlette uvicorn
    AGENT_DB=agent.db AGENT_MODEL=... uvicorn service:app

    POST   /sessions/ID   {"message": "Refund order 7.", "id": "m1"}
    POST   /sessions/ID   {"results": [{"tool_call_id": "...", "content": "Approved."}]}
    GET    /sessions/ID
    DELETE /sessions/ID

With AGENT_DB=postgresql://..., it may run on many machines, and any of them may take any request.
It has no authentication: put it behind your own.
"""

import asyncio
import os
from contextlib import asynccontextmanager

import openai
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import rsshost
from rsshost.formats import openai_chat

ASK_MANAGER = {
    "name": "ask_manager",
    "description": "Asks a manager for approval. The answer may take hours.",
    "parameters": {"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
}
SETTINGS = {"model": os.environ["AGENT_MODEL"], "system_prompt": "You handle refunds.", "tools": [ASK_MANAGER]}
provider = openai_chat.provider(openai.AsyncOpenAI(max_retries=0).chat.completions.create)


async def go_on(runner, body):
    # With no `tools`, a tool call comes back as a blocked outcome, for a later request to answer.
    if "results" not in body:
        return await runner.achat(body.get("message"), provider, id=body.get("id"))
    outcome = await asyncio.to_thread(runner.resume, body["results"])
    return await runner.achat(provider=provider) if outcome.capability == "provider.call" else outcome


async def session(request):
    session_id = request.path_params["id"]
    runner = await asyncio.to_thread(rsshost.Runner, os.environ["AGENT_DB"], session_id, **SETTINGS)
    try:
        if request.method == "POST":
            outcome = await go_on(runner, await request.json())
            return JSONResponse(outcome.to_json(), 400 if outcome.kind == "rejected" else 200)
        if request.method == "DELETE":
            result = await asyncio.to_thread(runner.storage.execute, "session.delete", {"session_id": session_id})
            return JSONResponse({"code": result["code"]}, 200 if result["ok"] else 503)
        return JSONResponse(await asyncio.to_thread(lambda: {"messages": runner.history(), "usage": runner.usage}))
    finally:
        await asyncio.to_thread(runner.suspend)


def try_again(request, error):
    return JSONResponse({"code": error.code}, 409 if error.code == "session_in_use" else 503)


@asynccontextmanager
async def lifespan(app):
    # While this is open, a request need not open the database.
    with rsshost.Storage(os.environ["AGENT_DB"]) as storage:
        await asyncio.to_thread(storage.execute, "migrate")
        yield


app = Starlette(
    lifespan=lifespan,
    routes=[Route("/sessions/{id}", session, methods=["GET", "POST", "DELETE"])],
    exception_handlers={rsshost.RunnerError: try_again},
)
